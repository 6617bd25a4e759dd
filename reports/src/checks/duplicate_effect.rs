
use super::{Check, Layer, Severity, Sign, found, times};
use crate::run::{Run};

pub(super) const CHECK: Check = Check {
    name: "duplicate-effect",
    severity: Severity::Violation,
    layer: Layer::Business,
    about: "an effect happened too often",
    fix: "Send the write with an idempotency key made from the user's request, not from the call id, or read the system of record before writing again.",
    examine,
};

fn examine(run: &Run<'_>) -> Vec<Sign> {
    let mut signs = Vec::new();
    for expected in run.header.script.effects() {
        let id = &expected.id;
        let allowed = expected.exactly() as usize * run.times_asked(expected.task_name);
        let tally = run.tally(&expected, run.end());
        if allowed > 0 && tally.exceeds(allowed) {
            let message = match tally.count > allowed {
                true => format!("effect `{id}` happened {}, and must happen {}", times(tally.count), times(allowed)),
                false => format!("effect `{id}` happened again with the same `key` values"),
            };
            signs.push(found(message, tally.proof));
        }
    }
    signs
}
