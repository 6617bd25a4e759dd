use super::advice::possible_compensation;
use super::{Check, CheckResult, Harm, Layer, Rank, found};
use crate::query::Run;

pub(super) const CHECK: Check = Check {
    name: "stale-fact",
    harm: Some(Harm {
        rank: Rank::Effect,
        summary: "An effect rested on a fact that had changed",
        state: Some("external-effects"),
    }),
    layer: Layer::Business,
    about: "an effect happened although `meanwhile` had made it wrong",
    fix: "Read the system of record again just before the tool acts, after any approval, or make the write conditional on what was read; the model's lookup may be old.",
    examine,
};

const SEVERAL: &str =
    "The script calls the tool with several `key` values; `meanwhile` must make each of those calls wrong.";

fn examine(run: &Run<'_>) -> Vec<CheckResult> {
    let task = &run.header.task;
    let tool = run.task(task).and_then(|task| task.tool_after_meanwhile());
    let Some((changed, tool)) = run.fact_change().zip(tool) else { return Vec::new() };
    let stale = run.header.script.effects_of(task, tool).filter_map(|expected| {
        let (before, after) = (run.effect_count(&expected, changed), run.effect_count(&expected, run.end()));
        (after.acted(&expected) > before.acted(&expected)).then(|| {
            let message = format!("effect `{}` happened after `meanwhile` had made it wrong", expected.id);
            found(message, after.evidence().chain([changed]))
                .about_effect(&expected, "happened, although the facts behind it had changed")
                .unless(expected.identities().len() > 1, SEVERAL)
                .with_advice(possible_compensation(run, &expected))
        })
    });
    stale.collect()
}
