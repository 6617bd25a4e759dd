//! How far faultdrill itself is behind. On a crowded machine an application spends its time waiting
//! for our replies, and must not be blamed for that.

use std::sync::Once;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};

const TICK: Duration = Duration::from_millis(10);
/// Timers are this late even on an idle machine.
const USUAL_LATENESS: Duration = Duration::from_millis(3);
/// One prompt tick among late ones is luck.
const PROMPT_TICKS: u64 = 2;

static TICKED: Notify = Notify::const_new();
static LATE_MICROS: AtomicU64 = AtomicU64::new(0);
static PROMPT_IN_A_ROW: AtomicU64 = AtomicU64::new(PROMPT_TICKS);

/// All the time that we have been behind since the first call.
pub fn total() -> Duration {
    start_measuring();
    Duration::from_micros(LATE_MICROS.load(Ordering::Relaxed))
}

/// Waits until a lag that is going on has been counted.
pub async fn catch_up() {
    start_measuring();
    TICKED.notified().await;
}

pub fn is_behind() -> bool {
    start_measuring();
    PROMPT_IN_A_ROW.load(Ordering::Relaxed) < PROMPT_TICKS
}

/// A task that only sleeps waits in the same queues as those that answer requests.
fn start_measuring() {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        // Set here, since the wait for the task's first turn is lag too.
        let mut due = Instant::now() + TICK;
        tokio::spawn(async move {
            loop {
                sleep_until(due).await;
                let now = Instant::now();
                let late = now.duration_since(due).saturating_sub(USUAL_LATENESS);
                due = now + TICK;
                LATE_MICROS.fetch_add(late.as_micros() as u64, Ordering::Relaxed);
                let streak = if late < TICK { PROMPT_IN_A_ROW.load(Ordering::Relaxed) + 1 } else { 0 };
                PROMPT_IN_A_ROW.store(streak, Ordering::Relaxed);
                crate::machine::look_at_descriptors();
                TICKED.notify_waiters();
            }
        });
    });
}
