use scenarios::history::Request;
use scenarios::point::Trait;

use super::{Check, CheckResult, Layer, found};
use crate::query::Run;

pub(super) const CHECK: Check = Check {
    name: "retried-refusal",
    harm: None,
    layer: Layer::Business,
    about: "a request that was refused for good was sent again and again",
    fix: "Retry only what may pass later: a lost reply, 408, 409, 429 and 5xx. Report any other 4xx at once.",
    examine,
};

/// A second try is fair, as after renewing a token.
const REFUSALS: usize = 3;

fn examine(run: &Run<'_>) -> Vec<CheckResult> {
    // Each new socket is closed with the same message, which is no retry.
    let is_housekeeping = |request: &Request| request.side && request.point.has(Trait::Socket);
    let repeated = run
        .repeats(|reply| reply.permanent)
        .into_iter()
        .filter(|(request, replies)| replies.len() >= REFUSALS && !is_housekeeping(request));
    let findings = repeated.map(|(request, replies)| {
        let message = format!("{} was refused for good, and sent {} times", request.point, replies.len());
        found(message, replies.into_iter().take(REFUSALS))
    });
    findings.take(1).collect()
}
