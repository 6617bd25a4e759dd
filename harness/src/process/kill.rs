//! Kills processes by their mark and by their process group.
//!
//! Each child leads a process group and carries a [mark]. One signal kills a whole group, and the mark finds the
//! processes that have left theirs.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::{Pid, getpgid};

use super::mark;

/// Bounds the race with processes that are still forking.
const MAX_TRIES: usize = 100;

/// Kills the processes that carry one of `marks`, and their `groups`. Returns them; they may take a moment to
/// exit.
///
/// An emptied group's id may have been reused. So where all our processes are sure to carry a mark, a group
/// is killed only if a marked process is in it.
pub fn kill_marked(groups: &[Pid], marks: &RangeInclusive<u64>, first_pid: Option<Pid>) -> BTreeSet<Pid> {
    let (mut killed, mut seen) = (BTreeSet::new(), mark::find_processes(marks, first_pid));
    if seen.is_none() || !mark::survives_env_changes() {
        for group in groups {
            killpg(*group, Signal::SIGKILL).ok();
        }
    }
    // A process may fork between the scan and the signal, so scan until nothing new is found.
    for _ in 0..MAX_TRIES {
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
        seen = mark::find_processes(marks, first_pid);
    }
    killed
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::os::unix::process::{CommandExt, ExitStatusExt};
    use std::process::Command;

    use super::*;

    #[test]
    fn an_unrelated_process_with_one_of_our_group_ids_is_spared() {
        let mark = mark::for_new_set();
        let sleeper = || Command::new("sleep").arg("60").env_clear().process_group(0).spawn().unwrap();
        let mut children = [mark::spawn_marked(mark, sleeper), mark::spawn_marked(mark ^ 1 << 40, sleeper)];
        let groups = children.each_ref().map(|child| Pid::from_raw(child.id() as i32));

        kill_marked(&groups, &(mark..=mark), None);

        kill(groups[1], Signal::SIGTERM).ok();
        let endings = children.each_mut().map(|child| child.wait().unwrap().signal());
        let unrelated = if mark::survives_env_changes() { Signal::SIGTERM } else { Signal::SIGKILL };
        assert_eq!(endings, [Some(Signal::SIGKILL as i32), Some(unrelated as i32)]);
    }
}
