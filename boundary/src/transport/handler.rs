//! What a port hands its requests to.

use std::sync::Arc;

use scenarios::history::{Closer, EntryKind, Notice, Seq};

use super::reply::Outgoing;
use super::socket::Peer;
use crate::message::{HttpReply, HttpRequest, ReplyError};

pub(crate) trait Handler: Send + Sync + 'static {
    fn receive(self: Arc<Self>, request: HttpRequest, peer: Peer) -> impl Future<Output = Outgoing> + Send;

    /// Takes a message on a WebSocket. Whatever answers it comes through the socket's parts.
    fn receive_message(
        self: Arc<Self>,
        message: HttpRequest,
        connection: u64,
    ) -> impl Future<Output = ()> + Send;

    /// A WebSocket carries nothing more. `closed` is who closed it and with which code, unless it has stalled.
    fn socket_ended(&self, socket: Seq, closed: Option<(Closer, Option<u16>)>);

    /// The number of a connection that has just been accepted.
    fn connection_number(&self) -> u64;

    /// Adds to the history what happened outside any request that was handed on.
    fn record(&self, what: EntryKind);

    /// Whether a body that cannot be decompressed must be refused.
    fn needs_plain_bodies(&self) -> bool;

    fn error_reply(&self, path: &str, error: &ReplyError<'_>) -> HttpReply;

    fn record_mishap(&self, text: String) {
        self.record(EntryKind::Notice { about: Notice::Mishap, text });
    }

    /// Refuses what is beyond faultdrill's limits. The application is not to blame, so the run proves nothing.
    fn refuse_over_limit(&self, path: &str, status: u16, text: String) -> HttpReply {
        let reply = self.error_reply(path, &ReplyError::refused(status, &text));
        self.record(EntryKind::Trouble { text });
        reply
    }
}
