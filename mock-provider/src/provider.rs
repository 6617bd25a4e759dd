//! The provider as one state machine: it routes each request to its vendor's protocols.

use std::time::Duration;

use boundary::timing::{DEFAULT_RETRY_AFTER, SHORT_RETRY_HINTS};
use boundary::{Description, DueFault, Exchange, Handled, HttpReply, HttpRequest, ReplyError, State};
use scenarios::config::OtherVendor;
use scenarios::fault::Performer;
use scenarios::history::{Notice, Seq};
use scenarios::point::{Point, Trait};
use scenarios::script::Script;

use crate::VENDORS;
use crate::context::{Context, Outbox};
use crate::model::Model;
use crate::protocol::Protocol;
use crate::store::{Containers, Ids, StoredFiles, VectorStores, Workspaces};
use crate::task::{Task, Wake};
use crate::vendor::Vendor;
use crate::voice::{Caller, Line};

/// A mock that serves without end ages its state each time that writes have added this much.
const AGE_AFTER_BYTES: usize = 32 * 1024 * 1024;
/// What a write stores besides its body.
const WRITE_OVERHEAD_BYTES: usize = 1024;

/// Each with its vendor's place in [`VENDORS`].
type Protocols = [(usize, Box<dyn Protocol>)];

pub struct Provider {
    protocols: Box<Protocols>,
    pub(crate) model: Model,
    ids: Ids,
    workspaces: Workspaces,
    containers: Containers,
    files: StoredFiles,
    vector_stores: VectorStores,
    pub(crate) caller: Caller,
    outbox: Outbox,
    /// The Unix time at which the run began.
    began: Duration,
    pub(crate) sends_webhooks: bool,
    /// How many replies have had the default one.
    retry_hints: u32,
}

fn vendor_index(path: &str) -> usize {
    VENDORS.iter().position(|vendor| vendor.owns(path)).unwrap_or(0)
}

pub(crate) fn has_vendor(path: &str) -> bool {
    VENDORS.iter().any(|vendor| vendor.owns(path))
}

pub(crate) fn vendor_of(path: &str) -> &'static dyn Vendor {
    VENDORS[vendor_index(path)]
}

/// The vendor whose real host a request is addressed to, if that has a prefix here.
pub(crate) fn addressed_vendor(request: &HttpRequest) -> Option<OtherVendor> {
    let host = request.header("host")?.split(':').next()?;
    let vendor =
        VENDORS.iter().find(|vendor| vendor.hosts().iter().any(|own| own.eq_ignore_ascii_case(host)))?;
    // They also serve OpenAI's Chat Completions.
    vendor.other().filter(|_| !request.path().ends_with("/chat/completions"))
}

fn serving<'a>(
    request: &HttpRequest,
    protocols: &'a mut Protocols,
) -> impl Iterator<Item = &'a mut Box<dyn Protocol>> + use<'a> {
    let wanted = vendor_index(request.path());
    protocols.iter_mut().filter(move |(vendor, _)| *vendor == wanted).map(|(_, protocol)| protocol)
}

impl Provider {
    /// `seed` fixes every id, and `began` is the Unix time at which the run begins.
    pub fn new(script: Script, seed: u64, began: Duration) -> Self {
        let mut shared = http::Extensions::new();
        let protocols = VENDORS.iter().enumerate().flat_map(|(index, vendor)| {
            vendor.protocols(&mut shared).into_iter().map(move |protocol| (index, protocol))
        });
        Self {
            protocols: protocols.collect(),
            model: Model::new(script),
            ids: Ids::new(seed),
            workspaces: Workspaces::default(),
            containers: Containers::default(),
            files: StoredFiles::default(),
            vector_stores: VectorStores::default(),
            caller: Caller::default(),
            outbox: Outbox::default(),
            began,
            sends_webhooks: false,
            retry_hints: 0,
        }
    }

