//! Processes that live and die together, such as all those of the application in one run.

use std::io;
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use boundary::timing::{
    IDLE_FALLBACK_PAUSE, IDLE_SAMPLES, IDLE_TIMEOUT, KILL_TIMEOUT, MAX_IDLE_TIMEOUTS, PROCESS_SAMPLE_INTERVAL,
};
use nix::sys::signal::killpg;
use nix::unistd::{Pid, getpgid, getsid};
use parking_lot::{Mutex, MutexGuard};
use tokio::process::{Child, Command};
use tokio::time::error::Elapsed;
use tokio::time::{sleep, timeout};

use super::capture::{Capture, LineSplitter, OutputObserver};
use super::environment::locate;
use super::fork::{Fork, Preloader, Program};
use super::guardian::{self, GuardianError};
use super::kill::kill_marked;
use super::{limits, load, mark};

#[derive(Debug, thiserror::Error)]
pub enum SpawnError {
    #[error("the command is empty")]
    EmptyCommand,
    #[error(transparent)]
    Guardian(#[from] GuardianError),
    #[error("cannot start `{program}`: {error}{hint}")]
    Failed { program: String, error: io::Error, hint: String },
}

/// The processes were still busy when the wait for them ended.
pub struct IdleTimeout;

/// Pids cannot wrap all the way round in less than this.
const MIN_PID_WRAP_TIME: Duration = Duration::from_secs(5);

/// Dropping a set kills its processes.
pub struct ProcessSet {
    mark: u64,
    state: Mutex<State>,
    idle_timeouts: AtomicU32,
    /// The first process and its start time. Scans of /proc skip lower pids.
    first_pid: OnceLock<(Pid, Instant)>,
    observer: OnceLock<Arc<dyn OutputObserver>>,
    /// The processes whose exit somebody is waiting for.
    awaited: Mutex<Vec<Pid>>,
}

struct Awaited<'a>(&'a ProcessSet, Pid);

impl Drop for Awaited<'_> {
    fn drop(&mut self) {
        self.0.awaited.lock().retain(|pid| *pid != self.1);
    }
}

#[derive(Default)]
struct State {
    groups: Vec<Pid>,
    has_spawned: bool,
}

enum Start {
    Cold(Child),
    Warm(Fork),
}

pub struct Process {
    start: Start,
    pub group: Pid,
    pub stdout: Capture,
    pub stderr: Capture,
}

impl Default for ProcessSet {
    fn default() -> Self {
        Self::new()
    }
}

impl ProcessSet {
    pub fn new() -> Self {
        Self {
            mark: mark::for_new_set(),
            state: Mutex::default(),
            idle_timeouts: AtomicU32::new(0),
            first_pid: OnceLock::new(),
            observer: OnceLock::new(),
            awaited: Mutex::default(),
        }
    }

    /// Lets `observer` see the processes that start from now on.
    pub fn set_observer(&self, observer: Arc<dyn OutputObserver>) {
        self.observer.set(observer).ok();
    }

