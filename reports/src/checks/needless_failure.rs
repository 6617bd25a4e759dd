use scenarios::claim::Claim;
use scenarios::fault::Kind;
use scenarios::history::EntryKind;

use super::{Check, CheckResult, Harm, Layer, Rank, found};
use crate::query::{ClaimRecord, Run};

pub(super) const CHECK: Check = Check {
    name: "needless-failure",
    harm: Some(Harm {
        rank: Rank::Other,
        summary: "A harmless keep-alive made the request fail",
        state: None,
    }),
    layer: Layer::Conversation,
    about: "the task failed although the only fault was a keep-alive, which the real service sends on a good day",
    fix: "Skip SSE comments and events of a type that you do not know. If an SDK's stream helper threw, update the SDK.",
    examine,
};

fn examine(run: &Run<'_>) -> Vec<CheckResult> {
    let faults = run.all().filter_map(|(seq, what)| match what {
        EntryKind::Fault { kind, .. } => Some((seq, *kind)),
        _ => None,
    });
    let faults = Vec::from_iter(faults);
    let Some(&(struck, _)) =
        faults.first().filter(|_| faults.iter().all(|(_, kind)| *kind == Kind::Keepalive))
    else {
        return Vec::new();
    };
    // An attempt counts even if the next one succeeds, since that one gets no keep-alive.
    let has_failed = |claimed: &&ClaimRecord<'_>| {
        claimed.seq > struck
            && matches!(claimed.claim, Some(Claim::Failed | Claim::Unknown | Claim::Cancelled))
            && !run.is_right_end(claimed)
            && !run.leads_to_next_step(claimed)
    };
    let failed = run.task_claims().find(has_failed);
    let message = "the request failed after a keep-alive, and nothing else had gone wrong";
    Vec::from_iter(failed.map(|claimed| found(message.to_owned(), [struck, claimed.seq])))
}
