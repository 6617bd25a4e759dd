//! Everything that one run is made with, and the faults that only the harness can perform.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures_util::future::BoxFuture;
use mock_provider::{Director, Drill, Listener};
use scenarios::config::{Action, App};
use scenarios::fault::Fault;
use scenarios::history::Happening;
use scenarios::placeholders::Placeholders;
use scenarios::point::Boundary;
use scenarios::script::Script;
use tempfile::TempDir;

use super::probes::Leftovers;
use crate::app::{Deadline, Driver, Family};
use crate::campaign::Subject;
use crate::project::Project;
use crate::services::Services;

/// For set-up and probes, which the application's `deadline` is not about.
const CHORE_DEADLINE: Duration = Duration::from_secs(120);

pub struct Rig {
    pub project: Arc<Project>,
    pub drill: Drill,
    pub script: Script,
    /// Where commands run.
    pub folder: PathBuf,
    pub application: Family,
    /// Set-up and probes, which a kill of the application spares.
    chores: Family,
    services: Services,
    /// The run's placeholders, with all that actions have captured so far.
    values: Mutex<Placeholders>,
    pub leftovers: Leftovers,
    _provider: Listener,
    _state: TempDir,
}

/// A UUID passes for an id nearly everywhere, and is new to any service that outlives the run.
pub fn new_id() -> String {
    uuid::Uuid::new_v4().to_string()
}

impl Rig {
    pub async fn build(subject: &Subject, drill: &Drill) -> Result<Arc<Self>, String> {
        let (project, config) = (subject.project.clone(), &subject.project.config);
        let folder = project.folder.clone();
        let state = TempDir::with_prefix("faultdrill-")
            .map_err(|error| format!("cannot make a state folder: {error}"))?;
        let provider = drill.serve_provider().map_err(|error| format!("cannot open a port: {error}"))?;
        let values = Placeholders::default()
            .with("state", state.path().to_string_lossy())
            .with("provider", format!("{}/v1", provider.url()))
            .with("request", new_id())
            .with("case", new_id())
            .with("user", "user-1");
        let services = Services::start(config, &folder, &values, drill).await?;
        let values = services.for_app(values);
        let task = config.tasks[&subject.task].filled(&values);
        let values = values.with("message", &task.message);
        let script = Script {
            tasks: [(subject.task.clone(), task)].into(),
            helpers: config
                .helpers
                .iter()
                .map(|(name, helper)| (name.clone(), helper.filled(&values)))
                .collect(),
            tool_error: config.app.tool_error.clone(),
        };
        drill.with(|provider| provider.set_script(script.clone()));
        let rig = Arc::new(Self {
            project,
            drill: drill.clone(),
            leftovers: Leftovers::find(&script, &folder),
            script,
            folder,
            application: Family::new(),
            chores: Family::new(),
            services,
            values: Mutex::new(values),
            _provider: provider,
            _state: state,
        });
        drill.set_director(Arc::downgrade(&(rig.clone() as Arc<dyn Director>)));
        Ok(rig)
    }

    pub fn app(&self) -> &App {
        &self.project.config.app
    }

    pub fn values(&self) -> Placeholders {
        self.values.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Keeps what `action` captured for the rest of the run.
    pub fn remember(&self, action: &Action, captured: &Placeholders) {
        let mut values = self.values.lock().unwrap_or_else(PoisonError::into_inner);
        for name in action.0.iter().flat_map(|operation| operation.capture.keys()) {
            captured.get(name).into_iter().for_each(|value| values.set(name, value));
        }
    }

    pub fn driver(&self) -> Driver<'_> {
        Driver { app: self.app(), folder: &self.folder, family: &self.application }
    }

    /// Performs an action that has to succeed, out of the reach of faults.
    pub async fn chore(&self, name: &str, action: &Action) -> Result<scenarios::claim::Evidence, String> {
        let mut values = self.services.for_probes(self.values());
        let driver = Driver { family: &self.chores, ..self.driver() };
        let evidence =
            driver.require(name, action, &mut values, &Deadline::new(CHORE_DEADLINE, &self.drill)).await?;
        self.remember(action, &values);
        Ok(evidence)
    }

    pub async fn set_up(&self) -> Result<(), String> {
        if let Some(setup) = &self.app().setup {
            self.chore("`setup`", setup).await?;
        }
        Ok(())
    }

    /// No child outlives its run.
    pub async fn dismantle(&self) -> Result<(), String> {
        let cleaned = match &self.app().cleanup {
            Some(cleanup) => self.chore("`cleanup`", cleanup).await.map(drop),
            None => Ok(()),
        };
        self.application.kill().await;
        self.chores.kill().await;
        self.services.stop().await;
        cleaned
    }

    async fn kill_application(&self, at: Boundary) -> Result<(), String> {
        // In production, seconds lie between two events. The application must have had the time
        // to store what it was told, or it would be blamed for what it could not have known.
        if at == Boundary::Event {
            self.application.wait_until_idle().await;
        }
        let counted = self.count_effects().await;
        self.application.kill().await;
        counted
    }
}

impl Director for Rig {
    fn act(self: Arc<Self>, _fault: Fault, at: Boundary) -> BoxFuture<'static, ()> {
        Box::pin(async move {
            if let Err(text) = self.kill_application(at).await {
                self.drill.record(Happening::Trouble { text });
            }
        })
    }
}
