//! Timers that the kernel keeps. They run in real time, so each is published, and the clock does not jump
//! while one is armed.

use core::ffi::c_void;
use core::sync::atomic::Ordering::SeqCst;

use crate::clocks::{MONOTONIC, REALTIME, now};
use crate::page;
use crate::system::{SECOND, Time, getpid};

/// `alarm` and `setitimer` share one timer. Other ids are descriptors and `timer_t`s.
const ALARM: i64 = -1;
const SOCKET_TIMEOUT: i64 = -2;
const ABSOLUTE: i32 = 1;

/// An `itimerspec` or an `itimerval`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Setting {
    interval: Time,
    value: Time,
}

/// A `length` of zero disarms the timer.
fn publish(id: i64, length: i64) {
    let (Some(page), process) = (page(), getpid()) else { return };
    let own =
        page.timers.iter().find(|each| (each.process.load(SeqCst), each.id.load(SeqCst)) == (process, id));
    if length == 0 {
        return own.into_iter().for_each(|own| own.process.store(0, SeqCst));
    }
    let free =
        || page.timers.iter().find(|each| each.process.compare_exchange(0, process, SeqCst, SeqCst).is_ok());
    if let Some(entry) = own.or_else(free) {
        entry.id.store(id, SeqCst);
        entry.deadline.store(now(MONOTONIC).saturating_add(length), SeqCst);
    }
}

/// Publishes the timer, and returns its setting in real time.
fn arm(id: i64, flags: i32, given: Option<&Setting>) -> Option<Setting> {
    let mut setting = *given?;
    let mut length = setting.value.nanos();
    if let Some(page) = page().filter(|_| flags & ABSOLUTE != 0 && length > 0) {
        setting.value = Time::of((length - page.offset.load(SeqCst)).max(1));
        // The timer does not show its clock, but the two clocks are decades apart.
        length = (length - now(if length > now(REALTIME) / 2 { REALTIME } else { MONOTONIC })).max(1);
    }
    publish(id, if length > 0 && setting.interval.nanos() > 0 { i64::MAX } else { length });
    Some(setting)
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn alarm(seconds: u32) -> u32 {
    publish(ALARM, i64::from(seconds) * SECOND);
    unsafe { real!(alarm(seconds) -> u32) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn setitimer(which: i32, new: Option<&Setting>, old: *mut Setting) -> i32 {
    // The others count CPU time.
    const REAL: i32 = 0;
    let precise = |time: Time| Time::of(time.timeval_nanos());
    let setting = new.map(|new| Setting { interval: precise(new.interval), value: precise(new.value) });
    arm(ALARM, 0, setting.as_ref().filter(|_| which == REAL));
    unsafe { real!(setitimer(which, new, old) -> i32) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn timerfd_settime(
    file: i32,
    flags: i32,
    new: Option<&Setting>,
    old: *mut Setting,
) -> i32 {
    let new = arm(file.into(), flags, new);
    unsafe { real!(timerfd_settime(file, flags, new.as_ref(), old) -> i32) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn timer_settime(
    timer: i64,
    flags: i32,
    new: Option<&Setting>,
    old: *mut Setting,
) -> i32 {
    let new = arm(timer, flags, new);
    unsafe { real!(timer_settime(timer, flags, new.as_ref(), old) -> i32) }
}

/// A socket's own timeout does not show in the read that waits for it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn setsockopt(
    socket: i32,
    level: i32,
    name: i32,
    value: *const c_void,
    size: u32,
) -> i32 {
    const SOCKET_LEVEL: i32 = 1;
    const TIMEOUTS: [i32; 2] = [20, 21];
    unsafe {
        let status = real!(setsockopt(socket, level, name, value, size) -> i32);
        let is_timeout = status == 0 && level == SOCKET_LEVEL && TIMEOUTS.contains(&name);
        if is_timeout && value.cast::<Time>().read_unaligned().timeval_nanos() > 0 {
            publish(SOCKET_TIMEOUT, i64::MAX);
        }
        status
    }
}
