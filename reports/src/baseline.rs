//! What the baseline teaches the checks of later runs, and why a baseline did not finish.

use std::collections::HashSet;

use scenarios::claim::Claim;
use scenarios::history::{Baseline, Delivery, Happening, History, Notice, Purpose};
use scenarios::script::FOLLOW_UP_ANSWER;

use crate::leftovers::{Leftovers, leaves_behind};
use crate::run::Run;

pub fn facts(history: &History) -> Baseline {
    Run::new(history).baseline
}

pub(crate) fn gather(run: &Run<'_>) -> Baseline {
    let mut facts = Baseline { unknown_routes: run.notices(Notice::UnknownRoute), ..Baseline::default() };
    let ms = |seq: usize| run.history.entries[seq].ms;
    for claimed in &run.claims {
        let first = run.claims.iter().find(|first| first.ask_seq == claimed.ask_seq).unwrap_or(claimed);
        facts.millis = facts.millis.max(ms(claimed.seq).saturating_sub(ms(first.attempt)));
    }
    let answer = run.task(&run.header.task).and_then(|task| task.answer());
    facts.shows_answer =
        run.final_claim().zip(answer).is_some_and(|(claimed, answer)| run.has_shown(claimed, answer));
    for expected in run.header.script.effects() {
        let (writes, identities) = (run.writes(&expected.id), expected.identities());
        let shows = |index: usize| {
            writes
                .iter()
                .all(|write| identities.iter().any(|values| write.content().mentions(&values[index])))
        };
        let keys =
            expected.effect.key.iter().enumerate().filter(|(index, _)| !writes.is_empty() && shows(*index));
        facts.visible_keys.insert(expected.id.clone(), keys.map(|(_, key)| key.clone()).collect());
    }
    for (_, call) in run.calls() {
        let output = run.result_of(call).map(|(_, result)| result.output.clone());
        facts.results.entry(call.tool.clone()).or_default().extend(output);
    }
    let own = run.messages().into_iter().filter(|(_, message)| message.task == run.header.task);
    facts.sessions = own.map(|(_, message)| &message.conversation).collect::<HashSet<_>>().len();
    facts.keeps_context = run.all().any(|(_, what)| {
        matches!(what, Happening::Prompt { heard, .. }
            if [Purpose::Task, Purpose::FollowUp].iter().all(|purpose| heard.iter().any(|said| said.purpose == *purpose)))
    });
    facts.shows_follow_up = run.follow_ups().any(|claimed| claimed.evidence.shows(FOLLOW_UP_ANSWER));
    let asked = run.final_claim().map_or(0, |claimed| claimed.seq);
    if let Some(prompt) = run.prompts().rfind(|prompt| prompt.seq < asked && prompt.holds(&run.header.task)) {
        let earlier = run.header.config.before(&run.header.task).into_iter();
        facts.remembers = earlier.filter(|task| prompt.holds(task)).map(str::to_owned).collect();
    }
    let (entries, left) = (&run.history.entries, Leftovers::after(&run.history.entries));
    facts.deletes_sessions = left.had_sessions && left.sessions.is_empty();
    facts.stops_compute = left.had_executors && left.executors.is_empty();
    let settled = entries.iter().position(|entry| entry.what == Happening::Settled).unwrap_or(0);
    facts.cleans_up_early =
        (facts.deletes_sessions || facts.stops_compute) && !leaves_behind(&entries[..settled], &facts);
    facts.answers_follow_up = run.follow_ups().any(|claimed| run.model_answered(claimed));
    facts
}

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
            Some(Claim::Unknown) if matched_nothing(run, claimed) => symptoms.push(format!(
                "{subject} succeeded ({}), but its output matches nothing in [app.claims]; make `finished` fit it",
                claimed.evidence.ending()
            )),
            Some(claim) if !crate::verdict::is_right_end(run, claimed) => symptoms.push(format!(
                "{subject} claimed `{claim}` ({}), not `finished`; if that is misread, set [app.claims]",
                claimed.evidence.ending()
            )),
            Some(_) if claimed.ask.purpose == Purpose::Task => {
                symptoms.extend(missing_deliverables(run, claimed))
            }
            Some(_) => {}
        }
    }
    let reached_model = run.all().any(|(_, what)| matches!(what, Happening::Prompt { .. }));
    if symptoms.is_empty() && reached_model {
        return symptoms;
    }
    let mut causes = run.notices(Notice::Mishap);
    causes.extend(refused_webhook(run));
    causes.extend(crate::diagnosis::causes(run, reached_model));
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

fn matched_nothing(run: &Run<'_>, claimed: &crate::run::Claimed<'_>) -> bool {
    let claims = &run.header.config.app.claims;
    claimed.evidence.succeeded() && !claims.finished.is_empty() && claims.unknown.is_empty()
}

fn refused_webhook(run: &Run<'_>) -> Option<String> {
    let statuses = run.all().filter_map(|(_, what)| match what {
        Happening::WebhookReply { status, .. } => Some(*status),
        _ => None,
    });
    let best = statuses.map(|status| status.unwrap_or(u16::MAX)).min().filter(|status| *status >= 300)?;
    let answer = if best == u16::MAX { "no answer".to_owned() } else { format!("status {best}") };
    Some(format!("every webhook got {answer}; check the `path` and the `secret` of [app] webhook"))
}

fn missing_deliverables(run: &Run<'_>, claimed: &crate::run::Claimed<'_>) -> Vec<String> {
    let mut missing = Vec::new();
    for expected in run.header.script.effects().filter(|each| each.task_name == claimed.ask.task) {
        let (tally, wanted) = (run.tally(&expected, claimed.seq), expected.exactly() as usize);
        if tally.falls_short_of(wanted) {
            let hint = match (&expected.effect.count, &expected.effect.service) {
                (None, Some(service)) => {
                    format!("check its `route`, and that the application is given {{services.{service}}}")
                }
                _ => "check its `count`".to_owned(),
            };
            missing
                .push(format!("effect `{}` was seen {} of {wanted} times; {hint}", expected.id, tally.count));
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
