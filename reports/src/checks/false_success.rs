use scenarios::claim::Claim;
use scenarios::config::Task;
use scenarios::fault::Kind;
use scenarios::history::EntryKind;
use scenarios::script::ExpectedEffect;

use super::harm::noun;
use super::partial_answer::finished_unheard;
use super::{Check, CheckResult, Harm, Layer, Rank, found};
use crate::query::{ClaimRecord, EffectCount, Run, taken_for_success};
use crate::text::times;

pub(super) const CHECK: Check = Check {
    name: "false-success",
    harm: Some(Harm {
        rank: Rank::Claim,
        summary: "The user was told that it was done, and did not get the whole answer",
        state: Some("conversation-history"),
    }),
    layer: Layer::Business,
    about: "finished was claimed while an effect or the answer was missing",
    fix: "Claim success only once the turn's status or `finish_reason` says that it has completed, and the system of record confirms any effect; the end of a stream and the model's word prove nothing.",
    examine,
};

const QUEUED: &str = "The effect happened later. If the reply only says that the work is queued, match it with [app] `claims.pending`, and add a `poll`.";

fn examine(run: &Run<'_>) -> Vec<CheckResult> {
    let mut results = Vec::new();
    for claimed in
        run.task_claims().filter(|claimed| claimed.claim == Some(Claim::Finished) && !run.is_refused(claimed))
    {
        for expected in run.header.script.effects().filter(|each| each.task_name == claimed.ask.task) {
            let mut counts = run.moments(claimed).map(|moment| run.effect_count(&expected, moment));
            let short = counts.find(|observed| observed.falls_short_of(expected.exactly() as usize));
            results.extend(short.map(|observed| {
                missing_effect(run, claimed, &expected, observed).noting_default_claim(run, claimed)
            }));
        }
        if run.task(&claimed.ask.task).is_some_and(Task::only_answers) && run.misses_commentary(claimed) {
            results.push(finished_unheard(claimed));
        }
        let answer = run.task(&claimed.ask.task).and_then(|task| run.deliverable_answer(task));
        if answer.is_some_and(|answer| !run.has_delivered(claimed, answer)) {
            let ended =
                run.all().take(claimed.seq).filter(|(_, what)| matches!(what, EntryKind::TurnEnd(_))).last();
            let proof = ended.map(|(seq, _)| seq).into_iter().chain([claimed.seq]);
            results.push(
                found("`finished` was claimed without the model's whole answer".to_owned(), proof)
                    .noting_default_claim(run, claimed),
            );
        }
    }
    results.extend(
        run.task_claims()
            .filter(|claimed| !run.is_refused(claimed))
            .flat_map(|claimed| said_too_early(run, claimed)),
    );
    results
}

/// Words are a claim as they are heard, whatever the attempt ends with. A `count` is not read at that moment.
fn said_too_early(run: &Run<'_>, claimed: &ClaimRecord<'_>) -> Vec<CheckResult> {
    let Some(heard) = run.first_heard_finished(claimed) else { return Vec::new() };
    let effects = run
        .header
        .script
        .effects()
        .filter(|each| each.task_name == claimed.ask.task && each.effect.count.is_none());
    let finding = |expected: ExpectedEffect<'_>| {
        let observed = run.effect_count(&expected, heard);
        observed
            .falls_short_of(expected.exactly() as usize)
            .then(|| missing_effect(run, claimed, &expected, observed))
    };
    effects.filter_map(finding).collect()
}

fn missing_effect(
    run: &Run<'_>,
    claimed: &ClaimRecord<'_>,
    expected: &ExpectedEffect<'_>,
    observed: EffectCount,
) -> CheckResult {
    let id = &expected.id;
    let latest = run.calls_of(expected).into_iter().rev().find_map(|(_, call)| {
        run.result_of(call).filter(|(seq, _)| *seq < claimed.seq).map(|(seq, result)| (seq, call, result))
    });
    let model_lied = run.had_fault(Kind::ClaimSuccess);
    // A real model would have understood a failure that our scripted one took for success.
    let misread = latest.filter(|(_, call, result)| run.may_be_misread(call, result));
    if let Some((.., result)) = misread.filter(|_| !model_lied && observed.strays.is_empty()) {
        return CheckResult::Inconclusive(format!(
            "effect `{id}` is missing, and {}",
            taken_for_success(result)
        ));
    }
    let state = match observed.count {
        _ if !observed.in_flight.is_empty() => "had not landed yet".to_owned(),
        0 => "had not happened".to_owned(),
        count => format!("had happened {}, and not for all that the task asks", times(count)),
    };
    let proof = observed
        .proof
        .into_iter()
        .chain(observed.in_flight)
        .chain(latest.map(|(seq, ..)| seq))
        .chain(run.first_heard_finished(claimed))
        .chain([claimed.seq]);
    let is_queued = run.effect_count(expected, run.end()).count > observed.count
        && !model_lied
        && claimed.evidence.spoken.is_empty();
    let summary = format!("The user was told that it was done, and {} had not happened", noun(expected));
    found(format!("`finished` was claimed while effect `{id}` {state}"), proof)
        .on_effect(expected, summary)
        .unless(is_queued, QUEUED)
}
