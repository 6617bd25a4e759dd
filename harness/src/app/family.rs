//! Processes that live and die together, such as all those of the application in one run.

use std::io;
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use nix::sys::signal::killpg;
use nix::unistd::{Pid, getpgid, getsid};
use tokio::process::{Child, Command};
use tokio::time::{sleep, timeout};

use super::capture::{Capture, Onlooker, Tap};
use super::environment::{Environment, locate};
use super::{guardian, load, mark, warm};

/// The kernel reports neither of these states as an event, so they are sampled.
const SAMPLE: Duration = Duration::from_millis(2);
const IDLE_SAMPLES: u32 = 5;
/// Stands in for sampling where processes cannot be seen.
const BLIND_PAUSE: Duration = Duration::from_millis(300);
const LONGEST_WAIT: Duration = Duration::from_secs(5);
/// After this many such waits in a row, a family is taken never to rest, as in a busy loop.
const MOST_WAITS_IN_VAIN: u32 = 3;
/// In this long, process ids cannot have gone all the way round.
const IDS_STAY_IN_ORDER: Duration = Duration::from_secs(5);

/// Dropping a family kills it.
pub struct Family {
    mark: u64,
    roster: Mutex<Roster>,
    waits_in_vain: AtomicU32,
    /// The first member, and when it began.
    eldest: OnceLock<(Pid, Instant)>,
    onlooker: OnceLock<Arc<dyn Onlooker>>,
}

#[derive(Default)]
struct Roster {
    groups: Vec<Pid>,
    has_spawned: bool,
}

enum Start {
    Cold(Child),
    Warm(warm::Fork),
}

pub struct Process {
    start: Start,
    pub group: Pid,
    pub stdout: Capture,
    pub stderr: Capture,
}

impl Default for Family {
    fn default() -> Self {
        Self::new()
    }
}

impl Family {
    pub fn new() -> Self {
        Self {
            mark: mark::for_new_family(),
            roster: Mutex::default(),
            waits_in_vain: AtomicU32::new(0),
            eldest: OnceLock::new(),
            onlooker: OnceLock::new(),
        }
    }

    /// Lets `onlooker` see the members that start from now on.
    pub fn show_to(&self, onlooker: Arc<dyn Onlooker>) {
        self.onlooker.set(onlooker).ok();
    }

    /// Starts `command` in `folder`, with no shell and no standard input.
    pub fn spawn(
        &self,
        command: &[String],
        folder: &Path,
        environment: &Environment,
    ) -> Result<Process, String> {
        let (program, arguments) = command.split_first().ok_or("the command is empty")?;
        guardian::post()?;
        let capture =
            |stream| Capture::new(self.onlooker.get().map(|onlooker| Tap::new(onlooker.clone(), stream)));
        let start = || -> io::Result<Process> {
            let ((stdout, stdout_pipe), (stderr, stderr_pipe)) = (capture("stdout")?, capture("stderr")?);
            if let Some(fork) =
                warm::fork(command, folder, environment, self.mark, [&stdout_pipe, &stderr_pipe])
            {
                return Ok(Process { group: fork.id, start: Start::Warm(fork), stdout, stderr });
            }
            // Left to search PATH, the standard library would fork, and copy all our page tables.
            let mut cold =
                Command::new(locate(program, folder, environment).unwrap_or_else(|| program.into()));
            cold.args(arguments)
                .current_dir(folder)
                .env_clear()
                .envs(warm::node_cache().map(|folder| ("NODE_COMPILE_CACHE", folder)))
                .envs(environment.iter().map(|(name, value)| (name, value)))
                .env(mark::VARIABLE, self.mark.to_string())
                .stdin(Stdio::null())
                .stdout(stdout_pipe)
                .stderr(stderr_pipe)
                .process_group(0);
            let child = mark::passing_on(self.mark, || cold.spawn())?;
            let group = Pid::from_raw(child.id().ok_or(io::ErrorKind::NotFound)? as i32);
            Ok(Process { start: Start::Cold(child), group, stdout, stderr })
        };
        // On busy cores the child can reach a fault before `start` returns. Its kill must wait for us.
        let mut roster = self.roster();
        let process = start().map_err(|error| cannot_start(program, folder, &error))?;
        guardian::track(process.group, true);
        self.eldest.get_or_init(|| (process.group, Instant::now()));
        self.waits_in_vain.store(0, Ordering::Relaxed);
        roster.groups.push(process.group);
        roster.has_spawned = true;
        drop(roster);
        self.onlooker.get().inspect(|onlooker| onlooker.started(process.group));
        Ok(process)
    }

