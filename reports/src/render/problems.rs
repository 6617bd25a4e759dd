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
    /// Those of them whose finding is on the effect that the summary names, or all if it names none.
    pub own_runs: usize,
    /// The same count over all groups.
    pub runs_in_all: usize,
}

/// What violations that differ only in their group have in common: the check, the subject and the allowance.
pub(super) type HarmKey<'a> = (&'a String, Option<&'a String>, &'a Option<String>);

pub(super) fn harm_key(finding: &Finding) -> HarmKey<'_> {
    (&finding.check, finding.effect.as_ref().or(finding.summary.as_ref()), &finding.allowed)
}

pub(super) fn entries<'a>(report: &'a Report) -> Vec<Entry<'a>> {
    let by_dir: IndexMap<&String, &RunReport> = report.runs.iter().map(|run| (&run.dir, run)).collect();
    let mut by_harm: IndexMap<HarmKey<'_>, IndexSet<&String>> = IndexMap::new();
    for run in &report.runs {
        for finding in run.with_severity(Severity::Violation) {
            by_harm.entry(harm_key(finding)).or_default().insert(&run.dir);
        }
    }
    let entry = |(problem, number): (&'a Problem, usize)| {
        let runs: Vec<&RunReport> = problem.runs.iter().filter_map(|dir| by_dir.get(dir).copied()).collect();
        let simplest = *runs.first()?;
        let finding = simplest.findings.iter().find(|finding| finding.message == problem.message)?;
        let harmed = by_harm.get(&harm_key(finding))?;
        let own_runs = problem.runs.iter().filter(|dir| harmed.contains(dir)).count();
        Some(Entry { number, problem, simplest, finding, runs, own_runs, runs_in_all: harmed.len() })
    };
    report.problems.iter().zip(1..).filter_map(entry).collect()
}

impl<'a> Entry<'a> {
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

    /// `4 runs, when a service failed; 29 in all groups`.
    pub fn extent(&self) -> String {
        let counts = self.other_counts();
        let separator = if counts.is_empty() { "" } else { "; " };
        format!("{}, {}{separator}{counts}", counted(self.runs.len(), "run"), self.circumstance())
    }

    /// In how many runs the summary holds, where that is not the number of its own.
    pub fn other_counts(&self) -> String {
        let effect = self.finding.effect.as_deref().unwrap_or_default();
        match (self.own_runs < self.runs.len(), self.runs_in_all > self.own_runs) {
            (false, false) => String::new(),
            (false, true) => format!("{} in all groups", self.runs_in_all),
            (true, false) => format!("`{effect}` in {} of them", self.own_runs),
            (true, true) => {
                format!("`{effect}` in {} of them, and in {} in all groups", self.own_runs, self.runs_in_all)
            }
        }
    }

    /// Its findings that need another fix than the simplest run's, since they may be other bugs.
    pub fn variants(&self) -> Vec<(&'a RunReport, &'a Finding)> {
        let is_part = |finding: &&Finding| {
            let is_on_effect =
                finding.effect.as_ref().is_some_and(|effect| self.problem.effects.contains(effect));
            harm_key(finding) == harm_key(self.finding)
                || (is_on_effect
                    && (&finding.check, &finding.allowed) == (&self.finding.check, &self.finding.allowed))
        };
        // What follows the first sentence is advice on the config.
        let remedy =
            |finding: &'a Finding| finding.fix.split(". ").next().map(|first| first.trim_end_matches('.'));
        let mut seen = IndexSet::from([remedy(self.finding)]);
        let all = self
            .runs
            .iter()
            .flat_map(|run| run.findings.iter().filter(is_part).map(move |finding| (*run, finding)));
        all.filter(|(_, finding)| seen.insert(remedy(finding))).collect()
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

impl Warning<'_> {
    /// `in 4 runs`. The message is that of one run, and the others may name another route or call.
    pub fn extent(&self) -> String {
        let mut findings = self.runs.iter().flat_map(|run| &run.findings);
        let varies =
            findings.any(|other| other.check == self.finding.check && other.message != self.finding.message);
        format!("{}in {}", if varies { "this or the like " } else { "" }, counted(self.runs.len(), "run"))
    }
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
