//! The parts of the terminal's view that only many like runs need: coverage and flaky runs.

use console::style;

use super::fragments::paint;
use crate::summary::report::Report;
use crate::text::{counted, printable};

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
