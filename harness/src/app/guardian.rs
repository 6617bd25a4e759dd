//! Knows every process that we started, and ends them all even if faultdrill itself is killed.
//!
//! Each child leads a process group and carries a [mark]. The group ends a crowd at one stroke, and
//! the mark finds those that have left it.

use std::collections::BTreeSet;
use std::io::{BufRead, Write};
use std::ops::RangeInclusive;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitCode, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use nix::sys::signal::{SigSet, Signal, kill, killpg};
use nix::unistd::{Pid, getpgid};

use super::{mark, scratch};

/// For whatever races with processes that are still forking or dying.
const MOST_TRIES: usize = 100;

struct Registry {
    groups: BTreeSet<Pid>,
    guardian: Option<Child>,
}

fn registry() -> MutexGuard<'static, Registry> {
    static REGISTRY: Mutex<Registry> = Mutex::new(Registry { groups: BTreeSet::new(), guardian: None });
    REGISTRY.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Starts the guardian process, unless it is there.
pub fn post() -> Result<(), String> {
    let start = || {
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
        let failed = |error| format!("cannot start the process that cleans up after a drill: {error}");
        registry.guardian = Some(start().map_err(failed)?);
    }
    Ok(())
}

/// Lets the guardian do its work, and waits for that.
pub fn dismiss() {
    let guardian = registry().guardian.take();
    // Waiting closes its pipe first.
    guardian.map(|mut guardian| guardian.wait());
}

/// Notes that a process group has begun, or that it is no longer ours to end.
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

/// The guardian's whole life: follow the groups until the pipe closes, then end what is left.
pub fn stand_by(command: u64) -> ExitCode {
    // A CI system that cancels a job signals all its processes, and this one must be the last to go.
    SigSet::from_iter([Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP]).thread_block().ok();
    let mut groups = BTreeSet::new();
    for line in std::io::stdin().lock().lines().map_while(Result::ok) {
        match line.parse::<i32>() {
            Ok(began @ 2..) => groups.insert(Pid::from_raw(began)),
            Ok(ended) => groups.remove(&Pid::from_raw(ended.saturating_neg())),
            Err(_) => false,
        };
    }
    end(&Vec::from_iter(groups), &mark::all_of(command), None);
    for _ in (0..MOST_TRIES).take_while(|_| !scratch::remove(&scratch::of(command))) {
        std::thread::sleep(Duration::from_millis(10));
    }
    ExitCode::SUCCESS
}

/// Kills the bearers of `marks` and their `groups`. Returns the bearers, which may take a moment to go.
///
/// A group may have emptied since we last looked, and its id have gone to a stranger. So where every
/// process of ours bears a mark, a group is killed only if a bearer is in it.
pub fn end(groups: &[Pid], marks: &RangeInclusive<u64>, eldest: Option<Pid>) -> BTreeSet<Pid> {
    let (mut killed, mut seen) = (BTreeSet::new(), mark::bearers(marks, eldest));
    if seen.is_none() || !mark::is_indelible() {
        for group in groups {
            killpg(*group, Signal::SIGKILL).ok();
        }
    }
    // One of them may fork between our look and our signal, so look until nobody is new.
    for _ in 0..MOST_TRIES {
        let new: Vec<Pid> = seen.into_iter().flatten().filter(|pid| killed.insert(*pid)).collect();
        if new.is_empty() {
            break;
        }
        for pid in new {
            if let Some(group) = getpgid(Some(pid)).ok().filter(|group| groups.contains(group)) {
                killpg(group, Signal::SIGKILL).ok();
            }
            kill(pid, Signal::SIGKILL).ok();
        }
        seen = mark::bearers(marks, eldest);
    }
    killed
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use super::*;

    #[test]
    fn a_stranger_with_the_id_of_one_of_our_groups_is_spared() {
        let mark = mark::for_new_family();
        let sleeper = || Command::new("sleep").arg("60").env_clear().process_group(0).spawn().unwrap();
        let mut children = [mark::passing_on(mark, sleeper), mark::passing_on(mark ^ 1 << 40, sleeper)];
        let groups = children.each_ref().map(|child| Pid::from_raw(child.id() as i32));

        end(&groups, &(mark..=mark), None);

        kill(groups[1], Signal::SIGTERM).ok();
        let endings = children.each_mut().map(|child| child.wait().unwrap().signal());
        let strangers = if mark::is_indelible() { Signal::SIGTERM } else { Signal::SIGKILL };
        assert_eq!(endings, [Some(Signal::SIGKILL as i32), Some(strangers as i32)]);
    }
}
