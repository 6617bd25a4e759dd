//! When another run may begin. Runs mostly wait, so more are admitted than there are cores, but
//! only while a core is free: a starved application would look like one that hangs.

use std::num::NonZeroUsize;
use std::time::Duration;

use tokio::sync::{Mutex, Semaphore, SemaphorePermit};

use crate::app::load;

/// Nothing announces a free core, so we look: soon after a run began, then less and less often.
const FIRST_LOOK: Duration = Duration::from_millis(2);
const RAREST_LOOK: Duration = Duration::from_millis(40);
const RUNS_PER_CORE: usize = 16;
const MOST_RUNS: usize = 64;

pub struct Admission {
    pub jobs: usize,
    cores: usize,
    /// One for each core. A run that gets one needs no look.
    seats: Semaphore,
    /// Runs are admitted in the order in which they asked.
    queue: Mutex<()>,
}

impl Admission {
    pub fn new(jobs: Option<NonZeroUsize>) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let blind = cores * 2;
        let usual = if load::IS_VISIBLE { (cores * RUNS_PER_CORE).min(MOST_RUNS).max(blind) } else { blind };
        let jobs = jobs.map_or(usual, NonZeroUsize::get).min(crate::machine::most_runs());
        Self { jobs, cores, seats: Semaphore::new(cores), queue: Mutex::new(()) }
    }

    /// The run holds on to what this returns until it has ended. The caller keeps to `jobs`.
    pub async fn admit(&self) -> Option<SemaphorePermit<'_>> {
        let _turn = self.queue.lock().await;
        let spare_core = async {
            let mut pause = FIRST_LOOK;
            loop {
                tokio::time::sleep(pause).await;
                // One more than the cores, so that none idles until the next look.
                if !load::lag::is_behind() && !load::more_busy_than(self.cores) && load::has_spare_memory() {
                    break;
                }
                pause = RAREST_LOOK.min(pause * 2);
            }
        };
        tokio::select! {
            biased;
            seat = self.seats.acquire() => seat.ok(),
            () = spare_core => None,
        }
    }
}
