use scenarios::history::{Call, Change, EntryKind, Intent, Seq, TurnStatus};

use super::{Check, CheckResult, Layer, Severity, found};
use crate::query::Run;

pub(super) const CHECK: Check = Check {
    name: "abandoned-call",
    severity: Severity::Warning,
    layer: Layer::Conversation,
    about: "a call was left without a result in a session or conversation, which blocks its next turn",
    fix: "When you give up or start again, answer the pending calls with an error, or cancel the turn, or delete the conversation.",
    examine,
};

fn examine(run: &Run<'_>) -> Vec<CheckResult> {
    let abandoned = run.calls().filter(|(_, call)| run.result_of(call).is_none() && is_held(run, call));
    let finding = |(seq, call): (Seq, &Call)| {
        found(format!("the call of `{}` was never given a result", call.tool), [seq])
    };
    abandoned.map(finding).collect()
}

/// Whether the provider still holds the call. In a stateless exchange it holds nothing.
fn is_held(run: &Run<'_>, call: &Call) -> bool {
    let prompt = run.prompts().find(|prompt| prompt.turn == call.turn);
    let Some(conversation) = prompt.and_then(|prompt| run.conversation_of(&prompt)) else { return false };
    let removed = run.all().any(|(_, what)| match what {
        EntryKind::Conversation { id, change, .. } => id == conversation && *change != Change::Created,
        EntryKind::Uncommitted { turn, .. } => *turn == call.turn,
        EntryKind::Request(request) => {
            request.operation.intent == Some(Intent::Delete) && request.addresses(conversation)
        }
        _ => false,
    });
    !removed && run.turn_end(&call.turn).is_none_or(|(_, status)| status == TurnStatus::Completed)
}
