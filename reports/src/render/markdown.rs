//! The report as a pull-request comment or a job summary.

use std::io::{self, Write};
use std::path::Path;

use super::problems::{self, Entry, Warning};
use super::{RenderInput, decision, outline};
use crate::summary::gate::Outcome;
use crate::summary::report::Report;
use crate::summary::untested::Untested;
use crate::text::{clipped, counted, markdown};
use crate::verdict::Verdict;

/// In bytes. The sections' shares add up to less than the 65,536 characters of a GitHub comment.
const LARGE: usize = 17_000;
const UNTESTED: usize = 11_000;
const SMALL: usize = 2_600;
const LONGEST_TEXT: usize = 300;
const STORY_LINES: usize = 10;

pub(super) fn render(material: &RenderInput<'_>, out: &mut dyn Write) -> io::Result<()> {
    out.write_all(document(material.report, material.out).as_bytes())
}

pub fn document(report: &Report, out: &Path) -> String {
    let sections = [
        gate(report),
        problem_list(report, out),
        changes(report),
        blind_spots(report),
        tested(report),
        worksheet(report),
        untested(report),
        provenance(report),
    ];
    sections.into_iter().filter(|section| !section.is_empty()).collect::<Vec<_>>().join("\n")
}

fn text(text: &str) -> String {
    markdown(&clipped(text, LONGEST_TEXT))
}

/// As many of `blocks` as fit into `room`, and how many did not.
fn fitted(blocks: impl IntoIterator<Item = String>, room: usize) -> String {
    let (mut kept, mut left_out) = (String::new(), 0);
    for block in blocks {
        match left_out == 0 && kept.len() + block.len() <= room {
            true => kept += &block,
            false => left_out += 1,
        }
    }
    if left_out == 0 { kept } else { format!("{kept}\n… and {left_out} more in `report.html`.\n") }
}

/// Each item starts with a word of ours, so that none can open a block of its own.
fn bullets(items: impl IntoIterator<Item = String>) -> String {
    fitted(items.into_iter().map(|item| format!("- {item}\n")), SMALL)
}

fn folded(summary: &str, body: &str) -> String {
    format!("<details><summary>{summary}</summary>\n\n{body}\n</details>\n")
}

fn gate(report: &Report) -> String {
    let gate = &report.gate;
    let sign = match gate.outcome {
        Outcome::Passed if decision::is_partial_pass(report) => "⚠️",
        Outcome::Passed => "✅",
        Outcome::Failed => "❌",
        Outcome::Unproven => "⚠️",
    };
    let also = gate.also.iter().map(|reason| format!("Also: {}.", text(reason)));
    let rest = bullets(also.chain(gate.notes.iter().map(|note| format!("Note: {}.", text(note)))));
    let gap = if rest.is_empty() { "" } else { "\n" };
    format!(
        "## {sign} faultdrill: {}\n\n**{}:** {}.\n\n{}\n{gap}{rest}",
        decision::rollout(report),
        decision::headline(gate.outcome),
        text(&gate.reason),
        text(&decision::coverage(report)),
    )
}

fn tested(report: &Report) -> String {
    let row = |task: &str| {
        let count =
            |verdict| report.runs.iter().filter(|run| run.task == task && run.verdict == verdict).count();
        format!(
            "| {} | {} |\n",
            text(task),
            Verdict::ALL.map(|verdict| count(verdict).to_string()).join(" | ")
        )
    };
    let coverage = report.coverage.iter().map(|coverage| {
        let (task, points) = (text(&coverage.task), counted(coverage.points, "point"));
        format!("Task {task}: {} of {} faults fired, at {points}.", coverage.fired, coverage.faults)
    });
    let flaky = report.flaky.iter().map(|flaky| {
        let counts: Vec<String> =
            flaky.verdicts.iter().map(|(verdict, count)| format!("{count} {verdict}")).collect();
        format!(
            "Flaky: {}, {} {}: {}.",
            text(&flaky.task),
            text(&flaky.scenario),
            text(&flaky.point),
            counts.join(", ")
        )
    });
    let remarks = bullets(coverage.chain(flaky));
    format!(
        "### What was tested\n\n| Task | {} |\n|---|{}\n{}{}{remarks}",
        Verdict::ALL.map(|verdict| verdict.to_string()).join(" | "),
        "--:|".repeat(Verdict::ALL.len()),
        fitted(outline::tasks(report).into_iter().map(row), SMALL),
        if remarks.is_empty() { "" } else { "\n" },
    )
}

