//! The application's server or worker, kept up as a supervisor would keep it.

use std::net::{Ipv4Addr, TcpStream};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use mock_provider::Drill;
use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;
use scenarios::history::{EntryKind, Notice};
use tokio::time::timeout;

use super::action::last_words;
use super::capture::{Capture, Kept};
use super::environment::Environment;
use super::port::LONGEST_START;
use super::{Deadline, Family, Process, executor, load, wait_until_listening};

/// From SIGTERM to SIGKILL.
const GRACE: Duration = Duration::from_secs(5);
/// A daemon is not our child, so its exit has to be looked for.
const LOOK: Duration = Duration::from_millis(10);

pub struct Launch {
    pub command: Vec<String>,
    pub folder: PathBuf,
    pub environment: Environment,
    /// Absent for a worker, which listens nowhere.
    pub port: Option<u16>,
    pub ready: Option<String>,
}

/// What the server has printed and nobody has read, over all its lives.
#[derive(Default)]
struct Log {
    earlier: Kept,
    outputs: Vec<Capture>,
}

impl Log {
    fn gather(&mut self) {
        self.outputs.iter().for_each(|output| self.earlier.push(output.take().as_bytes()));
    }
}

#[derive(Default)]
pub struct Server {
    pub family: Family,
    process: tokio::sync::Mutex<Option<Process>>,
    /// Locked while a kill is under way.
    dying: tokio::sync::Mutex<()>,
    log: Mutex<Log>,
    kills: AtomicU32,
}

impl Server {
    /// Starts the server unless it is up. The wait is none of the application's own time.
    pub async fn ensure_up(&self, launch: impl FnOnce() -> Launch, drill: &Drill) -> Result<(), String> {
        let mut slot = self.process.lock().await;
        drop(self.dying.lock().await);
        if let Some(process) = slot.as_mut() {
            let was_killed = !self.family.has_spawned();
            // The news of an exit may still be on its way to us.
            let is_gone = was_killed || (load::IS_VISIBLE && !load::is_alive(process.group));
            let status = match is_gone {
                true => timeout(GRACE, self.family.wait(process)).await.ok(),
                false => self.family.wait(process).now_or_never(),
            };
            match status {
                _ if was_killed => {}
                None => return Ok(()),
                // A command that leaves a daemon behind has done its work.
                Some(Ok(status)) if status.success() && self.family.adopt_daemons() => return Ok(()),
                Some(status) => {
                    let ending = status.map_or("an error".to_owned(), |status| status.to_string());
                    let text = format!("the server ended by itself with {ending}, and was started again");
                    drill.record(EntryKind::Notice { about: Notice::Mishap, text });
                    self.family.kill().await;
                }
            }
        }
        let (began, launch) = (Instant::now(), launch());
        let started = loop {
            let kills = self.kills();
            match self.start(&launch, drill).await {
                Err(_) if self.kills() != kills => {}
                result => break result,
            }
        };
        drill.excuse(began.elapsed());
        *slot = Some(started.map_err(|cause| format!("the server did not start: {cause}"))?);
        Ok(())
    }

    async fn start(&self, launch: &Launch, drill: &Drill) -> Result<Process, String> {
        // Whatever listens there already would be drilled in the application's place.
        if let Some(port) =
            launch.port.filter(|port| TcpStream::connect((Ipv4Addr::LOCALHOST, *port)).is_ok())
        {
            return Err(format!(
                "port {port} is in use; stop what listens there, or pass \"{{port}}\" instead"
            ));
        }
        let mut process = self.family.spawn(&launch.command, &launch.folder, &launch.environment)?;
        match launch.port {
            Some(port) => {
                let (door, deadline) = ((port, launch.ready.as_deref()), Deadline::new(LONGEST_START, drill));
                wait_until_listening(&self.family, &mut process, door, deadline).await?;
            }
            None => {
                self.family.wait_until_idle().await;
                if let Some(Ok(status)) = self.family.wait(&mut process).now_or_never()
                    && !status.success()
                {
                    let words = last_words(&(process.stdout.take() + &process.stderr.take()));
                    return Err(format!("it ended with {status}{words}"));
                }
            }
        }
        if self.family.wait(&mut process).now_or_never().is_some() {
            self.family.adopt_daemons();
        }
        let mut log = self.log();
        log.gather();
        log.outputs = vec![process.stdout.clone(), process.stderr.clone()];
        Ok(process)
    }

    fn log(&self) -> MutexGuard<'_, Log> {
        self.log.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// All that it has printed since the last call.
    pub fn take_log(&self) -> String {
        let mut log = self.log();
        log.gather();
        std::mem::take(&mut log.earlier).into_text()
    }

    /// How often a fault has killed it.
    pub fn kills(&self) -> u32 {
        self.kills.load(Ordering::SeqCst)
    }

    pub async fn kill(&self) {
        let _dying = self.dying.lock().await;
        self.kills.fetch_add(1, Ordering::SeqCst);
        self.family.kill().await;
    }

    /// Asks it to stop, and kills it once the grace period is over.
    pub async fn terminate(&self, drill: &Drill) {
        let Some(mut process) = self.process.lock().await.take() else { return };
        let is_daemon = self.family.wait(&mut process).now_or_never().is_some();
        if is_daemon && !self.family.adopt_daemons() {
            return;
        }
        let (asked, group) = (self.signal(process.group, Signal::SIGTERM), process.group);
        let stopped = async {
            self.family.wait(&mut process).await.ok();
            while is_daemon && asked.iter().any(|pid| load::is_alive(*pid)) {
                tokio::time::sleep(LOOK).await;
            }
        };
        let (grace, families) = (Deadline::new(GRACE, drill), [&self.family]);
        tokio::select! {
            () = stopped => return,
            () = grace.passed(&families) => {}
        }
        self.signal(group, Signal::SIGKILL);
        timeout(GRACE, self.family.wait(&mut process)).await.ok();
        let text =
            format!("the server was still running {} s after SIGTERM, and was killed", GRACE.as_secs());
        drill.record(EntryKind::Notice { about: Notice::Mishap, text });
    }

    /// Signals the server's own processes, and returns them. Stopping compute is the application's
    /// job, so our signal must not do it.
    fn signal(&self, group: Pid, signal: Signal) -> Vec<Pid> {
        let mut own = self.family.members();
        own.retain(|pid| self.family.is_in_a_group(*pid) && !executor::is_executor(*pid));
        for pid in &own {
            kill(*pid, signal).ok();
        }
        // With no mark to be seen, its group is all that we know of it.
        if !own.contains(&group) && self.family.is_in_a_group(group) {
            killpg(group, signal).ok();
        }
        own
    }
}
