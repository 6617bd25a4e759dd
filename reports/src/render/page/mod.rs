//! report.html: one offline file. All but the runs' diagrams can be read without its script.

mod final_state;
mod parties;
mod sheet;

use std::collections::{HashMap, HashSet};
use std::io::{self, BufRead, Write};

use askama::Template;
use askama::filters::{Escaper, Safe};
use base64::Engine;
use indexmap::{IndexMap, IndexSet};
use sha2::{Digest, Sha256};

pub use sheet::sheet;

use super::RenderInput;
use super::outline::{self, Problem};
use crate::checks::Severity;
use crate::summary::report::Report;
use crate::summary::worksheet::Witness;
use crate::text::{Markup, counted, pieces};
use crate::verdict::{RunReport, Verdict};

const STYLE: &str = include_str!("../../../templates/page.css");
const SCRIPT: &str = include_str!("../../../templates/page.js");
/// Beyond this a browser is slow to open the page, so the runs that passed are the first to lose their sheets.
const SHEET_BYTES: usize = 48 * 1024 * 1024;

#[derive(Template)]
#[template(path = "page.html")]
struct Page<'a> {
    out: &'a std::path::Path,
    report: &'a Report,
    tasks: Vec<&'a str>,
    /// For each scenario, its runs in each task.
    grid: IndexMap<&'a str, Vec<Vec<&'a RunReport>>>,
    problems: Vec<Problem<'a>>,
    warnings: Vec<Problem<'a>>,
}

pub(super) fn render(material: &RenderInput<'_>, out: &mut dyn Write) -> io::Result<()> {
    let report = material.report;
    let tasks = outline::tasks(report);
    let mut grid: IndexMap<&str, Vec<Vec<&RunReport>>> = IndexMap::new();
    for run in &report.runs {
        let column = tasks.iter().position(|task| *task == run.task).unwrap_or_default();
        grid.entry(&run.scenario).or_insert_with(|| vec![Vec::new(); tasks.len()])[column].push(run);
    }
    grid.sort_by_cached_key(|_, cells| cells.iter().flatten().all(|run| run.verdict == Verdict::Skipped));
    let (problems, warnings) =
        (outline::problems(report, Severity::Violation), outline::problems(report, Severity::Warning));
    Page { out: material.out, report, tasks, grid, problems, warnings }.write_into(out)?;
    write_sheets(material, out)?;
    write!(out, "\n<script>{SCRIPT}</script>\n</body>\n</html>\n")
}

fn write_sheets(material: &RenderInput<'_>, out: &mut dyn Write) -> io::Result<()> {
    let matters =
        |run: &RunReport| run.is_baseline() || !matches!(run.verdict, Verdict::Recovered | Verdict::Skipped);
    let mut wanted: HashMap<&str, bool> =
        material.report.runs.iter().map(|run| (&*run.digest, matters(run))).collect();
    let mut room = SHEET_BYTES;
    for first in [true, false] {
        for line in (material.sheets)()?.lines() {
            let line = line?;
            let Some((digest, packed)) = line.split_once(' ') else { continue };
            if wanted.get(digest) == Some(&first) && packed.len() <= room {
                wanted.remove(digest);
                room -= packed.len();
                write!(out, "\n<script type=\"text/plain\" id=\"sheet-{digest}\">{packed}</script>")?;
            }
        }
    }
    Ok(())
}

/// A sentence, with the names that it has in backticks set as code.
fn prose(text: impl AsRef<str>) -> Safe<String> {
    let mut html = String::new();
    for (piece, is_name) in pieces(text.as_ref()) {
        html += if is_name { "<code>" } else { "" };
        Markup.write_escaped_str(&mut html, piece).ok();
        html += if is_name { "</code>" } else { "" };
    }
    Safe(html)
}

/// How a run is drawn: as its verdict, unless the gate allows its violations.
fn look(run: &RunReport) -> String {
    match run.verdict {
        Verdict::Violated if !run.has_unallowed_violation() => "allowed".to_owned(),
        verdict => verdict.to_string(),
    }
}

