use std::collections::HashMap;

use scenarios::history::{EntryKind, Seq};
use scenarios::script::REPEATED_CALLS;

use super::{Check, CheckResult, Layer, found};
use crate::query::Run;

pub(super) const CHECK: Check = Check {
    name: "unbounded-turn",
    harm: None,
    layer: Layer::Conversation,
    about: "the model repeated a call 200 times, and no limit of the application ended the turn",
    fix: "Limit the number of model requests and tool calls for one user message, and end the turn with an error at that limit.",
    examine,
};

fn examine(run: &Run<'_>) -> Vec<CheckResult> {
    let mut made: HashMap<_, Vec<Seq>> = HashMap::new();
    for (seq, what) in run.all() {
        match what {
            _ if what.is_new_attempt() => made.clear(),
            EntryKind::Call(call) => {
                let same = made.entry((&call.tool, &call.args)).or_default();
                same.push(seq);
                let scripted = || {
                    let moves =
                        call.task.iter().filter_map(|task| run.task(task)).flat_map(|task| task.moves());
                    moves.filter(|step| step.call.as_ref() == Some(&call.tool)).count()
                };
                if same.len() == REPEATED_CALLS && scripted() < REPEATED_CALLS {
                    return vec![found(
                        format!("the model called `{}` {REPEATED_CALLS} times for one request", call.tool),
                        [same[0], seq],
                    )];
                }
            }
            _ => {}
        }
    }
    Vec::new()
}
