//! Resource limits: file descriptors and disk space.

use std::error::Error;
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Result, bail};
use nix::errno::Errno;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{SigHandler, Signal, signal};

/// What we ask for, best first. macOS refuses more than the second.
const WANTED_DESCRIPTORS: [u64; 2] = [65_536, 10_240];
/// For the runtime, the output folder and the standard streams.
const OWN_DESCRIPTORS: u64 = 32;
const DESCRIPTORS_PER_RUN: u64 = 32;
/// A run may open this many between two samples.
const SPARE_DESCRIPTORS: u64 = 8;
const MORE_DESCRIPTORS: &str = "raise the limit with `ulimit -n`, or lower --jobs";

/// The limit on descriptors, which the first use raises as far as is allowed.
static DESCRIPTORS: LazyLock<u64> = LazyLock::new(|| {
    let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE) else { return u64::MAX };
    let mut higher = WANTED_DESCRIPTORS.into_iter().map(|wanted| wanted.min(hard)).filter(|new| *new > soft);
    higher.find(|new| setrlimit(Resource::RLIMIT_NOFILE, *new, hard).is_ok()).unwrap_or(soft)
});
static SHORTAGES: AtomicU64 = AtomicU64::new(0);

/// Raises our limits, and fails if no run would fit in them.
pub fn prepare() -> Result<()> {
    extern "C" fn let_the_write_fail(_: i32) {}
    // SAFETY: the handler does nothing. Unlike ignoring the signal, it is not passed on to children.
    unsafe { signal(Signal::SIGXFSZ, SigHandler::Handler(let_the_write_fail)) }?;
    let (allowed, least) = (*DESCRIPTORS, OWN_DESCRIPTORS + DESCRIPTORS_PER_RUN);
    if allowed < least {
        bail!(
            "faultdrill needs {least} file descriptors and may open {allowed}; raise the limit with `ulimit -n`"
        );
    }
    Ok(())
}

/// How many runs our descriptors suffice for at once.
pub fn max_runs() -> usize {
    let runs = DESCRIPTORS.saturating_sub(OWN_DESCRIPTORS) / DESCRIPTORS_PER_RUN;
    usize::try_from(runs).unwrap_or(usize::MAX).max(1)
}

/// A new descriptor gets the lowest free number, which shows how many are in use.
pub fn sample_descriptors() {
    let lowest = io::stdin().as_fd().try_clone_to_owned().map(|copy| copy.as_raw_fd() as u64);
    if !lowest.is_ok_and(|lowest| lowest + SPARE_DESCRIPTORS < *DESCRIPTORS) {
        SHORTAGES.fetch_add(1, Ordering::Relaxed);
    }
}

#[derive(Debug, thiserror::Error)]
#[error("faultdrill ran out of its {limit} file descriptors; {MORE_DESCRIPTORS}")]
pub struct OutOfDescriptors {
    limit: u64,
}

/// Detects whether descriptors have run short since it was started. The application would then meet an
/// unplanned fault, which another run may have caused.
pub struct DescriptorWatch(u64);

impl DescriptorWatch {
    pub fn start() -> Self {
        Self(SHORTAGES.load(Ordering::Relaxed))
    }

    pub fn check(&self) -> Result<(), OutOfDescriptors> {
        match SHORTAGES.load(Ordering::Relaxed) == self.0 {
            true => Ok(()),
            false => Err(OutOfDescriptors { limit: *DESCRIPTORS }),
        }
    }
}

/// What to do about `error`, if the machine has run out of something.
pub fn remedy(error: &(dyn Error + 'static)) -> Option<&'static str> {
    let mut causes = std::iter::successors(Some(error), |error| (*error).source());
    let error = causes.find_map(|cause| cause.downcast_ref::<io::Error>())?;
    match Errno::from_raw(error.raw_os_error()?) {
        Errno::EMFILE | Errno::ENFILE => Some(MORE_DESCRIPTORS),
        Errno::ENOSPC | Errno::EDQUOT => Some("make room on that disk, or use another"),
        Errno::EFBIG => Some("raise the limit on the size of files with `ulimit -f`"),
        _ => None,
    }
}
