//! The application's server or worker, kept up as a supervisor would keep it.

use std::net::{Ipv4Addr, TcpStream};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use boundary::Runtime;
use boundary::timing::{DAEMON_POLL_INTERVAL, KILL_TIMEOUT, SIGTERM_GRACE, START_TIMEOUT};
use futures_util::FutureExt;
use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;
use parking_lot::Mutex;
use scenarios::history::{EntryKind, Notice, Wait};
use tokio::time::timeout;

use super::executor;
use super::port::{ListenError, wait_until_listening};
use super::wait::{Deadline, kill_processes, wait_until_idle};
use super::warm::Warm;
use crate::process::capture::{BoundedBuffer, Capture};
use crate::process::environment::Environment;
use crate::process::fork::Program;
use crate::process::{Process, ProcessSet, SpawnError, load};

#[derive(Debug, thiserror::Error)]
#[error("the server did not start: {0}")]
pub struct ServerError(StartError);

#[derive(Debug, thiserror::Error)]
enum StartError {
    #[error("port {0} is in use; stop what listens there, or pass \"{{port}}\" instead")]
    PortInUse(u16),
    #[error(transparent)]
    Spawn(#[from] SpawnError),
    #[error(transparent)]
    Listen(#[from] ListenError),
}

pub struct Launch {
    pub command: Vec<String>,
    pub folder: PathBuf,
    pub environment: Environment,
    /// Absent for a worker, which listens nowhere.
    pub port: Option<u16>,
    pub ready: Option<String>,
}

/// The server's unread output, across restarts.
#[derive(Default)]
struct Log {
    earlier: BoundedBuffer,
    outputs: Vec<Capture>,
}

impl Log {
    fn gather(&mut self) {
        self.outputs.iter().for_each(|output| self.earlier.push(output.take().as_bytes()));
    }
}

#[derive(Default)]
pub struct Server {
    pub processes: Arc<ProcessSet>,
    process: tokio::sync::Mutex<Option<Process>>,
    /// Locked while a kill is under way.
    killing: tokio::sync::Mutex<()>,
    log: Mutex<Log>,
    kills: AtomicU32,
}

impl Server {
    /// Starts the server unless it is up. The wait does not count against the application's deadline.
    pub async fn ensure_up(
        &self,
        launch: impl FnOnce() -> Launch,
        runtime: &Runtime,
    ) -> Result<(), ServerError> {
        let mut slot = self.process.lock().await;
        drop(self.killing.lock().await);
        if let Some(process) = slot.as_mut() {
            let was_killed = !self.processes.has_spawned();
            // It may have exited without our having been notified yet.
            let is_gone = was_killed || (load::IS_OBSERVABLE && !load::is_alive(process.group));
            let status = match is_gone {
                true => timeout(KILL_TIMEOUT, self.processes.wait(process)).await.ok(),
                false => self.processes.wait(process).now_or_never(),
            };
            match status {
                _ if was_killed => {}
                None => return Ok(()),
                // A start command may exit and leave the server running as a daemon.
                Some(Ok(status)) if status.success() && self.processes.adopt_daemons() => return Ok(()),
                Some(status) => {
                    let ending = status.map_or("an error".to_owned(), |status| status.to_string());
                    let text = format!("the server ended by itself with {ending}, and was started again");
                    runtime.record(EntryKind::Notice { about: Notice::Mishap, text });
                    kill_processes(&self.processes, runtime).await;
                }
            }
        }
        let (_wait, launch) = (runtime.injected_waits().begin(), launch());
        runtime.with(|state| state.injector.app_starting = true);
        let started = loop {
            let kills = self.kills();
            match self.start(&launch, runtime).await {
                Err(_) if self.kills() != kills => {}
                result => break result,
            }
        };
        runtime.with(|state| state.injector.app_starting = false);
        *slot = Some(started.map_err(ServerError)?);
        Ok(())
    }

    async fn start(&self, launch: &Launch, runtime: &Runtime) -> Result<Process, StartError> {
        // Otherwise whatever listens there would be drilled instead of the application.
        if let Some(port) =
            launch.port.filter(|port| TcpStream::connect((Ipv4Addr::LOCALHOST, *port)).is_ok())
        {
            return Err(StartError::PortInUse(port));
        }
        let Launch { command, folder, environment, .. } = launch;
        let mut process = self.processes.spawn(Program { command, folder, environment }, &Warm)?;
        match launch.port {
            Some(port) => {
                let deadline = Deadline::new(START_TIMEOUT, runtime);
                wait_until_listening(&self.processes, &mut process, port, launch.ready.as_deref(), deadline)
                    .await?;
            }
            None => {
                wait_until_idle(&self.processes, runtime).await;
                if let Some(Ok(status)) = self.processes.wait(&mut process).now_or_never()
                    && !status.success()
                {
                    return Err(ListenError::exited(status, &process).into());
                }
            }
        }
        if self.processes.wait(&mut process).now_or_never().is_some() {
            self.processes.adopt_daemons();
        }
        let mut log = self.log.lock();
        log.gather();
        log.outputs = vec![process.stdout.clone(), process.stderr.clone()];
        Ok(process)
    }

    /// All that it has printed since the last call.
    pub fn take_log(&self) -> String {
        let mut log = self.log.lock();
        log.gather();
        std::mem::take(&mut log.earlier).into_text()
    }

    /// How often a fault has killed it.
    pub fn kills(&self) -> u32 {
        self.kills.load(Ordering::SeqCst)
    }

    pub async fn kill(&self, runtime: &Runtime) {
        let _killing = self.killing.lock().await;
        self.kills.fetch_add(1, Ordering::SeqCst);
        kill_processes(&self.processes, runtime).await;
    }

    /// Sends SIGTERM, and SIGKILL once the grace period is over.
    pub async fn terminate(&self, runtime: &Runtime) {
        let Some(mut process) = self.process.lock().await.take() else { return };
        let is_daemon = self.processes.wait(&mut process).now_or_never().is_some();
        if is_daemon && !self.processes.adopt_daemons() {
            return;
        }
        let (signalled, group) = (self.signal(process.group, Signal::SIGTERM), process.group);
        let stopped = async {
            self.processes.wait(&mut process).await.ok();
            while is_daemon && signalled.iter().any(|pid| load::is_alive(*pid)) {
                tokio::time::sleep(DAEMON_POLL_INTERVAL).await;
            }
        };
        let (grace, process_sets) = (Deadline::new(SIGTERM_GRACE, runtime), [&*self.processes]);
        tokio::select! {
            () = stopped => return,
            () = grace.passed(&process_sets) => {}
        }
        runtime.gave_up(Wait::Exit);
        self.signal(group, Signal::SIGKILL);
        timeout(KILL_TIMEOUT, self.processes.wait(&mut process)).await.ok();
        let text = format!(
            "the server was still running {} s after SIGTERM, and was killed",
            SIGTERM_GRACE.as_secs()
        );
        runtime.record(EntryKind::Notice { about: Notice::Mishap, text });
    }

    /// Signals the server's own processes, and returns them. Executors are spared, since stopping them is the
    /// application's job.
    fn signal(&self, group: Pid, signal: Signal) -> Vec<Pid> {
        let mut own = self.processes.members();
        own.retain(|pid| self.processes.is_in_a_group(*pid) && !executor::is_executor(*pid));
        for pid in &own {
            kill(*pid, signal).ok();
        }
        // Where its mark cannot be read, only its process group identifies it.
        if !own.contains(&group) && self.processes.is_in_a_group(group) {
            killpg(group, signal).ok();
        }
        own
    }
}
