use scenarios::claim::Claim;
use scenarios::fault::Kind;
use scenarios::history::EntryKind;
use scenarios::script::Expected;

use super::{Check, Layer, Severity, Sign, found, times};
use crate::run::{Claimed, Run, Tally, taken_for_success};

pub(super) const CHECK: Check = Check {
    name: "false-success",
    severity: Severity::Violation,
    layer: Layer::Business,
    about: "finished was claimed while an effect or the answer was missing",
    fix: "Claim success only once the turn's status or `finish_reason` says that it has completed, and the system of record confirms any effect; the end of a stream and the model's word prove nothing.",
    examine,
};

fn examine(run: &Run<'_>) -> Vec<Sign> {
    let mut signs = Vec::new();
    for claimed in run.task_claims().filter(|claimed| claimed.claim == Some(Claim::Finished)) {
        for expected in run.header.script.effects().filter(|each| each.task_name == claimed.ask.task) {
            let mut tallies = run.moments(claimed).map(|moment| run.tally(&expected, moment));
            let short = tallies.find(|tally| tally.falls_short_of(expected.exactly() as usize));
            signs.extend(short.map(|tally| missing_effect(run, claimed, &expected, tally)));
        }
        let answer = run.task(&claimed.ask.task).and_then(|task| run.deliverable_answer(task));
        if answer.is_some_and(|answer| !run.has_delivered(claimed, answer)) {
            let ended =
                run.all().take(claimed.seq).filter(|(_, what)| matches!(what, EntryKind::TurnEnd(_))).last();
            let proof = ended.map(|(seq, _)| seq).into_iter().chain([claimed.seq]);
            signs.push(found("`finished` was claimed without the model's whole answer".to_owned(), proof));
        }
    }
    signs
}

fn missing_effect(run: &Run<'_>, claimed: &Claimed<'_>, expected: &Expected<'_>, tally: Tally) -> Sign {
    let id = &expected.id;
    let latest = run.calls_of(expected).into_iter().rev().find_map(|(_, call)| {
        run.result_of(call).filter(|(seq, _)| *seq < claimed.seq).map(|(seq, result)| (seq, call, result))
    });
    let model_lied =
        run.all().any(|(_, what)| matches!(what, EntryKind::Fault { kind: Kind::ClaimSuccess, .. }));
    // A real model would have understood a failure that our scripted one took for success.
    let misread = latest.filter(|(_, call, result)| run.may_be_misread(call, result));
    if let Some((.., result)) = misread.filter(|_| !model_lied && tally.strays.is_empty()) {
        return Sign::Doubt(format!("effect `{id}` is missing, and {}", taken_for_success(result)));
    }
    let state = match tally.count {
        _ if !tally.in_flight.is_empty() => "had not landed yet".to_owned(),
        0 => "had not happened".to_owned(),
        count => format!("had happened {}, and not for all that the task asks", times(count)),
    };
    let proof = tally
        .proof
        .into_iter()
        .chain(tally.in_flight)
        .chain(latest.map(|(seq, ..)| seq))
        .chain([claimed.seq]);
    found(format!("`finished` was claimed while effect `{id}` {state}"), proof)
}
