//! The library and each run's page. Both are files in memory, which children open through our `/proc` folder,
//! so nothing is left behind and a `noexec` mount does not matter.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::os::fd::AsRawFd;
use std::ptr::NonNull;
use std::sync::LazyLock;

use nix::sys::mman::{MapFlags, ProtFlags, mmap, munmap};

use super::page::{Page, VARIABLE};

/// Empty on a system for which it is not built.
const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/preload.so"));
/// As a process's `maps` shows it.
pub(super) const PAGE_NAME: &str = "faultdrill-clock";

#[cfg(target_os = "linux")]
fn file_in_memory(name: &str) -> io::Result<File> {
    Ok(nix::sys::memfd::memfd_create(name, nix::sys::memfd::MFdFlags::MFD_CLOEXEC)?.into())
}

#[cfg(not(target_os = "linux"))]
fn file_in_memory(_name: &str) -> io::Result<File> {
    Err(io::ErrorKind::Unsupported.into())
}

fn path_of(file: &File) -> String {
    format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd())
}

/// The value for `LD_PRELOAD`, where the clock can skip.
pub fn library_path() -> Option<String> {
    static FILE: LazyLock<Option<File>> = LazyLock::new(|| {
        let mut file = file_in_memory("faultdrill-preload").ok().filter(|_| !LIBRARY.is_empty())?;
        file.write_all(LIBRARY).ok().map(|()| file)
    });
    FILE.as_ref().map(path_of)
}

pub(super) struct SharedPage {
    file: File,
    page: NonNull<Page>,
}

// SAFETY: a page consists of atomics.
unsafe impl Send for SharedPage {}
// SAFETY: as above.
unsafe impl Sync for SharedPage {}

impl SharedPage {
    pub fn new() -> io::Result<Self> {
        const SIZE: NonZeroUsize = NonZeroUsize::new(size_of::<Page>()).unwrap();
        let (file, access) = (file_in_memory(PAGE_NAME)?, ProtFlags::PROT_READ | ProtFlags::PROT_WRITE);
        file.set_len(SIZE.get() as u64)?;
        // SAFETY: the mapping is a new one, and the file has its size.
        let page = unsafe { mmap(None, SIZE, access, MapFlags::MAP_SHARED, &file, 0) }?.cast();
        Ok(Self { file, page })
    }

    /// The variable by which the library finds it.
    pub fn variable(&self) -> (OsString, OsString) {
        (VARIABLE.to_string_lossy().into_owned().into(), path_of(&self.file).into())
    }
}

impl std::ops::Deref for SharedPage {
    type Target = Page;

    fn deref(&self) -> &Page {
        // SAFETY: it is mapped until `self` is dropped, and began as zeros.
        unsafe { self.page.as_ref() }
    }
}

impl Drop for SharedPage {
    fn drop(&mut self) {
        // SAFETY: no reference to the page outlives `self`.
        unsafe { munmap(self.page.cast(), size_of::<Page>()) }.ok();
    }
}
