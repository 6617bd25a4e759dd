//! What the provider asks of the harness: faults that lie outside it, and its calls to the application.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use mock_provider::{Director, McpRequest, McpResult};
use scenarios::fault::{Fault, Kind};
use scenarios::point::Boundary;

use super::rig::Rig;
use super::trouble;
use crate::app::url_of;
use crate::callouts;

/// A server that is held in a request may be unable to answer a probe before it is killed.
const LAST_COUNT: Duration = Duration::from_secs(3);

impl Rig {
    async fn kill_application(self: &Arc<Self>, at: Boundary) -> Result<(), String> {
        // In production, seconds lie between two events. The application must have had the time
        // to store what it was told, or it would be blamed for what it could not have known.
        if at == Boundary::Event {
            // One that polls without a pause is never quiet, and must not meet its deadline here.
            let began = std::time::Instant::now();
            tokio::time::timeout(self.app().deadline() / 3, self.drill.quiet()).await.ok();
            self.drill.excuse(began.elapsed());
        }
        if self.app().start.is_none() {
            let counted = self.count_effects().await;
            self.application.kill().await;
            // The turn runs on, and a second kill must not race the next attempt's start.
            self.drill.with(|provider| provider.set_app_running(false));
            return counted;
        }
        let counted = tokio::time::timeout(LAST_COUNT, self.count_effects()).await;
        self.server.kill().await;
        // Not before the request that the kill struck has been applied.
        let rig = self.clone();
        self.restarts.spawn(async move {
            rig.drill.calm().await;
            trouble::recorded(&rig.drill, rig.ensure_server()).await;
        });
        counted.unwrap_or(Ok(()))
    }
}

impl Director for Rig {
    fn act(self: Arc<Self>, fault: Fault, at: Boundary) -> BoxFuture<'static, ()> {
        Box::pin(async move {
            let act = async {
                match fault.kind {
                    Kind::Send => self.send(&fault, at != Boundary::User).await,
                    Kind::Cancel => self.cancel(&fault).await,
                    _ => self.kill_application(at).await,
                }
            };
            trouble::recorded(&self.drill, act).await;
        })
    }

    fn idle(self: Arc<Self>) -> BoxFuture<'static, ()> {
        Box::pin(async move {
            for family in self.families() {
                family.wait_until_idle().await;
            }
        })
    }

    fn post(self: Arc<Self>, id: String, body: String) -> BoxFuture<'static, Option<u16>> {
        Box::pin(async move {
            let (app, values) = (self.app(), self.values());
            let url = url_of(&app.webhook.as_ref()?.path, &values);
            callouts::permit(&url, &self.project.config, &self.drill).ok()?;
            callouts::webhook::post(&url, &callouts::webhook::secret(app, &values)?, &id, body).await
        })
    }

    fn mcp(self: Arc<Self>, mut request: McpRequest) -> BoxFuture<'static, McpResult> {
        Box::pin(async move {
            callouts::permit(&request.url, &self.project.config, &self.drill)?;
            // The call passes a fault layer of its own, and must not pass a second.
            request.url = self.services.unobserved(&request.url);
            callouts::mcp::perform(request, &self.drill).await
        })
    }
}