    /// Records and applies a request with no socket, for tests. A request fault can only lose the reply.
    pub fn receive(&mut self, request: HttpRequest, state: &mut State) -> (Exchange, Handled) {
        let description = self.describe(&request, state);
        let (exchange, plan) = boundary::admit(request, description, 1, state);
        plan.state_faults.iter().for_each(|due| self.apply_fault(due, state));
        let handled = self.handle(&exchange, state);
        if let (Some(_), Handled::Now(error @ HttpReply { status: 400.., .. })) =
            (exchange.request.socket, &handled)
        {
            self.refuse_message(&exchange.request, error, state);
        }
        (exchange, handled)
    }

    pub fn take_media(&mut self, message: &HttpRequest, state: &mut State) -> bool {
        self.with_context(state, |protocols, context| {
            serving(message, protocols).any(|protocol| protocol.take_media(message, context))
        })
    }

    pub(crate) fn refuse_message(&mut self, message: &HttpRequest, error: &HttpReply, state: &mut State) {
        self.with_context(state, |protocols, context| {
            serving(message, protocols).for_each(|protocol| protocol.refuse_message(message, error, context));
        });
    }

    /// Gives the user of a voice session something to say.
    pub fn add_line(&mut self, line: Line, state: &mut State) {
        self.with_context(state, |_, context| {
            let timer = context.caller.add(line, context.recorder);
            context.outbox.tasks.extend(timer);
        });
        if self.caller.has_session() {
            self.wake(&Caller::wake(), state);
        }
    }

    pub(crate) fn describe(&mut self, request: &HttpRequest, state: &mut State) -> Description {
        if !state.injector.is_empty() {
            self.model.note_faulted_calls(&state.recorder);
        }
        let described = self.with_context(state, |protocols, context| {
            serving(request, protocols).find_map(|protocol| protocol.describe(request, context))
        });
        let vendor = Some(vendor_index(request.path()));
        Description { vendor, ..described.unwrap_or_else(|| Description::generic(request)) }
    }

    pub(crate) fn handle(&mut self, exchange: &Exchange, state: &mut State) -> Handled {
        let request = &exchange.request;
        self.with_context(state, |protocols, context| {
            if !context.recorder.keeps_history() && (request.method == "POST" || request.socket.is_some()) {
                age_if_full(request.body.len() + WRITE_OVERHEAD_BYTES, protocols, context);
            }
            exchange.faults.iter().for_each(|due| apply_fault(due, Some(exchange), protocols, context));
            let handled = serving(request, protocols).find_map(|protocol| protocol.handle(exchange, context));
            handled.unwrap_or_else(|| Handled::Now(unknown_route(request, context)))
        })
    }

    /// Performs a fault that is due outside the provider's own turns, if it is the provider's.
    pub(crate) fn apply_fault(&mut self, due: &DueFault, state: &mut State) {
        self.with_context(state, |protocols, context| apply_fault(due, None, protocols, context));
    }

    pub fn wake(&mut self, wake: &Wake, state: &mut State) {
        self.for_each(state, |protocol, context| protocol.wake(wake, context));
    }

    pub fn disconnected(&mut self, request: Seq, state: &mut State) {
        self.for_each(state, |protocol, context| protocol.disconnected(request, context));
    }

    pub fn settle(&mut self, state: &mut State) {
        self.for_each(state, |protocol, context| protocol.settle(context));
    }

    pub fn take_tasks(&mut self) -> Vec<Task> {
        std::mem::take(&mut self.outbox.tasks)
    }

    pub(crate) fn describe_mark(&self, point: Point) -> Point {
        let point = point.with(Trait::Container, self.containers.any_alive());
        self.protocols.iter().fold(point, |point, (_, protocol)| protocol.describe_mark(point))
    }

