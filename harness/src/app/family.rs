//! Processes that live and die together, such as all those of the application in one run.

use std::io;
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tokio::process::{Child, Command};
use tokio::time::{sleep, timeout};

use super::capture::{Capture, Onlooker, Tap};
use super::environment::{Environment, locate};
use super::{guardian, load, warm};

/// The kernel reports neither of these states as an event, so they are sampled.
const SAMPLE: Duration = Duration::from_millis(2);
const IDLE_SAMPLES: u32 = 5;
/// Stands in for sampling where processes cannot be seen.
const BLIND_PAUSE: Duration = Duration::from_millis(300);
const LONGEST_WAIT: Duration = Duration::from_secs(5);
/// In this long, process ids cannot have gone all the way round.
const IDS_STAY_IN_ORDER: Duration = Duration::from_secs(5);

/// Dropping a family kills it.
pub struct Family {
    marker: String,
    groups: Mutex<Vec<Pid>>,
    spawned: AtomicU64,
    /// The first member, and when it began.
    eldest: OnceLock<(Pid, Instant)>,
    onlooker: OnceLock<Arc<dyn Onlooker>>,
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
        static FAMILIES: AtomicU64 = AtomicU64::new(0);
        let marker = format!("{}/{}/", *guardian::MARKER, FAMILIES.fetch_add(1, Ordering::Relaxed));
        Self {
            marker,
            groups: Mutex::default(),
            spawned: AtomicU64::new(0),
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
        let capture =
            |stream| Capture::new(self.onlooker.get().map(|onlooker| Tap::new(onlooker.clone(), stream)));
        let start = || -> io::Result<Process> {
            let ((stdout, stdout_pipe), (stderr, stderr_pipe)) = (capture("stdout")?, capture("stderr")?);
            if let Some(fork) =
                warm::fork(command, folder, environment, &self.marker, [&stdout_pipe, &stderr_pipe])
            {
                return Ok(Process { group: fork.id, start: Start::Warm(fork), stdout, stderr });
            }
            // Left to search PATH, the standard library would fork, and copy all our page tables.
            let child = Command::new(locate(program, folder, environment).unwrap_or_else(|| program.into()))
                .args(arguments)
                .current_dir(folder)
                .env_clear()
                .envs(warm::node_cache().map(|folder| ("NODE_COMPILE_CACHE", folder)))
                .envs(environment.iter().map(|(name, value)| (name, value)))
                .env(guardian::MARKER_VARIABLE, &self.marker)
                .stdin(Stdio::null())
                .stdout(stdout_pipe)
                .stderr(stderr_pipe)
                .process_group(0)
                .spawn()?;
            let group = Pid::from_raw(child.id().ok_or(io::ErrorKind::NotFound)? as i32);
            Ok(Process { start: Start::Cold(child), group, stdout, stderr })
        };
        let process = start().map_err(|error| cannot_start(program, folder, &error))?;
        guardian::track(process.group, true);
        self.onlooker.get().inspect(|onlooker| onlooker.started(process.group));
        self.eldest.get_or_init(|| (process.group, Instant::now()));
        self.spawned.fetch_add(1, Ordering::Relaxed);
        self.groups().push(process.group);
        Ok(process)
    }

    /// The groups that still have a member. An empty group's id may be given to a stranger.
    fn groups(&self) -> MutexGuard<'_, Vec<Pid>> {
        let mut groups = self.groups.lock().unwrap_or_else(PoisonError::into_inner);
        groups
            .extract_if(.., |group| killpg(*group, None).is_err())
            .for_each(|group| guardian::track(group, false));
        groups
    }

    /// Waits for one process to exit. What it leaves running stays in the family.
    pub async fn wait(&self, process: &mut Process) -> io::Result<ExitStatus> {
        let status = match &mut process.start {
            Start::Cold(child) => child.wait().await,
            Start::Warm(fork) => fork.wait().await,
        };
        drop(self.groups());
        status
    }

    pub fn has_members(&self) -> bool {
        !self.groups().is_empty()
    }

    /// Whether anything has been started since the family was last killed.
    pub fn has_spawned(&self) -> bool {
        self.spawned.load(Ordering::Relaxed) > 0
    }

    /// Empty where processes cannot be seen.
    pub fn members(&self) -> Vec<Pid> {
        guardian::marked(&self.marker, self.recent_eldest())
    }

    fn recent_eldest(&self) -> Option<Pid> {
        self.eldest.get().filter(|(_, began)| began.elapsed() < IDS_STAY_IN_ORDER).map(|(eldest, _)| *eldest)
    }

    pub fn signal(&self, signal: Signal) -> Vec<Pid> {
        let groups = self.groups().clone();
        guardian::end(groups, &self.marker, self.recent_eldest(), signal).into_iter().collect()
    }

    /// Kills every member, and waits until their sockets are closed.
    pub async fn kill(&self) {
        if self.spawned.swap(0, Ordering::Relaxed) == 0 {
            return;
        }
        let mut dying = self.groups().clone();
        dying.extend(self.signal(Signal::SIGKILL));
        let gone = async {
            while dying.iter().any(|pid| load::is_alive(*pid)) {
                sleep(SAMPLE).await;
            }
        };
        timeout(LONGEST_WAIT, gone).await.ok();
    }

    /// Waits until the members have digested what they were sent and are waiting for more.
    pub async fn wait_until_idle(&self) {
        if self.groups().is_empty() {
            return;
        }
        if !load::IS_VISIBLE {
            return sleep(BLIND_PAUSE).await;
        }
        let members = self.members();
        let idle = async {
            let mut quiet_samples = 0;
            while quiet_samples < IDLE_SAMPLES {
                sleep(SAMPLE).await;
                quiet_samples = if load::is_busy(&members) { 0 } else { quiet_samples + 1 };
            }
        };
        timeout(LONGEST_WAIT, idle).await.ok();
    }

    pub fn starvation(&self) -> Duration {
        let leaders = self.groups().clone();
        load::starvation(&leaders)
    }
}

impl Drop for Family {
    fn drop(&mut self) {
        if *self.spawned.get_mut() > 0 {
            self.signal(Signal::SIGKILL);
        }
        self.groups().drain(..).for_each(|group| guardian::track(group, false));
    }
}

fn cannot_start(program: &str, folder: &Path, error: &io::Error) -> String {
    let hint = match error.kind() {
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
        _ => String::new(),
    };
    format!("cannot start `{program}`: {error}{hint}")
}
