use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::SystemTime;

use boundary::{
    Applied, Backend, Description, DueFault, EffectIndex, Endpoint, Exchange, FaultLayer, HttpReply,
    HttpRequest, Listener, ReplyError, Runtime, ServiceWrite, State, TlsProxy,
};
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use scenarios::config::Provider as Settings;
use scenarios::history::Seq;
use scenarios::point::Point;
use scenarios::script::Script;

use super::cors;
use super::tasks::{Callouts, TaskRunner};
use crate::provider::{Provider, addressed_vendor, has_vendor, vendor_of};
use crate::task::Wake;
use crate::voice::Line;

/// One run's provider. Its own lock is only ever taken after the runtime's, or alone.
pub struct ProviderServer {
    runtime: Runtime,
    provider: Mutex<Provider>,
    tasks: TaskRunner,
    /// Served beside the provider, under its name and with no fault or record.
    control: Mutex<Option<Arc<dyn Backend>>>,
    serves_pages: AtomicBool,
    layer: Mutex<Weak<FaultLayer>>,
}

impl ProviderServer {
    /// `seed` fixes every id.
    pub fn new(runtime: &Runtime, script: Script, seed: u64) -> Arc<Self> {
        let began = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Arc::new_cyclic(|server: &Weak<Self>| {
            // Weak, since a timer must not keep a finished run in memory.
            let server = server.clone();
            let wake = move |wake: &Wake| server.upgrade().into_iter().for_each(|server| server.wake(wake));
            Self {
                runtime: runtime.clone(),
                provider: Mutex::new(Provider::new(script, seed, began)),
                tasks: TaskRunner::new(runtime.clone(), Arc::new(wake)),
                control: Mutex::default(),
                serves_pages: AtomicBool::new(false),
                layer: Mutex::default(),
            }
        })
    }

    /// Serves on loopback until the listener is dropped. Port 0 is any free one. The port is also an
    /// HTTPS server and a proxy, if `settings` say so.
    pub fn listen(self: &Arc<Self>, settings: &Settings, port: u16) -> io::Result<Listener> {
        let layer = FaultLayer::new(&self.runtime, self.clone());
        *self.layer.lock() = Arc::downgrade(&layer);
        layer.listen(port, TlsProxy::of_provider(settings)?)
    }

    /// The fault layer in front of it, for as long as it listens.
    pub fn layer(&self) -> Option<Arc<FaultLayer>> {
        self.layer.lock().upgrade()
    }

    pub fn runtime(&self) -> &Runtime {
        &self.runtime
    }

    pub fn set_control(&self, control: Arc<dyn Backend>) {
        *self.control.lock() = Some(control);
    }

    /// Lets any web page call the vendors' routes. Only for a provider that makes no calls of its own,
    /// since a request can name an MCP server at any address.
    pub fn allow_web_pages(&self) {
        self.serves_pages.store(true, Ordering::Relaxed);
    }

    /// No vendor owns the control routes.
    fn serves_pages_at(&self, path: &str) -> bool {
        self.serves_pages.load(Ordering::Relaxed) && has_vendor(path)
    }

    /// For a script that names the provider's own address, which is known only once it listens.
    pub fn set_script(&self, script: Script) {
        self.provider.lock().model.script = script;
    }

    pub fn set_callouts(&self, callouts: Weak<dyn Callouts>, sends_webhooks: bool) {
        self.tasks.set_callouts(callouts);
        self.provider.lock().sends_webhooks = sends_webhooks;
    }

    /// Has the user of a voice session say `line`, until [`Self::remove_line`]. A provider that is never given
    /// one has the user say the first task's message in each session.
    pub fn add_line(&self, line: Line) {
        self.runtime.with(|state| self.update(state, |provider, state| provider.add_line(line, state)));
    }

    pub fn remove_line(&self, ask: Seq) {
        self.provider.lock().caller.remove(ask);
    }

    fn wake(&self, wake: &Wake) {
        self.runtime
            .check_connections(|state| self.update(state, |provider, state| provider.wake(wake, state)));
    }

    /// Does `work` on the provider, and starts the tasks that it leaves.
    fn update<T>(&self, state: &mut State, work: impl FnOnce(&mut Provider, &mut State) -> T) -> T {
        let mut provider = self.provider.lock();
        let result = work(&mut provider, state);
        provider.take_tasks().into_iter().for_each(|task| self.tasks.start(task, state));
        result
    }
}

impl Endpoint for ProviderServer {
    fn readdress(&self, request: &mut HttpRequest) {
        if let Some(vendor) = addressed_vendor(request) {
            request.target.insert_str(0, &vendor.base_url(""));
        }
    }

    fn describe(&self, request: &HttpRequest, state: &mut State) -> Description {
        self.provider.lock().describe(request, state)
    }

    fn apply<'a>(&'a self, exchange: &'a Exchange, state: &mut State) -> Applied<'a> {
        Applied::Handled(self.update(state, |provider, state| provider.handle(exchange, state)))
    }

    fn error_reply(&self, path: &str, error: &ReplyError<'_>) -> HttpReply {
        let mut reply = vendor_of(path).error_reply(error);
        // A request that is refused as it is read never comes to `finish`.
        if self.serves_pages_at(path) {
            cors::allow(&mut reply);
        }
        reply
    }

    fn bypass<'a>(&'a self, request: &'a HttpRequest) -> Option<BoxFuture<'a, Option<HttpReply>>> {
        let is_addressed =
            |control: &&Arc<dyn Backend>| request.path().split('/').nth(1) == Some(control.name());
        if let Some(control) = self.control.lock().as_ref().filter(is_addressed).cloned() {
            return Some(Box::pin(async move { control.apply(request).await.ok() }));
        }
        let preflight = cors::preflight_reply(request).filter(|_| self.serves_pages_at(request.path()));
        let reply = preflight.or_else(|| vendor_of(request.path()).bypass(request))?;
        Some(Box::pin(async { Some(reply) }))
    }

    fn take_media(&self, message: &HttpRequest, state: &mut State) -> bool {
        self.update(state, |provider, state| provider.take_media(message, state))
    }

    fn refuse_message(&self, message: &HttpRequest, reply: &HttpReply, state: &mut State) {
        self.update(state, |provider, state| provider.refuse_message(message, reply, state));
    }

    fn needs_plain_bodies(&self) -> bool {
        true
    }

    fn finish(&self, request: Seq, path: &str, mut reply: Option<&mut HttpReply>) {
        reply.as_deref_mut().filter(|_| self.serves_pages_at(path)).into_iter().for_each(cors::allow);
        self.provider.lock().finish(request, path, reply);
    }

    fn apply_fault(&self, due: &DueFault, state: &mut State) {
        self.update(state, |provider, state| provider.apply_fault(due, state));
    }

    fn describe_mark(&self, point: Point) -> Point {
        self.provider.lock().describe_mark(point)
    }

    fn disconnected(&self, request: Seq, state: &mut State) {
        self.update(state, |provider, state| provider.disconnected(request, state));
    }

    fn settle(&self, state: &mut State) {
        self.update(state, Provider::settle);
    }
}

impl EffectIndex for ProviderServer {
    fn effect_of(&self, write: &ServiceWrite<'_>) -> Option<String> {
        self.provider.lock().model.effect_of_write(write)
    }

    fn undone_by(&self, write: &ServiceWrite<'_>) -> Vec<String> {
        self.provider.lock().model.undone_by_write(write)
    }

    fn is_counted(&self, effect: &str) -> bool {
        self.provider
            .lock()
            .model
            .script
            .effects()
            .any(|each| each.id == effect && each.effect.count.is_some())
    }
}
