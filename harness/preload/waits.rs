//! Calls that wait with a timeout. Each publishes its deadline, and is made again with a shorter timeout when
//! faultdrill has moved the clock and interrupted it.

use core::ffi::c_void;
use core::ptr::{null, null_mut};
use core::sync::atomic::Ordering::SeqCst;

use crate::clocks::{MONOTONIC, REALTIME, is_shifted, now};
use crate::page;
use crate::page::WAKE_SIGNAL;
use crate::system::{
    EINTR, ETIMEDOUT, SECOND, SignalSet, Time, call, errno, kernel, sigaction, signal, sigprocmask,
    with_errno,
};

const MILLISECOND: i64 = 1_000_000;
const WAKE_BIT: u64 = 1 << (WAKE_SIGNAL - 1);

/// As the application gave it.
#[derive(Clone, Copy)]
enum Timeout {
    After(i64),
    /// A time on this clock.
    At(i32, i64),
}

/// Makes `call` with a timeout of the same kind in real time. It returns its result, and whether it may have
/// been ended by faultdrill's signal, in which case it is made again.
fn wait<T>(timeout: Timeout, mut call: impl FnMut(*const Time, bool) -> (T, bool)) -> T {
    let deadline = match timeout {
        Timeout::After(length) => now(MONOTONIC).saturating_add(length),
        Timeout::At(MONOTONIC, time) => time,
        Timeout::At(clock, time) => time.saturating_sub(now(clock)).saturating_add(now(MONOTONIC)),
    };
    let real = |offset: i64| match timeout {
        Timeout::After(_) => Time::of(deadline - now(MONOTONIC)),
        Timeout::At(_, time) => Time::of(time - offset),
    };
    let Some(page) = page() else { return call(&real(0), false).0 };
    // SAFETY: the call takes no arguments.
    let thread = unsafe { kernel(call::GETTID, [0; 6]) } as i32;
    let free = page.waits.iter().find(|each| each.thread.compare_exchange(0, thread, SeqCst, SeqCst).is_ok());
    // faultdrill sees a wait that is not published, and does not jump during it.
    let Some(entry) = free else { return call(&real(page.offset.load(SeqCst)), false).0 };
    entry.deadline.store(deadline, SeqCst);
    entry.length.store((deadline - now(MONOTONIC)).max(0), SeqCst);
    let was_blocked = accept_wake_signal();
    let mut is_repeat = false;
    let result = loop {
        entry.is_woken.store(false, SeqCst);
        let offset = page.offset.load(SeqCst);
        let Time { seconds, fraction } = real(offset);
        entry.timeout[0].store(seconds, SeqCst);
        entry.timeout[1].store(fraction, SeqCst);
        entry.offset.store(offset, SeqCst);
        let (result, is_unfinished) = call(entry.timeout.as_ptr().cast(), is_repeat);
        let is_cut = entry.timeout.each_ref().map(|part| part.load(SeqCst)) != [seconds, fraction];
        if !(is_unfinished && (is_cut || entry.is_woken.load(SeqCst))) {
            break result;
        }
        is_repeat = true;
    };
    entry.thread.store(0, SeqCst);
    if was_blocked {
        change_mask(BLOCK);
    }
    result
}

const BLOCK: i32 = 0;
const UNBLOCK: i32 = 1;

/// Returns whether the signal was blocked before.
fn change_mask(how: i32) -> bool {
    let (mut new, mut old) = (SignalSet::default(), SignalSet::default());
    new[0] = WAKE_BIT;
    // SAFETY: both sets have the size of a `sigset_t`.
    unsafe { sigprocmask(how, &new, &mut old) };
    old[0] & WAKE_BIT != 0
}

/// Done for every wait, since Node and daemons reset their handlers, and worker threads block all signals.
fn accept_wake_signal() -> bool {
    const IGNORE: usize = 1;
    extern "C" fn interrupt(_: i32) {}
    let mut action = [0; 19];
    // SAFETY: `action` has the size of a `struct sigaction`, which begins with its handler.
    unsafe {
        if sigaction(WAKE_SIGNAL, null(), &mut action) == 0 && action[0] <= IGNORE {
            signal(WAKE_SIGNAL, interrupt);
        }
    }
    change_mask(UNBLOCK)
}

/// A mask that a call is to wait with, less the wake signal.
fn wakeable(mask: Option<&SignalSet>) -> Option<SignalSet> {
    let mut mask = *mask?;
    mask[0] &= !WAKE_BIT;
    Some(mask)
}

/// For a call that returns the number of ready descriptors.
fn polled(count: i32) -> (i32, bool) {
    (count, count == 0 || (count < 0 && *errno() == EINTR))
}

