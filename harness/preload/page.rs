//! The memory that the library shares with faultdrill. Both compile this file. All zeros is a valid page.
//!
//! Times are nanoseconds on the application's monotonic clock, which is the real one plus `offset`.

use core::sync::atomic::{AtomicBool, AtomicI32, AtomicI64, AtomicU8, AtomicU64};

/// Holds the path of the run's page.
pub const VARIABLE: &core::ffi::CStr = c"FAULTDRILL_CLOCK";
/// SIGURG interrupts a wait. It is ignored by default, so it is harmless where a program resets its handlers.
pub const WAKE_SIGNAL: i32 = 23;

#[repr(C)]
pub struct Page {
    pub offset: AtomicI64,
    /// How many entries of `sockets` have been begun. It wraps around the array.
    pub sockets_begun: AtomicU64,
    /// A process has changed a file only to renew its ctime, which stays in real time.
    pub has_file_heartbeat: AtomicBool,
    pub waits: [Wait; 256],
    pub timers: [KernelTimer; 32],
    pub sockets: [Socket; 256],
}

/// A thread that waits with a timeout.
#[repr(C)]
pub struct Wait {
    /// Zero while the entry is free.
    pub thread: AtomicI32,
    /// faultdrill has sent the signal, so an interruption is not the application's own.
    pub is_woken: AtomicBool,
    pub deadline: AtomicI64,
    pub length: AtomicI64,
    /// The offset from which `timeout` was computed.
    pub offset: AtomicI64,
    /// The `timespec` that the real call has got. faultdrill zeroes it before the signal, since a wait on a
    /// condition variable goes on after a signal, and reads its timeout again.
    pub timeout: [AtomicI64; 2],
}

/// A timer that the kernel keeps, and that no jump can bring forward.
#[repr(C)]
pub struct KernelTimer {
    /// Zero while the entry is free.
    pub process: AtomicI32,
    pub id: AtomicI64,
    pub deadline: AtomicI64,
}

/// A stream socket that has begun to connect or to listen.
#[repr(C)]
pub struct Socket {
    /// Its place in `sockets_begun`, from 1. It is written last.
    pub number: AtomicU64,
    pub process: AtomicI32,
    pub inode: AtomicU64,
    pub listens: AtomicBool,
    /// A `sockaddr`, and then zeros.
    pub address: [AtomicU8; 111],
}
