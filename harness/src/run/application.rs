//! The application in one run: its processes, its server and the folder that they run in.

use std::collections::HashMap;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use boundary::Runtime;
use boundary::clock::SkippingClock;
use scenarios::config::{App, Config};
use scenarios::fault::{Fault, Kind};
use tokio_util::task::TaskTracker;
use url::Url;

use super::error::{RunError, record_failure};
use super::script::RunScript;
use super::workspace::Workspace;
use crate::app::{Deadline, Driver, Launch, Server, environment, kill_processes, wait_until_idle};
use crate::clock::{ClockDriver, Watched};
use crate::plan::PlannedRun;
use crate::process::ProcessSet;
use crate::project::Project;

pub struct Application {
    project: Arc<Project>,
    faults: Vec<Fault>,
    runtime: Runtime,
    script: Arc<RunScript>,
    databases: HashMap<String, Url>,
    /// The commands that users run.
    commands: Arc<ProcessSet>,
    pub server: Server,
    /// How many attempts are in progress.
    attempts: Arc<AtomicUsize>,
    /// Present if the clock skips.
    clock: OnceLock<ClockDriver>,
    restarts: TaskTracker,
    /// Last, so that the processes are killed before their folders are removed.
    workspace: Workspace,
}

/// While this lives, an attempt is in progress, so there is an application for a fault to kill.
pub struct AttemptGuard<'a>(&'a Application);

impl Drop for AttemptGuard<'_> {
    fn drop(&mut self) {
        let application = self.0;
        application.runtime.with(|state| {
            let has_others = application.attempts.fetch_sub(1, Ordering::SeqCst) > 1;
            state.injector.app_running = has_others || application.has_server();
        });
    }
}

impl Application {
    pub fn new(
        planned: &PlannedRun,
        runtime: Runtime,
        script: Arc<RunScript>,
        databases: HashMap<String, Url>,
        workspace: Workspace,
    ) -> Self {
        let (commands, server, attempts, clock, restarts) = Default::default();
        let (project, faults) = (planned.subject.project.clone(), planned.scenario.faults.clone());
        Self {
            project,
            faults,
            runtime,
            script,
            databases,
            commands,
            server,
            attempts,
            clock,
            restarts,
            workspace,
        }
    }

    /// Puts the application on `clock`, which is that of this thread.
    pub fn skip_waits(&self, clock: Arc<SkippingClock>) -> Result<(), RunError> {
        let attempts = self.attempts.clone();
        let watched = Watched {
            processes: vec![self.commands.clone(), self.server.processes.clone()],
            is_baseline: self.faults.is_empty(),
            declared_deadline: self.settings().deadline.map(|span| span.0),
            user_waits: Box::new(move || attempts.load(Ordering::SeqCst) > 0),
        };
        self.clock
            .set(ClockDriver::start(clock, self.runtime.clone(), watched).map_err(RunError::Clock)?)
            .ok();
        Ok(())
    }

    pub fn config(&self) -> &Config {
        &self.project.config
    }

    /// The config's `[app]` table.
    pub fn settings(&self) -> &App {
        &self.project.config.app
    }

    pub fn has_server(&self) -> bool {
        self.settings().start.is_some()
    }

    /// Where commands run.
    pub fn folder(&self) -> &Path {
        &self.workspace.folder
    }

    pub fn process_sets(&self) -> [&ProcessSet; 2] {
        [&self.commands, &self.server.processes]
    }

    /// The deadline of an attempt that begins now.
    pub fn deadline(&self) -> Deadline {
        Deadline::new(self.settings().deadline(), &self.runtime)
            .skipping_to(self.settings().skipped_deadline(&self.faults))
            .needing_jumps(self.faults.iter().any(|fault| fault.kind == Kind::Stall))
    }

    pub fn begin_attempt(&self) -> AttemptGuard<'_> {
        self.runtime.with(|state| {
            self.attempts.fetch_add(1, Ordering::SeqCst);
            state.injector.app_running = true;
        });
        AttemptGuard(self)
    }

    /// Performs actions as the first user.
    pub fn driver(&self) -> Driver<'_> {
        Driver {
            app: self.settings(),
            folder: self.folder(),
            processes: &self.commands,
            server: &self.server.processes,
            cookies: &self.script.users[0].cookies,
            databases: &self.databases,
            secrets: self.runtime.secrets(),
            clock: self.clock.get(),
            on_capture: &|_, _| {},
            interrupt: None,
        }
    }

    /// Starts the server, if the application has one and it is not up.
    pub async fn ensure_server(&self) -> Result<(), RunError> {
        let app = self.settings();
        let Some(start) = app.start.as_ref().and_then(|start| start.0.first()) else { return Ok(()) };
        let launch = || {
            let values = self.script.values();
            let mut environment = environment::for_child(app, &app.env, &values);
            environment.extend(self.clock.get().map(ClockDriver::variable));
            Launch {
                command: start.command.iter().map(|word| values.fill(word)).collect(),
                folder: self.folder().to_owned(),
                environment,
                port: values.get("port").and_then(|port| port.parse().ok()),
                ready: app.ready.as_ref().map(|path| values.fill_url(path)),
            }
        };
        Ok(self.server.ensure_up(launch, &self.runtime).await?)
    }

    pub async fn wait_until_idle(&self) {
        for processes in self.process_sets() {
            wait_until_idle(processes, &self.runtime).await;
        }
    }

    pub async fn wait_until_server_is_idle(&self) {
        wait_until_idle(&self.server.processes, &self.runtime).await;
    }

    pub async fn kill_commands(&self) {
        kill_processes(&self.commands, &self.runtime).await;
        // The turn continues, and a second kill must not race the start of the next attempt.
        self.runtime.with(|state| state.injector.app_running = false);
    }

    /// Kills the server, and restarts it in the background as a supervisor would.
    pub async fn kill_server(self: &Arc<Self>) {
        self.server.kill(&self.runtime).await;
        let application = self.clone();
        self.restarts.spawn(async move {
            // The request at which the kill happened must be applied first.
            application.runtime.wait_for_kills().await;
            record_failure(&application.runtime, application.ensure_server()).await;
        });
    }

    pub async fn wait_for_restarts(&self) {
        self.restarts.close();
        self.restarts.wait().await;
    }

    pub async fn kill_all(&self) {
        for processes in self.process_sets() {
            kill_processes(processes, &self.runtime).await;
        }
    }
}