fn witness_look(witness: &Witness) -> &'static str {
    match (witness.violated, witness.allowed, witness.passed) {
        (1.., ..) => "violated",
        (_, 1.., _) => "allowed",
        (.., 1..) => "recovered",
        _ => "skipped",
    }
}

fn meaning(verdict: &Verdict) -> &'static str {
    match verdict {
        Verdict::Recovered => "the task reached its right end",
        Verdict::FailedSafely => "it did not finish, and did not say it had",
        Verdict::Violated => "a check found harm or a false claim",
        Verdict::Inconclusive => "the run proves nothing either way",
        Verdict::Skipped => "the fault has no place here",
    }
}

fn checks(run: &RunReport) -> IndexSet<&str> {
    run.with_severity(Severity::Violation).map(|finding| &*finding.check).collect()
}

/// Lower is more urgent.
fn urgency(run: &RunReport) -> u8 {
    match run.verdict {
        Verdict::Violated if run.has_unallowed_violation() => 0,
        Verdict::Inconclusive => 1,
        Verdict::Violated => 2,
        Verdict::FailedSafely => 3,
        Verdict::Recovered => 4,
        Verdict::Skipped => 5,
    }
}

impl<'a> Page<'a> {
    /// The only script that the page's policy lets run.
    fn script_hash(&self) -> String {
        base64::engine::general_purpose::STANDARD.encode(Sha256::digest(SCRIPT))
    }

    fn tally(&self) -> Vec<(Verdict, usize)> {
        outline::tally(self.report.runs.iter())
    }

    fn has(&self, verdict: Verdict) -> bool {
        self.report.runs.iter().any(|run| run.verdict == verdict)
    }

    fn worst_first(&self) -> Vec<&'a RunReport> {
        let mut runs: Vec<&RunReport> = self.report.runs.iter().collect();
        runs.sort_by_key(|run| urgency(run));
        runs
    }

    /// What a scenario is about, if all its runs agree on that.
    fn about(&self, cells: &[Vec<&'a RunReport>]) -> &'a str {
        let mut abouts = cells.iter().flatten().map(|run| run.about.as_str());
        abouts.next().filter(|first| abouts.all(|about| about == *first)).unwrap_or_default()
    }

    fn cell_checks(&self, runs: &[&RunReport]) -> String {
        Vec::from_iter(runs.iter().flat_map(|run| checks(run)).collect::<IndexSet<_>>()).join(", ")
    }

    fn all_checks(&self) -> IndexSet<&'a str> {
        self.report.runs.iter().flat_map(|run| &run.findings).map(|finding| &*finding.check).collect()
    }

    /// The first run of each scenario.
    fn samples(&self, runs: &[&'a RunReport]) -> Vec<&'a RunReport> {
        let mut seen = HashSet::new();
        runs.iter().copied().filter(|run| seen.insert(&run.scenario)).collect()
    }

    fn replay(&self, run: &RunReport) -> String {
        outline::replay_command(self.out, run)
    }

    fn unresolved(&self) -> usize {
        self.report.worksheet.iter().filter(|row| row.is_unresolved()).count()
    }

    /// Each command once, with the digests of the configs that it read.
    fn commands(&self) -> Vec<(&'a scenarios::history::Provenance, Vec<&'a str>)> {
        let mut commands: IndexMap<_, (_, Vec<&str>)> = IndexMap::new();
        for made in &self.report.provenance {
            commands
                .entry((&made.command_line, &made.began))
                .or_insert((made, Vec::new()))
                .1
                .push(&made.config_digest);
        }
        commands.into_values().collect()
    }

    fn command_line(&self, words: &[String]) -> String {
        outline::shell_line(words.iter().map(String::as_str))
    }

    /// What was really made, so skipped runs do not count.
    fn scope(&self) -> String {
        let made = || self.report.runs.iter().filter(|run| run.verdict != Verdict::Skipped);
        let scenarios: HashSet<&String> =
            made().filter(|run| !run.is_baseline()).map(|run| &run.scenario).collect();
        let (runs, tasks) = (counted(made().count(), "run"), counted(self.tasks.len(), "task"));
        format!("{runs} of {} on {tasks}", counted(scenarios.len(), "scenario"))
    }
}
