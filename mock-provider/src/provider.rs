//! The provider as one state machine: a request and the time go in, a reply and outputs come out.

use std::time::Duration;

use scenarios::fault::{Fact, Fault, Kind};
use scenarios::history::{Entry, EntryKind, Notice, Payload, Request, Seq};
use scenarios::point::{Point, Role, Trait};
use scenarios::script::{Content, Script};
use scenarios::secrets::Secrets;

use crate::agents::Agents;
use crate::chat::Chat;
use crate::foundry::{self, Foundry};
use crate::http_message::{Answer, Exchange, Incoming};
use crate::protocol::{Handled, Label, Protocol};
use crate::responses::Responses;
use crate::stage::hosted::Sessions;
use crate::stage::{Output, Stage, Wake};
use crate::stateless::Stateless;

/// With no end to the requests, state ages each time that writes have added this much.
const GENERATION_BYTES: usize = 32 * 1024 * 1024;
/// What a write adds besides its body.
const WRITE_BYTES: usize = 1024;

pub struct Provider {
    stage: Stage,
    protocols: Vec<Box<dyn Protocol>>,
    /// The service and target of the latest request, if it was a read.
    last_read: Option<(Option<String>, String)>,
    /// How much of the history has been searched for `forget` faults.
    scanned: usize,
}

impl Provider {
    /// `seed` fixes every id, and `unix_time` is the time at which the run begins.
    pub fn new(script: Script, faults: Vec<Fault>, seed: u64, unix_time: u64) -> Self {
        let protocols: Vec<Box<dyn Protocol>> = vec![
            Box::new(Responses::default()),
            Box::new(Chat::default()),
            Box::new(Agents::default()),
            Box::new(Foundry::default()),
            Box::new(Stateless),
        ];
        Self { stage: Stage::new(script, faults, seed, unix_time), protocols, last_read: None, scanned: 0 }
    }

    pub(crate) fn guard(&mut self, secrets: Secrets) {
        self.stage.secrets = Some(secrets);
    }

    /// For a script that names the provider's own address, which is known only once it is served.
    pub fn set_script(&mut self, script: Script) {
        self.stage.model.script = script;
    }

    /// Keeps no history, and lets old state expire.
    pub fn serve_for_ever(&mut self) {
        self.stage.keeps_history = false;
    }

    /// Drops the entries that are no history, now that they have been seen.
    pub(crate) fn tidy(&mut self) {
        if !self.stage.keeps_history {
            self.take_entries();
        }
    }

    pub(crate) fn payload(&self, bytes: &[u8]) -> Payload {
        self.stage.payload(bytes)
    }

    pub fn set_time(&mut self, since_start: Duration) {
        self.stage.now = since_start;
    }

    pub fn set_app_running(&mut self, running: bool) {
        self.stage.app_running = running;
    }

    pub fn send_webhooks(&mut self) {
        self.stage.sends_webhooks = true;
    }

    /// Keeps the faults back until the user's request starts.
    pub fn rehearse(&mut self) {
        self.stage.rehearsing = true;
    }

    pub fn record(&mut self, what: EntryKind) -> Seq {
        self.stage.record(what)
    }

    pub fn entries(&self) -> &[Entry] {
        &self.stage.entries
    }

    /// Why the history takes no more entries, if so.
    pub(crate) fn overflow(&self) -> Option<String> {
        self.stage.overflow.clone()
    }

    pub fn take_entries(&mut self) -> Vec<Entry> {
        self.scanned = 0;
        std::mem::take(&mut self.stage.entries)
    }

    pub fn take_outputs(&mut self) -> Vec<Output> {
        for complaint in std::mem::take(&mut self.stage.model.complaints) {
            self.stage.notice(Notice::OffScript, complaint);
        }
        self.forget_if_struck();
        std::mem::take(&mut self.stage.outbox)
    }

    /// `forget` empties every protocol, which none of them can do from inside its own turn.
    fn forget_if_struck(&mut self) {
        let fresh = &self.stage.entries[self.scanned..];
        if fresh.iter().any(|entry| matches!(entry.what, EntryKind::Fault { kind: Kind::Forget, .. })) {
            self.protocols.iter_mut().for_each(|protocol| protocol.forget(&mut self.stage));
        }
        self.scanned = self.stage.entries.len();
    }

    /// Labels a request to the provider.
    pub fn label(&self, request: &Incoming) -> Label {
        let translated = foundry::translate(request, &self.stage.model.script);
        let known = translated.as_ref().unwrap_or(request);
        let segments = known.segments();
        let label = below_version(&segments).and_then(|path| {
            self.protocols.iter().find_map(|protocol| protocol.label(path, known, &self.stage))
        });
        label.unwrap_or_else(|| Label::new(Point::request(format!("{} {}", request.method, request.path()))))
    }

