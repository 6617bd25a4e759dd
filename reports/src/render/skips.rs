//! The terminal's view of the scenarios that were skipped: one line, or with `-v` a line for each.

use console::style;
use indexmap::{IndexMap, IndexSet};

use super::{outline, untested};
use crate::summary::report::Report;
use crate::summary::untested::Why;
use crate::text::{counted, listed, printable};
use crate::verdict::Verdict;

/// Of the changes to the config, those that let the most scenarios run.
const REMEDIES_SHOWN: usize = 3;

pub(super) fn line(report: &Report) -> String {
    let because = |why| Vec::from_iter(report.catalogue.because(why));
    let (unconfigured, inapplicable) = (because(Why::NotConfigured), because(Why::NotApplicable));
    let skips = report.runs.iter().filter(|run| run.verdict == Verdict::Skipped);
    let all = IndexSet::<&String>::from_iter(skips.map(|run| &run.scenario)).len();
    let whole = unconfigured.len() + inapplicable.len();
    let count = match (whole, all.saturating_sub(whole)) {
        (0, 0) => return String::new(),
        (0, part) => format!("{} in part", counted(part, "scenario")),
        (_, 0) => counted(whole, "scenario"),
        (_, part) => format!("{}, and {part} in part", counted(whole, "scenario")),
    };
    let mut remedies: IndexMap<&str, Vec<&str>> = IndexMap::new();
    for skipped in &unconfigured {
        let reason = skipped.reasons.first().map_or("", |first| &first.reason);
        remedies
            .entry(reason.split_once("; ").map_or(reason, |(_, remedy)| remedy))
            .or_default()
            .push(&skipped.scenario);
    }
    remedies.sort_by_key(|_, names| std::cmp::Reverse(names.len()));
    let shown = remedies
        .iter()
        .take(REMEDIES_SHOWN)
        .map(|(remedy, names)| format!("{remedy} for {}", listed(names, 1)));
    let such_as = if remedies.len() > REMEDIES_SHOWN { ", such as" } else { "" };
    let unlocking = match unconfigured.len() {
        0 => String::new(),
        count => format!(" Config would unlock {count}{such_as}: {}.", Vec::from_iter(shown).join("; ")),
    };
    format!("\n{} {count} (-v says why).{}\n", style("Skipped").dim(), printable(&unlocking))
}

pub(super) fn list(report: &Report) -> String {
    let mut text = String::new();
    let is_skip = |why| matches!(why, Why::NotConfigured | Why::NotApplicable);
    for (section, members) in
        untested::sections(report).into_iter().filter(|(section, _)| is_skip(section.why))
    {
        text += &format!("\n{}\n", style(format!("Skipped, {}", section.counted)).bold());
        let lines = members.iter().map(|each| format!("{}: {}", each.scenario, untested::reason(each)));
        text.extend(lines.map(|line| format!("  {}\n", printable(&line))));
    }
    let others = outline::by_reason(outline::unlisted(report).filter(|run| run.verdict == Verdict::Skipped));
    if !others.is_empty() {
        text += &format!("\n{}\n", style("Skipped in part").bold());
    }
    for runs in others {
        let names = IndexSet::<&str>::from_iter(runs.iter().map(|run| &*run.scenario));
        let (names, reason) =
            (Vec::from_iter(names).join(", "), runs[0].reason.as_deref().unwrap_or_default());
        text += &format!("  {}\n", printable(&format!("in {}, {names}: {reason}", runs[0].task)));
    }
    text
}
