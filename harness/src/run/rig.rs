//! Everything that one run is made with.

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use indexmap::IndexMap;
use mock_provider::{Director, Drill, Listener};
use scenarios::claim::Evidence;
use scenarios::config::{Action, App};
use scenarios::fault::Fault;
use scenarios::placeholders::Placeholders;
use scenarios::script::Script;
use tokio_util::task::TaskTracker;

use super::asking::Asking;
use super::probes::Leftovers;
use super::user::User;
use crate::app::scratch::{self, Folder};
use crate::app::{Deadline, Driver, Family, Launch, Server, environment, free_port, trust};
use crate::project::{Project, Subject};
use crate::services::Services;

/// For set-up and probes, which the application's `deadline` is not about.
const CHORE_DEADLINE: Duration = Duration::from_secs(120);

pub struct Rig {
    pub project: Arc<Project>,
    pub drill: Drill,
    pub script: Script,
    /// For each task of the script, its `{request}` and `{message}`.
    pub requests: IndexMap<String, Placeholders>,
    /// Where commands run.
    pub folder: PathBuf,
    /// The commands that users run.
    pub application: Family,
    pub server: Server,
    /// Set-up and probes, which a kill of the application spares.
    pub chores: Family,
    pub services: Services,
    /// The placeholders that are the same for every user and request.
    pub base: Placeholders,
    pub users: Vec<User>,
    /// The first user's latest request.
    current: Mutex<Option<Arc<Asking>>>,
    /// The requests that are being put to the application.
    running: AtomicUsize,
    /// What faults have made users do.
    pub injected: TaskTracker,
    pub restarts: TaskTracker,
    pub leftovers: Leftovers,
    _provider: Listener,
    _folders: Vec<Folder>,
}

/// While this lives, there is an application for a fault to kill.
pub struct Running<'a>(&'a Rig);

impl Drop for Running<'_> {
    fn drop(&mut self) {
        let rig = self.0;
        rig.drill.with(|provider| {
            provider
                .set_app_running(rig.running.fetch_sub(1, Ordering::SeqCst) > 1 || rig.app().start.is_some());
        });
    }
}

impl Rig {
    pub async fn build(subject: &Subject, faults: &[Fault], drill: &Drill) -> Result<Arc<Self>, String> {
        let (project, config) = (subject.project.clone(), &subject.project.config);
        let (mut folder, mut folders) = (project.folder.clone(), vec![Folder::new()?]);
        if config.app.copy {
            let (home, scratch) = (Folder::new()?, scratch::root()?);
            folder = home.path().join(project.folder.file_name().unwrap_or("app".as_ref()));
            tokio::task::block_in_place(|| super::copy::copy_folder(&project.folder, &folder, scratch))
                .map_err(|error| format!("cannot copy {}: {error}", project.folder.display()))?;
            folders.push(home);
        }
        let no_port = |error| format!("cannot open a port: {error}");
        let provider = drill.serve_provider(&config.provider).map_err(no_port)?;
        let mut base = trust::values(&config.provider, &provider.url())?
            .with("state", folders[0].path().to_string_lossy());
        if config.app.listens() {
            base.set("port", config.app.port.map_or_else(free_port, Ok).map_err(no_port)?.to_string());
        }
        let users = User::all(config);
        let of_first_user = base.clone().and(&users[0].values());
        let services = Services::start(config, &folder, &of_first_user, drill).await?;
        let base = services.for_app(base);
        let (script, requests) = super::script::write((config, &subject.task), faults, &base, &users);
        drill.with(|provider| {
            provider.set_script(script.clone());
            provider.rehearse();
            provider.set_app_running(config.app.start.is_some());
            if config.app.webhook.is_some() {
                provider.send_webhooks();
            }
        });
        let rig = Arc::new(Self {
            project,
            drill: drill.clone(),
            leftovers: Leftovers::find(&script, &folder),
            script,
            requests,
            folder,
            application: Family::new(),
            server: Server::default(),
            chores: Family::new(),
            services,
            base,
            users,
            current: Mutex::default(),
            running: AtomicUsize::new(0),
            injected: TaskTracker::new(),
            restarts: TaskTracker::new(),
            _provider: provider,
            _folders: folders,
        });
        drill.set_director(Arc::downgrade(&(rig.clone() as Arc<dyn Director>)));
        Ok(rig)
    }

    pub fn app(&self) -> &App {
        &self.project.config.app
    }

    /// The placeholders of the first user's request for the run's own task.
    pub fn values(&self) -> Placeholders {
        self.base.clone().and(&self.users[0].values()).and(&self.requests[0])
    }

    pub fn current(&self) -> MutexGuard<'_, Option<Arc<Asking>>> {
        self.current.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn running(&self) -> Running<'_> {
        self.drill.with(|provider| {
            self.running.fetch_add(1, Ordering::SeqCst);
            provider.set_app_running(true);
        });
        Running(self)
    }

    pub fn families(&self) -> [&Family; 2] {
        [&self.application, &self.server.family]
    }

    pub fn driver(&self) -> Driver<'_> {
        Driver {
            app: self.app(),
            folder: &self.folder,
            family: &self.application,
            server: &self.server.family,
            cookies: &self.users[0].cookies,
            secrets: self.drill.secrets(),
            on_capture: &|_, _| {},
            gesture: None,
        }
    }

    pub async fn ensure_server(&self) -> Result<(), String> {
        let Some(start) = self.app().start.as_ref().and_then(|start| start.0.first()) else { return Ok(()) };
        let launch = || {
            let (app, values) = (self.app(), self.values());
            Launch {
                command: start.command.iter().map(|word| values.fill(word)).collect(),
                folder: self.folder.clone(),
                environment: environment::for_child(app, &app.env, &values),
                port: values.get("port").and_then(|port| port.parse().ok()),
                ready: app.ready.as_ref().map(|path| values.fill_url(path)),
            }
        };
        self.server.ensure_up(launch, &self.drill).await
    }

    /// Performs an action that has to succeed, out of the reach of faults. `task` gives its `{request}`.
    pub async fn chore(&self, name: &str, action: &Action, task: usize) -> Result<Evidence, String> {
        if self.app().is_for_server(action) {
            self.ensure_server().await?;
        }
        let mut values = self.services.for_probes(self.values().and(&self.requests[task]));
        let on_capture = |name: &str, value: &str| self.users.iter().for_each(|user| user.learn(name, value));
        let driver = Driver { family: &self.chores, on_capture: &on_capture, ..self.driver() };
        driver.require(name, action, &mut values, &Deadline::new(CHORE_DEADLINE, &self.drill)).await
    }
}
