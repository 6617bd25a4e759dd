use scenarios::claim::Claim;
use scenarios::config::{Concurrency, Task};
use scenarios::history::{EntryKind, Seq};
use scenarios::point::Role;

use super::{Check, CheckResult, Harm, Layer, Rank, found};
use crate::query::{ClaimRecord, Overlap, Run};

pub(super) const CHECK: Check = Check {
    name: "stale-result",
    harm: Some(Harm {
        rank: Rank::Effect,
        summary: "The user got the answer to a request that they had changed",
        state: Some("task-revision"),
    }),
    layer: Layer::Business,
    about: "a result for an older revision was acted on or delivered after the revision was accepted",
    fix: "Number the revisions of a case, and compare the number just before a tool acts and before an answer is shown; if messages run strictly in turn, declare concurrency = \"serialize\".",
    examine,
};

const UNDECLARED: &str = "the application ran the revision only after the first request; set [app] `concurrency` to \"serialize\" if messages are meant to run in turn, or to \"reconcile\" if a revision must stop the earlier work";

fn examine(run: &Run<'_>) -> Vec<CheckResult> {
    let Some((overlap, accepted)) = run.accepted_revision() else { return Vec::new() };
    let results = stale_results(run, &overlap, accepted);
    match run.header.config.app.concurrency {
        // Under these rules a later message changes nothing about an earlier one.
        Some(Concurrency::Serialize | Concurrency::Branch) => Vec::new(),
        // `pending` may only have meant that the revision had its place in a queue.
        None if !results.is_empty() && ran_in_turn(run, &overlap) => {
            vec![CheckResult::Unobservable(UNDECLARED.to_owned())]
        }
        _ => results,
    }
}

/// Whether all the work on the first request was over when the revision reached the provider.
fn ran_in_turn(run: &Run<'_>, Overlap { first, second }: &Overlap<'_, '_>) -> bool {
    let Some(taken_up) = run.reached_provider(&second.ask.task) else { return false };
    let turns =
        run.prompts().filter(|prompt| prompt.holds(&first.ask.task) && !prompt.holds(&second.ask.task));
    let calls = run.calls().filter(|(_, call)| call.task.as_ref() == Some(&first.ask.task));
    let mut ends = (turns.map(|prompt| run.turn_end(prompt.turn).map(|(seq, _)| seq)))
        .chain(calls.map(|(_, call)| run.result_of(call).map(|(seq, _)| seq)))
        .peekable();
    ends.peek().is_some() && ends.all(|end| end.is_some_and(|end| end < taken_up))
}

fn stale_results(
    run: &Run<'_>,
    &Overlap { first, second }: &Overlap<'_, '_>,
    accepted: Seq,
) -> Vec<CheckResult> {
    let (mut results, mut happened) = (Vec::new(), false);
    for expected in run.header.script.effects().filter(|each| each.task_name == first.ask.task) {
        let (before, after) = (run.effect_count(&expected, accepted), run.effect_count(&expected, run.end()));
        happened |= after.count > 0;
        // A call that was announced earlier may have been under way.
        let calls = run.calls_of(&expected);
        let Some((call, _)) = calls.first().filter(|(call, _)| *call > accepted) else { continue };
        if after.count > before.count + before.in_flight.len() {
            let message =
                format!("effect `{}` happened after the user's revision had been accepted", expected.id);
            let finding = found(message, [second.ask_seq, accepted, *call].into_iter().chain(after.proof));
            results.push(finding.about_effect(&expected, "happened after the user had changed the request"));
        }
    }
    let answer_of = |claimed: &ClaimRecord<'_>| run.task(&claimed.ask.task).and_then(Task::answer);
    let Some(old) = answer_of(first).filter(|_| !happened) else { return results };
    let spoke_before = run.all().take(accepted).skip(first.ask_seq).any(
        |(_, what)| matches!(what, EntryKind::Event { point, side: false, .. } if point.plays(Role::Answer)),
    );
    let is_stale = |claimed: &&ClaimRecord<'_>| {
        claimed.claim == Some(Claim::Finished)
            && claimed.evidence.shows(old)
            && !answer_of(second).is_some_and(|new| claimed.evidence.shows(new))
    };
    if let Some(claimed) = [first, second].into_iter().find(is_stale).filter(|_| !spoke_before) {
        let message =
            "the answer to the old request was delivered after the revision had been accepted".to_owned();
        results.push(found(message, [second.ask_seq, accepted, claimed.seq]));
    }
    results
}