    /// It lists the groups that still have a member. An empty group's id may be given to a stranger.
    fn roster(&self) -> MutexGuard<'_, Roster> {
        let mut roster = self.roster.lock().unwrap_or_else(PoisonError::into_inner);
        roster
            .groups
            .extract_if(.., |group| killpg(*group, None).is_err())
            .for_each(|group| guardian::track(group, false));
        roster
    }

    /// Waits for one process to exit. What it leaves running stays in the family.
    pub async fn wait(&self, process: &mut Process) -> io::Result<ExitStatus> {
        let status = match &mut process.start {
            Start::Cold(child) => child.wait().await,
            Start::Warm(fork) => fork.wait().await,
        };
        drop(self.roster());
        status
    }

    /// Takes in the groups of members that have begun a session, which no stranger can have joined.
    /// Returns whether anything is left running.
    pub fn adopt_daemons(&self) -> bool {
        let is_daemon = |pid: &Pid| load::is_alive(*pid) && getsid(Some(*pid)) != getsid(None);
        let daemons = self.members().into_iter().filter(is_daemon).filter_map(|pid| getpgid(Some(pid)).ok());
        let groups = &mut self.roster().groups;
        for group in daemons {
            if !groups.contains(&group) {
                guardian::track(group, true);
                groups.push(group);
            }
        }
        !groups.is_empty()
    }

    /// Whether `pid` is in one of our groups, as opposed to having been set apart.
    pub fn is_in_a_group(&self, pid: Pid) -> bool {
        getpgid(Some(pid)).is_ok_and(|group| self.roster().groups.contains(&group))
    }

    pub fn has_members(&self) -> bool {
        !self.roster().groups.is_empty()
    }

    /// Whether anything has been started since the family was last killed.
    pub fn has_spawned(&self) -> bool {
        self.roster().has_spawned
    }

    /// Empty where processes cannot be seen.
    pub fn members(&self) -> Vec<Pid> {
        mark::bearers(&(self.mark..=self.mark), self.recent_eldest()).unwrap_or_default()
    }

    fn recent_eldest(&self) -> Option<Pid> {
        self.eldest.get().filter(|(_, began)| began.elapsed() < IDS_STAY_IN_ORDER).map(|(eldest, _)| *eldest)
    }

    /// Returns those that may take a moment to go.
    fn strike(&self) -> Vec<Pid> {
        let groups = self.roster().groups.clone();
        guardian::end(&groups, &(self.mark..=self.mark), self.recent_eldest()).into_iter().collect()
    }

    /// Kills every member, and waits until their sockets are closed.
    pub async fn kill(&self) {
        if !std::mem::take(&mut self.roster().has_spawned) {
            return;
        }
        let dying = self.strike();
        let gone = async {
            while dying.iter().any(|pid| load::is_alive(*pid)) {
                sleep(SAMPLE).await;
            }
        };
        timeout(LONGEST_WAIT, gone).await.ok();
    }

    /// Waits until the members have digested what they were sent and are waiting for more.
    pub async fn wait_until_idle(&self) {
        if !self.has_members() {
            return;
        }
        if !load::IS_VISIBLE {
            return sleep(BLIND_PAUSE).await;
        }
        let (members, never_rests) =
            (self.members(), self.waits_in_vain.load(Ordering::Relaxed) >= MOST_WAITS_IN_VAIN);
        let idle = async {
            let mut quiet_samples = 0;
            while quiet_samples < IDLE_SAMPLES {
                sleep(SAMPLE).await;
                quiet_samples = match load::is_busy(&members) {
                    true if never_rests => return false,
                    true => 0,
                    false => quiet_samples + 1,
                };
            }
            true
        };
        match timeout(LONGEST_WAIT, idle).await {
            Ok(true) => self.waits_in_vain.store(0, Ordering::Relaxed),
            _ => drop(self.waits_in_vain.fetch_add(1, Ordering::Relaxed)),
        }
    }

    pub fn starvation(&self) -> Duration {
        let leaders = self.roster().groups.clone();
        load::starvation(&leaders)
    }
}

impl Drop for Family {
    fn drop(&mut self) {
        if self.has_spawned() {
            self.strike();
        }
        self.roster().groups.drain(..).for_each(|group| guardian::track(group, false));
    }
}

fn cannot_start(program: &str, folder: &Path, error: &io::Error) -> String {
    let hint = match error.kind() {
        io::ErrorKind::NotFound if !folder.is_dir() => format!("; its folder {} is gone", folder.display()),
        io::ErrorKind::NotFound if program.contains(' ') => {
            "; give each argument its own place in the list".to_owned()
        }
        io::ErrorKind::NotFound if program.contains('/') => {
            format!("; a relative path starts at {}", folder.display())
        }
        io::ErrorKind::NotFound if folder.join(program).exists() => {
            format!("; write \"./{program}\", or name its interpreter first")
        }
        io::ErrorKind::NotFound => "; it is not on PATH".to_owned(),
        io::ErrorKind::PermissionDenied => "; make it executable, or name its interpreter first".to_owned(),
        _ => crate::machine::remedy(error).map_or(String::new(), |remedy| format!("; {remedy}")),
    };
    format!("cannot start `{program}`: {error}{hint}")
}

#[cfg(test)]
mod tests {
    use std::io::Read;
    use std::os::unix::process::ExitStatusExt;
    use std::sync::mpsc;

    use super::*;

    /// Holds `spawn` back from returning, as a busy machine may, until the channel closes.
    struct Dawdler(Mutex<mpsc::Receiver<()>>);

    impl Onlooker for Dawdler {
        fn started(&self, _: Pid) {
            self.0.lock().unwrap().recv().ok();
        }

        fn wrote(&self, _: &str, _: &str) {}
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn a_child_that_outruns_its_start_is_killed_all_the_same() {
        let (folder, family) = (tempfile::tempdir().unwrap(), Arc::new(Family::new()));
        let pipe = folder.path().join("pipe");
        assert!(Command::new("mkfifo").arg(&pipe).status().await.unwrap().success());
        let (release, held) = mpsc::channel();
        family.show_to(Arc::new(Dawdler(Mutex::new(held))));
        let starter = family.clone();
        let starting = tokio::task::spawn_blocking(move || {
            let command = ["sh", "-c", ": > pipe; exec sleep 20"].map(str::to_owned);
            starter.spawn(&command, folder.path(), &std::env::vars_os().collect()).unwrap()
        });

        std::fs::File::open(pipe).unwrap().read_to_end(&mut Vec::new()).unwrap();
        family.kill().await;
        drop(release);

        assert_eq!(family.wait(&mut starting.await.unwrap()).await.unwrap().signal(), Some(9));
    }
}
