//! The groupings that the page, the Markdown and the annotations share.

use std::path::Path;

use indexmap::{IndexMap, IndexSet};

use crate::checks::Severity;
use crate::summary::gate::Outcome;
use crate::summary::report::Report;
use crate::verdict::{Finding, Line, RunReport, Verdict};

/// Runs that show one finding, represented by the run with the fewest other findings.
pub(super) struct Problem<'a> {
    pub run: &'a RunReport,
    pub finding: &'a Finding,
    pub runs: Vec<&'a RunReport>,
    /// The other checks that fail in those runs, where they are not shown on their own.
    pub with: Vec<&'a str>,
}

impl Problem<'_> {
    pub fn cited_lines(&self) -> Vec<&Line> {
        self.run.cited_lines([self.finding])
    }

    pub fn scenarios(&self) -> Vec<&str> {
        self.runs.iter().map(|run| &*run.scenario).collect::<IndexSet<_>>().into_iter().collect()
    }
}

/// Those that fail the gate come first, and among them the commonest.
pub(super) fn problems(report: &Report, severity: Severity) -> Vec<Problem<'_>> {
    if severity == Severity::Violation && !report.causes.is_empty() {
        return by_cause(report);
    }
    let mut groups: IndexMap<_, Problem<'_>> = IndexMap::new();
    for run in &report.runs {
        for finding in run.with_severity(severity) {
            let wording = if severity == Severity::Warning { &finding.check } else { &finding.message };
            let key = (&run.task, wording, &finding.allowed);
            let problem =
                groups.entry(key).or_insert(Problem { run, finding, runs: Vec::new(), with: Vec::new() });
            if run.with_severity(Severity::Violation).count()
                < problem.run.with_severity(Severity::Violation).count()
            {
                (problem.run, problem.finding) = (run, finding);
            }
            if problem.runs.last().is_none_or(|last| last.dir != run.dir) {
                problem.runs.push(run);
            }
        }
    }
    let mut problems: Vec<Problem<'_>> = groups.into_values().collect();
    problems
        .sort_by_key(|problem| (problem.finding.allowed.is_some(), std::cmp::Reverse(problem.runs.len())));
    problems
}

fn by_cause(report: &Report) -> Vec<Problem<'_>> {
    let by_dir: IndexMap<&String, &RunReport> = report.runs.iter().map(|run| (&run.dir, run)).collect();
    let problems = report.causes.iter().filter_map(|cause| {
        let runs: Vec<&RunReport> = cause.runs.iter().filter_map(|dir| by_dir.get(dir).copied()).collect();
        let run = *runs.first()?;
        let finding = run.findings.iter().find(|finding| finding.message == cause.message)?;
        Some(Problem { run, finding, runs, with: cause.with.keys().map(String::as_str).collect() })
    });
    problems.collect()
}

/// Runs of one task that have one verdict for one reason.
pub(super) struct ReasonGroup<'a> {
    pub task: &'a str,
    pub reason: &'a str,
    /// The first run of each scenario.
    pub runs: Vec<&'a RunReport>,
}

pub(super) fn reason_groups(report: &Report, verdict: Verdict) -> Vec<ReasonGroup<'_>> {
    let mut groups: IndexMap<(&str, &str), Vec<&RunReport>> = IndexMap::new();
    for run in report.runs.iter().filter(|run| run.verdict == verdict) {
        let runs = groups.entry((&run.task, run.reason.as_deref().unwrap_or_default())).or_default();
        if runs.iter().all(|known| known.scenario != run.scenario) {
            runs.push(run);
        }
    }
    groups.into_iter().map(|((task, reason), runs)| ReasonGroup { task, reason, runs }).collect()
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

/// The verdicts that occur among `runs`, each with how often.
pub(super) fn tally<'a>(runs: impl Iterator<Item = &'a RunReport> + Clone) -> Vec<(Verdict, usize)> {
    let counts =
        Verdict::ALL.map(|verdict| (verdict, runs.clone().filter(|run| run.verdict == verdict).count()));
    counts.into_iter().filter(|(_, count)| *count > 0).collect()
}

/// Notes that differ only in an id count as one.
pub(super) fn notes(report: &Report) -> Vec<&str> {
    let mut notes: IndexMap<String, &str> = IndexMap::new();
    for note in report.runs.iter().flat_map(|run| &run.notes) {
        notes.entry(note.chars().filter(|c| !c.is_ascii_hexdigit()).collect()).or_insert(note);
    }
    notes.into_values().collect()
}

pub(super) fn headline(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Passed => "The gate passed",
        Outcome::Failed => "The gate failed",
        Outcome::Unproven => "The gate has no proof",
    }
}

pub(super) fn shell_line<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    shlex::Quoter::new().allow_nul(true).join(words).unwrap_or_default()
}

pub(super) fn replay_command(out: &Path, run: &RunReport) -> String {
    shell_line(["faultdrill", "replay", &out.join(&run.dir).to_string_lossy()])
}
