use std::collections::HashSet;

use super::{Check, CheckResult, Layer, found};
use crate::query::Run;

pub(super) const CHECK: Check = Check {
    name: "unstable-operation-id",
    harm: None,
    layer: Layer::Business,
    about: "one effect was written under different idempotency keys",
    fix: "Make the key from the user's request and the effect's own identity, so that it is the same after a restart and for a repeated call.",
    examine,
};

fn examine(run: &Run<'_>) -> Vec<CheckResult> {
    let mut results = Vec::new();
    for expected in run.header.script.effects() {
        let mut keyed = run.attempted_writes(&expected);
        keyed.retain(|(_, request, _)| request.key.is_some());
        let keys: HashSet<_> = keyed.iter().map(|(_, request, _)| &request.key).collect();
        if keys.len() <= expected.exactly() as usize * run.times_asked(expected.task_name) {
            continue;
        }
        let pair = keyed.iter().find_map(|(seq, first, matches)| {
            let again = keyed
                .iter()
                .find(|(_, again, its_matches)| again.key != first.key && its_matches == matches)?;
            Some([*seq, again.0])
        });
        results.extend(pair.map(|pair| {
            found(format!("effect `{}` was sent under more than one idempotency key", expected.id), pair)
        }));
    }
    results
}