    /// Starts a program as the leader of a new process group.
    pub fn spawn(&self, what: Program<'_>, preloader: &dyn Preloader) -> Result<Process, SpawnError> {
        let Program { command, folder, environment } = what;
        let (program, arguments) = command.split_first().ok_or(SpawnError::EmptyCommand)?;
        guardian::ensure_started()?;
        let capture = |stream| {
            Capture::new(self.observer.get().map(|observer| LineSplitter::new(observer.clone(), stream)))
        };
        let start = || -> io::Result<Process> {
            let ((stdout, stdout_pipe), (stderr, stderr_pipe)) = (capture("stdout")?, capture("stderr")?);
            if let Some(fork) = preloader.fork(what, self.mark, [&stdout_pipe, &stderr_pipe]) {
                return Ok(Process { group: fork.id, start: Start::Warm(fork), stdout, stderr });
            }
            // If the standard library searched PATH itself, it would fork, and copy all our page tables.
            let mut cold =
                Command::new(locate(program, folder, environment).unwrap_or_else(|| program.into()));
            cold.args(arguments)
                .current_dir(folder)
                .env_clear()
                .envs(preloader.node_cache().map(|folder| ("NODE_COMPILE_CACHE", folder)))
                .envs(environment.iter().map(|(name, value)| (name, value)))
                .env(mark::VARIABLE, self.mark.to_string())
                .stdin(Stdio::null())
                .stdout(stdout_pipe)
                .stderr(stderr_pipe)
                .process_group(0);
            let child = mark::spawn_marked(self.mark, || cold.spawn())?;
            let group = Pid::from_raw(child.id().ok_or(io::ErrorKind::NotFound)? as i32);
            Ok(Process { start: Start::Cold(child), group, stdout, stderr })
        };
        // On busy cores the child can reach a kill fault before `start` returns. The lock makes that kill
        // wait.
        let mut state = self.state();
        let process = start().map_err(|error| cannot_start(program, folder, error))?;
        guardian::track(process.group, true);
        self.first_pid.get_or_init(|| (process.group, Instant::now()));
        self.idle_timeouts.store(0, Ordering::Relaxed);
        state.groups.push(process.group);
        state.has_spawned = true;
        drop(state);
        self.observer.get().inspect(|observer| observer.started(process.group));
        Ok(process)
    }

    /// Locks the state, and forgets the groups that have emptied, since their ids may be reused.
    fn state(&self) -> MutexGuard<'_, State> {
        let mut state = self.state.lock();
        state
            .groups
            .extract_if(.., |group| killpg(*group, None).is_err())
            .for_each(|group| guardian::track(group, false));
        state
    }

    /// Waits for one process to exit. What it leaves running stays in the set.
    pub async fn wait(&self, process: &mut Process) -> io::Result<ExitStatus> {
        self.awaited.lock().push(process.group);
        let _awaited = Awaited(self, process.group);
        let status = match &mut process.start {
            Start::Cold(child) => child.wait().await,
            Start::Warm(fork) => fork.wait().await,
        };
        drop(self.state());
        status
    }

    /// Adds the groups of members that have started their own session, which no unrelated process can have
    /// joined. Returns whether anything is left running.
    pub fn adopt_daemons(&self) -> bool {
        let is_daemon = |pid: &Pid| load::is_alive(*pid) && getsid(Some(*pid)) != getsid(None);
        let daemons = self.members().into_iter().filter(is_daemon).filter_map(|pid| getpgid(Some(pid)).ok());
        let groups = &mut self.state().groups;
        for group in daemons {
            if !groups.contains(&group) {
                guardian::track(group, true);
                groups.push(group);
            }
        }
        !groups.is_empty()
    }

    /// Whether `pid` is in one of our process groups. A member may have left them.
    pub fn is_in_a_group(&self, pid: Pid) -> bool {
        getpgid(Some(pid)).is_ok_and(|group| self.state().groups.contains(&group))
    }

    pub fn awaited(&self) -> Vec<Pid> {
        self.awaited.lock().clone()
    }

    pub fn has_thread(&self, id: Pid) -> bool {
        mark::carries(id, &(self.mark..=self.mark))
    }

    pub fn has_members(&self) -> bool {
        !self.state().groups.is_empty()
    }

    /// Whether anything has been started since the set was last killed.
    pub fn has_spawned(&self) -> bool {
        self.state().has_spawned
    }

    /// Empty on systems without /proc.
    pub fn members(&self) -> Vec<Pid> {
        mark::find_processes(&(self.mark..=self.mark), self.recent_first_pid()).unwrap_or_default()
    }

    fn recent_first_pid(&self) -> Option<Pid> {
        self.first_pid
            .get()
            .filter(|(_, began)| began.elapsed() < MIN_PID_WRAP_TIME)
            .map(|(first_pid, _)| *first_pid)
    }

    /// Returns the killed processes, which may take a moment to exit.
    fn send_sigkill(&self) -> Vec<Pid> {
        let groups = self.state().groups.clone();
        kill_marked(&groups, &(self.mark..=self.mark), self.recent_first_pid()).into_iter().collect()
    }

    /// Kills every member, and waits until their sockets are closed.
    pub async fn kill(&self) -> Result<(), Elapsed> {
        if !std::mem::take(&mut self.state().has_spawned) {
            return Ok(());
        }
        let dying = self.send_sigkill();
        let gone = async {
            while dying.iter().any(|pid| load::is_alive(*pid)) {
                sleep(PROCESS_SAMPLE_INTERVAL).await;
            }
        };
        timeout(KILL_TIMEOUT, gone).await
    }

    /// Waits until the members have processed their input and are blocked waiting for more.
    pub async fn wait_until_idle(&self) -> Result<(), IdleTimeout> {
        if !self.has_members() {
            return Ok(());
        }
        if !load::IS_OBSERVABLE {
            sleep(IDLE_FALLBACK_PAUSE).await;
            return Ok(());
        }
        let (members, is_busy_loop) =
            (self.members(), self.idle_timeouts.load(Ordering::Relaxed) >= MAX_IDLE_TIMEOUTS);
        let idle = async {
            let mut idle_samples = 0;
            while idle_samples < IDLE_SAMPLES {
                sleep(PROCESS_SAMPLE_INTERVAL).await;
                idle_samples = match load::is_busy(&members) {
                    true if is_busy_loop => return false,
                    true => 0,
                    false => idle_samples + 1,
                };
            }
            true
        };
        match timeout(IDLE_TIMEOUT, idle).await {
            Ok(true) => self.idle_timeouts.store(0, Ordering::Relaxed),
            // A busy loop is not waited for, and its timeouts have been reported.
            Ok(false) => {}
            Err(_) => {
                self.idle_timeouts.fetch_add(1, Ordering::Relaxed);
                return Err(IdleTimeout);
            }
        }
        Ok(())
    }

    pub fn cpu_wait(&self) -> Duration {
        let leaders = self.state().groups.clone();
        load::cpu_wait(&leaders)
    }
}

