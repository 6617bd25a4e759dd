//! Why the clock cannot jump, although the application is only waiting.

use scenarios::history::{EntryKind, Notice};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Obstacle {
    #[error("it needs Linux with glibc on x86-64 or ARM64, and a /proc that shows system calls")]
    System,
    #[error(
        "`{0}` did not load faultdrill's library; it is linked statically, or lost LD_PRELOAD or FAULTDRILL_CLOCK"
    )]
    NotLoaded(String),
    #[error("`{0}` waits in a way that faultdrill cannot shorten, as Go programs do")]
    HiddenWait(String),
    #[error("`{0}` has set a timer in the kernel, such as an alarm or SO_RCVTIMEO")]
    KernelTimer(String),
    #[error("the application keeps a heartbeat in a file's ctime, as gunicorn before version 22 does")]
    FileHeartbeat,
    #[error("the application is connected to {0}, which faultdrill does not see; make it a [services.NAME]")]
    Unseen(String),
    #[error("the application polls a service of your own, whose clock does not jump")]
    PollsUpstream,
}

impl Obstacle {
    pub fn notice(&self) -> EntryKind {
        EntryKind::Notice {
            about: Notice::RealTime,
            text: format!("the clock could not skip, because {self}"),
        }
    }
}
