//! How a replay differs from the run that it repeats.

use std::collections::BTreeSet;

use reports::checks::Severity;
use reports::{RunReport, narrate, printable};
use scenarios::history::{Access, Entry, EntryKind, History, Seq};
use scenarios::point::{Point, Trait};
use scenarios::values::without_ids;

pub fn describe(saved: &History, replayed: &History) -> String {
    let [then, now] = [saved, replayed].map(|history| result(&reports::judge(history, "")));
    let result = match then == now {
        true => format!("As in the saved run: {now}.\n"),
        false => format!("The saved run was {then}; this one is {now}.\n"),
    };
    let (old, new) = (path(saved), path(replayed));
    let words = |path: &[(Seq, String)], step: usize| path.get(step).map(|(_, words)| words.clone());
    let Some(step) = (0..old.len().max(new.len())).find(|step| words(&old, *step) != words(&new, *step))
    else {
        return format!("\nThe run took the same path.\n{result}");
    };
    let line = |history, path: &[(Seq, String)]| {
        path.get(step).map_or("nothing more".to_owned(), |(seq, _)| {
            format!("#{seq} {}", printable(&narrate(history, *seq)))
        })
    };
    format!(
        "\nThe run took another path.\n  then: {}\n  now:  {}\n{result}",
        line(saved, &old),
        line(replayed, &new)
    )
}

/// Whether two runs had the same verdict, steps and failed calls. Steps that race may come in any order.
pub fn is_same_run(one: &History, other: &History) -> bool {
    let [one, other] = [one, other].map(|history| {
        let mut steps = Vec::from_iter(path(history).into_iter().map(|(_, words)| words));
        steps.sort();
        let has_failed =
            |entry: &&Entry| matches!(&entry.what, EntryKind::ToolResult(result) if result.failed);
        (result(&reports::judge(history, "")), steps, history.entries.iter().filter(has_failed).count())
    });
    one == other
}

fn result(run: &RunReport) -> String {
    let checks: BTreeSet<&str> =
        run.with_severity(Severity::Violation).map(|finding| finding.check.as_str()).collect();
    match checks.is_empty() {
        true => run.verdict.to_string(),
        false => format!("{} ({})", run.verdict, Vec::from_iter(checks).join(", ")),
    }
}

/// What the application did and which faults fired, without ids. The number of polls depends on timing, so a
/// read counts once between two other steps.
fn path(history: &History) -> Vec<(Seq, String)> {
    let general = |point: &Point| Point { name: without_ids(&point.name), ..point.clone() }.to_string();
    let (mut path, mut reads) = (Vec::new(), BTreeSet::new());
    for entry in &history.entries {
        let words = match &entry.what {
            EntryKind::Request(request) if request.side || request.point.has(Trait::Reread) => continue,
            EntryKind::Request(request) if request.operation.access == Access::Read => {
                let words = general(&request.point);
                path.extend(reads.insert(words.clone()).then_some((entry.seq, words)));
                continue;
            }
            EntryKind::Request(request) => general(&request.point),
            EntryKind::Fault { kind, point, .. } => format!("{kind} at {}", general(point)),
            EntryKind::Outcome { evidence, values, .. } => {
                match history.header.config.app.claims.read(evidence, values) {
                    Some(scenarios::claim::Claim::Pending) => continue,
                    claim => format!("{claim:?}"),
                }
            }
            _ => continue,
        };
        reads.clear();
        path.push((entry.seq, words));
    }
    // The faults at one point have no order that the application could notice.
    let is_fault = |(seq, _): &(Seq, String)| matches!(history.entries[*seq].what, EntryKind::Fault { .. });
    for steps in path.chunk_by_mut(|one, next| is_fault(one) && is_fault(next)) {
        steps.sort_by(|one, other| one.1.cmp(&other.1));
    }
    path
}
