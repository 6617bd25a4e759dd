use std::collections::HashMap;

use super::{Check, CheckResult, Layer, found};
use crate::query::Run;

pub(super) const CHECK: Check = Check {
    name: "shared-operation-id",
    harm: None,
    layer: Layer::Business,
    about: "writes with different `key` values had one idempotency key",
    fix: "Make the key from the user's request and the effect's own identity; the service takes a second write with the same key for a repeat, and drops it.",
    examine,
};

fn examine(run: &Run<'_>) -> Vec<CheckResult> {
    let shared = run.header.script.effects().filter_map(|expected| {
        let mut first_with = HashMap::new();
        let pair = run.attempted_writes(&expected).into_iter().find_map(|(seq, request, matches)| {
            let (first, its_matches) = first_with
                .entry((request.key.as_ref()?, &request.point.name))
                .or_insert((seq, matches.clone()));
            (*its_matches != matches).then_some([*first, seq])
        })?;
        Some(found(
            format!("different writes of effect `{}` were sent under one idempotency key", expected.id),
            pair,
        ))
    });
    shared.collect()
}