fn changes(report: &Report) -> String {
    let Some(comparison) = &report.against else { return String::new() };
    let changed = comparison.lists().into_iter().filter(|(name, _)| *name != "unchanged");
    let items = changed.flat_map(|(name, list)| {
        list.iter().map(move |each| format!("**{name}:** {} in {}", text(&each.check), text(&each.title())))
    });
    format!("### Since the earlier report\n\nViolations: {}.\n\n{}", comparison.tally(), bullets(items))
}

fn problem_list(report: &Report, out: &Path) -> String {
    let (mut stories, mut titles) = (String::new(), Vec::new());
    for entry in problems::entries(report) {
        match story(out, &entry) {
            story if titles.is_empty() && stories.len() + story.len() <= LARGE => stories += &story,
            _ => titles.push(format!(
                "Problem {}: {} ({})",
                entry.number,
                text(&entry.title()),
                text(&entry.extent())
            )),
        }
    }
    if !titles.is_empty() {
        stories += &(bullets(titles) + "\n");
    } else if stories.is_empty() {
        stories += "No check found a violation.\n\n";
    }
    let warnings = bullets(problems::warnings(report).iter().map(|warning @ Warning { finding, .. }| {
        format!("Warning {}: {} ({})", text(&finding.check), text(&finding.message), warning.extent())
    }));
    format!(
        "### Problems\n\n{stories}{}",
        if warnings.is_empty() { warnings } else { folded("Warnings", &warnings) }
    )
}

fn story(out: &Path, entry: &Entry<'_>) -> String {
    let (run, finding) = (entry.simplest, entry.finding);
    let lines = entry.story().into_iter().take(STORY_LINES);
    let steps: String = lines.map(|line| format!("- Entry {}: {}\n", line.seq, text(&line.text))).collect();
    let evidence = format!(
        "Check {}: {}\n\nIn {}: {}\n\n{steps}\nReplay: {}\n\nFound by {}\n",
        markdown(&finding.check),
        text(&finding.message),
        text(&run.scenario),
        text(&run.about),
        text(&outline::replay_command(out, run)),
        text(&entry.places()),
    );
    let variants = entry.variants().into_iter().map(|(run, other)| {
        format!("\n\nAlso, in {}: {}. Fix: {}", text(&run.scenario), text(&other.message), text(&other.fix))
    });
    format!(
        "#### {}. {}\n\n{}. Fix: {}{}{}\n\n{}\n",
        entry.number,
        text(&entry.title()),
        text(&entry.extent()),
        text(&finding.fix),
        variants.collect::<String>(),
        finding.allowed.as_ref().map_or(String::new(), |terms| format!("\n\n**Allowed:** {}", text(terms))),
        folded("The simplest run", &evidence),
    )
}

fn blind_spots(report: &Report) -> String {
    let items = bullets(report.blind_spots.iter().map(|spot| {
        let end = spot.accepted.as_ref().map_or_else(
            || format!("Settle: {}", text(&spot.settle)),
            |reason| format!("Accepted: {}", text(reason)),
        );
        format!("**{}**: {}. {end}", spot.kind, text(&spot.message))
    }));
    if items.is_empty() { items } else { format!("### Blind spots\n\n{items}") }
}

