//! The terminal's view: a table, then the problems with their evidence, the blind spots and the gate.

use std::path::Path;

use console::{measure_text_width, style};
use scenarios::history::Command;

pub use super::fragments::paint;
use super::fragments::{cite, evidence};
use super::problems::{self, Entry};
use super::{decision, outline, skips, sweep};
use crate::checks::Severity;
use crate::summary::blind_spots::BlindSpot;
use crate::summary::gate::Outcome;
use crate::summary::problems::Problem;
use crate::summary::report::Report;
use crate::text::{counted, printable};
use crate::verdict::{RunReport, Verdict};

/// `out` is the output folder, as the user named it.
pub fn render(report: &Report, out: &Path, is_verbose: bool) -> String {
    let mut text = table(&report.runs);
    text += &if is_verbose { skips::list(report) } else { skips::line(report) };
    if !report.problems.is_empty() {
        text += &format!("\n{}\n", style("Problems, the worst first").bold());
    }
    let entries = problems::entries(report);
    text.extend(entries.iter().map(|entry| problem(entry, &entries, out)));
    let doubts = outline::by_reason(report.runs.iter().filter(|run| run.verdict == Verdict::Inconclusive));
    text.extend(doubts.iter().map(|runs| doubt(runs, out)));
    text += &sweep::flaky(report);
    text += &remarks(report);
    text += &blind_spots(report);
    text += &sweep::coverage(report);
    text += &super::sign_off::render(report);
    text + &summary(report, out)
}

/// Groups `items` by `key`, in the order of first appearance.
fn group<T, K: PartialEq>(items: impl IntoIterator<Item = T>, key: impl Fn(&T) -> K) -> Vec<Vec<T>> {
    let mut groups: Vec<(K, Vec<T>)> = Vec::new();
    for item in items {
        let key = key(&item);
        match groups.iter_mut().rfind(|(known, _)| *known == key) {
            Some((_, group)) => group.push(item),
            None => groups.push((key, vec![item])),
        }
    }
    groups.into_iter().map(|(_, group)| group).collect()
}

fn distinct<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    let names = group(names, |name| (*name).clone());
    printable(&names.iter().map(|same| same[0].as_str()).collect::<Vec<_>>().join(", "))
}

/// The verdicts of the runs that were made, each with how often. Allowed violations are counted apart.
fn tally(runs: &[&RunReport]) -> impl Iterator<Item = (String, usize)> {
    let count = move |verdict| runs.iter().filter(|run| run.verdict == verdict && !run.is_allowed()).count();
    let made = Verdict::ALL.into_iter().filter(|verdict| *verdict != Verdict::Skipped);
    let allowed = (style("allowed").yellow().to_string(), runs.iter().filter(|run| run.is_allowed()).count());
    made.map(move |verdict| (paint(verdict), count(verdict))).chain([allowed]).filter(|(_, count)| *count > 0)
}

/// A row for each scenario of each task, with the verdicts of its runs.
fn table(runs: &[RunReport]) -> String {
    let mut text = String::new();
    for task in group(runs, |run| run.task.clone()) {
        let made = task.iter().copied().filter(|run| run.verdict != Verdict::Skipped);
        let row = |runs: Vec<&RunReport>| {
            let checks = runs
                .iter()
                .flat_map(|run| run.with_severity(Severity::Violation))
                .map(|finding| &finding.check);
            [
                printable(&runs[0].scenario),
                tally(&runs)
                    .map(|(name, count)| if runs.len() == 1 { name } else { format!("{name} ×{count}") })
                    .collect::<Vec<_>>()
                    .join(", "),
                distinct(checks),
            ]
        };
        let rows: Vec<[String; 3]> = group(made, |run| run.scenario.clone()).into_iter().map(row).collect();
        let width =
            |column: usize| rows.iter().map(|row| measure_text_width(&row[column])).max().unwrap_or(0);
        let pad = |row: &[String; 3], column: usize| {
            row[column].clone() + &" ".repeat(width(column) - measure_text_width(&row[column]))
        };
        text += &format!("\n{}\n", style(format!("task {}", printable(&task[0].task))).bold());
        for row in &rows {
            text += format!("  {}  {}  {}", pad(row, 0), pad(row, 1), row[2]).trim_end();
            text.push('\n');
        }
    }
    text
}

