//! Whether our children are working, waiting, or waiting for a core. Only Linux tells.

pub mod lag;

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use nix::unistd::Pid;

pub const IS_VISIBLE: bool = cfg!(target_os = "linux");

/// A fork bomb must not stall the look.
const MOST_THREADS: usize = 4096;
const SPARE_KIBIBYTES: u64 = 1024 * 1024;

/// The /proc folder of every thread of these processes and their descendants.
fn threads(roots: &[Pid]) -> Vec<PathBuf> {
    let mut pending: Vec<String> = roots.iter().map(Pid::to_string).collect();
    let mut threads = Vec::new();
    while let Some(pid) = pending.pop().filter(|_| threads.len() < MOST_THREADS) {
        for thread in fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten() {
            let children = fs::read_to_string(thread.path().join("children")).unwrap_or_default();
            pending.extend(children.split_whitespace().map(str::to_owned));
            threads.push(thread.path());
        }
    }
    threads
}

fn state(folder: &std::path::Path) -> Option<char> {
    fs::read_to_string(folder.join("stat")).ok()?.rsplit_once(") ")?.1.chars().next()
}

/// Whether any of them is running, ready to run, or waiting for the disk.
pub fn is_busy(roots: &[Pid]) -> bool {
    let works = |thread: &PathBuf| matches!(state(thread), Some('R' | 'D'));
    // Mostly a main thread works, and then the others need not be listed.
    roots.iter().any(|pid| works(&format!("/proc/{pid}/task/{pid}").into()))
        || threads(roots).iter().any(works)
}

/// A process that has died still has an entry until its parent asks for it.
pub fn is_alive(pid: Pid) -> bool {
    state(&PathBuf::from(format!("/proc/{pid}"))).is_some_and(|state| !"ZX".contains(state))
}

/// Whether more than `limit` of the programs that we started want a core right now.
pub fn more_busy_than(limit: usize) -> bool {
    // The newest are the likeliest, which ends the look early.
    super::guardian::groups().into_iter().rev().filter(|leader| is_busy(&[*leader])).nth(limit).is_some()
}

pub fn has_spare_memory() -> bool {
    let info = fs::read_to_string("/proc/meminfo").unwrap_or_default();
    let available =
        info.lines().find_map(|line| line.strip_prefix("MemAvailable:")?.split_whitespace().next());
    available.and_then(|kibibytes| kibibytes.parse::<u64>().ok()).is_none_or(|free| free > SPARE_KIBIBYTES)
}

/// The longest that any of their threads has had to wait for a core, in all.
pub fn starvation(roots: &[Pid]) -> Duration {
    let waited = |thread: &PathBuf| {
        fs::read_to_string(thread.join("schedstat")).ok()?.split_whitespace().nth(1)?.parse().ok()
    };
    Duration::from_nanos(threads(roots).iter().filter_map(waited).max().unwrap_or(0))
}
