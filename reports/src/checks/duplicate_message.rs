
use super::{Check, Layer, Severity, Sign, found, times};
use crate::run::{Run};

pub(super) const CHECK: Check = Check {
    name: "duplicate-message",
    severity: Severity::Violation,
    layer: Layer::Conversation,
    about: "one user request stands twice in a conversation",
    fix: "Send the message with an Idempotency-Key that is stored with the user's request, or read the conversation before sending it again.",
    examine,
};

fn examine(run: &Run<'_>) -> Vec<Sign> {
    let messages = run.messages();
    for (position, &(seq, later)) in messages.iter().enumerate().rev() {
        let standing = messages[..position].iter().filter(|(_, earlier)| {
            earlier.conversation == later.conversation && earlier.task == later.task && !run.is_superseded(earlier, (seq, later))
        });
        let copies: Vec<_> = standing.map(|(seq, _)| *seq).chain([seq]).collect();
        if copies.len() > run.times_asked(&later.task) {
            return vec![found(format!("the user's message stands {} in one conversation", times(copies.len())), copies)];
        }
    }
    Vec::new()
}
