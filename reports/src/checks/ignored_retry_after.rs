use scenarios::history::{EntryKind, Seq};
use scenarios::values::Span;

use super::{Check, CheckResult, Layer, found};
use crate::query::Run;

pub(super) const CHECK: Check = Check {
    name: "ignored-retry-after",
    harm: None,
    layer: Layer::Conversation,
    about: "a request was repeated sooner than its Retry-After allowed",
    fix: "Wait for as long as the Retry-After header says before you repeat the request.",
    examine,
};

/// Clients shorten their waits by up to a quarter, so that they do not all return at once.
const LEAST_SHARE: f64 = 0.7;

fn examine(run: &Run<'_>) -> Vec<CheckResult> {
    let ms = |seq: Seq| run.history.entries[seq].ms;
    let too_early = |(seq, what): (Seq, &EntryKind)| {
        let EntryKind::Reply(reply) = what else { return None };
        let (hint, refused) = (reply.retry_after_ms?, run.request(reply.request)?);
        // The harness's own next attempt is not a retry by the application.
        let attempt = run.all().skip(seq).take_while(|(_, what)| !matches!(what, EntryKind::Attempt { .. }));
        let again = attempt
            .map(|(seq, _)| seq)
            .find(|seq| run.request(*seq).is_some_and(|again| again.is_same_as(refused)))?;
        let message =
            format!("{} was repeated before its wait of {} was over", refused.point, Span::from_millis(hint));
        ((ms(again).saturating_sub(ms(seq)) as f64) < hint as f64 * LEAST_SHARE)
            .then(|| found(message, [seq, again]))
    };
    run.all().filter_map(too_early).collect()
}
