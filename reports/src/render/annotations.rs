//! Workflow commands, which GitHub Actions shows on the run and the pull request.

use std::collections::HashSet;

use super::decision::headline;
use super::problems::{entries, harm_key};
use crate::summary::gate::Outcome;
use crate::summary::report::Report;
use crate::text::{clipped, printable};

/// GitHub shows no more than this of each level for one step.
const MOST: usize = 10;
const LONGEST_LINE: usize = 1000;

pub fn render(report: &Report) -> String {
    let gate = &report.gate;
    let (mut errors, mut warnings) = (Vec::new(), Vec::new());
    let mut all = entries(report);
    let open = all.iter().filter(|entry| entry.finding.allowed.is_none()).count();
    // One error is the gate's. If not all the others fit, each harm gets a place before any gets a second.
    let mut harms = HashSet::new();
    let firsts: HashSet<usize> =
        all.iter().filter(|entry| harms.insert(harm_key(entry.finding))).map(|entry| entry.number).collect();
    all[..open].sort_by_key(|entry| !firsts.contains(&entry.number));
    let left_out = all.drain(open.min(MOST - 1)..open).count();
    all.sort_by_key(|entry| entry.number);
    for entry in all {
        let finding = entry.finding;
        let lines = vec![
            format!("{}: {}", finding.check, finding.message),
            format!("In {}: {}", entry.extent(), entry.places()),
            finding
                .allowed
                .as_ref()
                .map_or_else(|| format!("Fix: {}", finding.fix), |terms| format!("Allowed: {terms}")),
        ];
        let level = if finding.allowed.is_some() { &mut warnings } else { &mut errors };
        level.push((format!("{}. {} ({})", entry.number, entry.title(), entry.circumstance()), lines));
    }
    if gate.outcome != Outcome::Passed {
        let more = (left_out > 0).then(|| format!("The job summary has the other problems: {left_out} more"));
        let reasons = std::iter::once(&gate.reason).chain(&gate.also).cloned().chain(more).collect();
        errors.push((headline(gate.outcome).to_owned(), reasons));
    }
    warnings.extend(report.open_blind_spots().map(|spot| {
        (format!("blind spot {}", spot.kind), vec![spot.message.clone(), format!("Settle: {}", spot.settle)])
    }));
    warnings.extend(gate.notes.iter().map(|note| ("The gate".to_owned(), vec![note.clone()])));
    let levels = [("error", errors), ("warning", warnings)];
    levels
        .iter()
        .flat_map(|(level, all)| {
            all.iter().take(MOST).map(move |(title, lines)| command(level, title, lines))
        })
        .collect()
}

fn command(level: &str, title: &str, lines: &[String]) -> String {
    let data = |text: &str| printable(&clipped(text, LONGEST_LINE)).replace('%', "%25");
    let title = data(&format!("faultdrill: {title}")).replace(':', "%3A").replace(',', "%2C");
    format!(
        "::{level} title={title}::{}\n",
        lines.iter().map(|line| data(line)).collect::<Vec<_>>().join("%0A")
    )
}
