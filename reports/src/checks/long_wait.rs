use super::{Check, CheckResult, Layer, found};
use crate::query::Run;
use crate::text::length_of_time;

pub(super) const CHECK: Check = Check {
    name: "long-wait",
    harm: None,
    layer: Layer::Conversation,
    about: "with no declared deadline, an outcome came only after more than two minutes",
    fix: "Shorten the timeouts, or limit the time of all tries together. Declare how long your users would wait as [app] `deadline`, and a longer wait is a `hang`.",
    examine,
};

fn examine(run: &Run<'_>) -> Vec<CheckResult> {
    let Some(claimed) = run.longest_unlimited_wait() else { return Vec::new() };
    let waited = run.millis_waited(claimed);
    let message = format!("the user waited {} for the outcome", length_of_time(waited));
    let is_long = u128::from(waited) > run.header.config.app.deadline().as_millis();
    Vec::from_iter(is_long.then(|| found(message, [run.wait_began(claimed), claimed.seq])))
}
