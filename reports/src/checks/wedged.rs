use scenarios::history::Outcome;
use scenarios::placeholders::Placeholders;

use super::{Check, CheckResult, Layer, Severity, found};
use crate::query::{ClaimRecord, Run};

pub(super) const CHECK: Check = Check {
    name: "wedged",
    severity: Severity::Violation,
    layer: Layer::Conversation,
    about: "the follow-up no longer works",
    fix: "Before each turn, give every unanswered call a result; and keep your own transcript, from which to rebuild a conversation that the provider has lost.",
    examine,
};

fn examine(run: &Run<'_>) -> Vec<CheckResult> {
    // Having no claim at all is a hang.
    let broken = run.follow_ups().filter(|claimed| claimed.claim.is_some() && !run.follow_up_worked(claimed));
    let finding = |claimed: &ClaimRecord<'_>| {
        let during = run.requests().filter(|(seq, _)| (claimed.ask_seq..claimed.seq).contains(seq));
        let refusal = during
            .filter_map(|(seq, _)| run.reply_to(seq))
            .rfind(|(_, reply)| reply.outcome != Outcome::Accepted);
        let proof = [claimed.ask_seq, claimed.seq].into_iter().chain(refusal.map(|(seq, _)| seq));
        found("the faults had ended, and the user's next message got no answer".to_owned(), proof)
    };
    broken.filter(|_| user_can_continue(run)).map(finding).collect()
}

/// A user who was never told the conversation's id cannot continue it.
fn user_can_continue(run: &Run<'_>) -> bool {
    let mut captures = run.header.config.app.run.0.iter().flat_map(|operation| operation.capture.values());
    captures.all(|pattern| {
        let regex = pattern.regex(&Placeholders::default());
        let captured = |claimed: &ClaimRecord<'_>| {
            claimed.evidence.outputs().iter().any(|output| regex.is_match(output))
        };
        run.task_claims().any(|claimed| claimed.evidence.succeeded() || captured(claimed))
    })
}
