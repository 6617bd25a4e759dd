//! The actions that no user performs: `setup`, `cleanup`, `count` and the invariants' `check`. No fault applies to them.

use std::sync::Arc;

use boundary::Runtime;
use boundary::timing::SUPPORT_ACTION_TIMEOUT;
use scenarios::claim::Evidence;
use scenarios::config::Action;

use super::application::Application;
use super::error::RunError;
use super::script::RunScript;
use crate::app::{Deadline, Driver, kill_processes};
use crate::process::ProcessSet;
use crate::process::capture::output_tail;
use crate::services::Services;

pub struct SupportActions {
    /// Separate from the application's, so that a kill of the application spares them.
    processes: ProcessSet,
    runtime: Runtime,
    script: Arc<RunScript>,
    services: Arc<Services>,
    application: Arc<Application>,
}

impl SupportActions {
    pub fn new(
        runtime: Runtime,
        script: Arc<RunScript>,
        services: Arc<Services>,
        application: Arc<Application>,
    ) -> Self {
        Self { processes: ProcessSet::new(), runtime, script, services, application }
    }

    /// Performs an action that has to succeed. It gets the `{request}` of the task with index `task`.
    pub async fn perform(&self, name: &str, action: &Action, task: usize) -> Result<Evidence, RunError> {
        Self::require_success(name, self.attempt(name, action, task).await?)
    }

    pub fn require_success(name: &str, evidence: Evidence) -> Result<Evidence, RunError> {
        if evidence.succeeded() {
            return Ok(evidence);
        }
        let output = output_tail(&evidence.outputs().concat());
        Err(RunError::SupportActionFailed { name: name.to_owned(), ending: evidence.ending(), output })
    }

    /// The same for one that may fail.
    pub async fn attempt(&self, name: &str, action: &Action, task: usize) -> Result<Evidence, RunError> {
        if self.application.settings().is_for_server(action) {
            self.application.ensure_server().await?;
        }
        let mut values = self.services.for_probes(self.script.values().and(&self.script.requests[task]));
        let on_capture =
            |name: &str, value: &str| self.script.users.iter().for_each(|user| user.learn(name, value));
        let driver =
            Driver { processes: &self.processes, on_capture: &on_capture, ..self.application.driver() };
        let (deadline, _hold) =
            (Deadline::new(SUPPORT_ACTION_TIMEOUT, &self.runtime), boundary::clock::hold());
        let performed = driver.perform(action, &mut values, &deadline).await;
        performed.map_err(|error| RunError::SupportActionNotPerformed {
            name: name.to_owned(),
            error: error.into(),
        })
    }

    pub async fn kill_all(&self) {
        kill_processes(&self.processes, &self.runtime).await;
    }
}