fn problem(entry: &Entry<'_>, all: &[Entry<'_>], out: &Path) -> String {
    let (run, finding) = (entry.simplest, entry.finding);
    let title = style(format!("{}. {}", entry.number, printable(&entry.title()))).bold();
    let title = if finding.allowed.is_some() { title.yellow() } else { title.red() };
    let mut text = format!("\n{title} ({})\n", printable(&entry.extent()));
    text += &format!("  {}: {}\n", style(format!("✗ {}", finding.check)).red(), printable(&finding.message));
    text += &format!("  {}, {}: {}\n", printable(&run.task), printable(&run.scenario), printable(&run.about));
    text.extend(finding.allowed.iter().map(|terms| format!("  allowed: {}\n", printable(terms))));
    text.extend(entry.story().iter().map(|line| cite(line.seq, &line.text)));
    let fix = match all
        .iter()
        .find(|earlier| earlier.number < entry.number && earlier.finding.fix == finding.fix)
    {
        Some(earlier) => format!("as for problem {}", earlier.number),
        None => printable(&finding.fix),
    };
    text += &format!("  fix: {fix}\n{}", evidence(run, out));
    for (run, other) in entry.variants() {
        let also = printable(&format!("also, in {}: {}", run.scenario, other.message));
        text += &format!("  {also}\n    fix: {}\n", printable(&other.fix));
    }
    if entry.runs.iter().any(|other| (&other.task, &other.scenario) != (&run.task, &run.scenario)) {
        text += &format!("  found by: {}\n", printable(&entry.places()));
    }
    text
}

/// Inconclusive runs with one reason, shown by the first.
fn doubt(runs: &[&RunReport], out: &Path) -> String {
    let (run, heading) = (runs[0], style("? inconclusive").yellow().bold());
    let mut text = format!("\n{heading}: {}, {}\n", printable(&run.task), printable(&run.title()));
    for cause in run.reason.as_deref().unwrap_or_default().lines() {
        text += &format!("  {}\n", printable(cause));
    }
    if !run.requests.is_empty() {
        text += "  the application's last requests:\n";
        text.extend(run.requests.iter().map(|line| cite(line.seq, &line.text)));
    }
    if !run.output.is_empty() {
        text += "  the application's last output:\n";
        text.extend(run.output.iter().map(|line| format!("    │ {}\n", printable(line))));
    }
    if run.is_baseline() {
        text += "  This task's scenarios run once its baseline passes.\n";
    }
    text += &evidence(run, out);
    if runs.len() > 1 {
        text += &format!("  {} in all: {}\n", counted(runs.len(), "run"), printable(&problems::places(runs)));
    }
    text
}

/// Warnings and notes, each once.
fn remarks(report: &Report) -> String {
    let mut text = String::new();
    for warning @ problems::Warning { finding, runs, .. } in &problems::warnings(report) {
        text += &format!(
            "\n{}: {}\n  {}: {}\n  fix: {}\n",
            style(format!("! {}", finding.check)).yellow(),
            printable(&finding.message),
            warning.extent(),
            printable(&problems::places(runs)),
            printable(&finding.fix)
        );
    }
    text.extend(outline::notes(report).iter().map(|note| format!("\nnote: {}\n", printable(note))));
    text
}

fn blind_spots(report: &Report) -> String {
    let has_tasks = outline::tasks(report).len() > 1;
    let lines = |spot: &BlindSpot| match &spot.accepted {
        Some(reason) => format!(
            "\naccepted blind spot {}, {}: {}\n",
            spot.kind,
            printable(&spot.about),
            printable(reason)
        ),
        None => {
            let heading = style(format!("? blind spot {}", spot.kind)).yellow();
            let place = if has_tasks {
                format!("\n  in: {}", printable(&spot.tasks.join(", ")))
            } else {
                String::new()
            };
            format!(
                "\n{heading}: {}{place}\n  settle: {}\n",
                printable(&spot.message),
                printable(&spot.settle)
            )
        }
    };
    report.blind_spots.iter().map(lines).collect()
}

fn summary(report: &Report, out: &Path) -> String {
    let runs = Vec::from_iter(&report.runs);
    let counts = Vec::from_iter(tally(&runs).map(|(name, count)| format!("{count} {name}")));
    let counts = if counts.is_empty() { "No run was made".to_owned() } else { counts.join(", ") };
    let mut text =
        format!("\n{counts}. Seed {}, reports in {}\n", report.seed, printable(&out.display().to_string()));
    // The other commands choose their own runs, and a failed baseline says for itself that nothing followed.
    if report.origin.command == Command::Run && report.runs.iter().any(|run| !run.is_baseline()) {
        text += &printable(&decision::coverage(report));
        text += if decision::is_partial_pass(report) { " That does not clear a rollout.\n" } else { "\n" };
    }
    // On a terminal, the top of the list has scrolled away by now.
    if let [worst @ Problem { allowed: None, .. }, _, ..] = report.problems.as_slice() {
        text += &format!("The worst of {} problems: {}.\n", report.problems.len(), printable(&worst.summary));
    }
    let gate = style(decision::headline(report.gate.outcome)).bold();
    let gate = match report.gate.outcome {
        Outcome::Passed => gate.green(),
        Outcome::Failed => gate.red(),
        Outcome::Unproven => gate.yellow(),
    };
    text + &format!("{gate}: {}.\n", printable(&report.gate.reason))
}
