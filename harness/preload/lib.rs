//! The library that `clock = "skip"` preloads into the application. It adds an offset to the clocks, and
//! publishes each timed wait, so that faultdrill can raise the offset to the next one.
//!
//! `build.rs` compiles it by itself. It has no `std`, since it runs inside other programs' allocators and
//! signal handlers. Each exported function has the contract of the C function that it replaces.

#![no_std]

#[macro_use]
mod system;

mod clocks;
mod files;
mod kernel_timers;
mod page;
mod sockets;
mod waits;

use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::SeqCst;

use page::Page;

static PAGE: AtomicPtr<Page> = AtomicPtr::new(core::ptr::null_mut());

/// None outside a run, where every function passes its call on.
fn page() -> Option<&'static Page> {
    // SAFETY: the page is never unmapped.
    unsafe { PAGE.load(SeqCst).as_ref() }
}

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = faultdrill_attach_clock;

/// Maps the page that the environment names. A warm fork calls this once it has its run's variables.
#[unsafe(no_mangle)]
pub extern "C" fn faultdrill_attach_clock() {
    clocks::resolve();
    if let Some(page) = system::map_file_named_by::<Page>(page::VARIABLE) {
        PAGE.store(core::ptr::from_ref(page).cast_mut(), SeqCst);
    }
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    system::abort()
}
