//! A provider with a clock and tasks around it. One lock orders decision, commit and history.

mod traffic;

use std::collections::HashMap;
use std::io;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};
use std::time::{Duration, Instant, SystemTime};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use scenarios::config::Provider as Settings;
use scenarios::fault::{Family, Fault, Kind};
use scenarios::history::{Entry, Happening, Seq};
use scenarios::point::{Boundary, Point, Role};
use scenarios::script::Script;
use scenarios::secrets::Secrets;
use tokio::sync::{RwLock, mpsc};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing::Instrument;

use crate::fault_layer::{Backend, Gate, Target};
use crate::http_message::Exchange;
use crate::mcp::{McpRequest, McpResult};
use crate::provider::{Handled, Provider};
use crate::stage::{Curtain, Output};
use crate::webhooks::Ticket;
use crate::wire::{Entrance, Listener, Peer, Piece};
use traffic::Traffic;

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

/// The way to a connection whose reply is still open.
struct Outlet {
    pieces: mpsc::UnboundedSender<Piece>,
    peer: Option<Peer>,
}

struct Core {
    provider: Provider,
    outlets: HashMap<Seq, Outlet>,
    director: Option<Weak<dyn Director>>,
    gates: Vec<Weak<Gate>>,
    injected_wait: Duration,
    /// The latest place in the order of webhooks.
    last_ticket: Option<CancellationToken>,
    watcher: Option<Watcher>,
}

type Watcher = Box<dyn Fn(&[Entry]) + Send>;

struct Shared {
    core: Mutex<Core>,
    began: Instant,
    /// Read-held from a kill until the request that it struck has been applied.
    acting: RwLock<()>,
    requests: TaskTracker,
    traffic: Traffic,
    settling: CancellationToken,
    span: tracing::Span,
    secrets: OnceLock<Secrets>,
}

/// One run's provider, faults and history. Clones share them.
#[derive(Clone)]
pub struct Drill(Arc<Shared>);

impl Drill {
    pub fn new(script: Script, faults: Vec<Fault>, seed: u64) -> Self {
        let unix_time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let core = Core {
            provider: Provider::new(script, faults, seed, unix_time),
            outlets: HashMap::new(),
            director: None,
            gates: Vec::new(),
            injected_wait: Duration::ZERO,
            last_ticket: None,
            watcher: None,
        };
        Self(Arc::new(Shared {
            core: Mutex::new(core),
            began: Instant::now(),
            acting: RwLock::new(()),
            requests: TaskTracker::new(),
            traffic: Traffic::default(),
            settling: CancellationToken::new(),
            span: tracing::Span::current(),
            secrets: OnceLock::new(),
        }))
    }

    /// From here on, the credentials that pass are added to `secrets`, and the log masks them all.
    pub fn guard(&self, secrets: &Secrets) {
        self.0.secrets.get_or_init(|| secrets.clone());
        self.with(|provider| provider.guard(secrets.clone()));
    }

    pub fn secrets(&self) -> Secrets {
        self.0.secrets.get().cloned().unwrap_or_default()
    }

    pub(crate) fn learn_credentials(&self, headers: &http::HeaderMap) {
        let Some(secrets) = self.0.secrets.get() else { return };
        for (name, value) in headers {
            secrets.learn_header(name.as_str(), &String::from_utf8_lossy(value.as_bytes()));
        }
    }

    pub fn set_director(&self, director: Weak<dyn Director>) {
        self.with_core(|core| core.director = Some(director));
    }

    /// Shows `watcher` the history so far after each change, under the lock and before anything
    /// of that change has been sent.
    pub fn watch(&self, watcher: impl Fn(&[Entry]) + Send + 'static) {
        self.with_core(|core| core.watcher = Some(Box::new(watcher)));
    }

    /// Serves the provider on a free loopback port, until the listener is dropped.
    /// The port is also an HTTPS server and a proxy, if `settings` say so.
    pub fn serve_provider(&self, settings: &Settings) -> io::Result<Listener> {
        self.listen(Gate::new(self.clone(), Target::Provider), 0, Entrance::new(settings, self)?)
    }

    /// Serves the provider on `port`, and `control` beside it, under its name and with no fault or record.
    pub fn serve_controlled(
        &self,
        settings: &Settings,
        port: u16,
        control: Arc<dyn Backend>,
    ) -> io::Result<Listener> {
        self.listen(
            Gate::new(self.clone(), Target::Provider).with_control(control),
            port,
            Entrance::new(settings, self)?,
        )
    }

    /// Serves `backend` behind the same faults as the provider.
    pub fn serve_backend(&self, backend: Arc<dyn Backend>) -> io::Result<Listener> {
        self.serve(Target::Service(backend))
    }

