//! Records requests and performs request faults, the same way in front of every endpoint.

mod plan;

use std::io;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
pub use plan::admit;
use plan::{Plan, Treatment};
use scenarios::fault::Fault;
use scenarios::history::{Closer, EntryKind, Outcome, Reply, Seq};
use scenarios::point::Role;
use tokio::sync::mpsc;

use crate::endpoint::{Applied, Endpoint, Handled};
use crate::exchange::Exchange;
use crate::message::{HttpReply, HttpRequest, ReplyError};
use crate::recorder::Recorder;
use crate::runtime::{HeldRequests, Runtime};
use crate::transport::{
    Framing, Handler, Listener, Outgoing, Peer, Relay, ReplyPart, TlsProxy, accept_socket,
};

/// Serves `endpoint` on loopback until the listener is dropped. Port 0 is any free one.
pub fn listen(
    runtime: &Runtime,
    endpoint: Arc<dyn Endpoint>,
    port: u16,
    proxy: Option<TlsProxy<FaultLayer>>,
) -> io::Result<Listener> {
    FaultLayer::new(runtime, endpoint).listen(port, proxy)
}

pub struct FaultLayer {
    runtime: Runtime,
    endpoint: Arc<dyn Endpoint>,
    /// The requests that `commit-late` holds back.
    held: Arc<Mutex<Vec<HeldRequest>>>,
}

type HeldRequest = (Arc<dyn Endpoint>, Exchange);

/// What a transport other than HTTP is to do about an operation.
#[derive(Debug)]
pub enum Answer {
    /// Send the reply, which may be an injected error.
    Reply(HttpReply),
    /// Send half of the reply, and close the connection.
    Cut(HttpReply),
    Close,
    /// Keep the connection open, and never answer.
    Stall,
}

impl Handler for FaultLayer {
    async fn receive(self: Arc<Self>, mut request: HttpRequest, peer: Peer) -> Outgoing {
        self.endpoint.readdress(&mut request);
        if !self.endpoint.relays() {
            return self.serve_to_completion(request, peer.number(), Some(peer)).await;
        }
        Relay::serve(|relay| {
            request.relay = Some(relay);
            self.serve_to_completion(request, peer.number(), Some(peer))
        })
        .await
    }

    async fn receive_message(self: Arc<Self>, message: HttpRequest, connection: u64) {
        let is_operation = self.runtime.with(|state| {
            // What a socket carries after a fault has ended it reaches nobody.
            message.socket.is_some_and(|socket| state.replies.is_open(socket))
                && !self.endpoint.take_media(&message, state)
        });
        if is_operation {
            self.serve_to_completion(message, connection, None).await;
        }
    }

    fn socket_ended(&self, socket: Seq, closed: Option<(Closer, Option<u16>)>) {
        self.runtime.with_endpoints(|state, endpoints| {
            endpoints.disconnected(socket, state);
            if let Some((by, code)) = closed {
                state.recorder.record(EntryKind::SocketClosed { socket, by, code });
            }
        });
    }

    fn connection_number(&self) -> u64 {
        self.runtime.next_connection()
    }

    fn record(&self, what: EntryKind) {
        self.runtime.record(what);
    }

    fn needs_plain_bodies(&self) -> bool {
        self.endpoint.needs_plain_bodies()
    }

    fn error_reply(&self, path: &str, error: &ReplyError<'_>) -> HttpReply {
        self.endpoint.error_reply(path, error)
    }
}

impl HeldRequests for FaultLayer {
    fn apply_all(&self) -> BoxFuture<'_, ()> {
        Box::pin(self.apply_held_before(Seq::MAX))
    }
}

impl FaultLayer {
    /// The runtime holds the layer only weakly, so the transport has to keep it.
    pub fn new(runtime: &Runtime, endpoint: Arc<dyn Endpoint>) -> Arc<Self> {
        let layer = Arc::new(Self { runtime: runtime.clone(), endpoint, held: Arc::default() });
        runtime.register(Arc::downgrade(&layer.endpoint), Arc::downgrade(&layer) as _);
        layer
    }

    /// Serves HTTP on loopback until the listener is dropped. Port 0 is any free one.
    pub fn listen(self: &Arc<Self>, port: u16, proxy: Option<TlsProxy<Self>>) -> io::Result<Listener> {
        Listener::bind(self.clone(), port, proxy)
    }

    /// The same service, for operations that only their own connection can apply. If one is held back,
    /// `endpoint` lives until it has been applied.
    pub fn with_endpoint(&self, endpoint: Arc<dyn Endpoint>) -> Arc<Self> {
        Arc::new(Self { runtime: self.runtime.clone(), endpoint, held: self.held.clone() })
    }