    /// Labels a request to the service `name`, which deduplicates on `idempotency`.
    pub(crate) fn label_service(&self, name: &str, idempotency: Option<&str>, request: &Incoming) -> Label {
        let key = idempotency.and_then(|place| request.idempotency_key(place));
        let mut point = Point::request(format!("{} {}", request.method, request.path()))
            .with(Trait::Keyed, key.is_some())
            .with(Trait::Body, true);
        point.service = Some(name.to_owned());
        let content = Content::new(&request.target, &String::from_utf8_lossy(&request.body));
        if let Some(effect) = self.stage.model.effect_of_write(name, &point.name, &content) {
            point.effects.push(effect);
            point = point.role(Role::Effect);
        }
        Label { point, key, side: false }
    }

    /// Records a request and decides which faults strike it.
    pub fn admit(&mut self, request: Incoming, label: Label) -> (Exchange, Vec<Fault>) {
        let Label { point, key, side } = label;
        let mut record = Request {
            point,
            method: request.method.to_string(),
            target: request.target.clone(),
            key,
            client: request.header("user-agent").map(str::to_owned),
            side,
            body: self.stage.payload(&request.body),
            ..Request::default()
        };
        let read = record.is_read().then(|| (record.point.service.clone(), record.target.clone()));
        record.point = record.point.with(Trait::Reread, read.is_some() && read == self.last_read);
        self.last_read = read;
        let point = record.point.clone();
        let seq = self.stage.record(EntryKind::Request(record));
        let faults = if side { Vec::new() } else { self.stage.strike(&point) };
        self.forget_if_struck();
        let exchange = Exchange {
            seq,
            request,
            point,
            side,
            deaf: faults.iter().any(|fault| fault.kind.has(Fact::LosesReply)),
            hurried: faults.iter().any(|fault| fault.kind == Kind::Hurry),
            keeps: faults.iter().find_map(|fault| fault.keeps),
            struck: faults.iter().map(|fault| fault.kind).collect(),
        };
        (exchange, faults)
    }

    /// Applies a request to the provider.
    pub fn handle(&mut self, exchange: &Exchange) -> Handled {
        let request = &exchange.request;
        if !self.stage.keeps_history && request.method == "POST" {
            self.stage.weight += request.body.len() + WRITE_BYTES;
            if self.stage.weight > GENERATION_BYTES {
                self.stage.weight = 0;
                self.protocols.iter_mut().for_each(|protocol| protocol.age(&mut self.stage));
            }
        }
        let translated = foundry::translate(request, &self.stage.model.script);
        if let Some(Err(refusal)) = translated.is_some().then(|| foundry::check_access(request)) {
            return Handled::Now(*refusal);
        }
        let translated = translated.map(|request| exchange.with_request(request));
        let exchange = translated.as_ref().unwrap_or(exchange);
        let segments = exchange.request.segments();
        let handled = below_version(&segments).and_then(|path| {
            self.protocols.iter_mut().find_map(|protocol| protocol.handle(path, exchange, &mut self.stage))
        });
        match handled {
            Some(Ok(handled)) => handled,
            Some(Err(refusal)) => Handled::Now(*refusal),
            None => {
                let route = format!("{} {}", request.method, request.path());
                let message = format!("faultdrill does not model the route {route}");
                self.stage.notice(Notice::UnknownRoute, route);
                Handled::Now(Answer::error(404, "invalid_request_error", Some("unknown_url"), None, &message))
            }
        }
    }

    /// Passes a point on the user's side, and returns the faults that strike there.
    pub fn mark(&mut self, role: Role) -> Vec<Fault> {
        self.stage.rehearsing &= role != Role::Start;
        let hosts = self.stage.sessions.any_lives();
        let stateful = hosts || self.protocols.iter().any(|protocol| protocol.is_stateful());
        let mut point = Point::user(role).with(Trait::Stateful, stateful);
        if hosts && role == Role::Done {
            point = point.role(Role::Session);
        }
        self.stage.record(EntryKind::Mark { point: point.clone() });
        let faults = self.stage.strike(&point);
        faults.iter().for_each(|fault| Sessions::suffer(fault.kind, &mut self.stage));
        faults
    }

    pub fn wake(&mut self, wake: &Wake) {
        self.protocols.iter_mut().for_each(|protocol| protocol.wake(wake, &mut self.stage));
    }

    pub fn disconnected(&mut self, request: Seq) {
        self.stage.lose_stream(request);
        self.protocols.iter_mut().for_each(|protocol| protocol.disconnected(request, &mut self.stage));
    }

    pub fn heal(&mut self) {
        self.stage.heal();
    }

    pub fn settle(&mut self) {
        self.protocols.iter_mut().for_each(|protocol| protocol.settle(&mut self.stage));
    }

    pub(crate) fn stamp(&mut self, request: Seq, answer: Option<&mut Answer>) {
        self.stage.sessions.stamp(request, answer);
    }

    pub(crate) fn mint(&mut self, prefix: &str, length: usize) -> String {
        self.stage.ids.mint(prefix, length)
    }
}

fn below_version<'a>(segments: &'a [&'a str]) -> Option<&'a [&'a str]> {
    segments.strip_prefix(&["v1"])
}
