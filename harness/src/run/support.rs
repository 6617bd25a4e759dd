//! The actions that no user performs: `setup`, `cleanup` and `count`. No fault applies to them.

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
        if self.application.settings().is_for_server(action) {
            self.application.ensure_server().await?;
        }
        let mut values = self.services.for_probes(self.script.values().and(&self.script.requests[task]));
        let on_capture =
            |name: &str, value: &str| self.script.users.iter().for_each(|user| user.learn(name, value));
        let driver =
            Driver { processes: &self.processes, on_capture: &on_capture, ..self.application.driver() };
        let deadline = Deadline::new(SUPPORT_ACTION_TIMEOUT, &self.runtime);
        let name = name.to_owned();
        match driver.perform(action, &mut values, &deadline).await {
            Ok(evidence) if evidence.succeeded() => Ok(evidence),
            Ok(evidence) => {
                let output = output_tail(&evidence.outputs().concat());
                Err(RunError::SupportActionFailed { name, ending: evidence.ending(), output })
            }
            Err(error) => Err(RunError::SupportActionNotPerformed { name, error: error.into() }),
        }
    }

    pub async fn kill_all(&self) {
        kill_processes(&self.processes, &self.runtime).await;
    }
}