    /// Records, faults and applies one operation of a protocol other than HTTP. Its transport words it as a
    /// request, and the reply has the HTTP status of the same meaning.
    pub async fn submit(self: Arc<Self>, request: HttpRequest, connection: u64) -> Answer {
        match self.serve_to_completion(request, connection, None).await {
            Outgoing::Whole(reply) => Answer::Reply(reply),
            Outgoing::Cut(reply) => Answer::Cut(reply),
            Outgoing::Stall => Answer::Stall,
            Outgoing::Close | Outgoing::Stream(..) | Outgoing::Socket(..) => Answer::Close,
        }
    }

    pub(crate) fn holds_any(&self) -> bool {
        !self.held.lock().is_empty()
    }

    /// Applies the held requests without waiting for a later one.
    pub(crate) fn release_held(self: &Arc<Self>) {
        if self.holds_any() {
            let layer = self.clone();
            self.runtime.spawn(async move { layer.apply_all().await });
        }
    }

    /// A request that has arrived is applied even if its client leaves.
    async fn serve_to_completion(
        self: Arc<Self>,
        request: HttpRequest,
        connection: u64,
        peer: Option<Peer>,
    ) -> Outgoing {
        let runtime = self.runtime.clone();
        let _serving = runtime.traffic().begin_serving();
        runtime.learn_credentials(&request.headers);
        let served = runtime.run_to_completion(async move { self.serve(request, connection, peer).await });
        served.await.unwrap_or_else(|| {
            runtime.record(EntryKind::Trouble { text: "faultdrill failed on a request".to_owned() });
            Outgoing::Close
        })
    }

    async fn serve(&self, request: HttpRequest, connection: u64, peer: Option<Peer>) -> Outgoing {
        if let Some(reply) = self.endpoint.bypass(&request) {
            let Some(reply) = reply.await else { return Outgoing::Close };
            self.runtime.learn_credentials(&reply.headers);
            return Outgoing::Whole(reply);
        }
        let (path, message) = (request.path().to_owned(), request.socket.is_some().then(|| request.clone()));
        let (exchange, mut plan) = match self.admit(request, connection) {
            Ok(admitted) => admitted,
            Err(refusal) => return Outgoing::Whole(*refusal),
        };
        let (traffic, seq) = (self.runtime.traffic(), exchange.seq);
        traffic.count_request();
        if !plan.delay.is_zero() {
            traffic.while_waiting(self.runtime.inject_delay(plan.delay)).await;
        }
        let actions = std::mem::take(&mut plan.actions);
        let _killing = self.runtime.begin_kill(&actions).await;
        let actions = traffic.while_waiting(self.runtime.perform(actions));
        // The application cannot tell a kill before the commit from one after it, and killing first
        // gives it no time to act on the events that the request causes. An MCP server, though, may
        // be the application itself or its child, which has to live to apply the call.
        let mut outgoing;
        if exchange.point.plays(Role::Mcp) || exchange.point.plays(Role::Stdio) {
            outgoing = self.treat(exchange, &plan, peer).await;
            actions.await;
        } else {
            actions.await;
            outgoing = self.treat(exchange, &plan, peer).await;
        }
        self.runtime.with(|state| {
            let entry = reply_entry(seq, &mut outgoing, &plan, &state.recorder);
            state.recorder.record(EntryKind::Reply(entry));
            self.endpoint.finish(seq, &path, outgoing.head_mut());
            if let (Some(message), Outgoing::Whole(reply @ HttpReply { status: 400.., .. })) =
                (&message, &outgoing)
            {
                self.endpoint.refuse_message(message, reply, state);
            }
        });
        if outgoing.head_mut().is_some() {
            self.apply_held_before(seq).await;
        }
        outgoing
    }

    fn admit(&self, request: HttpRequest, connection: u64) -> Result<(Exchange, Plan), Box<HttpReply>> {
        self.runtime.with_endpoints(|state, endpoints| {
            // What can no longer be recorded must not be applied.
            if let Some(text) = state.recorder.overflow() {
                return Err(self.error_reply(request.path(), &ReplyError::refused(503, text)).into());
            }
            let description = self.endpoint.describe(&request, state);
            let (exchange, mut plan) = admit(request, description, connection, state);
            plan.state_faults.drain(..).for_each(|due| endpoints.apply_fault(&due, state));
            Ok((exchange, plan))
        })
    }

