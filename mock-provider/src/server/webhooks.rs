//! Delivers webhooks in order, and at least once.

use std::sync::Arc;

use boundary::Runtime;
use boundary::timing::{WEBHOOK_ORDER_TIMEOUT, WEBHOOK_RETRY_MAX, WEBHOOK_RETRY_MIN};
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use scenarios::history::{EntryKind, Wait};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::webhook::Webhook;

/// Holds the token that the last place cancels when it is dropped.
#[derive(Clone, Default)]
pub(super) struct DeliveryQueue(Arc<Mutex<Option<CancellationToken>>>);

/// A place in the queue. Dropping it lets the next one go.
pub(super) struct Place {
    previous: Option<CancellationToken>,
    _own: DropGuard,
}

impl DeliveryQueue {
    pub fn join(&self) -> Place {
        let own = CancellationToken::new();
        Place { previous: self.0.lock().replace(own.clone()), _own: own.drop_guard() }
    }
}

impl Place {
    pub async fn reached(&self) {
        if let Some(previous) = &self.previous {
            previous.cancelled().await;
        }
    }
}

/// With no fault, webhooks come in order, and after the replies that were sent before them.
/// `post` gives nothing once there is no application to send to.
pub(super) async fn deliver(
    webhook: Webhook,
    post: impl Fn() -> Option<BoxFuture<'static, Option<u16>>>,
    queue: DeliveryQueue,
    mut place: Place,
    runtime: Runtime,
) {
    let attempt = || async {
        let Some(status) = post() else { return true };
        let status = status.await;
        webhook.seq.map(|webhook| runtime.record(EntryKind::WebhookReply { webhook, status }));
        status.is_some_and(|status| status / 100 == 2)
    };
    place.reached().await;
    if webhook.lost {
        return;
    }
    if let Some(length) = webhook.delay {
        drop(place);
        runtime.inject_delay(length).await;
        place = queue.join();
        place.reached().await;
    }
    runtime.wait_until_quiet().await;
    let mut first = std::pin::pin!(attempt());
    let in_time = tokio::time::timeout(WEBHOOK_ORDER_TIMEOUT, &mut first).await;
    drop(place);
    let mut accepted = match in_time {
        Ok(accepted) => accepted,
        Err(_) => {
            runtime.gave_up(Wait::WebhookReply);
            first.await
        }
    };
    let mut pause = WEBHOOK_RETRY_MIN;
    while !accepted && runtime.sleep(pause).await {
        pause = WEBHOOK_RETRY_MAX.min(pause * 2);
        accepted = attempt().await;
    }
    if webhook.repeated {
        attempt().await;
    }
}
