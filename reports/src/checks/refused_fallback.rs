use scenarios::config::OtherVendor;
use scenarios::history::{EntryKind, Outcome, Request, Seq};

use super::{Check, CheckResult, Layer, found};
use crate::query::Run;

pub(super) const CHECK: Check = Check {
    name: "refused-fallback",
    harm: None,
    layer: Layer::Conversation,
    about: "the vendor that the application fell back to refused what it was sent",
    fix: "Convert the history for the second vendor: its own shapes for calls and results, and none of the first one's thinking or signatures.",
    examine,
};

fn examine(run: &Run<'_>) -> Vec<CheckResult> {
    let vendor = |request: &Request| OtherVendor::of_target(&request.target);
    let asked =
        Vec::from_iter(run.requests().filter(|(_, request)| request.model.is_some() && !request.side));
    let Some(first) = asked.first().map(|(_, request)| vendor(request)) else { return Vec::new() };
    // A request's faults are recorded right after it.
    let is_struck = |seq: Seq| matches!(run.at(seq + 1), Some(EntryKind::Fault { .. }));
    let replies = asked.iter().filter(|(seq, request)| vendor(request) != first && !is_struck(*seq));
    let mut replies = replies.filter_map(|(seq, request)| Some((*seq, request, run.reply_to(*seq)?)));
    // An application may mend its request and send it again.
    let last = replies.rfind(|(.., (_, reply))| reply.permanent || reply.outcome == Outcome::Accepted);
    let refused = last.filter(|(.., (_, reply))| reply.permanent);
    Vec::from_iter(refused.map(|(seq, request, (answered, _))| {
        found(
            format!("a second vendor refused {}, and no fault made it do so", request.point),
            [seq, answered],
        )
    }))
}
