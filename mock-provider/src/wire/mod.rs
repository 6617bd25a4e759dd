//! Sockets, and the faults that are made of bytes.

mod connection;
mod entrance;
mod listener;
mod reply;
mod request;
mod socket;
mod tls;
mod unread;

use std::sync::Arc;

use scenarios::history::{EntryKind, Notice};

use crate::http_message::{Answer, Incoming};
pub(crate) use entrance::Entrance;
pub use listener::Listener;
pub(crate) use reply::{Outgoing, Piece};
pub(crate) use socket::Peer;
pub use tls::authority_certificate;

/// What stands behind a port.
pub(crate) trait Host: Send + Sync + 'static {
    fn receive(self: Arc<Self>, request: Incoming, peer: Peer) -> impl Future<Output = Outgoing> + Send;

    /// Adds to the history what happened before any request could be handed on.
    fn note(&self, what: EntryKind);

    /// Whether a body that cannot be decompressed is of no use to it.
    fn needs_plain_bodies(&self) -> bool;

    fn note_mishap(&self, text: String) {
        self.note(EntryKind::Notice { about: Notice::Mishap, text });
    }

    /// Refuses what is beyond faultdrill. The application is not to blame, so the run proves nothing.
    fn give_up(&self, status: u16, text: String) -> Answer {
        let answer = refusal(status, &text);
        self.note(EntryKind::Trouble { text });
        answer
    }
}

/// An error of faultdrill's own, which the SDKs are told not to retry.
pub(crate) fn refusal(status: u16, text: &str) -> Answer {
    Answer::error(status, "invalid_request_error", Some("refused_by_faultdrill"), None, text)
        .with_header("x-should-retry", false)
}
