//! Whether our children are working, idle, or waiting for a core. Only Linux shows this.

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use nix::unistd::Pid;

use super::{guardian, proc};

pub const IS_OBSERVABLE: bool = cfg!(target_os = "linux");

/// Bounds the scan, so that a fork bomb cannot stall it.
const MAX_THREADS: usize = 4096;
const SPARE_BYTES: u64 = 1024 * 1024 * 1024;

/// The /proc folder of every thread of these processes and their descendants.
fn threads(roots: &[Pid]) -> Vec<PathBuf> {
    let (mut pending, mut threads) = (roots.to_vec(), Vec::new());
    while let Some(pid) = pending.pop().filter(|_| threads.len() < MAX_THREADS) {
        for thread in proc::thread_folders(pid) {
            pending.extend(proc::children(&thread));
            threads.push(thread);
        }
    }
    threads
}

/// Whether any of these processes or their descendants is running, ready to run, or waiting for the disk.
pub fn is_busy(roots: &[Pid]) -> bool {
    let works = |thread: &PathBuf| matches!(proc::state(thread), Some('R' | 'D'));
    // The busy thread is usually a main thread, which saves listing the others.
    roots.iter().any(|pid| works(&proc::main_thread_folder(*pid))) || threads(roots).iter().any(works)
}

/// A zombie still has an entry in /proc, and is not alive.
pub fn is_alive(pid: Pid) -> bool {
    proc::state(&proc::process_folder(pid)).is_some_and(|state| !"ZX".contains(state))
}

static OWN_WORK: AtomicUsize = AtomicUsize::new(0);

/// While this lives, a run counts as busy although none of its programs is: one is being started, or its
/// clock is jumping. Otherwise runs would be admitted in bursts, and starve each other.
pub struct OwnWork(());

impl OwnWork {
    pub fn begin() -> Self {
        OWN_WORK.fetch_add(1, Ordering::SeqCst);
        Self(())
    }
}

impl Drop for OwnWork {
    fn drop(&mut self) {
        OWN_WORK.fetch_sub(1, Ordering::SeqCst);
    }
}

/// Whether more than `limit` of the programs that we started are busy.
pub fn more_busy_than(limit: usize) -> bool {
    let Some(limit) = limit.checked_sub(OWN_WORK.load(Ordering::SeqCst)) else { return true };
    // The newest are the most likely to be busy, which ends the scan early.
    guardian::groups().into_iter().rev().filter(|leader| is_busy(&[*leader])).nth(limit).is_some()
}

pub fn has_spare_memory() -> bool {
    proc::available_memory().is_none_or(|bytes| bytes > SPARE_BYTES)
}

/// The longest total time that any one thread of these processes has waited for a core.
pub fn cpu_wait(roots: &[Pid]) -> Duration {
    threads(roots).iter().filter_map(|thread| proc::cpu_wait(thread)).max().unwrap_or_default()
}
