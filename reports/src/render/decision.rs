//! What the gate's outcome means for a rollout, and how much it rests on.

use scenarios::history::Command;

use super::outline;
use crate::summary::coverage::Coverage;
use crate::summary::gate::Outcome;
use crate::summary::report::Report;
use crate::summary::untested::Why;
use crate::text::{counted, listed};

pub(super) fn headline(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Passed => "The gate passed",
        Outcome::Failed => "The gate failed",
        Outcome::Unproven => "The gate has no proof",
    }
}

/// Whether a gate that passed did so on less than its command can run.
pub(super) fn is_partial_pass(report: &Report) -> bool {
    let catalogue = &report.catalogue;
    let left_out = catalogue.because(Why::NotAsked).chain(catalogue.because(Why::NotMade)).next().is_some();
    report.gate.outcome == Outcome::Passed
        && (report.origin.shard.is_some()
            || !catalogue.untested_tasks.is_empty()
            || (left_out && !makes_own_faults(report)))
}

fn makes_own_faults(report: &Report) -> bool {
    matches!(report.origin.command, Command::Sweep | Command::Explore)
}

/// A sentence without its full stop.
pub(super) fn rollout(report: &Report) -> String {
    let open_spots = report.open_blind_spots().count();
    let terms = [(report.problems.len(), "allowed problem"), (open_spots, "blind spot")];
    let terms = terms.iter().filter(|(count, _)| *count > 0).map(|(count, noun)| counted(*count, noun));
    match (report.gate.outcome, listed(terms, 2)) {
        (Outcome::Failed, _) => "Do not roll out".to_owned(),
        (Outcome::Unproven, _) => "Do not roll out on these runs".to_owned(),
        _ if is_partial_pass(report) => "Only a part was tested, so this does not clear a rollout".to_owned(),
        (_, terms) if terms.is_empty() => "The rollout may go ahead".to_owned(),
        (_, terms) => format!("The rollout may go ahead, with {terms}"),
    }
}

/// [`share`] and [`remainder`], as sentences.
pub(super) fn coverage(report: &Report) -> String {
    format!("{}. {}", share(report), remainder(report)).trim_end().to_owned()
}

/// `31 of 76 scenarios ran`, or what a sweep did in their place.
pub(super) fn share(report: &Report) -> String {
    let sum = |count: fn(&Coverage) -> usize| report.coverage.iter().map(count).sum();
    match report.coverage.is_empty() {
        true => scenario_share(report),
        false => {
            let (faults, points) =
                (counted(sum(|task| task.faults), "fault"), counted(sum(|task| task.points), "point"));
            format!("{} of {faults} fired, at {points}", sum(|task| task.fired))
        }
    }
}

fn scenario_share(report: &Report) -> String {
    format!("{} of {} ran", report.catalogue.ran, counted(report.catalogue.scenarios, "scenario"))
}

/// What became of the others, as sentences. Empty if all ran.
pub(super) fn remainder(report: &Report) -> String {
    let catalogue = &report.catalogue;
    let mut sentences = Vec::new();
    if makes_own_faults(report) {
        sentences.extend((!report.coverage.is_empty()).then(|| scenario_share(report) + "."));
        sentences.push(format!(
            "`{}` chooses its own faults, and `faultdrill run` runs the scenarios.",
            report.origin.command
        ));
    } else {
        let counts = super::untested::SECTIONS
            .iter()
            .map(|section| (catalogue.because(section.why).count(), section.counted));
        let parts = Vec::from_iter(
            counts.filter(|(count, _)| *count > 0).map(|(count, words)| format!("{count} {words}")),
        );
        sentences.extend((!parts.is_empty()).then(|| format!("The others: {}.", parts.join(", "))));
    }
    if let partly @ 1.. = catalogue.untested.iter().filter(|each| !each.only_in.is_empty()).count() {
        sentences.push(format!("Incomplete for some tasks: {partly}."));
    }
    if let stopped @ [_, ..] = outline::stopped_tasks(report).as_slice() {
        sentences.push(format!("None ran for {}, whose baseline did not pass.", listed(stopped, 4)));
    }
    if !catalogue.untested_tasks.is_empty() {
        sentences.push(format!("Tasks not run: {}.", listed(&catalogue.untested_tasks, 4)));
    }
    sentences.join(" ")
}
