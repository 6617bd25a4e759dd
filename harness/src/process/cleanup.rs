//! The guardian process itself, which cleans up when faultdrill exits or is killed.

use std::collections::BTreeSet;
use std::io::BufRead;
use std::process::ExitCode;
use std::time::Duration;

use nix::sys::signal::{SigSet, Signal};
use nix::unistd::Pid;

use super::kill::kill_marked;
use super::{mark, scratch};

/// A dying process may still be writing into the scratch folder.
const MAX_TRIES: usize = 100;

/// Tracks the groups named on standard input until it closes, then kills what is left and removes the scratch
/// folder.
pub fn main(command: u64) -> ExitCode {
    // A CI system that cancels a job signals all its processes, and this one must be the last to go.
    SigSet::from_iter([Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP]).thread_block().ok();
    let mut groups = BTreeSet::new();
    for line in std::io::stdin().lock().lines().map_while(Result::ok) {
        match line.parse::<i32>() {
            Ok(began @ 2..) => groups.insert(Pid::from_raw(began)),
            Ok(ended) => groups.remove(&Pid::from_raw(ended.saturating_neg())),
            Err(_) => false,
        };
    }
    kill_marked(&Vec::from_iter(groups), &mark::all_of(command), None);
    for _ in (0..MAX_TRIES).take_while(|_| !scratch::remove(&scratch::of(command))) {
        std::thread::sleep(Duration::from_millis(10));
    }
    ExitCode::SUCCESS
}
