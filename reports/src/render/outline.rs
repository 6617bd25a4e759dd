//! The groupings that the formats share.

use std::path::Path;

use indexmap::{IndexMap, IndexSet};

use crate::summary::report::Report;
use crate::verdict::{RunReport, Verdict};

/// Runs by task and reason.
pub(super) fn by_reason<'a>(runs: impl Iterator<Item = &'a RunReport>) -> Vec<Vec<&'a RunReport>> {
    let mut groups: IndexMap<_, Vec<&RunReport>> = IndexMap::new();
    for run in runs {
        groups.entry((&run.task, &run.reason)).or_default().push(run);
    }
    groups.into_values().collect()
}

/// The runs with no pass and no violation that the untested scenarios do not account for: baselines, and the
/// runs of scenarios that were tested elsewhere.
pub(super) fn unlisted(report: &Report) -> impl Iterator<Item = &RunReport> {
    let untested = report.catalogue.untested.iter();
    let listed: IndexSet<_> = untested
        .flat_map(|each| each.reasons.iter().map(|said| (&each.scenario, Some(&said.reason))))
        .collect();
    report
        .runs
        .iter()
        .filter(move |run| !run.is_judged() && !listed.contains(&(&run.scenario, run.reason.as_ref())))
}

/// Those of them that were made. That a scenario does not apply to each of several tasks is no gap.
pub(super) fn other_gaps(report: &Report) -> Vec<Vec<&RunReport>> {
    by_reason(unlisted(report).filter(|run| run.verdict == Verdict::Inconclusive || !run.point.is_empty()))
}

pub(super) fn tasks(report: &Report) -> Vec<&str> {
    report.runs.iter().map(|run| &*run.task).collect::<IndexSet<_>>().into_iter().collect()
}

/// The tasks whose scenarios never ran.
pub(super) fn stopped_tasks(report: &Report) -> Vec<&str> {
    let failed = report.runs.iter().filter(|run| run.is_baseline() && run.verdict != Verdict::Recovered);
    let has_more = |task: &str| report.runs.iter().any(|run| run.task == task && !run.is_baseline());
    failed.map(|run| &*run.task).collect::<IndexSet<_>>().into_iter().filter(|task| !has_more(task)).collect()
}

/// Notes that differ only in an id count as one.
pub(super) fn notes(report: &Report) -> Vec<&str> {
    let mut notes: IndexMap<String, &str> = IndexMap::new();
    for note in report.runs.iter().flat_map(|run| &run.notes) {
        notes.entry(note.chars().filter(|c| !c.is_ascii_hexdigit()).collect()).or_insert(note);
    }
    notes.into_values().collect()
}

pub(super) fn shell_line<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    shlex::Quoter::new().allow_nul(true).join(words).unwrap_or_default()
}

pub(super) fn replay_command(out: &Path, run: &RunReport) -> String {
    shell_line(["faultdrill", "replay", &out.join(&run.dir).to_string_lossy()])
}
