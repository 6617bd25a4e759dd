//! What a run's one lock guards.

use std::collections::HashMap;

use scenarios::fault::Fault;
use scenarios::history::{Access, Entry, EntryKind, Request, Seq, digest};
use scenarios::point::{Role, Trait};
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
    /// The service, the target and the body's digest of the latest request, if it was a read.
    last_read: Option<(Option<String>, String, String)>,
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

    /// Ends the faults that keep striking, and returns whether there was one.
    pub fn end_outages(&mut self) -> bool {
        let had_outage = self.injector.end_outages(self.recorder.entries());
        if had_outage {
            self.recorder.record(EntryKind::OutageEnded);
        }
        had_outage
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
        let is_read = description.access.unwrap_or(Access::of_http(request.method.as_str())) == Access::Read;
        let read = is_read.then(|| {
            // Each call of a tool has a new id in its body, which its summary leaves out.
            let call = description.point.tool.as_ref().zip(description.summary.as_ref());
            let content =
                call.map_or_else(|| digest(&request.body), |(tool, all)| digest(all.as_bytes()) + tool);
            (description.point.service.clone(), request.target.clone(), content)
        });
        description.point = description.point.with(Trait::Reread, is_read && read == self.last_read);
        self.last_read = read;
        if request.socket.is_none() && !description.point.plays(Role::Socket) {
            description.point.traits.extend(&self.injector.during);
        }
        let (side, vendor) = (description.side, description.vendor);
        let mut entry = match self.recorder.keeps_history() {
            true => description.into_entry(&request, connection, &self.recorder),
            // Only the debug log sees it.
            false => Request { point: description.point, ..Request::default() },
        };
        if is_hedge(&entry, self.recorder.entries()) {
            entry.point = entry.point.with(Trait::Reread, true);
        }
        let point = entry.point.clone();
        let seq = self.recorder.record(EntryKind::Request(entry));
        let faults = if side { Vec::new() } else { self.injector.due_at_vendor(&point, vendor) };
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

/// Whether `request` is a second copy of one that was sent at the same time, on another connection. The
/// mock answers too fast for the two to overlap, so it is told from a retry by there being no cause for one.
fn is_hedge(request: &Request, earlier: &[Entry]) -> bool {
    /// How many other requests may get ahead of a copy.
    const OVERTAKING: usize = 8;
    let (point, to_service) = (&request.point, request.point.service.is_some());
    let leaves_nothing =
        !point.inputs.is_empty() && !point.has(Trait::Appends) && !point.has(Trait::Detached);
    if request.side || !(leaves_nothing || (to_service && request.key.is_some())) {
        return false;
    }
    let causes_a_repeat = |entry: &&Entry| match entry.what {
        EntryKind::Fault { .. } | EntryKind::Attempt { .. } => true,
        EntryKind::Call(_) => to_service,
        _ => false,
    };
    let since = earlier.iter().rev().take_while(|entry| !causes_a_repeat(entry));
    let requests = since.filter_map(|entry| match &entry.what {
        EntryKind::Request(first) => Some(first),
        _ => None,
    });
    requests.take(OVERTAKING).any(|first| {
        first.is_same_as(request)
            && first.key == request.key
            && first.operation.connection != request.operation.connection
    })
}
