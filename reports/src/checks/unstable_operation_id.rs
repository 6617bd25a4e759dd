use scenarios::history::Request;

use super::{Check, CheckResult, Layer, Severity, found};
use crate::query::Run;

pub(super) const CHECK: Check = Check {
    name: "unstable-operation-id",
    severity: Severity::Warning,
    layer: Layer::Business,
    about: "one effect was written under different idempotency keys",
    fix: "Make the key from the user's request and the effect's own identity, so that it is the same after a restart and for a repeated call.",
    examine,
};

fn examine(run: &Run<'_>) -> Vec<CheckResult> {
    let mut results = Vec::new();
    for expected in run.header.script.effects() {
        let identities = expected.identities();
        let identity = |request: &Request| {
            let content = request.operation.fields.searchable();
            identities.iter().flatten().map(|value| content.mentions(value)).collect::<Vec<_>>()
        };
        let keyed: Vec<_> = run
            .requests()
            .filter(|(_, request)| {
                request.point.service.is_some()
                    && request.key.is_some()
                    && request.point.effects.contains(&expected.id)
            })
            .collect();
        let mut keys: Vec<_> = keyed.iter().map(|(_, request)| &request.key).collect();
        keys.sort();
        keys.dedup();
        if keys.len() <= expected.exactly() as usize * run.times_asked(expected.task_name) {
            continue;
        }
        let pair = keyed.iter().find_map(|(seq, first)| {
            let differs = |again: &Request| again.key != first.key && identity(again) == identity(first);
            keyed.iter().find(|(_, again)| differs(again)).map(|(again, _)| [*seq, *again])
        });
        results.extend(pair.map(|pair| {
            found(format!("effect `{}` was sent under more than one idempotency key", expected.id), pair)
        }));
    }
    results
}