impl Drop for ProcessSet {
    fn drop(&mut self) {
        if self.has_spawned() {
            self.send_sigkill();
        }
        self.state().groups.drain(..).for_each(|group| guardian::track(group, false));
    }
}

fn cannot_start(program: &str, folder: &Path, error: io::Error) -> SpawnError {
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
        _ => limits::remedy(&error).map_or(String::new(), |remedy| format!("; {remedy}")),
    };
    SpawnError::Failed { program: program.to_owned(), error, hint }
}

#[cfg(test)]
mod tests {
    use std::io::Read;
    use std::os::unix::process::ExitStatusExt;
    use std::sync::mpsc;

    use super::*;

    struct Cold;

    impl Preloader for Cold {
        fn fork(&self, _: Program<'_>, _: u64, _: [&io::PipeWriter; 2]) -> Option<Fork> {
            None
        }

        fn node_cache(&self) -> Option<std::path::PathBuf> {
            None
        }
    }

    /// Holds `spawn` back from returning, as a busy machine may, until the channel closes.
    struct SlowObserver(Mutex<mpsc::Receiver<()>>);

    impl OutputObserver for SlowObserver {
        fn started(&self, _: Pid) {
            self.0.lock().recv().ok();
        }

        fn wrote(&self, _: &str, _: &str) {}
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn a_child_is_killed_even_before_spawn_has_returned() {
        let (folder, set) = (tempfile::tempdir().unwrap(), Arc::new(ProcessSet::new()));
        let pipe = folder.path().join("pipe");
        assert!(Command::new("mkfifo").arg(&pipe).status().await.unwrap().success());
        let (release, held) = mpsc::channel();
        set.set_observer(Arc::new(SlowObserver(Mutex::new(held))));
        let starter = set.clone();
        let starting = tokio::task::spawn_blocking(move || {
            let command = ["sh", "-c", ": > pipe; exec sleep 20"].map(str::to_owned);
            let environment = &std::env::vars_os().collect();
            starter.spawn(Program { command: &command, folder: folder.path(), environment }, &Cold).unwrap()
        });

        std::fs::File::open(pipe).unwrap().read_to_end(&mut Vec::new()).unwrap();
        set.kill().await.unwrap();
        drop(release);

        assert_eq!(set.wait(&mut starting.await.unwrap()).await.unwrap().signal(), Some(9));
    }
}
