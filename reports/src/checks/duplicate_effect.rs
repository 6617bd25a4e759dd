use scenarios::script::ExpectedEffect;

use super::{Check, CheckResult, Layer, Severity, found};
use crate::query::{Run, Write};
use crate::text::times;

pub(super) const CHECK: Check = Check {
    name: "duplicate-effect",
    severity: Severity::Violation,
    layer: Layer::Business,
    about: "an effect happened too often",
    fix: "Send the write with an idempotency key made from the user's request, not from the call id, or read the system of record before writing again.",
    examine,
};

const BY_BODY: &str = "If the service drops a repeat by a field of its body, name that field in its `idempotency`, as \"/operation_id\", or give the effect a `count`.";

fn examine(run: &Run<'_>) -> Vec<CheckResult> {
    let mut results = Vec::new();
    for expected in run.header.script.effects() {
        let id = &expected.id;
        let allowed = expected.exactly() as usize * run.times_asked(expected.task_name);
        let observed = run.effect_count(&expected, run.end());
        if allowed > 0 && observed.exceeds(allowed) {
            let message = match observed.count > allowed {
                true => format!(
                    "effect `{id}` happened {}, and must happen {}",
                    times(observed.count),
                    times(allowed)
                ),
                false => format!("effect `{id}` happened again with the same `key` values"),
            };
            results.push(found(message, observed.proof).unless(may_be_deduplicated(run, &expected), BY_BODY));
        }
    }
    results
}

/// A commit is only a write that was answered well. The user's own service may have dropped it, and
/// so may the one that the record store stands for, if the application gave it an id to go by.
fn may_be_deduplicated(run: &Run<'_>, expected: &ExpectedEffect<'_>) -> bool {
    let Some(service) =
        expected.effect.service.as_ref().and_then(|name| run.header.config.services.get(name))
    else {
        return false;
    };
    let ids = || run.asks().map(|(_, ask)| &ask.request).chain(run.calls().map(|(_, call)| &call.id));
    let is_own = service.upstream.is_some() || service.start.is_some();
    let could_be_dropped = |write: &Write<'_>| {
        write.request.key.is_none() && (is_own || ids().any(|id| write.content().mentions(id)))
    };
    expected.effect.count.is_none() && run.writes(&expected.id).iter().all(could_be_dropped)
}
