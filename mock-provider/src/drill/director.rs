//! The faults that only the harness can perform.

use std::sync::{Arc, Weak};

use futures_util::future::BoxFuture;
use scenarios::fault::{Family, Fault, Kind};
use scenarios::point::{Boundary, Role};
use tokio::sync::RwLockReadGuard;

use super::Drill;
use crate::mcp::{McpRequest, McpResult};

/// Does what lies outside the provider, such as a kill or a call to the application.
pub trait Director: Send + Sync + 'static {
    /// `at` is the kind of point at which the fault struck.
    fn act(self: Arc<Self>, fault: Fault, at: Boundary) -> BoxFuture<'static, ()>;

    /// Completes when the application's processes are waiting for something.
    fn idle(self: Arc<Self>) -> BoxFuture<'static, ()>;

    /// Delivers the webhook `id` once, and returns the status of the answer.
    fn post(self: Arc<Self>, id: String, body: String) -> BoxFuture<'static, Option<u16>>;

    fn mcp(self: Arc<Self>, request: McpRequest) -> BoxFuture<'static, McpResult>;
}

impl Drill {
    pub fn set_director(&self, director: Weak<dyn Director>) {
        self.with_core(|core| core.director = Some(director));
    }

    pub(super) fn director(&self) -> Option<Arc<dyn Director>> {
        self.with_core(|core| core.director.as_ref().and_then(Weak::upgrade))
    }

    /// Passes a point on the user's side.
    pub async fn mark(&self, role: Role) {
        let faults = self.with(|provider| provider.mark(role));
        self.act(&faults, Boundary::User).await;
    }

    /// Waits until a kill, and whatever it interrupted, has run its course.
    pub async fn calm(&self) {
        drop(self.0.acting.write().await);
    }

    /// If one of `faults` is a kill, [`Self::calm`] waits for as long as the guard lives.
    pub(super) async fn begin_acting(&self, faults: &[Fault]) -> Option<RwLockReadGuard<'_, ()>> {
        match faults.iter().any(|fault| fault.kind == Kind::KillApp) {
            true => Some(self.0.acting.read().await),
            false => None,
        }
    }

    pub(super) async fn act(&self, faults: &[Fault], at: Boundary) {
        for fault in
            faults.iter().filter(|fault| matches!(fault.kind.family(), Family::Application | Family::User))
        {
            if let Some(director) = self.director() {
                director.act(fault.clone(), at).await;
            }
        }
    }
}
