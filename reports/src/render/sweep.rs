//! The parts of the terminal's view that only many like runs need: causes, coverage, flaky runs.

use std::path::Path;

use console::style;

use super::fragments::{paint, violation};
use crate::summary::report::Report;
use crate::text::{counted, printable};

fn tally<'a>(counts: impl IntoIterator<Item = (&'a String, &'a usize)>) -> String {
    printable(
        &counts.into_iter().map(|(name, count)| format!("{name} ×{count}")).collect::<Vec<_>>().join(", "),
    )
}

/// Each cause shows its simplest failing run.
pub(super) fn causes(report: &Report, out: &Path) -> String {
    let mut text = String::new();
    for cause in &report.causes {
        let Some(run) = report.runs.iter().find(|run| run.dir == cause.runs[0]) else { continue };
        let Some(finding) = run.findings.iter().find(|finding| finding.message == cause.message) else {
            continue;
        };
        text += &violation(run, finding, out);
        if cause.runs.len() > 1 {
            text += &format!("  in {} runs: {}\n", cause.runs.len(), tally(&cause.scenarios));
        }
        if !cause.with.is_empty() {
            text += &format!("  comes with: {}\n", tally(&cause.with));
        }
    }
    text
}

pub(super) fn flaky(report: &Report) -> String {
    let mut text = String::new();
    for run in &report.flaky {
        let counts: Vec<String> =
            run.verdicts.iter().map(|(verdict, count)| format!("{} ×{count}", paint(*verdict))).collect();
        let point = if run.point.is_empty() { String::new() } else { format!(" at {}", run.point) };
        let title = printable(&format!("{}, {}{point}", run.task, run.scenario));
        text += &format!("\n{}: {title}\n  {}\n", style("~ flaky").yellow().bold(), counts.join(", "));
    }
    text
}

pub(super) fn coverage(report: &Report) -> String {
    let mut text = String::new();
    for task in &report.coverage {
        text += &format!(
            "\nCoverage of {}: {}, {} of {} fired, {} never reached.\n",
            printable(&task.task),
            counted(task.points, "point"),
            task.fired,
            counted(task.faults, "fault"),
            counted(task.never_reached.len(), "point"),
        );
        text.extend(task.never_reached.iter().map(|point| format!("  {}\n", printable(point))));
    }
    text
}