fn worksheet(report: &Report) -> String {
    let rows = report.worksheet.iter().map(|row| {
        let or_dash = |cell: &Option<String>| cell.as_deref().map_or("–".to_owned(), text);
        let why = text(&row.explanation().join("; "));
        let layer = row.layer.map(|layer| layer.to_string());
        let given = [&layer, &row.owner, &row.location, &row.rebuild].map(or_dash).join(" | ");
        format!(
            "| {}. {} | {given} | {} | {}: {why} |\n",
            text(&row.title),
            text(&row.about),
            row.total().tally(),
            row.status
        )
    });
    let unresolved = report.worksheet.iter().filter(|row| row.is_unresolved()).count();
    let head = "| State | Layer | Owner | Location | Rebuilt by | Evidence | Status |\n|---|---|---|---|---|---|---|\n";
    let summary = format!("{unresolved} of {} rows of the worksheet are unresolved", report.worksheet.len());
    format!("### Who owns it\n\n{}", folded(&summary, &format!("{head}{}", fitted(rows, 3 * SMALL))))
}

fn untested(report: &Report) -> String {
    let stopped = outline::stopped_tasks(report).into_iter();
    let stopped =
        stopped.map(|task| format!("No scenario of {}, since its baseline did not pass.", text(task)));
    let doubts = outline::other_gaps(report).into_iter().map(|runs| {
        let reason = runs[0].reason.as_deref().unwrap_or_default().replace('\n', "; ");
        format!("**{}:** {}: {}", runs[0].verdict, text(&problems::places(&runs)), text(&reason))
    });
    let tasks =
        report.catalogue.untested_tasks.iter().map(|task| format!("Task {} was not run.", text(task)));
    let unreached = report.coverage.iter().filter(|coverage| !coverage.never_reached.is_empty());
    let unreached = unreached.map(|each| {
        format!("Never reached in {}: {}", text(&each.task), text(&each.never_reached.join("; ")))
    });
    let items = bullets(stopped.chain(tasks).chain(doubts).chain(unreached));
    let mut room = UNTESTED;
    let lists = super::untested::sections(report).into_iter().map(|(section, members)| {
        let line = |each: &&Untested| {
            let (name, reason) = (text(&format!("`{}`", each.scenario)), super::untested::reason(each));
            let reason = if reason.is_empty() { reason } else { format!(" ({})", text(&reason)) };
            format!("- {name}: {}{reason}\n", text(&each.about))
        };
        let list = fitted(members.iter().map(line), room);
        room = room.saturating_sub(list.len());
        folded(&format!("{}: {}", section.title, members.len()), &format!("{}\n\n{list}", section.about))
            + "\n"
    });
    let lists: String = lists.collect();
    let limits = |list: &[&str]| bullets(list.iter().map(|limit| (*limit).to_owned()));
    let limits = format!(
        "Assumed:\n\n{}\nOut of the checks' sight:\n\n{}",
        limits(super::caveats::ASSUMED),
        limits(super::caveats::UNSEEN)
    );
    let gap = if items.is_empty() { "" } else { "\n" };
    format!("### What was not tested\n\n{items}{gap}{lists}{}", folded("Assumptions and limits", &limits))
}

fn provenance(report: &Report) -> String {
    let short = |digest: &str| text(digest.get(..12).unwrap_or(digest));
    let commands = report.provenance.iter().map(|made| {
        let git = made.git.as_ref().map_or("no git commit".to_owned(), |git| {
            format!(
                "commit {}{}",
                short(&git.commit),
                if git.dirty { " with uncommitted changes" } else { "" }
            )
        });
        let command = text(&outline::shell_line(made.command_line.iter().map(String::as_str)));
        let (version, began) = (text(&made.faultdrill), text(&made.began));
        format!("Version {version}, {began}, config {}, {git}: {command}", short(&made.config_digest))
    });
    let clients = report.clients.iter().map(|client| format!("Client: {}", text(client)));
    folded(&format!("Provenance, seed {}", report.seed), &bullets(commands.chain(clients)))
}