/// For a call that returns -1 and sets `errno`.
fn locked<T: PartialOrd + Default + Copy>(status: T) -> (T, bool) {
    (status, status < T::default() && matches!(*errno(), EINTR | ETIMEDOUT))
}

/// None where the call does not wait, or has no timeout.
fn after(timeout: Option<&Time>) -> Option<Timeout> {
    timeout.filter(|time| time.is_valid() && time.nanos() > 0).map(|time| Timeout::After(time.nanos()))
}

fn at(clock: i32, time: Option<&Time>) -> Option<Timeout> {
    time.filter(|time| time.is_valid() && is_shifted(clock)).map(|time| Timeout::At(clock, time.nanos()))
}

fn wait_millis(timeout: i32, call: impl Fn(i32) -> i32) -> i32 {
    if timeout <= 0 {
        return call(timeout);
    }
    wait(Timeout::After(i64::from(timeout) * MILLISECOND), |time, _| {
        // SAFETY: `wait` passes a valid time.
        polled(call(((unsafe { *time }.nanos() + MILLISECOND - 1) / MILLISECOND) as i32))
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn poll(files: *mut c_void, count: u64, timeout: i32) -> i32 {
    wait_millis(timeout, |millis| unsafe { real!(poll(files, count, millis) -> i32) })
}

/// What `poll` becomes under `_FORTIFY_SOURCE`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn __poll_chk(files: *mut c_void, count: u64, timeout: i32, size: usize) -> i32 {
    wait_millis(timeout, |millis| unsafe { real!(__poll_chk(files, count, millis, size) -> i32) })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn epoll_wait(set: i32, events: *mut c_void, count: i32, timeout: i32) -> i32 {
    wait_millis(timeout, |millis| unsafe { real!(epoll_wait(set, events, count, millis) -> i32) })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn epoll_pwait(
    set: i32,
    events: *mut c_void,
    count: i32,
    timeout: i32,
    mask: Option<&SignalSet>,
) -> i32 {
    let mask = wakeable(mask);
    wait_millis(timeout, |millis| unsafe {
        real!(epoll_pwait(set, events, count, millis, mask.as_ref()) -> i32)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ppoll(
    files: *mut c_void,
    count: u64,
    timeout: *const Time,
    mask: Option<&SignalSet>,
) -> i32 {
    let mask = wakeable(mask);
    let call = |time: *const Time| unsafe { real!(ppoll(files, count, time, mask.as_ref()) -> i32) };
    match after(unsafe { timeout.as_ref() }) {
        Some(timeout) => wait(timeout, |time, _| polled(call(time))),
        None => call(timeout),
    }
}

/// An `fd_set`, of which only the words that hold the first `count` descriptors need exist.
type FileSet = *mut u64;

/// The call empties its sets when it times out, so they are restored before it is made again.
unsafe fn wait_for_sets(
    timeout: Timeout,
    count: i32,
    sets: [FileSet; 3],
    call: impl Fn(*const Time) -> i32,
) -> i32 {
    let (mut saved, words) = ([[0; 16]; 3], (count as usize).div_ceil(64).min(16));
    for (set, saved) in sets.iter().zip(&mut saved).filter(|(set, _)| !set.is_null()) {
        unsafe { set.copy_to(saved.as_mut_ptr(), words) };
    }
    wait(timeout, |time, is_repeat| {
        for (set, saved) in sets.iter().zip(&saved).filter(|(set, _)| is_repeat && !set.is_null()) {
            unsafe { set.copy_from(saved.as_ptr(), words) };
        }
        polled(call(time))
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn pselect(
    count: i32,
    read: FileSet,
    write: FileSet,
    error: FileSet,
    timeout: *const Time,
    mask: Option<&SignalSet>,
) -> i32 {
    let mask = wakeable(mask);
    let call =
        |time: *const Time| unsafe { real!(pselect(count, read, write, error, time, mask.as_ref()) -> i32) };
    match after(unsafe { timeout.as_ref() }) {
        Some(timeout) => unsafe { wait_for_sets(timeout, count, [read, write, error], call) },
        None => call(timeout),
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn select(
    count: i32,
    read: FileSet,
    write: FileSet,
    error: FileSet,
    timeout: Option<&mut Time>,
) -> i32 {
    let Some(timeout) = timeout else {
        return unsafe { pselect(count, read, write, error, null(), None) };
    };
    let length = timeout.timeval_nanos();
    let deadline = now(MONOTONIC).saturating_add(length);
    let ready = unsafe { pselect(count, read, write, error, &Time::of(length), None) };
    *timeout = Time::timeval_of(deadline - now(MONOTONIC));
    ready
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn clock_nanosleep(clock: i32, flags: i32, time: *const Time, rest: *mut Time) -> i32 {
    let call = |time: *const Time, rest: *mut Time| unsafe {
        real!(clock_nanosleep(clock, flags, time, rest) -> i32)
    };
    let given = unsafe { time.as_ref() }.filter(|_| is_shifted(clock));
    let Some(timeout) = (if flags == 0 { after(given) } else { at(clock, given) }) else {
        return call(time, rest);
    };
    let began = now(MONOTONIC);
    let status = wait(timeout, |time, _| (call(time, null_mut()), true));
    if let (EINTR, Timeout::After(length), Some(rest)) = (status, timeout, unsafe { rest.as_mut() }) {
        *rest = Time::of(length - (now(MONOTONIC) - began));
    }
    status
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn nanosleep(length: *const Time, rest: *mut Time) -> i32 {
    with_errno(-i64::from(unsafe { clock_nanosleep(MONOTONIC, 0, length, rest) })) as i32
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn usleep(micros: u32) -> i32 {
    unsafe { nanosleep(&Time::of(i64::from(micros) * 1000), null_mut()) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn sleep(seconds: u32) -> u32 {
    let mut rest = Time::default();
    unsafe { nanosleep(&Time::of(i64::from(seconds) * SECOND), &raw mut rest) };
    rest.seconds as u32
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn sem_timedwait(semaphore: *mut c_void, time: *const Time) -> i32 {
    let call = |time: *const Time| unsafe { real!(sem_timedwait(semaphore, time) -> i32) };
    at(REALTIME, unsafe { time.as_ref() })
        .map_or_else(|| call(time), |at| wait(at, |time, _| locked(call(time))))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn sem_clockwait(semaphore: *mut c_void, clock: i32, time: *const Time) -> i32 {
    let call = |time: *const Time| unsafe { real!(sem_clockwait(semaphore, clock, time) -> i32) };
    at(clock, unsafe { time.as_ref() })
        .map_or_else(|| call(time), |at| wait(at, |time, _| locked(call(time))))
}

/// A second wait could miss a notification, so the caller gets a spurious wake-up, which it must expect.
fn wait_for_condition(clock: i32, time: *const Time, call: impl Fn(*const Time) -> i32) -> i32 {
    // SAFETY: the application has passed it as a time.
    let Some(timeout @ Timeout::At(_, end)) = at(clock, unsafe { time.as_ref() }) else { return call(time) };
    wait(timeout, |time, is_repeat| match is_repeat {
        true => (if now(clock) < end { 0 } else { ETIMEDOUT }, false),
        false => match call(time) {
            ETIMEDOUT => (ETIMEDOUT, true),
            status => (status, false),
        },
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn pthread_cond_timedwait(
    condition: *mut c_void,
    mutex: *mut c_void,
    time: *const Time,
) -> i32 {
    // The condition variable does not show its clock, but the two clocks are decades apart.
    let is_wall_time = unsafe { time.as_ref() }.is_some_and(|time| time.nanos() > now(REALTIME) / 2);
    wait_for_condition(if is_wall_time { REALTIME } else { MONOTONIC }, time, |time| unsafe {
        real!(pthread_cond_timedwait(condition, mutex, time) -> i32)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn pthread_cond_clockwait(
    condition: *mut c_void,
    mutex: *mut c_void,
    clock: i32,
    time: *const Time,
) -> i32 {
    wait_for_condition(clock, time, |time| unsafe {
        real!(pthread_cond_clockwait(condition, mutex, clock, time) -> i32)
    })
}

/// Rust's standard library, V8 and C++ wait on a futex through this. libuv reads the clock through it in some builds.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn syscall(number: i64, a: i64, b: i64, c: i64, d: i64, e: i64, f: i64) -> i64 {
    const WAIT: i64 = 0;
    const WAIT_BITSET: i64 = 9;
    const COMMAND_BITS: i64 = 0x7f;
    const REALTIME_FLAG: i64 = 0x100;
    let call = |d: i64| with_errno(unsafe { kernel(number, [a, b, c, d, e, f]) });
    let given = || unsafe { (d as *const Time).as_ref() };
    let timeout = match (number, b & COMMAND_BITS) {
        (call::CLOCK_GETTIME, _) => {
            return unsafe { crate::clocks::clock_gettime(a as i32, b as *mut Time) }.into();
        }
        (call::FUTEX, WAIT) => after(given()),
        (call::FUTEX, WAIT_BITSET) => at(if b & REALTIME_FLAG == 0 { MONOTONIC } else { REALTIME }, given()),
        _ => None,
    };
    timeout.map_or_else(|| call(d), |timeout| wait(timeout, |time, _| locked(call(time as i64))))
}
