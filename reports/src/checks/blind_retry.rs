use scenarios::history::Request;
use scenarios::point::{Role, Trait};

use super::{Check, Layer, Severity, Sign, found};
use crate::run::Run;

pub(super) const CHECK: Check = Check {
    name: "blind-retry",
    severity: Severity::Warning,
    layer: Layer::Business,
    about: "a write was repeated with neither the same key nor a read between",
    fix: "Give the write an idempotency key, or read back before you repeat it; SDKs retry on their own unless max_retries is 0.",
    examine,
};

fn examine(run: &Run<'_>) -> Vec<Sign> {
    // A repeated tool result is harmless, and so is a message that leaves nothing at the provider.
    let lasting = |request: &Request| {
        request.point.service.is_some()
            || (request.point.plays(Role::Message)
                && (request.point.has(Trait::Detached) || request.point.has(Trait::Appends)))
    };
    for (seq, write) in run.requests().filter(|(_, request)| !request.is_read() && lasting(request)) {
        let Some((reply_seq, reply)) = run.reply_to(seq) else { continue };
        if !reply.cut && reply.status.is_some_and(|status| status < 500) {
            continue;
        }
        let later = run
            .requests()
            .filter(|(later, request)| *later > reply_seq && request.point.service == write.point.service);
        let same = |again: &Request| {
            again.point.name == write.point.name
                && (again.body == write.body
                    || !write.point.effects.is_empty() && again.point.effects == write.point.effects)
        };
        let repeat = later.take_while(|(_, request)| !request.is_read()).find(|(_, again)| same(again));
        if let Some((again, _)) = repeat.filter(|(_, again)| again.key.is_none() || again.key != write.key) {
            let message = format!("{} was sent again while the first one's outcome was unknown", write.point);
            return vec![found(message, [seq, reply_seq, again])];
        }
    }
    Vec::new()
}
