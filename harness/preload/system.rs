//! The little of the C library and the kernel that is needed, for 64-bit Linux.

use core::ffi::{CStr, c_char, c_void};
use core::ptr::null_mut;
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::Relaxed;

pub const EINTR: i32 = 4;
pub const ETIMEDOUT: i32 = 110;
pub const EINPROGRESS: i32 = 115;
pub const SECOND: i64 = 1_000_000_000;

#[cfg(target_arch = "x86_64")]
pub mod call {
    pub const FSTAT: i64 = 5;
    pub const SETSOCKOPT: i64 = 54;
    pub const GETTID: i64 = 186;
    pub const FUTEX: i64 = 202;
    pub const CLOCK_GETTIME: i64 = 228;
}

#[cfg(target_arch = "aarch64")]
pub mod call {
    pub const FSTAT: i64 = 80;
    pub const SETSOCKOPT: i64 = 208;
    pub const GETTID: i64 = 178;
    pub const FUTEX: i64 = 98;
    pub const CLOCK_GETTIME: i64 = 113;
}

/// A `timespec`. A `timeval` has the same layout, with microseconds.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Time {
    pub seconds: i64,
    pub fraction: i64,
}

impl Time {
    pub fn of(nanos: i64) -> Self {
        Self { seconds: nanos.max(0) / SECOND, fraction: nanos.max(0) % SECOND }
    }

    pub fn nanos(self) -> i64 {
        self.seconds.saturating_mul(SECOND).saturating_add(self.fraction)
    }

    pub fn timeval_of(nanos: i64) -> Self {
        let time = Self::of(nanos);
        Self { fraction: time.fraction / 1000, ..time }
    }

    pub fn timeval_nanos(self) -> i64 {
        Self { fraction: self.fraction.saturating_mul(1000), ..self }.nanos()
    }

    /// Any other is left to the real call to refuse.
    pub fn is_valid(&self) -> bool {
        self.seconds >= 0 && (0..SECOND).contains(&self.fraction)
    }
}

pub type SignalSet = [u64; 16];

#[link(name = "c")]
#[link(name = "dl")]
unsafe extern "C" {
    pub safe fn abort() -> !;
    pub safe fn getpid() -> i32;
    pub fn getsockname(socket: i32, address: *mut u8, length: *mut u32) -> i32;
    pub fn getsockopt(socket: i32, level: i32, name: i32, value: *mut i32, length: *mut u32) -> i32;
    pub fn sigaction(signal: i32, new: *const c_void, old: *mut [usize; 19]) -> i32;
    pub fn signal(signal: i32, handler: extern "C" fn(i32)) -> usize;
    /// On Linux it sets the calling thread's mask.
    pub fn sigprocmask(how: i32, new: *const SignalSet, old: *mut SignalSet) -> i32;
    safe fn __errno_location() -> &'static mut i32;
    fn dlsym(library: isize, name: *const c_char) -> *mut c_void;
    fn getenv(name: *const c_char) -> *const c_char;
    fn open(path: *const c_char, flags: i32, ...) -> i32;
    fn close(file: i32) -> i32;
    fn mmap(at: *mut c_void, length: usize, access: i32, flags: i32, file: i32, start: i64) -> *mut c_void;
}

pub fn errno() -> &'static mut i32 {
    __errno_location()
}

/// Calls the function that this library's one of the same name hides.
macro_rules! real {
    ($name:ident($($argument:expr),*) -> $result:ty) => {{
        static ADDRESS: core::sync::atomic::AtomicPtr<core::ffi::c_void> =
            core::sync::atomic::AtomicPtr::new(core::ptr::null_mut());
        let address = $crate::system::hidden(&ADDRESS, concat!(stringify!($name), "\0"));
        let function = core::mem::transmute::<*mut core::ffi::c_void, unsafe extern "C" fn($(real!(@any $argument)),*) -> $result>(address);
        function($($argument),*)
    }};
    (@any $argument:expr) => { _ };
}

/// `name` ends with a zero byte.
pub fn hidden(cache: &AtomicPtr<c_void>, name: &str) -> *mut c_void {
    const NEXT: isize = -1;
    type Versioned = unsafe extern "C" fn(isize, *const c_char, *const c_char) -> *mut c_void;
    if cache.load(Relaxed).is_null() {
        // SAFETY: the names end with a zero byte, and `dlvsym` has that type where it exists.
        let address = unsafe {
            // Before glibc 2.36, `dlsym` finds the old condition variable of x86-64, which has another layout.
            let is_versioned = cfg!(target_arch = "x86_64") && name == "pthread_cond_timedwait\0";
            let dlvsym = if is_versioned { dlsym(NEXT, c"dlvsym".as_ptr()) } else { null_mut() };
            match core::mem::transmute::<*mut c_void, Option<Versioned>>(dlvsym) {
                Some(dlvsym) => dlvsym(NEXT, name.as_ptr().cast(), c"GLIBC_2.3.2".as_ptr()),
                None => dlsym(NEXT, name.as_ptr().cast()),
            }
        };
        cache.store(address, Relaxed);
    }
    cache.load(Relaxed)
}

/// A system call, which returns a negative error number and leaves `errno` alone.
pub unsafe fn kernel(number: i64, [a, b, c, d, e, f]: [i64; 6]) -> i64 {
    let result;
    #[cfg(target_arch = "x86_64")]
    unsafe {
        core::arch::asm!("syscall", inlateout("rax") number => result, in("rdi") a, in("rsi") b, in("rdx") c,
            in("r10") d, in("r8") e, in("r9") f, lateout("rcx") _, lateout("r11") _, options(nostack));
    }
    #[cfg(target_arch = "aarch64")]
    unsafe {
        core::arch::asm!("svc 0", in("x8") number, inlateout("x0") a => result, in("x1") b, in("x2") c,
            in("x3") d, in("x4") e, in("x5") f, options(nostack));
    }
    result
}

/// A result of [`kernel`] as the C library returns it.
pub fn with_errno(result: i64) -> i64 {
    if (-4095..0).contains(&result) {
        *errno() = -result as i32;
        return -1;
    }
    result
}

/// Maps the file whose path is in the environment variable `name`, for the life of the process.
pub fn map_file_named_by<T>(name: &CStr) -> Option<&'static T> {
    const READ_WRITE_CLOSE_ON_EXEC: i32 = 0o2_000_002;
    const READ_WRITE: i32 = 3;
    const SHARED: i32 = 1;
    let earlier = *errno();
    // SAFETY: faultdrill has made the file, with the size of a `T`.
    unsafe {
        let path = getenv(name.as_ptr()).as_ref()?;
        let file = open(path, READ_WRITE_CLOSE_ON_EXEC);
        let mapping = mmap(null_mut(), size_of::<T>(), READ_WRITE, SHARED, file, 0);
        close(file);
        *errno() = earlier;
        (mapping as isize != -1).then(|| &*mapping.cast())
    }
}
