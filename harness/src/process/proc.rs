//! Reads `/proc`. On other systems every function returns None or nothing.
//!
//! These calls are on the hot path of every run, so each reads one file. Listings do not use `procfs`, whose
//! iterators open a descriptor for every entry.

use std::fs;
use std::path::{Path, PathBuf};

use nix::unistd::Pid;
pub use parsed::{available_memory, command_line, cpu_wait, newest_pid, state};

pub fn process_folder(pid: Pid) -> PathBuf {
    format!("/proc/{pid}").into()
}

pub fn main_thread_folder(pid: Pid) -> PathBuf {
    format!("/proc/{pid}/task/{pid}").into()
}

pub fn thread_folders(pid: Pid) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten().map(|thread| thread.path())
}

pub fn thread_ids(pid: Pid) -> impl Iterator<Item = Pid> {
    thread_folders(pid).filter_map(|folder| folder.file_name()?.to_str()?.parse().ok()).map(Pid::from_raw)
}

/// The inodes of the sockets that a process has open.
pub fn socket_inodes(pid: Pid) -> impl Iterator<Item = u64> {
    fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten().filter_map(|file| {
        fs::read_link(file.path()).ok()?.to_str()?.strip_prefix("socket:[")?.strip_suffix(']')?.parse().ok()
    })
}

pub fn all_pids() -> Option<Vec<Pid>> {
    let entries = fs::read_dir("/proc").ok()?.flatten();
    Some(entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).map(Pid::from_raw).collect())
}

/// One environment variable. This runs for most processes in every scan, and `procfs` would copy all their
/// variables into a map.
pub fn variable(pid: Pid, name: &str) -> Option<String> {
    let environment = fs::read(format!("/proc/{pid}/environ")).ok()?;
    let mut variables = environment.split(|byte| *byte == 0);
    let value = variables.find_map(|each| each.strip_prefix(name.as_bytes())?.strip_prefix(b"="))?;
    String::from_utf8(value.to_vec()).ok()
}

pub fn children(thread: &Path) -> Vec<Pid> {
    let pids = fs::read_to_string(thread.join("children")).unwrap_or_default();
    pids.split_whitespace().filter_map(|pid| pid.parse().ok()).map(Pid::from_raw).collect()
}

#[cfg(target_os = "linux")]
mod parsed {

    use std::path::Path;
    use std::time::Duration;

    use nix::unistd::Pid;
    use procfs::process::{Process, Schedstat, Stat};
    use procfs::{Current, FromRead, LoadAverage, Meminfo};

    /// The state letter of the process or thread whose folder this is.
    pub fn state(folder: &Path) -> Option<char> {
        Some(Stat::from_file(folder.join("stat")).ok()?.state)
    }

    /// The total time that a thread has waited for a core.
    pub fn cpu_wait(thread: &Path) -> Option<Duration> {
        Some(Duration::from_nanos(Schedstat::from_file(thread.join("schedstat")).ok()?.run_delay))
    }

    pub fn command_line(pid: Pid) -> Option<Vec<String>> {
        Process::new(pid.as_raw()).ok()?.cmdline().ok()
    }

    /// In bytes.
    pub fn available_memory() -> Option<u64> {
        Meminfo::current().ok()?.mem_available
    }

    pub fn newest_pid() -> Option<Pid> {
        Some(Pid::from_raw(LoadAverage::current().ok()?.latest_pid.try_into().ok()?))
    }
}

#[cfg(not(target_os = "linux"))]
mod parsed {

    use std::path::Path;
    use std::time::Duration;

    use nix::unistd::Pid;

    pub fn state(_folder: &Path) -> Option<char> {
        None
    }

    pub fn cpu_wait(_thread: &Path) -> Option<Duration> {
        None
    }

    pub fn command_line(_pid: Pid) -> Option<Vec<String>> {
        None
    }

    pub fn available_memory() -> Option<u64> {
        None
    }

    pub fn newest_pid() -> Option<Pid> {
        None
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    /// A file that does not parse gives None, which the callers would take for an idle or dead process.
    #[test]
    fn reads_this_process() {
        let this = Pid::this();
        assert!(all_pids().unwrap().contains(&this));
        assert!(thread_folders(this).any(|thread| state(&thread) == Some('R')));
        assert_eq!(command_line(this).unwrap().first(), std::env::args().next().as_ref());
        assert_eq!(variable(this, "PATH"), std::env::var("PATH").ok());
        assert!(available_memory().unwrap() > 0 && newest_pid().is_some());
        let thread = main_thread_folder(this);
        assert_eq!(cpu_wait(&thread).is_some(), thread.join("schedstat").exists());
    }
}
