use scenarios::history::EntryKind;

use super::{Check, CheckResult, Harm, Layer, Rank, found};
use crate::query::Run;

pub(super) const CHECK: Check = Check {
    name: "broken-invariant",
    harm: Some(Harm {
        rank: Rank::Invariant,
        summary: "An invariant was broken",
        state: Some("external-effects"),
    }),
    layer: Layer::Business,
    about: "one of your invariants is false",
    fix: "Make the writes that the invariant relates in one transaction, or record the intent first and finish it after a failure.",
    examine,
};

fn examine(run: &Run<'_>) -> Vec<CheckResult> {
    let mut results = Vec::new();
    let asked = run.asks().next().map_or(run.end(), |(seq, _)| seq);
    for (seq, what) in run.all().skip(asked) {
        let EntryKind::Invariant { name, holds: false, .. } = what else { continue };
        let about = run.header.config.invariants.get(name).map_or("", |invariant| &invariant.about);
        let colon = if about.is_empty() { "" } else { ": " };
        let meaning = format!("{colon}{}", about.trim_end_matches('.'));
        let finding = found(format!("invariant `{name}` is false{meaning}"), [seq]);
        results.push(finding.summarised(format!("The rule `{name}` was broken{meaning}")));
    }
    results
}
