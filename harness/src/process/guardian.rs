//! Starts the guardian process and tells it of our process groups, so that it can kill them even if
//! faultdrill itself is killed.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use nix::unistd::Pid;
use parking_lot::{Mutex, MutexGuard};

use super::mark;

#[derive(Debug, thiserror::Error)]
#[error("cannot start the process that cleans up after a drill: {0}")]
pub struct GuardianError(io::Error);

struct Registry {
    groups: BTreeSet<Pid>,
    guardian: Option<Child>,
}

fn registry() -> MutexGuard<'static, Registry> {
    static REGISTRY: Mutex<Registry> = Mutex::new(Registry { groups: BTreeSet::new(), guardian: None });
    REGISTRY.lock()
}

/// Starts the guardian process, unless it is running.
pub fn ensure_started() -> Result<(), GuardianError> {
    let spawn = || {
        Command::new(std::env::current_exe()?)
            .args(["__guardian", &mark::COMMAND.to_string()])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
    };
    let mut registry = registry();
    if registry.guardian.is_none() {
        registry.guardian = Some(spawn().map_err(GuardianError)?);
    }
    Ok(())
}

/// Makes the guardian clean up, and waits until it has exited.
pub fn shut_down() {
    let guardian = registry().guardian.take();
    // Waiting closes its pipe first.
    guardian.map(|mut guardian| guardian.wait());
}

/// Tells the guardian that a process group has started or ended.
pub fn track(group: Pid, alive: bool) {
    let mut registry = registry();
    let changed = if alive { registry.groups.insert(group) } else { registry.groups.remove(&group) };
    if let Some(pipe) = registry.guardian.as_mut().and_then(|guardian| guardian.stdin.as_mut())
        && changed
    {
        pipe.write_all(format!("{}{group}\n", if alive { '+' } else { '-' }).as_bytes()).ok();
    }
}

pub fn groups() -> Vec<Pid> {
    registry().groups.iter().copied().collect()
}