    /// Gives the reply to `request`, if it has one, the headers of its protocol and its vendor.
    pub(crate) fn finish(&mut self, request: Seq, path: &str, mut reply: Option<&mut HttpReply>) {
        for (_, name, value) in self.outbox.headers.extract_if(.., |(of, ..)| *of == request) {
            reply.iter_mut().for_each(|reply| reply.set_header(name, &value));
        }
        let Some(reply) = reply else { return };
        vendor_of(path).finish_reply(reply, path, &mut self.ids);
        // A fault's own hint comes in both headers.
        if reply.headers.contains_key("retry-after-ms") && !reply.headers.contains_key("retry-after") {
            self.retry_hints = self.retry_hints.saturating_add(1);
            if self.retry_hints > SHORT_RETRY_HINTS {
                reply.set_header("retry-after-ms", 10 * DEFAULT_RETRY_AFTER.as_millis());
            }
        }
    }

    fn for_each(&mut self, state: &mut State, work: impl Fn(&mut dyn Protocol, &mut Context<'_>)) {
        self.with_context(state, |protocols, context| {
            protocols.iter_mut().for_each(|(_, protocol)| work(protocol.as_mut(), context));
        });
    }

    fn with_context<T>(
        &mut self,
        state: &mut State,
        work: impl FnOnce(&mut Protocols, &mut Context<'_>) -> T,
    ) -> T {
        let now = self.began + state.recorder.now;
        let mut context = Context {
            now,
            unix_time: now.as_secs(),
            recorder: &mut state.recorder,
            injector: &mut state.injector,
            replies: &mut state.replies,
            model: &mut self.model,
            ids: &mut self.ids,
            workspaces: &mut self.workspaces,
            containers: &mut self.containers,
            files: &mut self.files,
            vector_stores: &mut self.vector_stores,
            caller: &mut self.caller,
            outbox: &mut self.outbox,
            sends_webhooks: self.sends_webhooks,
            hurry: None,
        };
        let result = work(&mut self.protocols, &mut context);
        context.injector.during = context.caller.traits(context.replies);
        for text in context.model.off_script.drain(..) {
            context.recorder.notice(Notice::OffScript, text);
        }
        if std::mem::take(&mut context.outbox.forget) {
            self.protocols.iter_mut().for_each(|(_, protocol)| protocol.forget(&mut context));
        }
        result
    }
}

fn apply_fault(
    due: &DueFault,
    exchange: Option<&Exchange>,
    protocols: &mut Protocols,
    context: &mut Context<'_>,
) {
    match due.performer() {
        Performer::Protocol(fault) => {
            protocols
                .iter_mut()
                .for_each(|(_, protocol)| protocol.apply_fault(fault, due, exchange, context));
        }
        Performer::Socket(fault) => {
            protocols.iter_mut().for_each(|(_, protocol)| protocol.apply_socket_fault(fault, due, context));
        }
        Performer::Model(fault) => context.model.apply_fault(fault, due, context.recorder),
        Performer::Forget => context.forget(due),
        Performer::FaultLayer(_) | Performer::Stream(_) | Performer::Turn(_) | Performer::Harness(_) => {}
    }
}

fn age_if_full(added_bytes: usize, protocols: &mut Protocols, context: &mut Context<'_>) {
    context.outbox.stored_bytes += added_bytes;
    if context.outbox.stored_bytes > AGE_AFTER_BYTES {
        context.outbox.stored_bytes = 0;
        context.workspaces.age();
        context.containers.age();
        context.files.age();
        context.vector_stores.age();
        protocols.iter_mut().for_each(|(_, protocol)| protocol.age(context));
    }
}

fn unknown_route(request: &HttpRequest, context: &mut Context<'_>) -> HttpReply {
    let route = format!("{} {}", request.method, request.path());
    let message = &format!("faultdrill does not model the route {route}");
    context.recorder.notice(Notice::UnknownRoute, route);
    let status = if request.wants_websocket() { 426 } else { 404 };
    vendor_of(request.path()).error_reply(&ReplyError::Refused { status, code: "unknown_url", message })
}
