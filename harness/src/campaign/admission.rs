//! When another run may begin. Runs mostly wait, so more are admitted than there are cores, but
//! only while a core is free: a starved application would look like one that hangs.

use std::num::NonZeroUsize;
use std::time::Duration;

use tokio::sync::{Mutex, Semaphore, SemaphorePermit};

use crate::process::{lag, limits, load};

/// Nothing announces a free core, so the load is polled. The interval doubles up to the maximum.
const POLL_INTERVAL_MIN: Duration = Duration::from_millis(2);
const POLL_INTERVAL_MAX: Duration = Duration::from_millis(40);
const RUNS_PER_CORE: usize = 16;
const MAX_RUNS: usize = 64;

pub struct Admission {
    pub jobs: usize,
    cores: usize,
    /// One for each core. A run that gets one starts without a check of the load.
    core_permits: Semaphore,
    /// Runs are admitted in the order in which they asked.
    queue: Mutex<()>,
}

impl Admission {
    pub fn new(jobs: Option<NonZeroUsize>) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let fallback = cores * 2;
        let usual =
            if load::IS_OBSERVABLE { (cores * RUNS_PER_CORE).min(MAX_RUNS).max(fallback) } else { fallback };
        let jobs = jobs.map_or(usual, NonZeroUsize::get).min(limits::max_runs());
        Self { jobs, cores, core_permits: Semaphore::new(cores), queue: Mutex::new(()) }
    }

    /// Waits until a run may start. The run keeps the permit until it ends. The caller enforces `jobs`.
    pub async fn admit(&self) -> Option<SemaphorePermit<'_>> {
        let _turn = self.queue.lock().await;
        let spare_core = async {
            let mut pause = POLL_INTERVAL_MIN;
            loop {
                tokio::time::sleep(pause).await;
                // One more run than there are cores, so that no core idles until the next poll.
                if !lag::is_behind() && !load::more_busy_than(self.cores) && load::has_spare_memory() {
                    break;
                }
                pause = POLL_INTERVAL_MAX.min(pause * 2);
            }
        };
        tokio::select! {
            biased;
            permit = self.core_permits.acquire() => permit.ok(),
            () = spare_core => None,
        }
    }
}
