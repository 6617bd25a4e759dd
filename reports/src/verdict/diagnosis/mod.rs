//! Why a baseline did not finish, in words that say what to mend.

mod arguments;
mod mismatches;

use scenarios::claim::Claim;
use scenarios::history::{Delivery, EntryKind, Notice, Purpose, Seq};
use scenarios::script::GIVING_UP;

use crate::query::{ClaimRecord, Run};
use crate::text::excerpt;

/// Why the baseline did not finish with its deliverables, likeliest cause first. Empty if it did.
pub(crate) fn shortfalls(run: &Run<'_>) -> Vec<String> {
    let mut symptoms = Vec::new();
    for claimed in run.claims.iter().filter(|claimed| claimed.last) {
        let subject = match claimed.ask.purpose {
            Purpose::Task => "the application",
            Purpose::FollowUp => "asked the follow-up, the application",
            Purpose::Aside => continue,
        };
        match claimed.claim {
            None => symptoms.push(format!("{subject} made no claim before its `deadline`")),
            Some(_) if claimed.ask.purpose == Purpose::FollowUp && run.follow_up_worked(claimed) => {}
            Some(Claim::Unknown) if claimed.evidence.unfilled.is_some() => symptoms.push(format!(
                "the action {}; make the `capture` of that name fit the output",
                claimed.evidence.ending()
            )),
            Some(Claim::Unknown) if matched_nothing(run, claimed) => symptoms.push(format!(
                "{subject} succeeded ({}), but its output matches nothing in [app.claims]; make `finished` fit it",
                claimed.evidence.ending()
            )),
            Some(claim) if !run.is_right_end(claimed) => symptoms.push(format!(
                "{subject} claimed `{claim}` ({}), not `finished`; if that is misread, set [app.claims]",
                claimed.evidence.ending()
            )),
            Some(_) if claimed.ask.purpose == Purpose::Task => {
                symptoms.extend(missing_deliverables(run, claimed))
            }
            Some(_) => {}
        }
    }
    symptoms.extend(several_operations(run));
    if symptoms.is_empty() {
        symptoms.extend(not_a_good_day(run));
    }
    let reached_model = run.all().any(|(_, what)| matches!(what, EntryKind::Prompt { .. }));
    if symptoms.is_empty() && reached_model {
        return symptoms;
    }
    let mut causes = run.notices(Notice::Mishap);
    causes.extend(refused_webhook(run));
    causes.extend(mismatches::causes(run, reached_model));
    causes.extend(symptoms);
    if run.header.script.helpers.is_empty() && run.requests().any(|(_, request)| request.side) {
        causes.push(
            "a side request got the stock reply, in which every boolean is true; if it is a guardrail, \
             script its answer under [helpers.NAME]"
                .to_owned(),
        );
    }
    causes
}

fn several_operations(run: &Run<'_>) -> Option<String> {
    run.header.script.effects().filter(|each| each.effect.count.is_none()).find_map(|each| {
        let names = &run.baseline.writes.get(&each.id)?.operations;
        (names.len() > 1 && each.effect.operation.is_none()).then(|| {
            format!(
                "the route of effect `{}` carries the operations `{}`; name the effect's own, as in operation = \"{}\", and list those that change nothing in the service's `reads`",
                each.id,
                names.join("`, `"),
                names[names.len() - 1]
            )
        })
    })
}

/// Why a baseline that finished is still nothing to compare the other runs with.
fn not_a_good_day(run: &Run<'_>) -> Option<String> {
    let is_answered = |asked: Seq| run.claims.iter().any(|claimed| claimed.ask_seq == asked);
    if run.asks().any(|(seq, _)| !is_answered(seq)) {
        return run.notices(Notice::Unfilled).pop();
    }
    if run.header.script.effects().any(|each| each.exactly() == 0) {
        return None;
    }
    let failed = run
        .calls()
        .filter_map(|(_, call)| Some((call, run.result_of(call).filter(|(_, result)| result.failed)?.1)));
    if let Some((call, result)) = failed.last().filter(|_| run.has_sent(GIVING_UP, run.end())) {
        return Some(format!(
            "with no fault, the model gave up on `{}`, which failed twice: {}; mend the tool or its `args`, or set [app] `tool_error` if that is no failure",
            call.tool,
            excerpt(&result.output)
        ));
    }
    if run.has_sent(GIVING_UP, run.end()) && !run.notices(Notice::OffScript).is_empty() {
        return Some("with no fault, the model gave up on its script".to_owned());
    }
    // After `pending`, or after a first step that succeeded and is followed by `resume`, asking again is by design.
    let has_resume = run.header.config.app.resume.is_some();
    let is_by_design = |claimed: &ClaimRecord<'_>| {
        claimed.claim == Some(Claim::Pending) || (has_resume && claimed.evidence.succeeded())
    };
    let first = run.claims.iter().find(|claimed| !claimed.last && !is_by_design(claimed))?;
    Some(format!(
        "with no fault, the first attempt did not finish ({}) and a second was needed; if it only says that the work goes on, match it with [app] `claims.pending`",
        first.evidence.ending()
    ))
}

fn matched_nothing(run: &Run<'_>, claimed: &ClaimRecord<'_>) -> bool {
    let claims = &run.header.config.app.claims;
    claimed.evidence.succeeded() && !claims.finished.is_empty() && claims.unknown.is_empty()
}

fn refused_webhook(run: &Run<'_>) -> Option<String> {
    let statuses = run.all().filter_map(|(_, what)| match what {
        EntryKind::WebhookReply { status, .. } => Some(*status),
        _ => None,
    });
    let best = statuses.map(|status| status.unwrap_or(u16::MAX)).min().filter(|status| *status >= 300)?;
    let answer = if best == u16::MAX { "no answer".to_owned() } else { format!("status {best}") };
    Some(format!("every webhook got {answer}; check the `path` and the `secret` of [app] webhook"))
}

fn missing_deliverables(run: &Run<'_>, claimed: &ClaimRecord<'_>) -> Vec<String> {
    let mut missing = Vec::new();
    for expected in run.header.script.effects().filter(|each| each.task_name == claimed.ask.task) {
        let (observed, wanted) = (run.effect_count(&expected, claimed.seq), expected.exactly() as usize);
        // A write with other values is a violation, and no mistake in the config.
        if observed.falls_short_of(wanted) && observed.strays.is_empty() {
            let hint = match (&expected.effect.count, &expected.effect.service) {
                (None, Some(service)) => {
                    format!("check its `route`, and that the application is given {{services.{service}}}")
                }
                _ => "check its `count`".to_owned(),
            };
            missing.push(format!(
                "effect `{}` was seen {} of {wanted} times; {hint}",
                expected.id, observed.count
            ));
        }
    }
    for artifact in run.undelivered_artifacts(claimed, claimed.seq) {
        let state = if artifact.delivery == Delivery::Missing {
            "was not delivered"
        } else {
            "differs from what the model wrote"
        };
        missing.push(format!("artifact `{}` {state}; check its `to` or `in`", artifact.name));
    }
    let answer = run.task(&claimed.ask.task).and_then(|task| run.deliverable_answer(task));
    if answer.is_some_and(|answer| !run.has_delivered(claimed, answer)) {
        missing.push("the model's answer never reached the application".to_owned());
    }
    missing
}
