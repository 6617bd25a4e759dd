//! report.html: one offline file. All but the runs' diagrams can be read without its script.

mod final_state;
mod parties;
mod sheet;
mod top;
mod words;

use std::collections::{HashMap, HashSet};
use std::io::{self, BufRead, Write};

use askama::Template;
use base64::Engine;
use indexmap::{IndexMap, IndexSet};
use scenarios::history::Command;
use sha2::{Digest, Sha256};

pub use sheet::sheet;
use top::Top;

use super::problems::{self, Entry, Warning};
use super::{RenderInput, decision, outline, untested};
use crate::checks::Severity;
use crate::summary::report::Report;
use crate::summary::untested::Why;
use crate::summary::worksheet::Witness;
use crate::text::{counted, listed, prose};
use crate::verdict::{RunReport, Verdict};

const STYLE: &str = include_str!("../../../templates/page.css");
const SCRIPT: &str =
    concat!(include_str!("../../../templates/page/draw.js"), include_str!("../../../templates/page/list.js"));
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
    problems: Vec<Entry<'a>>,
    warnings: Vec<Warning<'a>>,
    /// For each run's folder, the problems and the worksheet's rows that count it, by the names of their filters.
    counted_by: HashMap<&'a str, Vec<String>>,
}

pub(super) fn render(material: &RenderInput<'_>, out: &mut dyn Write) -> io::Result<()> {
    let report = material.report;
    let tasks = outline::tasks(report);
    let mut grid: IndexMap<&str, Vec<Vec<&RunReport>>> = IndexMap::new();
    for run in &report.runs {
        let column = tasks.iter().position(|task| *task == run.task).unwrap_or_default();
        grid.entry(&run.scenario).or_insert_with(|| vec![Vec::new(); tasks.len()])[column].push(run);
    }
    grid.retain(|_, cells| cells.iter().flatten().any(|run| run.verdict != Verdict::Skipped));
    let (problems, warnings) = (problems::entries(report), problems::warnings(report));
    let counted_by = counted_by(report);
    Page { out: material.out, report, tasks, grid, problems, warnings, counted_by }.write_into(out)?;
    write_sheets(material, out)?;
    write!(out, "\n<script>{SCRIPT}</script>\n</body>\n</html>\n")
}

fn counted_by(report: &Report) -> HashMap<&str, Vec<String>> {
    let problems =
        report.problems.iter().zip(1..).map(|(problem, number)| (format!("problem-{number}"), &problem.runs));
    let rows = report.worksheet.iter().zip(1..).flat_map(|(row, number)| {
        row.evidence.iter().map(move |witness| (format!("row-{number}"), &witness.runs))
    });
    let mut counted_by: HashMap<&str, Vec<String>> = HashMap::new();
    for (name, dirs) in problems.chain(rows) {
        dirs.iter().for_each(|dir| counted_by.entry(dir).or_default().push(name.clone()));
    }
    counted_by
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
            let [digest, packed, words] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else { continue };
            if wanted.get(digest) == Some(&first) && packed.len() <= room {
                wanted.remove(digest);
                room -= packed.len();
                write!(
                    out,
                    "\n<script type=\"text/plain\" data-words=\"{words}\" id=\"sheet-{digest}\">{packed}</script>"
                )?;
            }
        }
    }
    Ok(())
}

/// How a run is drawn, in the legend's order, and what that means. An allowed run has the verdict `violated`.
const LOOKS: [(&str, &str); 5] = [
    ("violated", "a check found harm or a false claim"),
    ("allowed", "a known violation, which the gate excuses"),
    ("inconclusive", "the run proves nothing either way"),
    ("failed-safely", "it did not finish, and did not say it had"),
    ("recovered", "the task reached its right end"),
];

fn look(run: &RunReport) -> String {
    if run.is_allowed() { "allowed".to_owned() } else { run.verdict.to_string() }
}

fn witness_look(witness: &Witness) -> &'static str {
    match (witness.violated, witness.allowed, witness.passed) {
        (1.., ..) => "violated",
        (_, 1.., _) => "allowed",
        (.., 1..) => "recovered",
        _ => "skipped",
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

    fn top(&self) -> Top<'_> {
        Top {
            report: self.report,
            problems: &self.problems,
            runs: self.made().count(),
            tasks: self.tasks.len(),
        }
    }

    fn made(&self) -> impl Iterator<Item = &'a RunReport> + use<'a> {
        self.report.runs.iter().filter(|run| run.verdict != Verdict::Skipped)
    }

    /// The looks that occur, each with its meaning and how often.
    fn tally(&self) -> Vec<(&'static str, &'static str, usize)> {
        let counts =
            LOOKS.map(|(name, meaning)| (name, meaning, self.made().filter(|run| look(run) == name).count()));
        counts.into_iter().filter(|(.., count)| *count > 0).collect()
    }

    fn has_skips(&self) -> bool {
        self.made().count() < self.report.runs.len()
    }

    /// By their verdict, and then by their worst problem.
    fn worst_first(&self) -> Vec<&'a RunReport> {
        let problems: IndexSet<&String> =
            self.report.problems.iter().flat_map(|problem| &problem.runs).collect();
        let mut runs: Vec<&RunReport> = self.report.runs.iter().collect();
        runs.sort_by_cached_key(|run| (urgency(run), problems.get_index_of(&run.dir)));
        runs
    }

    /// What the reader can do something about is shown at once.
    fn is_unfolded(&self, section: &untested::Section) -> bool {
        match section.why {
            Why::NotAsked => self.report.origin.command == Command::Run,
            Why::Inconclusive | Why::NotConfigured => true,
            Why::NotMade | Why::NotApplicable => false,
        }
    }

    fn sets(&self, run: &RunReport) -> String {
        self.counted_by.get(&*run.dir).map_or(String::new(), |names| names.join(" "))
    }

    /// What a scenario is about, if all its runs agree on that.
    fn about(&self, cells: &[Vec<&'a RunReport>]) -> &'a str {
        let mut abouts = cells.iter().flatten().map(|run| run.about.as_str());
        abouts.next().filter(|first| abouts.all(|about| about == *first)).unwrap_or_default()
    }

    fn cell_checks(&self, runs: &[&RunReport]) -> String {
        Vec::from_iter(runs.iter().flat_map(|run| checks(run)).collect::<IndexSet<_>>()).join(", ")
    }

    /// Those that found something, violations first.
    fn all_checks(&self) -> Vec<(&'a str, Severity)> {
        let findings = self.report.runs.iter().flat_map(|run| &run.findings);
        let mut checks: IndexMap<&str, Severity> =
            findings.map(|finding| (&*finding.check, finding.severity)).collect();
        checks.sort_by_key(|_, severity| *severity == Severity::Warning);
        checks.into_iter().collect()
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
}
