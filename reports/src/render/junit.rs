//! JUnit XML: a suite for each task and a case for each run.
//!
//! It keeps to Jenkins's junit-10.xsd, which allows no `skipped` count on the root. quick-junit
//! always writes one.

use std::io::{self, Write};

use askama::Template;
use indexmap::IndexMap;

use super::RenderInput;
use crate::checks::Severity;
use crate::summary::blind_spots::BlindSpot;
use crate::summary::gate::{Gate, Outcome};
use crate::text::printable;
use crate::verdict::{Finding, RunReport, Verdict};

#[derive(Template)]
#[template(path = "junit.xml", whitespace = "preserve")]
struct Junit<'a> {
    suites: Vec<Suite<'a>>,
    /// Printed as the output of the first suite, since they are no test cases.
    blind_spots: String,
}

struct Suite<'a> {
    name: &'a str,
    cases: Vec<Case<'a>>,
}

struct Case<'a> {
    gate: &'a Gate,
    /// Absent in the gate's own case.
    run: Option<&'a RunReport>,
    /// `failure`, `error` or `skipped`; absent for a pass.
    element: Option<&'static str>,
}

pub(super) fn render(material: &RenderInput<'_>, out: &mut dyn Write) -> io::Result<()> {
    let gate = &material.report.gate;
    let mut tasks: IndexMap<&str, Vec<Case<'_>>> = IndexMap::new();
    for run in &material.report.runs {
        let element = match run.verdict {
            _ if gate.is_failed_by(run) => Some("failure"),
            Verdict::Inconclusive => Some("error"),
            // An allowed violation is an expected failure, which test runners report as skipped.
            Verdict::Skipped | Verdict::Violated => Some("skipped"),
            Verdict::Recovered | Verdict::FailedSafely => None,
        };
        tasks.entry(&run.task).or_default().push(Case { gate, run: Some(run), element });
    }
    let line = |spot: &BlindSpot| {
        let end = spot
            .accepted
            .as_ref()
            .map_or_else(|| format!("Settle: {}", spot.settle), |reason| format!("Accepted: {reason}"));
        printable(&format!("blind spot {}: {}. {end}", spot.kind, spot.message))
    };
    let mut junit = Junit {
        suites: tasks.into_iter().map(|(name, cases)| Suite { name, cases }).collect(),
        blind_spots: material.report.blind_spots.iter().map(line).collect::<Vec<_>>().join("\n"),
    };
    // A viewer must not show a better result than the gate's.
    let element = match gate.outcome {
        Outcome::Failed => Some("failure"),
        Outcome::Unproven => Some("error"),
        Outcome::Passed => None,
    };
    if element.is_some() && junit.count(element) == 0 {
        junit.suites.push(Suite { name: "gate", cases: vec![Case { gate, run: None, element }] });
    }
    junit.write_into(out)
}

fn seconds(millis: u64) -> String {
    format!("{}.{:03}", millis / 1000, millis % 1000)
}

impl Junit<'_> {
    fn count(&self, element: Option<&str>) -> usize {
        self.suites.iter().map(|suite| suite.count(element)).sum()
    }
}

impl Suite<'_> {
    /// The cases with this element, or all.
    fn count(&self, element: Option<&str>) -> usize {
        self.cases.iter().filter(|case| element.is_none() || case.element == element).count()
    }

    fn millis(&self) -> u64 {
        self.cases.iter().map(Case::millis).sum()
    }
}

impl Case<'_> {
    fn name(&self) -> String {
        self.run.map_or("gate".to_owned(), RunReport::full_title)
    }

    fn millis(&self) -> u64 {
        self.run.map_or(0, |run| run.millis)
    }

    /// The violation that decides the case.
    fn finding(&self) -> Option<&Finding> {
        self.run?.with_severity(Severity::Violation).min_by_key(|finding| finding.allowed.is_some())
    }

    fn kind(&self) -> String {
        let verdict = || self.run.map_or("gate".to_owned(), |run| run.verdict.to_string());
        self.finding().map_or_else(verdict, |finding| finding.check.clone())
    }

    fn message(&self) -> String {
        match (self.finding(), self.run) {
            (Some(Finding { message, allowed: Some(terms), .. }), _) => {
                format!("{message}; allowed: {terms}")
            }
            (Some(finding), _) => finding.message.clone(),
            (None, Some(run)) => run.reason.clone().unwrap_or_default(),
            (None, None) => self.gate.reason.clone(),
        }
    }

    fn description(&self) -> String {
        let lines = self.run.map_or_else(|| self.gate.also.clone(), story);
        lines.iter().map(|line| printable(line)).collect::<Vec<_>>().join("\n")
    }
}

fn story(run: &RunReport) -> Vec<String> {
    if run.verdict == Verdict::Skipped {
        return Vec::new();
    }
    let violations = || run.with_severity(Severity::Violation);
    let cited = run.cited_lines(violations()).into_iter().map(|line| format!("#{} {}", line.seq, line.text));
    cited
        .chain(violations().map(|finding| format!("{}: {}. {}", finding.check, finding.message, finding.fix)))
        .chain(run.requests.iter().map(|line| line.text.clone()))
        .chain(run.output.iter().cloned())
        .chain([format!("evidence: {}", run.dir)])
        .collect()
}
