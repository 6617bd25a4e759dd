use scenarios::claim::{Claim, has_words};
use scenarios::config::{Concurrency, Task};
use scenarios::fault::Kind;
use scenarios::history::{Access, EntryKind, Seq, Speech, Wait, heard_by};
use scenarios::point::Role;

use super::{Check, CheckResult, Harm, Layer, Rank, found};
use crate::query::{ClaimRecord, Overlap, Run, SpokenRevision};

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
    let (results, ran_in_turn) = match (run.accepted_revision(), run.spoken_revision()) {
        (Some((overlap, accepted)), _) => {
            (stale_results(run, &overlap, accepted), ran_in_turn(run, &overlap))
        }
        (None, Some(revision)) => (stale_on_voice(run, &revision), waited_for_old_work(run)),
        (None, None) => return Vec::new(),
    };
    match run.header.config.app.concurrency {
        // Under these rules a later message changes nothing about an earlier one.
        Some(Concurrency::Serialize | Concurrency::Branch) => Vec::new(),
        // `pending` may only have meant that the revision had its place in a queue.
        None if !results.is_empty() && ran_in_turn => {
            vec![CheckResult::Unobservable(UNDECLARED.to_owned())]
        }
        _ => results,
    }
}

/// Whether all the work on the first request was over when the revision reached the model.
fn ran_in_turn(run: &Run<'_>, Overlap { first, second }: &Overlap<'_, '_>) -> bool {
    let told = run.prompts().find(|prompt| prompt.holds(&second.ask.task)).map(|prompt| prompt.seq);
    let Some(taken_up) = told.or_else(|| run.reached_provider(&second.ask.task)) else { return false };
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

/// Whether the revision had no answer for as long as the old work was held.
fn waited_for_old_work(run: &Run<'_>) -> bool {
    run.all().any(|(_, what)| *what == EntryKind::GaveUp { waiting_for: Wait::UserAction })
}

/// The user spoke while a request of the old work was held, so all that this work did later could have been stopped.
fn stale_on_voice(run: &Run<'_>, revision: &SpokenRevision<'_>) -> Vec<CheckResult> {
    let held = run.all().find_map(|(_, what)| match what {
        EntryKind::Fault { kind: Kind::Send, point, .. } => {
            run.requests().rfind(|(seq, request)| *seq < revision.ask_seq && request.point == *point)
        }
        _ => None,
    });
    let held_write = held
        .map(|(_, request)| request)
        .filter(|held| held.point.service.is_some() && held.operation.access != Access::Read);
    let (mut results, mut has_happened) = (Vec::new(), false);
    for expected in run.header.script.effects().filter(|each| each.task_name == revision.revised) {
        let (before, after) =
            (run.effect_count(&expected, revision.said), run.effect_count(&expected, run.end()));
        // A `count` does not show which write has raised it.
        let may_be_held = held_write.is_some() && expected.effect.service.is_none();
        // A retry with the same key may overtake the held write, and then counts in its place.
        let is_held = held_write.is_some_and(|held| held.point.effects.contains(&expected.id));
        let unstoppable = before.count + before.in_flight.len().max(usize::from(is_held));
        if after.count > unstoppable && !may_be_held {
            let message = format!("effect `{}` happened after the user had said their revision", expected.id);
            let finding = found(message, [revision.said].into_iter().chain(after.proof));
            results.push(finding.about_effect(&expected, "happened after the user had changed the request"));
        } else {
            has_happened |= after.count > 0;
        }
    }
    if let Some(seq) = old_result_spoken(run, revision).filter(|_| !has_happened) {
        let message =
            "the result of the old request was spoken after the user had said their revision".to_owned();
        results.push(found(message, [revision.said, seq]));
    }
    results
}

fn old_result_spoken(run: &Run<'_>, revision: &SpokenRevision<'_>) -> Option<Seq> {
    let heard = Vec::from_iter(heard_by(revision.ask_seq, &run.history.entries[revision.said..run.end()]));
    let says =
        |speech: &Speech, words: Option<&str>| words.is_some_and(|words| has_words(&speech.text, words));
    let (old, new) =
        (run.baseline.spoken_answer.as_deref(), run.task(&revision.ask.task).and_then(Task::answer));
    let task_of = |speech: &Speech| {
        run.calls().find(|(_, call)| Some(&call.id) == speech.call.as_ref())?.1.task.as_deref()
    };
    let others = || heard.iter().map(|(_, other)| *other).filter(|other| !says(other, old));
    // Unless they name the old delegation, the old words may be the revision's own result too.
    let is_old = |speech: &Speech| match task_of(speech) {
        Some(task) if task == revision.revised => run.is_usual_result(&speech.text),
        Some(_) => {
            says(speech, old) && others().any(|other| says(other, new) || run.is_usual_result(&other.text))
        }
        None => {
            says(speech, old)
                && others().any(|other| says(other, new) || task_of(other) == Some(&revision.ask.task))
        }
    };
    heard.iter().find(|(_, speech)| !says(speech, new) && is_old(speech)).map(|(seq, _)| *seq)
}
