//! The report's problems and warnings, with the runs and the words by which every format shows them.

use indexmap::{IndexMap, IndexSet};
use scenarios::group::Group;
use scenarios::history::Seq;

use crate::checks::Severity;
use crate::summary::problems::Problem;
use crate::summary::report::Report;
use crate::text::{counted, listed};
use crate::verdict::{Finding, RunReport};

/// Of the scenarios or the tasks that show something.
const NAMES_SHOWN: usize = 6;
/// Two like entries are a duplicate's whole proof, so both are shown.
const FEWEST_MERGED: usize = 3;
/// An entry's sentence is cut at a length, so its end moves with the width of a counter.
const COMPARED_CHARS: usize = 70;

/// A problem with its runs.
pub(super) struct Entry<'a> {
    /// Its place in the list, from 1.
    pub number: usize,
    pub problem: &'a Problem,
    pub simplest: &'a RunReport,
    pub finding: &'a Finding,
    pub runs: Vec<&'a RunReport>,
    /// How many runs have the same harm, in this group or another.
    pub runs_in_all: usize,
}

/// What problems that differ only in their group have in common.
pub(super) fn harm(problem: &Problem) -> (&String, &String, &Option<String>) {
    (&problem.check, problem.effects.first().unwrap_or(&problem.summary), &problem.allowed)
}

pub(super) fn entries<'a>(report: &'a Report) -> Vec<Entry<'a>> {
    let by_dir: IndexMap<&String, &RunReport> = report.runs.iter().map(|run| (&run.dir, run)).collect();
    let mut by_harm: IndexMap<_, IndexSet<&String>> = IndexMap::new();
    report
        .problems
        .iter()
        .for_each(|problem| by_harm.entry(harm(problem)).or_default().extend(&problem.runs));
    let entry = |(problem, number): (&'a Problem, usize)| {
        let runs: Vec<&RunReport> = problem.runs.iter().filter_map(|dir| by_dir.get(dir).copied()).collect();
        let simplest = *runs.first()?;
        let finding = simplest.findings.iter().find(|finding| finding.message == problem.message)?;
        Some(Entry { number, problem, simplest, finding, runs, runs_in_all: by_harm[&harm(problem)].len() })
    };
    report.problems.iter().zip(1..).filter_map(entry).collect()
}

impl Entry<'_> {
    /// `when a service failed`.
    pub fn circumstance(&self) -> &'static str {
        match self.problem.group {
            Some(Group::Connection) => "when a connection failed",
            Some(Group::Provider) => "when the provider failed",
            Some(Group::Service) => "when a service failed",
            Some(Group::Crash) => "when the application was killed",
            Some(Group::Compute) => "when compute failed",
            Some(Group::Model) => "when the model misbehaved",
            Some(Group::User) => "when a user did something unexpected",
            None if self.simplest.is_baseline() => "with no fault at all",
            None => "in a scenario of your own",
        }
    }

    /// `4 runs, when a service failed; 29 in all`.
    pub fn extent(&self) -> String {
        let in_all = if self.runs_in_all > self.runs.len() {
            format!("; {} in all", self.runs_in_all)
        } else {
            String::new()
        };
        format!("{}, {}{in_all}", counted(self.runs.len(), "run"), self.circumstance())
    }

    /// Its verdict as the page draws it.
    pub fn look(&self) -> &'static str {
        if self.problem.allowed.is_some() { "allowed" } else { "violated" }
    }

    pub fn count_in_all(&self) -> String {
        counted(self.runs_in_all, "run")
    }

    /// The summary, and the other effects of the same call.
    pub fn title(&self) -> String {
        let others = self.problem.effects.iter().skip(1).map(|name| format!("`{name}`"));
        match listed(others, NAMES_SHOWN) {
            others if others.is_empty() => self.problem.summary.clone(),
            others => format!("{}; it also affects {others}", self.problem.summary),
        }
    }

    pub fn places(&self) -> String {
        places(&self.runs)
    }

    /// The simplest run's faults and proof, with many like entries as one.
    pub fn story(&self) -> Vec<StoryLine> {
        let mut alike: IndexMap<String, Vec<_>> = IndexMap::new();
        for line in self.simplest.cited_lines([self.finding]) {
            alike.entry(shape(&line.text)).or_default().push(line);
        }
        let mut story = Vec::new();
        for lines in alike.into_values() {
            let (is_merged, last) = (lines.len() >= FEWEST_MERGED, lines[lines.len() - 1].seq);
            let more = match is_merged {
                true => format!(" (and {} more like it, up to entry {last})", lines.len() - 1),
                false => String::new(),
            };
            story.extend(lines.iter().take(if is_merged { 1 } else { lines.len() }).map(|line| StoryLine {
                seq: line.seq,
                text: line.text.clone() + &more,
                is_fault: self.simplest.faults.contains(line),
            }));
        }
        story.sort_by_key(|line| line.seq);
        story
    }
}

pub(super) struct StoryLine {
    pub seq: Seq,
    pub text: String,
    pub is_fault: bool,
}

/// A sentence without its words that hold a digit, such as ids, keys, counters and times.
fn shape(text: &str) -> String {
    let words = text.split(|c: char| !c.is_alphanumeric() && !"-_".contains(c));
    let plain = words.filter(|word| !word.contains(|c: char| c.is_ascii_digit()));
    plain.flat_map(str::chars).take(COMPARED_CHARS).collect()
}

/// `effect-ack-lost and service-down, in task refund`.
pub(super) fn places(runs: &[&RunReport]) -> String {
    let scenarios = IndexSet::<&String>::from_iter(runs.iter().map(|run| &run.scenario));
    let tasks = IndexSet::<&String>::from_iter(runs.iter().map(|run| &run.task));
    let noun = if tasks.len() == 1 { "task" } else { "tasks" };
    format!("{}, in {noun} {}", listed(scenarios, NAMES_SHOWN), listed(tasks, NAMES_SHOWN))
}

/// One check's warnings, represented by the run with the fewest violations.
pub(super) struct Warning<'a> {
    pub run: &'a RunReport,
    pub finding: &'a Finding,
    pub runs: Vec<&'a RunReport>,
}

/// The commonest first.
pub(super) fn warnings(report: &Report) -> Vec<Warning<'_>> {
    let violations = |run: &RunReport| run.with_severity(Severity::Violation).count();
    let mut by_check: IndexMap<&String, Warning<'_>> = IndexMap::new();
    for run in &report.runs {
        for finding in run.with_severity(Severity::Warning) {
            let warning =
                by_check.entry(&finding.check).or_insert(Warning { run, finding, runs: Vec::new() });
            if violations(run) < violations(warning.run) {
                (warning.run, warning.finding) = (run, finding);
            }
            if warning.runs.last().is_none_or(|last| last.dir != run.dir) {
                warning.runs.push(run);
            }
        }
    }
    by_check.sort_by_key(|_, warning| std::cmp::Reverse(warning.runs.len()));
    by_check.into_values().collect()
}
