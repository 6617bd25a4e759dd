//! Knows every process that we started, and ends them all even if faultdrill itself is killed.
//!
//! Each child leads a process group and carries a marker in its environment. The group catches
//! children that clear their environment, and the marker those that start a session of their own.

use std::collections::BTreeSet;
use std::io::{BufRead, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdin, Command, ExitCode, Stdio};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result};
use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;

pub const MARKER_VARIABLE: &str = "FAULTDRILL_PROCESS";

/// The start of every marker that this command hands out.
pub static MARKER: LazyLock<String> = LazyLock::new(|| uuid::Uuid::new_v4().simple().to_string());

struct Registry {
    groups: BTreeSet<Pid>,
    pipe: Option<ChildStdin>,
}

fn registry() -> MutexGuard<'static, Registry> {
    static REGISTRY: Mutex<Registry> = Mutex::new(Registry { groups: BTreeSet::new(), pipe: None });
    REGISTRY.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The guardian process. Dropping this lets it do its work, and waits for that.
pub struct Guardian(Child);

impl Guardian {
    pub fn start() -> Result<Self> {
        let mut child = Command::new(std::env::current_exe()?)
            .args(["__guardian", &MARKER])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .context("cannot start the process that cleans up after a drill")?;
        registry().pipe = child.stdin.take();
        Ok(Self(child))
    }
}

impl Drop for Guardian {
    fn drop(&mut self) {
        registry().pipe = None;
        self.0.wait().ok();
    }
}

/// Notes that a process group has begun, or that it is no longer ours to end.
pub fn track(group: Pid, alive: bool) {
    let mut registry = registry();
    let changed = if alive { registry.groups.insert(group) } else { registry.groups.remove(&group) };
    if let Some(pipe) = registry.pipe.as_mut().filter(|_| changed) {
        pipe.write_all(format!("{}{group}\n", if alive { '+' } else { '-' }).as_bytes()).ok();
    }
}

pub fn groups() -> Vec<Pid> {
    registry().groups.iter().copied().collect()
}

/// The guardian's whole life: follow the groups until the pipe closes, then end what is left.
pub fn stand_by(marker: &str) -> ExitCode {
    let mut groups = BTreeSet::new();
    for line in std::io::stdin().lock().lines().map_while(Result::ok) {
        match line.parse::<i32>() {
            Ok(began @ 2..) => groups.insert(Pid::from_raw(began)),
            Ok(ended) => groups.remove(&Pid::from_raw(ended.saturating_neg())),
            Err(_) => false,
        };
    }
    end(groups, marker, None, Signal::SIGKILL);
    std::fs::remove_dir_all(super::executor::folder(marker)).ok();
    ExitCode::SUCCESS
}

/// Signals the groups and every process whose marker starts with `marker`.
/// Returns the marked ones, some of which may take a moment to go.
pub fn end(
    groups: impl IntoIterator<Item = Pid>,
    marker: &str,
    eldest: Option<Pid>,
    signal: Signal,
) -> BTreeSet<Pid> {
    let groups: Vec<Pid> = groups.into_iter().collect();
    for group in &groups {
        killpg(*group, signal).ok();
    }
    let mut signalled = BTreeSet::new();
    // One of them may fork between our look and our signal, so look until nobody is new.
    for _ in 0..100 {
        let new: Vec<Pid> = marked(marker, eldest).into_iter().filter(|pid| signalled.insert(*pid)).collect();
        for pid in new
            .iter()
            .filter(|pid| !nix::unistd::getpgid(Some(**pid)).is_ok_and(|group| groups.contains(&group)))
        {
            kill(*pid, signal).ok();
        }
        if new.is_empty() {
            break;
        }
    }
    signalled
}

/// Empty where there is no /proc. Reading every environment costs as much as a short run, so
/// processes that began before `eldest` are passed over.
pub fn marked(marker: &str, eldest: Option<Pid>) -> Vec<Pid> {
    let wanted = format!("{MARKER_VARIABLE}={marker}");
    let carries_marker = |pid: &i32| {
        let environment = std::fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
        environment.split(|byte| *byte == 0).any(|variable| variable.starts_with(wanted.as_bytes()))
    };
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    let all: Vec<i32> = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    // Ids rise, unless they have wrapped around since.
    let lowest = eldest.map(Pid::as_raw).filter(|eldest| newest_id() >= Some(*eldest)).unwrap_or(0);
    all.into_iter().filter(|pid| *pid >= lowest).filter(carries_marker).map(Pid::from_raw).collect()
}

fn newest_id() -> Option<i32> {
    std::fs::read_to_string("/proc/loadavg").ok()?.split_whitespace().last()?.parse().ok()
}
