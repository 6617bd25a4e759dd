use scenarios::history::{EntryKind, Notice, Seq};

use super::{Check, CheckResult, Layer, found};
use crate::query::Run;

pub(super) const CHECK: Check = Check {
    name: "pruned-compaction",
    harm: None,
    layer: Layer::Conversation,
    about: "only part of a compacted context was sent back",
    fix: "Send the whole output of /responses/compact, in its order, as the start of the next input.",
    examine,
};

fn examine(run: &Run<'_>) -> Vec<CheckResult> {
    let pruned = |(seq, what): (Seq, &EntryKind)| match what {
        EntryKind::Notice { about: Notice::PrunedCompaction, text } => Some(found(text.clone(), [seq])),
        _ => None,
    };
    run.all().filter_map(pruned).collect()
}
