//! Shortens start-up, which is most of a run: a fork server for Python's `[app] warm`, and the compile cache
//! for Node. Whatever cannot be started warm is started cold.

mod cold_reason;
mod fork_server;
mod launcher;

use std::collections::BTreeSet;
use std::io::PipeWriter;
use std::path::PathBuf;
use std::sync::Arc;

use super::environment;
use crate::process::environment::Environment;
use crate::process::fork::{Fork, Preloader, Program};
use crate::process::load::OwnWork;
use crate::process::scratch::Folder;
use crate::project::Project;
use cold_reason::ColdReason;
use fork_server::ForkServer;
use launcher::PythonCommand;
use parking_lot::{Mutex, MutexGuard};

struct State {
    servers: Vec<Arc<ForkServer>>,
    /// A fork was found to differ from a cold start, so no more are made.
    disabled: bool,
    node_cache: Option<Folder>,
    /// Why commands were started cold. Each reason is shown once.
    reasons: BTreeSet<String>,
    notices: Vec<String>,
}

fn state() -> MutexGuard<'static, State> {
    static STATE: Mutex<State> = Mutex::new(State {
        servers: Vec::new(),
        disabled: false,
        node_cache: None,
        reasons: BTreeSet::new(),
        notices: Vec::new(),
    });
    STATE.lock()
}

impl State {
    fn run_cold(&mut self, reason: ColdReason) {
        if self.reasons.insert(reason.to_string()) {
            self.notices.push(format!("Running cold in spite of `warm`, because {reason}."));
        }
    }
}

/// While this lives, programs start warm where they can.
pub struct WarmStarts(Arc<Project>);

impl WarmStarts {
    pub async fn prepare(project: Arc<Project>) -> Self {
        state().node_cache = Folder::new().ok();
        let warm_starts = Self(project);
        warm_starts.on_own_thread(start_servers).await;
        warm_starts
    }

    /// SDKs import most of themselves on first use, so the baselines show what else to preload.
    /// No run may be under way.
    pub async fn preload_used_modules(&self) {
        if is_on() {
            self.on_own_thread(preload_more).await;
        }
    }

    /// Not `spawn_blocking`, because tokio would wait for that task even after Ctrl-C.
    async fn on_own_thread(&self, work: fn(&Project)) {
        if self.0.config.app.warm.is_empty() {
            return;
        }
        let ((done, wait), project) = (tokio::sync::oneshot::channel::<()>(), self.0.clone());
        std::thread::spawn(move || {
            work(&project);
            drop(done);
        });
        wait.await.ok();
    }
}

impl Drop for WarmStarts {
    fn drop(&mut self) {
        let mut state = state();
        state.servers.clear();
        (state.node_cache, state.disabled) = (None, false);
        state.reasons.clear();
    }
}

/// The interpreters that the application's actions name, and their environment.
fn interpreters(project: &Project) -> (BTreeSet<Vec<String>>, Environment) {
    let (app, folder) = (&project.config.app, &project.folder);
    // Per-run placeholders stay unfilled, so a variable that holds one is stale in every run.
    let shared = super::trust::shared_values(&project.config).unwrap_or_default();
    let environment = environment::for_child(app, &app.env, &shared);
    let operations = app.actions().flat_map(|(_, action)| &action.0);
    let launches =
        operations.filter_map(|operation| PythonCommand::of(&operation.command, folder, &environment));
    (launches.map(|launch| launch.python).collect(), environment)
}

/// The modules of the standard library, as far as the application's Python lists them.
pub fn standard_modules(project: &Project) -> Vec<String> {
    let (pythons, environment) = interpreters(project);
    let listed = pythons.first().and_then(|python| {
        let mut command = launcher::command(python, &project.folder, &environment);
        command.args(["-S", "-c", "import sys; print(*sys.stdlib_module_names)"]).output().ok()
    });
    let text = String::from_utf8_lossy(listed.as_ref().map_or(&[], |listed| &listed.stdout));
    text.split_whitespace().map(str::to_owned).collect()
}

fn start_servers(project: &Project) {
    let ((pythons, environment), folder) = (interpreters(project), &project.folder);
    if pythons.is_empty() {
        state().run_cold(ColdReason::NoPython);
    }
    for python in pythons {
        add_server(ForkServer::start(python, &project.config.app.warm, folder, environment.clone()));
    }
}

fn preload_more(project: &Project) {
    let servers = std::mem::take(&mut state().servers);
    for server in servers.into_iter().filter_map(Arc::into_inner) {
        add_server(server.preload_more(&project.config.app.warm, &project.folder));
    }
}

fn add_server(server: Result<ForkServer, ColdReason>) {
    match server {
        Ok(server) => state().servers.push(Arc::new(server)),
        Err(reason) => state().run_cold(reason),
    }
}

/// Uses whatever [`WarmStarts`] has prepared.
pub struct Warm;

impl Preloader for Warm {
    fn node_cache(&self) -> Option<PathBuf> {
        state().node_cache.as_ref().map(|folder| folder.path().to_owned())
    }

    fn fork(&self, program: Program<'_>, mark: u64, outputs: [&PipeWriter; 2]) -> Option<Fork> {
        let Program { command, folder, environment } = program;
        if !is_on() {
            return None;
        }
        let launch = PythonCommand::of(command, folder, environment)?;
        let server = state().servers.iter().find(|server| server.python == launch.python)?.clone();
        if let Some(name) = server.stale_variable(environment) {
            state().run_cold(ColdReason::StaleVariable(name.to_owned()));
            return None;
        }
        let _starting = OwnWork::begin();
        let fork = || server.fork(&launch.arguments, folder, environment, mark, outputs);
        crate::clock::blocking(fork).map_err(|error| state().run_cold(ColdReason::Fork(error))).ok()
    }
}

/// Whether forks are being made. A run during which this turned false must be repeated.
pub fn is_on() -> bool {
    let mut state = state();
    let unsafe_reason =
        state.servers.iter().filter(|_| !state.disabled).find_map(|server| server.unsafe_reason());
    if let Some(reason) = unsafe_reason {
        state.disabled = true;
        state.run_cold(reason);
    }
    !state.disabled && !state.servers.is_empty()
}

/// Why a program has been started cold, if one has.
pub fn first_cold_reason() -> Option<String> {
    is_on();
    state().reasons.first().cloned()
}

/// The messages about cold starts that have not been shown yet.
pub fn take_notices() -> Vec<String> {
    std::mem::take(&mut state().notices)
}
