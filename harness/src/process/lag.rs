//! Measures faultdrill's own scheduling lag. On a busy machine an application waits for our replies, and must
//! not be blamed for that.

use std::sync::Once;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use boundary::timing::{LAG_SAMPLE_INTERVAL, LAG_TOLERANCE};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};

use super::limits;

/// This many timely ticks in a row end a lag. A single one may be chance.
const ON_TIME_TICKS: u64 = 2;

static TICKED: Notify = Notify::const_new();
static LATE_MICROS: AtomicU64 = AtomicU64::new(0);
static ON_TIME_STREAK: AtomicU64 = AtomicU64::new(ON_TIME_TICKS);

/// The total lag since the first call.
pub fn total() -> Duration {
    start_measuring();
    Duration::from_micros(LATE_MICROS.load(Ordering::Relaxed))
}

/// Waits until any current lag has been counted.
pub async fn catch_up() {
    start_measuring();
    let _hold = boundary::clock::hold();
    TICKED.notified().await;
}

pub fn is_behind() -> bool {
    start_measuring();
    ON_TIME_STREAK.load(Ordering::Relaxed) < ON_TIME_TICKS
}

/// The timer task waits in the same queues as the tasks that answer requests, so it lags as they do.
pub fn start_measuring() {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        // Set here, since the wait for the task's first turn is lag too.
        let mut due = Instant::now() + LAG_SAMPLE_INTERVAL;
        tokio::spawn(async move {
            loop {
                sleep_until(due).await;
                let now = Instant::now();
                let late = now.duration_since(due).saturating_sub(LAG_TOLERANCE);
                due = now + LAG_SAMPLE_INTERVAL;
                LATE_MICROS.fetch_add(late.as_micros() as u64, Ordering::Relaxed);
                let streak =
                    if late < LAG_SAMPLE_INTERVAL { ON_TIME_STREAK.load(Ordering::Relaxed) + 1 } else { 0 };
                ON_TIME_STREAK.store(streak, Ordering::Relaxed);
                limits::sample_descriptors();
                TICKED.notify_waiters();
            }
        });
    });
}