    /// Serves `backend` with no fault and no record, for probes.
    pub fn serve_unobserved(&self, backend: Arc<dyn Backend>) -> io::Result<Listener> {
        self.serve(Target::Unobserved(backend))
    }

    /// Serves the way to an MCP server, on which a call is the point `point`.
    pub fn serve_mcp(&self, server: Arc<dyn Backend>, point: Option<Point>) -> io::Result<Listener> {
        self.serve(Target::Mcp(server, point))
    }

    fn serve(&self, target: Target) -> io::Result<Listener> {
        self.listen(Gate::new(self.clone(), target), 0, None)
    }

    fn listen(&self, gate: Gate, port: u16, entrance: Option<Entrance>) -> io::Result<Listener> {
        let gate = Arc::new(gate);
        self.with_core(|core| core.gates.push(Arc::downgrade(&gate)));
        Listener::bind(gate, port, entrance)
    }

    /// Works on the provider under the lock, then carries out what it asked for.
    pub fn with<T>(&self, work: impl FnOnce(&mut Provider) -> T) -> T {
        self.with_core(|core| work(&mut core.provider))
    }

    pub fn record(&self, what: Happening) -> Seq {
        self.with(|provider| provider.record(what))
    }

    /// Passes a point on the user's side.
    pub async fn mark(&self, role: Role) {
        let faults = self.with(|provider| provider.mark(role));
        self.act(&faults, Boundary::User).await;
    }

    /// How long `delay` faults have made the application wait so far.
    pub fn injected_wait(&self) -> Duration {
        self.with_core(|core| core.injected_wait)
    }

    /// Leaves a wait of our own making out of the application's deadline.
    pub fn excuse(&self, wait: Duration) {
        self.with_core(|core| core.injected_wait += wait);
    }

    /// Takes note of the connections that have been closed.
    pub fn look_at_connections(&self) {
        self.with_core(Core::notice_disconnects);
    }

    /// Waits until a kill, and whatever it interrupted, has run its course.
    pub async fn calm(&self) {
        drop(self.0.acting.write().await);
    }

    /// Lands held work, waits for requests in flight and lets the turns run on.
    pub async fn settle(&self) {
        self.0.settling.cancel();
        self.with(Provider::settle);
        self.0.requests.close();
        self.0.requests.wait().await;
        for gate in self.with_core(|core| core.gates.clone()).iter().filter_map(Weak::upgrade) {
            gate.land(Seq::MAX).await;
        }
        self.with(Provider::settle);
    }

    pub(crate) fn spawn_request<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> tokio::task::JoinHandle<T> {
        self.0.requests.spawn(work.instrument(self.0.span.clone()))
    }

    /// Does `work` to its end even if the caller is dropped. Most requests never wait, and are
    /// spared a task of their own.
    pub(crate) async fn see_through<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> Option<T> {
        let _in_flight = self.0.requests.token();
        let mut work = Box::pin(AssertUnwindSafe(work).catch_unwind());
        match self.0.span.in_scope(|| work.as_mut().now_or_never()) {
            Some(done) => done.ok(),
            None => self.spawn_request(work).await.ok()?.ok(),
        }
    }

    pub(crate) async fn delay(&self, length: Duration) {
        self.excuse(length);
        self.pause(length).await;
    }

    /// Returns false if settling cut it short.
    pub(crate) async fn pause(&self, length: Duration) -> bool {
        self.0.settling.run_until_cancelled(tokio::time::sleep(length)).await.is_some()
    }

    pub(crate) fn director(&self) -> Option<Arc<dyn Director>> {
        self.with_core(|core| core.director.as_ref().and_then(Weak::upgrade))
    }

    pub(crate) fn ticket(&self) -> Ticket {
        self.with_core(|core| Ticket::after(&mut core.last_ticket))
    }

