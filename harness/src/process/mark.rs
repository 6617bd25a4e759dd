//! A number that every process we start carries and passes on to its children, so that we can recognise them.
//!
//! It is an environment variable. A daemon may clear or overwrite that, so on Linux it is also the soft limit
//! on file locks, which is inherited like any limit and which the kernel does not enforce.

use std::ops::RangeInclusive;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

use nix::unistd::Pid;

use super::proc;

pub const VARIABLE: &str = "FAULTDRILL_PROCESS";
/// The low bits tell one command's process sets apart.
const MARKS_PER_COMMAND: u64 = 1 << 24;

/// The lowest of this command's marks. All have 19 digits, so that one can be written over another.
pub static COMMAND: LazyLock<u64> = LazyLock::new(|| {
    rand::random_range((1 << 62) / MARKS_PER_COMMAND..(1 << 63) / MARKS_PER_COMMAND) * MARKS_PER_COMMAND
});

pub fn for_new_set() -> u64 {
    static ISSUED: AtomicU64 = AtomicU64::new(0);
    *COMMAND + 1 + ISSUED.fetch_add(1, Ordering::Relaxed) % (MARKS_PER_COMMAND - 1)
}

pub fn all_of(command: u64) -> RangeInclusive<u64> {
    command..=command.saturating_add(MARKS_PER_COMMAND - 1)
}

pub use limit::{is_usable as survives_env_changes, spawn_marked};

/// The processes that carry one of `marks`, or None on systems without /proc. Checking every process costs as
/// much as a short run, so those that started before `first_pid` are skipped.
pub fn find_processes(marks: &RangeInclusive<u64>, first_pid: Option<Pid>) -> Option<Vec<Pid>> {
    let all = proc::all_pids()?;
    // Pids only rise, unless they have wrapped around since.
    let lowest = first_pid.filter(|first| proc::newest_pid() >= Some(*first));
    let others = all.into_iter().filter(|pid| Some(*pid) >= lowest && *pid != Pid::this());
    Some(others.filter(|pid| carries(*pid, marks)).collect())
}

/// Whether the process or thread with this id carries one of `marks`.
pub fn carries(id: Pid, marks: &RangeInclusive<u64>) -> bool {
    let is_ours = |mark: Option<u64>| mark.is_some_and(|mark| marks.contains(&mark));
    is_ours(limit::of(id)) || is_ours(in_environment(id))
}

fn in_environment(pid: Pid) -> Option<u64> {
    proc::variable(pid, VARIABLE)?.parse().ok()
}

#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
mod limit {
    use parking_lot::Mutex;
    use std::sync::LazyLock;

    use nix::libc;
    use nix::sys::resource::{RLIM_INFINITY, Resource, setrlimit};
    use nix::unistd::Pid;

    fn set(soft: u64) -> bool {
        setrlimit(Resource::RLIMIT_LOCKS, soft, RLIM_INFINITY).is_ok()
    }

    /// Our own limit at start-up, if it can be changed.
    static ORIGINAL: LazyLock<Option<u64>> =
        LazyLock::new(|| of(Pid::this()).filter(|original| set(*original)));

    pub fn is_usable() -> bool {
        ORIGINAL.is_some()
    }

    /// The child that `spawn` starts inherits `mark`. Setting it afterwards would race its first fork.
    pub fn spawn_marked<T>(mark: u64, spawn: impl FnOnce() -> T) -> T {
        static SPAWNING: Mutex<()> = Mutex::new(());
        let Some(original) = *ORIGINAL else { return spawn() };
        let _spawning = SPAWNING.lock();
        set(mark);
        let child = spawn();
        set(original);
        child
    }

    pub fn of(pid: Pid) -> Option<u64> {
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: with no new limit, the call only writes to `limit`.
        let status = unsafe { libc::prlimit(pid.as_raw(), libc::RLIMIT_LOCKS, std::ptr::null(), &mut limit) };
        (status == 0).then_some(limit.rlim_cur)
    }
}

#[cfg(not(all(target_os = "linux", target_pointer_width = "64")))]
mod limit {
    pub fn is_usable() -> bool {
        false
    }

    pub fn spawn_marked<T>(_mark: u64, spawn: impl FnOnce() -> T) -> T {
        spawn()
    }

    pub fn of(_pid: nix::unistd::Pid) -> Option<u64> {
        None
    }
}
