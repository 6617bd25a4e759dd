//! A number that every process we start carries and passes on, so that we know our own from strangers.
//!
//! It stands in the environment. A daemon may clear or overwrite that, so on Linux it is also the
//! soft limit on file locks, which is inherited like any limit and which the kernel does not enforce.

use std::ops::RangeInclusive;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

use nix::unistd::Pid;

pub const VARIABLE: &str = "FAULTDRILL_PROCESS";
/// The low bits tell one command's families apart.
const FAMILIES: u64 = 1 << 24;

/// The lowest of this command's marks. All have 19 digits, so that one can be written over another.
pub static COMMAND: LazyLock<u64> =
    LazyLock::new(|| rand::random_range((1 << 62) / FAMILIES..(1 << 63) / FAMILIES) * FAMILIES);

pub fn for_new_family() -> u64 {
    static GIVEN: AtomicU64 = AtomicU64::new(0);
    *COMMAND + 1 + GIVEN.fetch_add(1, Ordering::Relaxed) % (FAMILIES - 1)
}

pub fn all_of(command: u64) -> RangeInclusive<u64> {
    command..=command.saturating_add(FAMILIES - 1)
}

pub use limit::{is_usable as is_indelible, passing_on};

/// The processes that carry one of `marks`, or None where processes cannot be seen. Looking at all of
/// them costs as much as a short run, so those that began before `eldest` are passed over.
pub fn bearers(marks: &RangeInclusive<u64>, eldest: Option<Pid>) -> Option<Vec<Pid>> {
    let entries = std::fs::read_dir("/proc").ok()?.flatten();
    let all: Vec<i32> = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    // Ids rise, unless they have wrapped around since.
    let lowest = eldest.map(Pid::as_raw).filter(|eldest| newest_id() >= Some(*eldest)).unwrap_or(0);
    let is_ours = |mark: Option<u64>| mark.is_some_and(|mark| marks.contains(&mark));
    let others = all.into_iter().filter(|pid| *pid >= lowest).map(Pid::from_raw);
    let others = others.filter(|pid| *pid != Pid::this());
    Some(others.filter(|pid| is_ours(limit::of(*pid)) || is_ours(in_environment(*pid))).collect())
}

fn in_environment(pid: Pid) -> Option<u64> {
    let environment = std::fs::read(format!("/proc/{pid}/environ")).ok()?;
    let mut variables = environment.split(|byte| *byte == 0);
    let value = variables.find_map(|each| each.strip_prefix(VARIABLE.as_bytes())?.strip_prefix(b"="))?;
    str::from_utf8(value).ok()?.parse().ok()
}

fn newest_id() -> Option<i32> {
    std::fs::read_to_string("/proc/loadavg").ok()?.split_whitespace().last()?.parse().ok()
}

#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
mod limit {
    use std::sync::{LazyLock, Mutex, PoisonError};

    use nix::libc;
    use nix::sys::resource::{RLIM_INFINITY, Resource, setrlimit};
    use nix::unistd::Pid;

    fn set(soft: u64) -> bool {
        setrlimit(Resource::RLIMIT_LOCKS, soft, RLIM_INFINITY).is_ok()
    }

    /// Ours as we found it, if it can be changed.
    static USUAL: LazyLock<Option<u64>> = LazyLock::new(|| of(Pid::this()).filter(|usual| set(*usual)));

    pub fn is_usable() -> bool {
        USUAL.is_some()
    }

    /// The child that `spawn` starts inherits `mark`. Setting it afterwards would race its first fork.
    pub fn passing_on<T>(mark: u64, spawn: impl FnOnce() -> T) -> T {
        static TURN: Mutex<()> = Mutex::new(());
        let Some(usual) = *USUAL else { return spawn() };
        let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        set(mark);
        let child = spawn();
        set(usual);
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

    pub fn passing_on<T>(_mark: u64, spawn: impl FnOnce() -> T) -> T {
        spawn()
    }

    pub fn of(_pid: nix::unistd::Pid) -> Option<u64> {
        None
    }
}
