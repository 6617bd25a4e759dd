//! What the runtime and the provider ask of the harness: kills, users' actions, and calls to the application.

use std::sync::Arc;

use boundary::timing::{COUNT_BEFORE_KILL_TIMEOUT, QUIET_BEFORE_KILL_DIVISOR};
use boundary::{DueFault, Harness, Runtime};
use futures_util::future::BoxFuture;
use mock_provider::{Callouts, McpError, McpRequest, McpResult};
use scenarios::fault::HarnessFault;
use scenarios::history::{EntryKind, Wait};
use scenarios::point::Boundary;
use tokio::time::timeout;

use super::application::Application;
use super::callouts;
use super::error::{RunError, record_failure};
use super::probes::Probes;
use super::script::RunScript;
use super::support::SupportActions;
use super::user_faults::UserFaults;
use crate::app::environment::webhook_secret;
use crate::app::url_of;
use crate::services::Services;

pub struct RunHarness {
    pub runtime: Runtime,
    pub script: Arc<RunScript>,
    pub user_faults: UserFaults,
    pub probes: Arc<Probes>,
    pub support: Arc<SupportActions>,
    pub services: Arc<Services>,
    pub application: Arc<Application>,
}

impl RunHarness {
    async fn kill_application(&self, due: &DueFault) -> Result<(), RunError> {
        // At a request or an event it has fired already.
        self.runtime.fire(due);
        // In production, events are seconds apart. The application must have had the time to store
        // what it was told, or it would be blamed for what it could not have known.
        if due.point().boundary == Boundary::Event {
            self.wait_until_quiet().await;
        }
        if !self.application.has_server() {
            let counted = self.probes.count_effects().await;
            self.application.kill_commands().await;
            return counted;
        }
        let counted =
            timeout(COUNT_BEFORE_KILL_TIMEOUT, self.probes.count_effects()).await.unwrap_or_else(|_| {
                self.runtime.gave_up(Wait::Count);
                Ok(())
            });
        self.application.kill_server().await;
        counted
    }

    /// Performs the task's `meanwhile`. The counts are read on both sides, since it may change them itself.
    async fn change_fact(&self, due: &DueFault) -> Result<(), RunError> {
        let Some(meanwhile) = &self.script.model.tasks[0].meanwhile else { return Ok(()) };
        // A tool that has already checked the fact must get its write out first.
        self.wait_until_quiet().await;
        let _wait = self.runtime.injected_waits().begin();
        let values = self.script.values();
        if let Some(name) = self.application.settings().lacking_capture(meanwhile, &values) {
            let text =
                format!("`meanwhile` needs {{{name}}}, which the application has not told the user by then");
            self.user_faults.record_unplayable(due, text);
            return Ok(());
        }
        self.probes.count_effects().await?;
        self.runtime.fire(due);
        self.support.perform("`meanwhile`", meanwhile, 0).await?;
        self.probes.count_effects().await?;
        self.runtime.record(EntryKind::FactChanged);
        self.user_faults.expect_refusal();
        Ok(())
    }

    /// An application that polls without a pause is never quiet, and must not time out here.
    async fn wait_until_quiet(&self) {
        let _wait = self.runtime.injected_waits().begin();
        let limit = self.application.settings().deadline() / QUIET_BEFORE_KILL_DIVISOR;
        if timeout(limit, self.runtime.wait_until_quiet()).await.is_err() {
            self.runtime.gave_up(Wait::Quiet);
        }
    }
}

impl Harness for RunHarness {
    fn perform(self: Arc<Self>, fault: HarnessFault, due: DueFault) -> BoxFuture<'static, ()> {
        Box::pin(async move {
            let act = async {
                match fault {
                    HarnessFault::KillApp => self.kill_application(&due).await,
                    HarnessFault::Send => self.user_faults.send(&due).await,
                    HarnessFault::Cancel => self.user_faults.cancel(&due).await,
                    HarnessFault::Decline => self.user_faults.decline(&due),
                    HarnessFault::Approve => self.user_faults.approve(&due).await,
                    HarnessFault::Meanwhile => self.change_fact(&due).await,
                }
            };
            record_failure(&self.runtime, act).await;
        })
    }

    fn wait_until_idle(self: Arc<Self>) -> BoxFuture<'static, ()> {
        Box::pin(async move { self.application.wait_until_idle().await })
    }
}

impl Callouts for RunHarness {
    fn post_webhook(self: Arc<Self>, id: String, body: String) -> BoxFuture<'static, Option<u16>> {
        Box::pin(async move {
            let (app, values) = (self.application.settings(), self.script.values());
            let url = url_of(&app.webhook.as_ref()?.path, &values);
            callouts::permit(&url, self.application.config(), &self.runtime).ok()?;
            callouts::webhook::post(&url, &webhook_secret(app, &values)?, &id, body, &self.runtime).await
        })
    }

    fn call_mcp(self: Arc<Self>, mut request: McpRequest) -> BoxFuture<'static, McpResult> {
        Box::pin(async move {
            callouts::permit(&request.url, self.application.config(), &self.runtime)
                .map_err(|error| McpError::NotMade(error.to_string()))?;
            // The call passes a fault layer of its own, and must not pass a second.
            request.url = self.services.unobserved(&request.url);
            callouts::mcp::perform(request, &self.runtime).await
        })
    }
}
