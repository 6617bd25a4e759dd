//! What a run's one lock guards.

use std::collections::HashMap;

use scenarios::fault::Fault;
use scenarios::history::{Access, EntryKind, Request, Seq};
use scenarios::point::Trait;
use tokio::sync::mpsc::UnboundedSender;

use crate::exchange::{Description, Exchange};
use crate::injector::Injector;
use crate::message::HttpRequest;
use crate::recorder::Recorder;
use crate::replies::Replies;
use crate::transport::{Peer, ReplyPart};

/// It needs no socket and no clock, so a test can drive an endpoint's state machine with it alone.
#[derive(Default)]
pub struct State {
    pub recorder: Recorder,
    pub injector: Injector,
    pub replies: Replies,
    /// For each reply that is still open. There is no peer if a fault will lose the reply.
    connections: HashMap<Seq, (UnboundedSender<ReplyPart>, Option<Peer>)>,
    /// The service and the target of the latest request, if it was a read.
    last_read: Option<(Option<String>, String)>,
}

impl State {
    pub fn new(faults: Vec<Fault>) -> Self {
        Self { injector: Injector::new(faults), ..Self::default() }
    }

    /// Ends all faults.
    pub fn heal(&mut self) {
        self.injector.clear();
        self.recorder.record(EntryKind::Healed);
    }

    /// The application's end of the connection on which `request` is being answered.
    pub fn peer(&self, request: Seq) -> Option<&Peer> {
        self.connections.get(&request)?.1.as_ref()
    }

    /// Records a request. The exchange holds all the faults that are due at it.
    pub(crate) fn record_request(
        &mut self,
        request: HttpRequest,
        mut description: Description,
        connection: u64,
    ) -> Exchange {
        let is_read = Access::of_http(request.method.as_str()) == Access::Read;
        let read = is_read.then(|| (description.point.service.clone(), request.target.clone()));
        description.point = description.point.with(Trait::Reread, is_read && read == self.last_read);
        self.last_read = read;
        let (point, side) = (description.point.clone(), description.side);
        let entry = match self.recorder.keeps_history() {
            true => description.into_entry(&request, connection, &self.recorder),
            // Only the debug log sees it.
            false => Request { point: description.point, ..Request::default() },
        };
        let seq = self.recorder.record(EntryKind::Request(entry));
        let faults = if side { Vec::new() } else { self.injector.due_at(&point) };
        Exchange { seq, request, point, side, reply_lost: false, keeps: None, faults }
    }

    pub(crate) fn connect(&mut self, request: Seq, parts: UnboundedSender<ReplyPart>, peer: Option<Peer>) {
        self.connections.insert(request, (parts, peer));
    }

    /// Hands what the endpoints have written to the connections.
    pub(crate) fn flush(&mut self) {
        for (request, part) in self.replies.take_unsent() {
            let is_last = !matches!(part, ReplyPart::Bytes(_));
            if let Some((parts, _)) = self.connections.get(&request) {
                parts.send(part).ok();
            }
            if is_last {
                self.connections.remove(&request);
            }
        }
    }

    /// The requests whose connections the application has closed, oldest first. The sockets are
    /// asked directly, since the task that would report a close may not have run yet.
    pub(crate) fn take_disconnected(&mut self) -> Vec<Seq> {
        let closed = self
            .connections
            .extract_if(|_, (parts, peer)| parts.is_closed() || peer.as_ref().is_some_and(Peer::has_closed));
        let mut closed: Vec<Seq> = closed.map(|(request, _)| request).collect();
        closed.sort_unstable();
        closed
    }
}
