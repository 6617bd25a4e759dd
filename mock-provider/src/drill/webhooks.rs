//! The delivery of webhooks: in order, and at least once.

use std::time::Duration;

use scenarios::fault::Kind;
use scenarios::history::EntryKind;
use tokio_util::sync::CancellationToken;

use super::Drill;
use crate::stage::Parcel;

/// A handler that takes longer than this holds up no later webhook.
const HEAD_START: Duration = Duration::from_secs(1);
const FIRST_RETRY: Duration = Duration::from_millis(50);
const LATEST_RETRY: Duration = Duration::from_secs(1);

/// A place in the order of deliveries. Dropping it lets the next one go.
pub(super) struct Ticket {
    previous: CancellationToken,
    own: CancellationToken,
}

impl Ticket {
    /// Queues behind `last`, which becomes this one.
    pub fn after(last: &mut Option<CancellationToken>) -> Self {
        let own = CancellationToken::new();
        let previous = last.replace(own.clone()).unwrap_or_else(|| {
            let nobody = CancellationToken::new();
            nobody.cancel();
            nobody
        });
        Self { previous, own }
    }

    pub async fn called(&self) {
        self.previous.cancelled().await;
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.own.cancel();
    }
}

impl Drill {
    /// On a good day webhooks come in order, and after the replies that were sent before them.
    pub(super) async fn deliver(self, parcel: Parcel, mut ticket: Ticket) {
        let has = |kind| parcel.faults.iter().any(|fault| fault.kind == kind);
        ticket.called().await;
        // The real service would try again, so this stands for a receiver that it has given up on.
        if has(Kind::Refuse) {
            return;
        }
        if let Some(length) = parcel.faults.iter().find_map(|fault| fault.length) {
            drop(ticket);
            self.delay(length.0).await;
            ticket = self.ticket();
            ticket.called().await;
        }
        self.quiet().await;
        let mut first = std::pin::pin!(self.try_once(&parcel));
        let answer = tokio::time::timeout(HEAD_START, &mut first).await;
        drop(ticket);
        let mut accepted = match answer {
            Ok(accepted) => accepted,
            Err(_) => first.await,
        };
        let mut pause = FIRST_RETRY;
        while !accepted && self.pause(pause).await {
            pause = LATEST_RETRY.min(pause * 2);
            accepted = self.try_once(&parcel).await;
        }
        if has(Kind::Redeliver) {
            self.try_once(&parcel).await;
        }
    }

    fn ticket(&self) -> Ticket {
        self.with_core(|core| Ticket::after(&mut core.last_ticket))
    }

    async fn try_once(&self, parcel: &Parcel) -> bool {
        let Some(director) = self.director() else { return true };
        let status = director.post(parcel.id.clone(), parcel.body.clone()).await;
        if let Some(webhook) = parcel.seq {
            self.record(EntryKind::WebhookReply { webhook, status });
        }
        status.is_some_and(|status| status / 100 == 2)
    }
}
