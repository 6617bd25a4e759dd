use scenarios::history::{Reply, Seq};

use super::{Check, CheckResult, Layer, found};
use crate::query::Run;

pub(super) const CHECK: Check = Check {
    name: "retry-storm",
    harm: None,
    layer: Layer::Business,
    about: "a failing request was repeated dozens of times with no back-off",
    fix: "Limit the number of tries, and wait longer after each, with some jitter; many clients that do not would keep a service from recovering.",
    examine,
};

/// This many failures of one request within [`WINDOW_MILLIS`] leave no room for a back-off.
const FAILURES: usize = 24;
const WINDOW_MILLIS: u64 = 1000;

fn examine(run: &Run<'_>) -> Vec<CheckResult> {
    let ms = |seq: Seq| run.history.entries[seq].ms;
    let failures = run.repeats(Reply::is_failure);
    let storms = failures.into_iter().filter_map(|(request, replies)| {
        let burst = replies
            .windows(FAILURES)
            .find(|burst| ms(burst[FAILURES - 1]).saturating_sub(ms(burst[0])) <= WINDOW_MILLIS)?;
        let message = format!(
            "{} failed {} times in a row, and was repeated with no back-off",
            request.point,
            replies.len()
        );
        Some(found(message, [burst[0], burst[FAILURES - 1]]))
    });
    storms.take(1).collect()
}
