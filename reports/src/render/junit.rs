//! JUnit XML: a suite for each task and a case for each run.

use std::time::Duration;

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use crate::checks::Severity;
use crate::gate::Outcome;
use crate::narrate::printable;
use crate::report::{Report, RunReport};
use crate::verdict::Verdict;

pub(super) fn render(report: &Report) -> String {
    let mut junit = quick_junit::Report::new("faultdrill");
    let mut tasks: Vec<&str> = Vec::new();
    for run in &report.runs {
        if !tasks.contains(&run.task.as_str()) {
            tasks.push(&run.task);
        }
    }
    for task in tasks {
        let mut suite = TestSuite::new(printable(task));
        let runs = report.runs.iter().filter(|run| run.task == task);
        suite.add_test_cases(runs.map(|run| case(run, report.gate.require.is_some())));
        junit.add_test_suite(suite);
    }
    // A viewer must not show all green for a gate that did not pass.
    if report.gate.outcome != Outcome::Passed && junit.failures + junit.errors == 0 {
        let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
        status.set_message(printable(&report.gate.reason));
        let mut suite = TestSuite::new("gate");
        suite.add_test_case(TestCase::new("gate", status));
        junit.add_test_suite(suite);
    }
    junit.to_string().expect("writing to memory does not fail")
}

fn case(run: &RunReport, recovery_required: bool) -> TestCase {
    let mut status = match run.verdict {
        Verdict::Violated => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Verdict::FailedSafely if recovery_required => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Verdict::Inconclusive => TestCaseStatus::non_success(NonSuccessKind::Error),
        Verdict::Skipped => TestCaseStatus::skipped(),
        Verdict::Recovered | Verdict::FailedSafely => TestCaseStatus::success(),
    };
    let violations: Vec<_> = run.with_severity(Severity::Violation).collect();
    let message = violations.first().map(|finding| &finding.message).or(run.reason.as_ref());
    status.set_message(printable(message.map_or("", String::as_str)));
    if run.verdict != Verdict::Skipped {
        status.set_type(violations.first().map_or(run.verdict.to_string(), |finding| finding.check.clone()));
        let mut lines: Vec<String> =
            run.story(violations.clone()).iter().map(|line| format!("#{} {}", line.seq, line.text)).collect();
        lines.extend(
            violations
                .iter()
                .map(|finding| format!("{}: {}. {}", finding.check, finding.message, finding.fix)),
        );
        lines.extend(run.requests.iter().map(|line| line.text.clone()).chain(run.output.clone()));
        lines.push(format!("evidence: {}", run.dir));
        status.set_description(lines.iter().map(|line| printable(line)).collect::<Vec<_>>().join("\n"));
    }
    let mut case = TestCase::new(printable(&run.title()), status);
    case.set_classname(printable(&run.task)).set_time(Duration::from_millis(run.millis));
    case
}
