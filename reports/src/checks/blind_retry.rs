use scenarios::history::{Access, Outcome, Request};
use scenarios::point::{Role, Trait};

use super::{Check, CheckResult, Layer, Severity, found};
use crate::query::Run;

pub(super) const CHECK: Check = Check {
    name: "blind-retry",
    severity: Severity::Warning,
    layer: Layer::Business,
    about: "a write was repeated with neither the same key nor a read between",
    fix: "Give the write an idempotency key, or read back before you repeat it; SDKs retry on their own unless max_retries is 0.",
    examine,
};

fn examine(run: &Run<'_>) -> Vec<CheckResult> {
    // A repeated tool result is harmless, and so is a message that leaves nothing at the provider.
    let has_lasting_effect = |request: &Request| {
        request.point.service.is_some()
            || (request.point.plays(Role::Message)
                && (request.point.has(Trait::Detached) || request.point.has(Trait::Appends)))
    };
    let is_write = |request: &Request| request.operation.access != Access::Read;
    for (seq, write) in run.requests().filter(|(_, request)| is_write(request) && has_lasting_effect(request))
    {
        let Some((reply_seq, reply)) = run.reply_to(seq) else { continue };
        if reply.outcome != Outcome::Unknown {
            continue;
        }
        let later = run
            .requests()
            .filter(|(later, request)| *later > reply_seq && request.point.service == write.point.service);
        let same = |again: &Request| {
            again.point.name == write.point.name
                && (again.operation.digest == write.operation.digest
                    || !write.point.effects.is_empty() && again.point.effects == write.point.effects)
        };
        let repeat = later.take_while(|(_, request)| is_write(request)).find(|(_, again)| same(again));
        if let Some((again, _)) = repeat.filter(|(_, again)| again.key.is_none() || again.key != write.key) {
            let message = format!("{} was sent again while the first one's outcome was unknown", write.point);
            return vec![found(message, [seq, reply_seq, again])];
        }
    }
    Vec::new()
}
