//! A commit or a read as the fault layer sees it: an endpoint that only its own connection can apply.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use bytes::BytesMut;
use http::{HeaderMap, Method};
use parking_lot::Mutex;
use scenarios::history::{Access, RemoteCall, Wait};
use scenarios::point::{Point, Role, Trait};
use scenarios::script::Content;

use super::failure::Failure;
use super::session::Command;
use super::transaction::{Changes, Execution};
use super::upstream::Upstream;
use super::{Database, evidence};
use crate::endpoint::{Applied, Endpoint, Handled};
use crate::exchange::{Description, Exchange};
use crate::message::{HttpReply, HttpRequest, ReplyError};
use crate::service::ServiceWrite;
use crate::state::State;
use crate::timing::{QUERY_TIMEOUT, UPSTREAM_REPLY_TIMEOUT};

/// What the history says of an operation.
pub struct Label {
    method: &'static str,
    target: String,
    evidence: String,
    point: Point,
    calls: Vec<RemoteCall>,
    /// It is recorded, and is no fault point.
    side: bool,
}

impl Label {
    fn new(database: &Database, method: &'static str, name: String, target: String) -> Self {
        let point =
            Point { service: Some(database.name.clone()), ..Point::request(name) }.with(Trait::Sql, true);
        Self { method, target, evidence: String::new(), point, calls: Vec::new(), side: true }
    }

    pub fn connect(database: &Database) -> Self {
        Self::new(database, "CONNECT", "connect".to_owned(), "(a new connection)".to_owned())
    }

    /// None for a read that the history does not need.
    pub fn read(database: &Database, table: &str, execution: &Execution) -> Option<Self> {
        if database.ignores(table) {
            return None;
        }
        let is_lookup = database.follow(|progress, state| progress.first_read(table, state))?;
        let mut label = Self::new(database, "SELECT", format!("select {table}"), format!("({table})"));
        label.point.roles.extend(is_lookup.then_some(Role::Lookup));
        Some(Self { side: !is_lookup, evidence: evidence::of(std::slice::from_ref(execution)), ..label })
    }

    /// None for a commit of the application's start-up, unless it has an effect, and for one of ignored tables.
    pub fn commit(database: &Database, mut changes: Changes) -> Option<Self> {
        changes.writes.retain(|write| !database.ignores(&write.object));
        if changes.writes.is_empty() {
            return None;
        }
        changes.writes.sort();
        let names = Vec::from_iter(changes.writes.iter().map(ToString::to_string));
        let (name, evidence) = (names.join(", "), evidence::of(&changes.executions));
        let mut label = Self::new(database, "COMMIT", name.clone(), format!("({name})"));
        for route in &names {
            let content = Content::decoded(evidence.clone());
            let effect = database.effects.effect_of(&ServiceWrite {
                service: &database.name,
                route,
                calls: &[],
                content,
            });
            label.point.effects.extend(effect.filter(|effect| !label.point.effects.contains(effect)));
        }
        let has_effect = !label.point.effects.is_empty();
        label.point.roles.extend(has_effect.then_some(Role::Effect).into_iter().chain([Role::Commit]));
        let side = database.runtime.with(|state| state.injector.is_starting());
        let calls = names.into_iter().map(|name| RemoteCall { name, ..RemoteCall::default() }).collect();
        (has_effect || !side).then_some(Self { evidence, calls, side, ..label })
    }

    pub fn is_commit(&self) -> bool {
        self.point.plays(Role::Commit)
    }
}

/// Messages that are kept from the server until the fault layer applies them.
pub struct Pending {
    pub upstream: Upstream,
    pub messages: Vec<(BytesMut, Command)>,
}

pub struct Operation {
    database: Arc<Database>,
    label: Label,
    /// Absent for a connection that is refused, and once the server has gone.
    pending: Mutex<Option<Pending>>,
    was_applied: AtomicBool,
    /// The error that the application gets in place of the server's reply.
    pub injected: OnceLock<Failure>,
}

impl Operation {
    pub fn new(database: Arc<Database>, label: Label, pending: Option<Pending>) -> Arc<Self> {
        let (was_applied, injected) = Default::default();
        Arc::new(Self { database, label, pending: Mutex::new(pending), was_applied, injected })
    }

    pub fn request(&self) -> HttpRequest {
        let Label { method, target, evidence, .. } = &self.label;
        let method = Method::from_bytes(method.as_bytes()).expect("a plain word");
        HttpRequest::new(method, target.clone(), HeaderMap::new(), evidence.clone().into())
    }

    pub fn take_back(&self) -> Option<Pending> {
        self.pending.lock().take()
    }

    async fn forward(&self, Pending { mut upstream, messages }: Pending) -> Option<HttpReply> {
        let runtime = &self.database.runtime;
        self.was_applied.store(true, Ordering::SeqCst);
        upstream.failure = None;
        messages.into_iter().for_each(|(frame, command)| upstream.send(&frame, command));
        // Settling waits for this, and the lock that the query waits for may never be released.
        let parked = async {
            runtime.sleep(UPSTREAM_REPLY_TIMEOUT).await;
            tokio::time::sleep(QUERY_TIMEOUT).await;
        };
        tokio::select! {
            biased;
            replied = runtime.traffic().while_waiting(upstream.catch_up()) => {
                replied.map_err(|error| self.database.note(&error)).ok()?;
            }
            () = parked => {
                runtime.gave_up(Wait::Query);
                return None;
            }
        }
        let reply = match &upstream.failure {
            Some(failure) => failure.reply(if failure.is_fatal { 503 } else { 409 }),
            None => HttpReply { code: Some("OK".into()), ..HttpReply::empty(200) },
        };
        *self.pending.lock() = Some(Pending { upstream, messages: Vec::new() });
        Some(reply)
    }
}

impl Endpoint for Operation {
    fn describe(&self, _: &HttpRequest, _: &mut State) -> Description {
        let Label { point, calls, side, .. } = &self.label;
        let access = Some(if self.label.is_commit() { Access::Write } else { Access::Read });
        Description { access, calls: calls.clone(), side: *side, ..Description::new(point.clone()) }
    }

    fn apply<'a>(&'a self, _: &'a Exchange, _: &mut State) -> Applied<'a> {
        match self.take_back() {
            Some(pending) => Applied::Forwarded(Box::pin(self.forward(pending))),
            None => Applied::Handled(Handled::Now(Failure::shutting_down().reply(503))),
        }
    }

    fn error_reply(&self, _: &str, error: &ReplyError<'_>) -> HttpReply {
        let (ReplyError::Injected { status, .. } | ReplyError::Refused { status, .. }) = *error;
        let failure = match Failure::injected(error) {
            // Any other error would tell the application that its transaction was rolled back.
            failure if self.was_applied.load(Ordering::SeqCst) && !failure.is_fatal => {
                Failure::connection_lost()
            }
            failure if self.label.is_commit() => failure,
            failure => failure.fatal(),
        };
        self.injected.get_or_init(|| failure).reply(status)
    }
}