    pub(crate) async fn begin_acting(&self) -> tokio::sync::RwLockReadGuard<'_, ()> {
        self.0.acting.read().await
    }

    pub(crate) async fn act(&self, faults: &[Fault], at: Boundary) {
        for fault in
            faults.iter().filter(|fault| matches!(fault.kind.family(), Family::Application | Family::User))
        {
            if let Some(director) = self.director() {
                director.act(fault.clone(), at).await;
            }
        }
    }

    /// Applies a request to the provider. The rest of a reply that is not whole comes in pieces.
    pub(crate) fn handle(
        &self,
        exchange: &Exchange,
        peer: Option<Peer>,
    ) -> (Handled, mpsc::UnboundedReceiver<Piece>) {
        let (pieces, receiver) = mpsc::unbounded_channel();
        let handled = self.with_core(|core| {
            core.notice_disconnects();
            let handled = core.provider.handle(exchange);
            match handled {
                Handled::Now(_) => {}
                Handled::Stream(_) if exchange.deaf => {}
                _ => drop(core.outlets.insert(exchange.seq, Outlet { pieces, peer })),
            }
            handled
        });
        (handled, receiver)
    }

    fn with_core<T>(&self, work: impl FnOnce(&mut Core) -> T) -> T {
        let _span = self.0.span.enter();
        let mut core = self.0.core.lock().unwrap_or_else(PoisonError::into_inner);
        core.provider.set_time(self.0.began.elapsed());
        let result = work(&mut core);
        let outputs = core.provider.take_outputs();
        core.watcher.iter().for_each(|watcher| watcher(core.provider.entries()));
        core.provider.tidy();
        for output in outputs {
            self.carry_out(output, &mut core);
        }
        result
    }

    fn carry_out(&self, output: Output, core: &mut Core) {
        let outlets = &mut core.outlets;
        let deliver = |outlet: Option<&Outlet>, piece| outlet.map(|outlet| outlet.pieces.send(piece));
        match output {
            Output::Frames(stream, bytes) => drop(deliver(outlets.get(&stream), Piece::Bytes(bytes))),
            Output::End(stream, ending) => {
                drop(deliver(outlets.remove(&stream).as_ref(), Piece::End(ending)))
            }
            Output::Reply(request, answer) => {
                drop(deliver(outlets.remove(&request).as_ref(), Piece::Whole(answer)))
            }
            Output::After(wait, wake) => {
                // A timer must not keep a finished run in memory.
                let shared = Arc::downgrade(&self.0);
                tokio::spawn(async move {
                    tokio::time::sleep(wait).await;
                    if let Some(shared) = shared.upgrade() {
                        Self(shared).wake(&wake);
                    }
                });
            }
            Output::IfRead(streams, linger, wake) => {
                for peer in streams.iter().filter_map(|stream| outlets.get(stream)?.peer.clone()) {
                    let (shared, wake, read) =
                        (Arc::downgrade(&self.0), wake.clone(), peer.clone().reads_on());
                    tokio::spawn(async move {
                        if tokio::time::timeout(Curtain::PATIENCE, read).await != Ok(true) {
                            return;
                        }
                        if !linger.is_zero() {
                            tokio::time::sleep(linger).await;
                        }
                        if let Some(shared) = shared.upgrade().filter(|_| !peer.has_left()) {
                            Self(shared).wake(&wake);
                        }
                    });
                }
            }
            Output::WhenQuiet(wake) => {
                let (drill, ticket) = (self.clone(), Ticket::after(&mut core.last_ticket));
                self.spawn_request(async move {
                    ticket.called().await;
                    drop(ticket);
                    drill.quiet().await;
                    drill.wake(&wake);
                });
            }
            Output::Webhook(parcel) => {
                self.spawn_request(self.clone().deliver(parcel, Ticket::after(&mut core.last_ticket)));
            }
            Output::Mcp(request, id) => {
                let drill = self.clone();
                self.spawn_request(async move {
                    let result = match drill.director() {
                        Some(director) => director.mcp(*request).await,
                        None => Err("this mock makes no MCP calls".to_owned()),
                    };
                    drill.wake(&crate::stage::Wake::Mcp { id, result });
                });
            }
            Output::Act(faults, wake) => {
                let drill = self.clone();
                self.spawn_request(async move {
                    let _acting = match faults.iter().any(|fault| fault.kind == Kind::KillApp) {
                        true => Some(drill.begin_acting().await),
                        false => None,
                    };
                    drill.act(&faults, Boundary::Event).await;
                    drill.wake(&wake);
                });
            }
        }
    }

    fn wake(&self, wake: &crate::stage::Wake) {
        self.with_core(|core| {
            core.notice_disconnects();
            core.provider.wake(wake);
        });
    }
}

impl Core {
    /// Asks the sockets themselves, since the task that would report a close may not have run yet,
    /// and a turn must not play to a stream that the application left before its next request.
    fn notice_disconnects(&mut self) {
        let gone =
            |outlet: &Outlet| outlet.pieces.is_closed() || outlet.peer.as_ref().is_some_and(Peer::has_left);
        let mut closed: Vec<Seq> =
            self.outlets.extract_if(|_, outlet| gone(outlet)).map(|(seq, _)| seq).collect();
        closed.sort_unstable();
        closed.into_iter().for_each(|request| self.provider.disconnected(request));
    }
}
