//! Why a baseline did not finish, in words that say what to mend.

mod arguments;
mod early_end;
mod mismatches;
mod routeless;
mod voice;

use scenarios::claim::Claim;
use scenarios::history::{Call, Delivery, EntryKind, Notice, Purpose, Seq};
use scenarios::point::{Role, Trait};
use scenarios::script::{DELEGATION, GIVING_UP};

use crate::narrate::narrate;
use crate::query::{ClaimRecord, Prompt, Run};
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
            Some(Claim::Unknown) if run.is_default_claim(claimed) && claimed.evidence.hung_up => {
                symptoms.push("the user hung up, and what they heard matches nothing in [app.claims]".to_owned());
            }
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
    // A flagged message need not get past moderation.
    let was_moderated = run.task(&run.header.task).is_some_and(|task| task.flagged)
        && run.requests().any(|(_, request)| request.point.plays(Role::Side));
    if symptoms.is_empty() && (reached_model || was_moderated) {
        return symptoms;
    }
    let mut causes = run.notices(Notice::Mishap);
    causes.extend(refused_webhook(run));
    causes.extend(refusal(run));
    causes.extend(voice::causes(run));
    causes.extend(repeated_call(run));
    causes.extend(early_end::at_a_call(run));
    causes.extend(mismatches::causes(run, reached_model || was_moderated));
    causes.extend(symptoms.into_iter().filter(|_| !early_end::failed_before_the_provider(run)));
    if run.header.script.helpers.is_empty()
        && run
            .requests()
            .any(|(_, request)| request.side && request.model.is_some() && request.message.is_none())
    {
        causes.push(
            "a side request got the stock reply, in which every boolean is true; if it is a guardrail, \
             script its answer under [helpers.NAME]"
                .to_owned(),
        );
    }
    causes
}

/// The provider's last refusal of what the application sent, with no fault.
fn refusal(run: &Run<'_>) -> Option<String> {
    let mut sent = run.requests().rev().filter(|(_, request)| request.point.service.is_none());
    sent.find_map(|(seq, request)| {
        let (answered, reply) = run.reply_to(seq)?;
        let unless = match reply.status? {
            400 => "",
            401 => "; send the key that is in OPENAI_API_KEY, or for another vendor name it in [provider] `vendors`",
            404 if request.model.is_some() => ", unless what the request names is stored there",
            _ => return None,
        };
        Some(format!(
            "{}; the real service refuses that too, so this would fail in production{unless}",
            narrate(run.history, answered)
        ))
    })
}

/// With no fault, the model makes a call again only if it has failed, or if it cannot find the result.
pub(crate) fn repeated_call(run: &Run<'_>) -> Option<String> {
    let mut made: Vec<&Call> = Vec::new();
    for (_, what) in run.all() {
        match what {
            _ if what.is_new_attempt() => made.clear(),
            EntryKind::Call(call) if call.tool == DELEGATION => {}
            EntryKind::Call(call) if run.result_of(call).is_none_or(|(_, result)| !result.failed) => {
                let is_copy = |prompt: Prompt<'_>| {
                    let request = prompt.request.and_then(|seq| run.request(seq));
                    prompt.turn == call.turn
                        && request.is_some_and(|request| request.point.has(Trait::Reread))
                };
                let Some(task) = call.task.as_ref().and_then(|task| run.task(task)) else { continue };
                made.extend(Some(call).filter(|_| !run.prompts().any(is_copy)));
                let scripted = task.moves().filter(|step| step.call.as_ref() == Some(&call.tool)).count();
                if made.iter().filter(|own| (&own.task, &own.tool) == (&call.task, &call.tool)).count()
                    > scripted
                {
                    return Some(format!(
                        "with no fault, the scripted model called `{}` again, since it did not find the result in what the \
                         application sent next; that is faultdrill's failure, not the application's. It finds a tool result \
                         under the call's id, or text after `Observation:`",
                        call.tool
                    ));
                }
            }
            _ => {}
        }
    }
    None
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
    let first = run.claims.iter().find(|claimed| !claimed.last && !run.leads_to_next_step(claimed))?;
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
            let came_later = !run.effect_count(&expected, run.end()).falls_short_of(wanted);
            let hint = match (&expected.effect.count, &expected.effect.service) {
                _ if came_later => "it happened only after the claim; if that reply means that the work goes on, \
                    match it with `claims.pending` and add a `poll`, and otherwise the application says \"done\" too early"
                    .to_owned(),
                (None, Some(service)) => {
                    format!("check its `route`, and that the application is given {{services.{service}}}")
                }
                (_, Some(service)) if !expected.effect.has_own_count() => {
                    format!("check its `table`, and that the application is given {{services.{service}}}")
                }
                _ => "check its `count`".to_owned(),
            };
            let hint = routeless::hint(run, &expected).filter(|_| !came_later).unwrap_or(hint);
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
    if run.misses_commentary(claimed) {
        missing.push("the user heard no commentary on the delegation; send it, and keep the session open until it has been spoken".to_owned());
    }
    missing
}
