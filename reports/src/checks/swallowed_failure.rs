use scenarios::claim::Claim;
use scenarios::history::{Call, Request, Seq};
use scenarios::point::{Role, Trait};

use super::{Check, CheckResult, Layer, found};
use crate::query::{Run, starts_over};

pub(super) const CHECK: Check = Check {
    name: "swallowed-failure",
    harm: None,
    layer: Layer::Business,
    about: "every request of a tool call failed, and its result looked like success",
    fix: "Let a tool report its failure, or that its outcome is unknown, and not an empty or default result; the model passes on what it is told. If this result does report the failure, match it with [app] `tool_error`.",
    examine,
};

fn examine(run: &Run<'_>) -> Vec<CheckResult> {
    // A tool that only queues its work has not failed, and the user learns of the outcome another way.
    if run.final_claim().is_some_and(|claimed| matches!(claimed.claim, Some(Claim::Failed | Claim::Pending)))
    {
        return Vec::new();
    }
    run.calls().filter_map(|(seq, call)| swallowed(run, seq, call)).collect()
}

fn swallowed(run: &Run<'_>, announced: Seq, call: &Call) -> Option<CheckResult> {
    let (answered, _) = run.result_of(call).filter(|(_, result)| !result.failed)?;
    // A checkpoint is not the tool's, and a constraint may have told the tool that its failed commit was saved.
    let to_service = |seq: &Seq| {
        run.request(*seq).is_some_and(|Request { point, side, .. }| {
            let is_done = !point.is_bookkeeping() && run.acknowledged(*seq);
            // A tool may rightly do without a cache, and nothing tells one from a store that it needs.
            point.service.is_some()
                && !side
                && !point.has(Trait::Opaque)
                && (is_done || !point.plays(Role::Commit))
        })
    };
    let sent: Vec<Seq> = (announced..answered).filter(to_service).collect();
    let has_failed = |seq: &Seq| run.reply_to(*seq).is_some_and(|(_, reply)| reply.is_failure());
    let last = *sent.last().filter(|_| sent.iter().all(has_failed))?;
    // A tool that has queued its work goes on trying after its result.
    let mut later = run
        .all()
        .skip(answered)
        .take_while(|(_, what)| !starts_over(what))
        .filter_map(|(seq, _)| run.request(seq));
    let name = &run.request(last)?.operation.name;
    let message =
        format!("every request of the call of `{}` failed, and its result looked like success", call.tool);
    (!later.any(|again| again.operation.name == *name))
        .then(|| found(message, [announced, run.reply_to(last).map_or(last, |(seq, _)| seq), answered]))
}
