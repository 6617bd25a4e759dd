//! Runs the tasks that the provider's state machine leaves.

use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use boundary::timing::WATCHER_TIMEOUT;
use boundary::{Peer, Runtime, State};
use futures_util::future::BoxFuture;

use super::webhooks::{self, DeliveryQueue};
use crate::mcp::{McpError, McpRequest, McpResult};
use crate::task::{Task, Wake, WakeReason};

/// The requests that the provider itself makes. The harness sends them, since it knows the application.
pub trait Callouts: Send + Sync + 'static {
    /// Delivers the webhook `id` once, and returns the status of the answer.
    fn post_webhook(self: Arc<Self>, id: String, body: String) -> BoxFuture<'static, Option<u16>>;

    fn call_mcp(self: Arc<Self>, request: McpRequest) -> BoxFuture<'static, McpResult>;
}

type Waker = Arc<dyn Fn(&Wake) + Send + Sync>;

pub(super) struct TaskRunner {
    runtime: Runtime,
    wake: Waker,
    callouts: OnceLock<Weak<dyn Callouts>>,
    deliveries: DeliveryQueue,
}

impl TaskRunner {
    pub fn new(runtime: Runtime, wake: Waker) -> Self {
        Self { runtime, wake, callouts: OnceLock::new(), deliveries: DeliveryQueue::default() }
    }

    pub fn set_callouts(&self, callouts: Weak<dyn Callouts>) {
        self.callouts.set(callouts).ok();
    }

    /// Settling waits for every task but a timer and a wait for a read.
    pub fn start(&self, task: Task, state: &State) {
        let (runtime, wake) = (self.runtime.clone(), self.wake.clone());
        let callouts = self.callouts.get().cloned();
        match task {
            Task::After(wait, then) => {
                tokio::spawn(async move {
                    boundary::clock::sleep(wait).await;
                    wake(&then);
                });
            }
            Task::WhenRead(streams, grace, then) => {
                for peer in streams.iter().filter_map(|stream| state.peer(*stream)) {
                    tokio::spawn(wake_when_read(peer.clone(), grace, wake.clone(), then.clone()));
                }
            }
            Task::WhenQuiet(then) => {
                let place = self.deliveries.join();
                self.runtime.spawn(async move {
                    place.reached().await;
                    drop(place);
                    runtime.wait_until_quiet().await;
                    wake(&then);
                });
            }
            Task::Perform(faults, then) => {
                self.runtime.spawn(async move {
                    let _killing = runtime.begin_kill(&faults).await;
                    runtime.perform(faults).await;
                    wake(&then);
                });
            }
            Task::Webhook(webhook) => {
                let (id, body) = (webhook.id.clone(), webhook.body.clone());
                let post = move || Some(callouts.as_ref()?.upgrade()?.post_webhook(id.clone(), body.clone()));
                let (queue, place) = (self.deliveries.clone(), self.deliveries.join());
                self.runtime.spawn(webhooks::deliver(webhook, post, queue, place, runtime));
            }
            Task::Mcp(request, id) => {
                self.runtime.spawn(async move {
                    let result = match callouts.as_ref().and_then(Weak::upgrade) {
                        Some(callouts) => callouts.call_mcp(*request).await,
                        None => Err(McpError::NotMade("this mock makes no MCP calls".to_owned())),
                    };
                    wake(&Wake { id, reason: WakeReason::McpAnswered(result) });
                });
            }
        }
    }
}

/// Not an `async fn`, since the peer's writes must be counted before the frame is sent.
fn wake_when_read(peer: Peer, grace: Duration, wake: Waker, then: Wake) -> impl Future<Output = ()> {
    let read = peer.clone().wait_until_read();
    async move {
        // After that long, the hold's own timer ends it.
        if tokio::time::timeout(WATCHER_TIMEOUT, read).await != Ok(true) {
            return;
        }
        if !grace.is_zero() {
            tokio::time::sleep(grace).await;
        }
        if !peer.has_closed() {
            wake(&then);
        }
    }
}
