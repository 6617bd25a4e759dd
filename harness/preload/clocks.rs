//! Reading the time.

use core::ffi::c_void;
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};

use crate::page;
use crate::system::{SECOND, Time, call, hidden, kernel, with_errno};

pub const REALTIME: i32 = 0;
pub const MONOTONIC: i32 = 1;

static REAL: AtomicPtr<c_void> = AtomicPtr::new(core::ptr::null_mut());

/// Done on load, since an allocator reads the clock as it starts, and `dlsym` may allocate.
pub fn resolve() {
    hidden(&REAL, "clock_gettime\0");
}

/// The clocks of CPU time are not.
pub fn is_shifted(clock: i32) -> bool {
    matches!(clock, 0 | 1 | 4..=9 | 11)
}

/// The application's time.
pub fn now(clock: i32) -> i64 {
    let mut time = Time::default();
    // SAFETY: `time` can be written.
    unsafe { clock_gettime(clock, &raw mut time) };
    time.nanos()
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn clock_gettime(clock: i32, time: *mut Time) -> i32 {
    type Read = unsafe extern "C" fn(i32, *mut Time) -> i32;
    unsafe {
        let status = match core::mem::transmute::<*mut c_void, Option<Read>>(REAL.load(Relaxed)) {
            Some(read) => read(clock, time),
            None => with_errno(kernel(call::CLOCK_GETTIME, [clock.into(), time as i64, 0, 0, 0, 0])) as i32,
        };
        if let Some(page) = page().filter(|_| status == 0 && is_shifted(clock)) {
            *time = Time::of((*time).nanos() + page.offset.load(SeqCst));
        }
        status
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn gettimeofday(time: Option<&mut Time>, zone: Option<&mut [i32; 2]>) -> i32 {
    if let Some(time) = time {
        *time = Time::timeval_of(now(REALTIME));
    }
    if let Some(zone) = zone {
        *zone = [0; 2];
    }
    0
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn time(copy: Option<&mut i64>) -> i64 {
    let seconds = now(REALTIME) / SECOND;
    if let Some(copy) = copy {
        *copy = seconds;
    }
    seconds
}