    async fn treat(&self, exchange: Exchange, plan: &Plan, peer: Option<Peer>) -> Outgoing {
        let error = || Outgoing::Whole(self.injected_error(&exchange.request, plan.cause.as_ref()));
        if plan.applies_twice {
            self.apply(&exchange, None).await;
        }
        if let Some((socket, ending)) = exchange.request.socket.zip(plan.treatment.ending()) {
            self.runtime.with(|state| state.replies.end_streams(&[socket], ending));
        }
        match plan.treatment {
            Treatment::Close => Outgoing::Close,
            Treatment::Stall => Outgoing::Stall,
            Treatment::Reject => error(),
            Treatment::Hold => {
                self.runtime.record(EntryKind::Held { request: exchange.seq });
                self.held.lock().push((self.endpoint.clone(), exchange));
                Outgoing::Close
            }
            Treatment::LoseReply => {
                self.apply(&exchange, None).await;
                Outgoing::Close
            }
            Treatment::ReplaceReply => {
                self.apply(&exchange, None).await;
                error()
            }
            Treatment::CutReply => match self.apply(&exchange, None).await {
                Outgoing::Whole(reply) | Outgoing::Stream(reply, ..) => Outgoing::Cut(reply),
                Outgoing::Socket(..) => Outgoing::Close,
                outgoing => outgoing,
            },
            Treatment::Normal => self.apply(&exchange, peer).await,
        }
    }

    /// `peer` is the connection that gets the reply.
    async fn apply(&self, exchange: &Exchange, peer: Option<Peer>) -> Outgoing {
        let (sender, mut parts) = mpsc::unbounded_channel();
        let applied = self.runtime.with_endpoints(|state, endpoints| {
            // A turn must not be sent to a stream that the application left before this request.
            endpoints.check_connections(state);
            let applied = self.endpoint.apply(exchange, state);
            match applied {
                _ if exchange.request.socket.is_some() => {}
                Applied::Handled(Handled::Stream(..)) if exchange.reply_lost => {}
                Applied::Handled(Handled::Stream(..) | Handled::Later) => {
                    state.connect(exchange.seq, sender, peer);
                }
                Applied::Handled(Handled::Now(_)) | Applied::Forwarded(_) => {}
            }
            applied
        });
        match applied {
            Applied::Handled(Handled::Now(reply)) => Outgoing::Whole(reply),
            Applied::Handled(_) if exchange.request.socket.is_some() => {
                Outgoing::Whole(HttpReply::empty(200))
            }
            Applied::Handled(Handled::Stream(_, Framing::WebSocket)) => {
                Outgoing::Socket(accept_socket(&exchange.request), exchange.seq, parts)
            }
            Applied::Handled(Handled::Stream(status, framing)) => {
                Outgoing::Stream(HttpReply::bytes(status, framing.content_type(), ""), framing, parts)
            }
            Applied::Handled(Handled::Later) => {
                match self.runtime.traffic().while_waiting(parts.recv()).await {
                    Some(ReplyPart::Whole(reply)) => Outgoing::Whole(*reply),
                    _ => Outgoing::Close,
                }
            }
            Applied::Forwarded(reply) => reply.await.map_or(Outgoing::Close, Outgoing::Whole),
        }
    }

    async fn apply_held_before(&self, request: Seq) {
        let due: Vec<_> = self.held.lock().extract_if(.., |(_, held)| held.seq < request).collect();
        for (endpoint, exchange) in due {
            self.with_endpoint(endpoint).apply(&exchange, None).await;
        }
    }

    fn injected_error(&self, request: &HttpRequest, fault: Option<&Fault>) -> HttpReply {
        let (status, code) = fault.map_or((None, None), |fault| (fault.status, fault.code.as_deref()));
        let mut reply =
            self.error_reply(request.path(), &ReplyError::Injected { status: status.unwrap_or(500), code });
        if let Some(millis) = retry_after_ms(fault) {
            reply.set_header("retry-after", millis.div_ceil(1000).max(1));
            reply.set_header("retry-after-ms", millis);
        }
        reply
    }
}

fn retry_after_ms(fault: Option<&Fault>) -> Option<u64> {
    Some(fault?.retry_after?.0.as_millis() as u64)
}

fn reply_entry(request: Seq, outgoing: &mut Outgoing, plan: &Plan, recorder: &Recorder) -> Reply {
    let cut = matches!(outgoing, Outgoing::Cut(_));
    let Some(reply) = outgoing.head_mut() else { return Reply { request, ..Reply::default() } };
    if cut {
        // A client cannot parse half a body, so it learns nothing from it.
        reply.conversations.clear();
        reply.texts.clear();
    }
    Reply {
        request,
        status: Some(reply.status),
        code: reply.code.as_deref().map(str::to_owned),
        cut,
        // Only HTTP has a place for the hint.
        retry_after_ms: retry_after_ms(plan.cause.as_ref()).filter(|_| reply.code.is_none()),
        outcome: if reply.rejected && !cut {
            Outcome::Rejected
        } else {
            Outcome::of_http(Some(reply.status), cut)
        },
        // Other refusals may pass: a conflict, a lock, a timeout, or something that is not there yet.
        permanent: matches!(reply.status, 400..=403 | 405 | 410 | 413 | 415 | 422) && !reply.temporary,
        unavailable: matches!(reply.status, 429 | 500..),
        conversations: std::mem::take(&mut reply.conversations),
        texts: std::mem::take(&mut reply.texts),
        body: recorder.payload(reply.recorded(cut)),
    }
}
