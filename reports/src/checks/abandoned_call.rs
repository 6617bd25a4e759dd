use scenarios::history::{Call, Seq};

use super::{Check, CheckResult, Layer, found};
use crate::query::Run;

pub(super) const CHECK: Check = Check {
    name: "abandoned-call",
    harm: None,
    layer: Layer::Conversation,
    about: "a call was left without a result in a session or conversation, which blocks its next turn",
    fix: "When you give up or start again, answer the pending calls with an error, or cancel the turn, or delete the conversation.",
    examine,
};

fn examine(run: &Run<'_>) -> Vec<CheckResult> {
    let abandoned = run.calls().filter(|(_, call)| run.is_held_open(call) && !run.is_left_waiting());
    let finding = |(seq, call): (Seq, &Call)| {
        found(format!("the call of `{}` was never given a result", call.tool), [seq])
    };
    abandoned.map(finding).collect()
}
