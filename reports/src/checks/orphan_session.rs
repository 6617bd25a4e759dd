use scenarios::history::{Change, EntryKind};
use scenarios::point::Trait;

use super::{Check, CheckResult, Layer, found};
use crate::query::{Knowledge, Run, knowledge_of};

pub(super) const CHECK: Check = Check {
    name: "orphan-session",
    harm: None,
    layer: Layer::Conversation,
    about: "a session was created whose id never reached the application",
    fix: "Tag each session with the user's request in its metadata, and adopt or delete those that a lost reply left behind.",
    examine,
};

fn examine(run: &Run<'_>) -> Vec<CheckResult> {
    let orphan = |(seq, what): (usize, &EntryKind)| {
        let EntryKind::Conversation { id, change: Change::Created, request: Some(request) } = what else {
            return None;
        };
        // No route lists conversations, so nobody could have found one again.
        run.request(*request).filter(|creation| !creation.point.has(Trait::Appends))?;
        let proof = run.reply_to(*request).map(|(reply, _)| reply).into_iter().chain([seq]);
        (knowledge_of(&run.history.entries, id, Some(*request)) == Knowledge::Impossible).then(|| {
            found("a session was created, and its id never reached the application".to_owned(), proof)
        })
    };
    run.all().filter_map(orphan).collect()
}
