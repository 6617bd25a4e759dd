//! A file's times, which the kernel takes from the real clock. After a jump, a heartbeat in one would look dead.

use core::ffi::c_char;
use core::sync::atomic::Ordering::SeqCst;

use crate::clocks::{REALTIME, now};
use crate::page;
use crate::system::Time;

type Times = [Time; 2];

/// Makes `call` with the application's time wherever `given` asks for the present.
fn touch(given: Option<&Times>, call: impl Fn(Option<&Times>) -> i32) -> i32 {
    const UTIME_NOW: i64 = (1 << 30) - 1;
    if page().is_some_and(|page| page.offset.load(SeqCst) > 0) {
        let present = Time::of(now(REALTIME));
        let times = given.map_or([present; 2], |given| {
            given.map(|time| if time.fraction == UTIME_NOW { present } else { time })
        });
        // Only a file's owner may name a time.
        if call(Some(&times)) == 0 {
            return 0;
        }
    }
    call(given)
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn utimensat(
    folder: i32,
    path: *const c_char,
    times: Option<&Times>,
    flags: i32,
) -> i32 {
    touch(times, |times| unsafe { real!(utimensat(folder, path, times, flags) -> i32) })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn futimens(file: i32, times: Option<&Times>) -> i32 {
    touch(times, |times| unsafe { real!(futimens(file, times) -> i32) })
}

/// A ctime cannot be set. A mode that lets nobody read or write serves only to renew it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fchmod(file: i32, mode: u32) -> i32 {
    page().filter(|_| mode == 1).inspect(|page| page.has_file_heartbeat.store(true, SeqCst));
    unsafe { real!(fchmod(file, mode) -> i32) }
}
