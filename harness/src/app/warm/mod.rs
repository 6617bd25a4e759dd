//! Making start-up cheap, since it is most of a run: a fork server for Python's `[app] warm`, and
//! the compile cache for Node. Whatever cannot be started warm is started cold.

mod fork_server;
mod launcher;

use std::collections::BTreeSet;
use std::io::PipeWriter;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::environment::{self, Environment};
use super::scratch::Folder;
use crate::project::Project;
pub use fork_server::Fork;
use fork_server::ForkServer;
use launcher::Launch;

struct State {
    servers: Vec<Arc<ForkServer>>,
    /// A fork was found to differ from a cold start, so no more are made.
    retired: bool,
    node_cache: Option<Folder>,
    /// Why commands were started cold. Each reason is told once.
    reasons: BTreeSet<String>,
    untold: Vec<String>,
}

fn state() -> MutexGuard<'static, State> {
    static STATE: Mutex<State> = Mutex::new(State {
        servers: Vec::new(),
        retired: false,
        node_cache: None,
        reasons: BTreeSet::new(),
        untold: Vec::new(),
    });
    STATE.lock().unwrap_or_else(PoisonError::into_inner)
}

impl State {
    fn run_cold(&mut self, reason: String) {
        if self.reasons.insert(reason.clone()) {
            self.untold.push(format!("Running cold in spite of `warm`, because {reason}."));
        }
    }
}

/// While this lives, programs start warm where they can.
pub struct Warmth(Arc<Project>);

impl Warmth {
    pub async fn prepare(project: Arc<Project>) -> Self {
        state().node_cache = Folder::new().ok();
        let warmth = Self(project);
        warmth.aside(start_servers).await;
        warmth
    }

    /// SDKs import most of themselves on first use, so the baselines show what else to preload.
    /// No run may be under way.
    pub async fn learn(&self) {
        if is_on() {
            self.aside(deepen_servers).await;
        }
    }

    /// On a thread, because the runtime would wait for a blocking task even after Ctrl-C.
    async fn aside(&self, work: fn(&Project)) {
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

impl Drop for Warmth {
    fn drop(&mut self) {
        let mut state = state();
        state.servers.clear();
        state.node_cache = None;
    }
}

/// One server for each interpreter that the application's actions name.
fn start_servers(project: &Project) {
    let (app, folder) = (&project.config.app, &project.folder);
    // Placeholders stay as they are, so a variable that holds one matches no run's.
    let shared = super::trust::shared_values(&project.config.provider).unwrap_or_default();
    let environment = environment::for_child(app, &app.env, &shared);
    let operations = app.actions().flat_map(|(_, action)| &action.0);
    let launches = operations.filter_map(|operation| Launch::of(&operation.command, folder, &environment));
    let pythons: BTreeSet<Vec<String>> = launches.map(|launch| launch.python).collect();
    if pythons.is_empty() {
        state()
            .run_cold("no command in [app] is `python SCRIPT`, `python -m MODULE` or a Python script".into());
    }
    for python in pythons {
        enlist(ForkServer::start(python, &app.warm, folder, environment.clone()));
    }
}

fn deepen_servers(project: &Project) {
    let servers = std::mem::take(&mut state().servers);
    for server in servers.into_iter().filter_map(Arc::into_inner) {
        enlist(server.deepen(&project.config.app.warm, &project.folder));
    }
}

fn enlist(server: Result<ForkServer, String>) {
    match server {
        Ok(server) => state().servers.push(Arc::new(server)),
        Err(reason) => state().run_cold(reason),
    }
}

/// Starts `command` as a fork, if that is as good as starting it cold.
pub(super) fn fork(
    command: &[String],
    folder: &Path,
    environment: &Environment,
    mark: u64,
    outputs: [&PipeWriter; 2],
) -> Option<Fork> {
    if !is_on() {
        return None;
    }
    let launch = Launch::of(command, folder, environment)?;
    let server = state().servers.iter().find(|server| server.python == launch.python)?.clone();
    if let Some(name) = server.stale_variable(environment) {
        state().run_cold(format!("{name} is read during the imports, and each run has its own value"));
        return None;
    }
    let fork = || server.fork(&launch.arguments, folder, environment, mark, outputs);
    tokio::task::block_in_place(fork)
        .map_err(|error| state().run_cold(format!("a fork failed: {error}")))
        .ok()
}

/// Whether forks are being made. A run during which this turned false proves nothing.
pub fn is_on() -> bool {
    let mut state = state();
    let complaint = state.servers.iter().filter(|_| !state.retired).find_map(|server| server.complaint());
    if let Some(reason) = complaint {
        state.retired = true;
        state.run_cold(reason);
    }
    !state.retired && !state.servers.is_empty()
}

/// What the user has yet to be told about programs that were started cold.
pub fn news() -> Vec<String> {
    std::mem::take(&mut state().untold)
}

/// The folder in which Node keeps compiled code from one run to the next.
pub(super) fn node_cache() -> Option<PathBuf> {
    state().node_cache.as_ref().map(|folder| folder.path().to_owned())
}
