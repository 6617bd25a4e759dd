//! What a sleeping thread waits for, as `/proc` shows it.

use nix::unistd::Pid;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Blocked {
    /// In `epoll` with no timeout, as a runtime with no work and no timer is.
    OnEvents,
    WithTimeout,
    Otherwise,
}

/// None if the thread runs, or if we may not look.
pub fn of(thread: Pid) -> Option<Blocked> {
    parse(&std::fs::read_to_string(format!("/proc/{thread}/syscall")).ok()?)
}

#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
fn parse(line: &str) -> Option<Blocked> {
    use nix::libc;

    const FUTEX_COMMAND_BITS: u64 = 0x7f;
    let mut words = line.split_whitespace();
    let number: i64 = words.next()?.parse().ok()?;
    let arguments: Vec<u64> = words.filter_map(|word| u64::from_str_radix(word.get(2..)?, 16).ok()).collect();
    let argument = |index: usize| arguments.get(index).copied().unwrap_or(0);
    let timed_if = |is_timed| if is_timed { Blocked::WithTimeout } else { Blocked::Otherwise };
    let in_epoll = || if argument(3) as i32 >= 0 { Blocked::WithTimeout } else { Blocked::OnEvents };
    Some(match number {
        #[cfg(target_arch = "x86_64")]
        libc::SYS_epoll_wait => in_epoll(),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_poll => timed_if(argument(2) as i32 >= 0),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_select => timed_if(argument(4) != 0),
        libc::SYS_epoll_pwait => in_epoll(),
        libc::SYS_nanosleep | libc::SYS_clock_nanosleep | libc::SYS_restart_syscall => Blocked::WithTimeout,
        libc::SYS_ppoll | libc::SYS_rt_sigtimedwait => timed_if(argument(2) != 0),
        libc::SYS_epoll_pwait2 | libc::SYS_semtimedop => timed_if(argument(3) != 0),
        libc::SYS_pselect6 => timed_if(argument(4) != 0),
        libc::SYS_futex => {
            let waits = [libc::FUTEX_WAIT, libc::FUTEX_WAIT_BITSET, libc::FUTEX_LOCK_PI];
            timed_if(waits.contains(&((argument(1) & FUTEX_COMMAND_BITS) as i32)) && argument(3) != 0)
        }
        // Its timeouts and its connections are in a ring that we do not read.
        libc::SYS_io_uring_enter => Blocked::WithTimeout,
        _ => Blocked::Otherwise,
    })
}

#[cfg(not(all(target_os = "linux", target_pointer_width = "64")))]
fn parse(_line: &str) -> Option<Blocked> {
    None
}

/// Sends `signal` to one thread of `process`.
#[cfg(target_os = "linux")]
pub fn signal_thread(process: Pid, thread: Pid, signal: i32) {
    // SAFETY: the call takes no pointers.
    unsafe { nix::libc::syscall(nix::libc::SYS_tgkill, process.as_raw(), thread.as_raw(), signal) };
}

#[cfg(not(target_os = "linux"))]
pub fn signal_thread(_process: Pid, _thread: Pid, _signal: i32) {}

/// The calling thread, if `/proc` shows system calls.
pub fn this_thread() -> Option<Pid> {
    std::fs::read("/proc/thread-self/syscall").ok()?;
    Some(Pid::from_raw(std::fs::read_link("/proc/thread-self").ok()?.file_name()?.to_str()?.parse().ok()?))
}
