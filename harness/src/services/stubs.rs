//! Canned replies, with the record store behind them for what they leave out.

use boundary::{Backend, BackendError, HttpReply, HttpRequest, Runtime};
use futures_util::future::BoxFuture;
use scenarios::config::Stub;
use scenarios::history::{EntryKind, Notice};
use scenarios::values::Route;

use super::Start;
use super::record_store::{RecordStore, refuse};

pub(super) struct Stubs {
    stubs: Vec<Stub>,
    store: RecordStore,
    /// The routes of the effects that no stub answers.
    effects: Vec<Route>,
    /// False for a service that is only stubs, where every other request gets 404.
    uses_store: bool,
    runtime: Runtime,
}

impl Stubs {
    pub fn new(start: &Start<'_>) -> Self {
        let Start { name, service, config, values, provider, .. } = *start;
        let filled = |stub: &Stub| Stub {
            route: Route { path: values.fill(&stub.route.path), ..stub.route.clone() },
            query: stub.query.iter().map(|(name, value)| (name.clone(), values.fill(value))).collect(),
            status: stub.status,
            json: stub.json.as_ref().map(|json| values.fill_json(json)),
            text: stub.text.as_ref().map(|text| values.fill(text)),
        };
        let overlap =
            |one: &Route, other: &Route| one.matches(&other.to_string()) || other.matches(&one.to_string());
        let effects: Vec<Route> = (config.tasks.values().flat_map(|task| task.effects.values()))
            .filter(|effect| effect.service.as_deref() == Some(name))
            .filter_map(|effect| effect.route.clone())
            .filter(|route| !service.stubs.iter().any(|stub| overlap(&stub.route, route)))
            .collect();
        Self {
            stubs: service.stubs.iter().map(filled).collect(),
            store: RecordStore::new(start),
            uses_store: !effects.is_empty() || !service.reply.is_empty() || !service.hosts.is_empty(),
            effects,
            runtime: provider.runtime().clone(),
        }
    }

    /// A read of what nobody writes lacks a stub. An empty list would hide that.
    fn is_for_store(&self, request: &HttpRequest) -> bool {
        let is_written = |path: &[&str]| {
            let post = format!("POST /{}", path.join("/"));
            self.store.has_collection(path) || self.effects.iter().any(|route| route.matches(&post))
        };
        let path = request.segments();
        self.uses_store
            && (request.method != "GET"
                || is_written(&path)
                || path.split_last().is_some_and(|(_, parent)| is_written(parent)))
    }

    fn miss(&self, request: &HttpRequest, line: &str) -> HttpReply {
        let mut text = format!("service `{}` has no stub for {line}", self.name());
        if request.method == "POST" {
            text += "; if it is a write, declare it as an effect, and the record store takes it";
        }
        let reply = refuse(request, 404, &text);
        self.runtime.record(EntryKind::Notice { about: Notice::Mishap, text });
        reply
    }
}

fn reply(stub: &Stub) -> HttpReply {
    let status = stub.status.unwrap_or(200);
    match (&stub.json, &stub.text) {
        (Some(json), _) => HttpReply::json(status, json),
        (_, Some(text)) => HttpReply::bytes(status, "text/plain", text.clone()),
        _ => HttpReply::empty(status),
    }
}

impl Backend for Stubs {
    fn name(&self) -> &str {
        self.store.name()
    }

    fn idempotency(&self) -> Option<&str> {
        self.store.idempotency()
    }

    fn key(&self, request: &HttpRequest) -> Option<String> {
        self.store.key(request)
    }

    fn apply<'a>(&'a self, request: &'a HttpRequest) -> BoxFuture<'a, Result<HttpReply, BackendError>> {
        let line = format!("{} {}", request.method, request.path());
        let has =
            |(name, value): (&String, &String)| request.query().any(|own| (&own.0, &own.1) == (name, value));
        let answer =
            match self.stubs.iter().find(|stub| stub.route.matches(&line) && stub.query.iter().all(has)) {
                Some(stub) => reply(stub),
                None if self.is_for_store(request) => return self.store.apply(request),
                None => self.miss(request, &line),
            };
        Box::pin(std::future::ready(Ok(answer)))
    }
}
