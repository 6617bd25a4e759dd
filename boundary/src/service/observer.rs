//! Describes a service's requests, and records what their replies have committed, on any transport.

use std::sync::Arc;

use scenarios::config::Service;
use scenarios::history::{Access, Commit, EntryKind, RemoteCall};
use scenarios::point::{Role, Trait};
use scenarios::script::{Content, items, plain};
use serde_json::Value;

use super::rules::Rules;
use super::{EffectIndex, ServiceWrite, mcp, rpc};
use crate::exchange::{Description, Exchange};
use crate::message::{HttpReply, HttpRequest};
use crate::runtime::Runtime;
use crate::state::State;

pub(super) struct Observer {
    pub runtime: Runtime,
    name: String,
    idempotency: Option<String>,
    rules: Rules,
    effects: Arc<dyn EffectIndex>,
}

impl Observer {
    pub fn new(runtime: &Runtime, name: &str, config: &Service, effects: Arc<dyn EffectIndex>) -> Self {
        let (name, idempotency) = (name.to_owned(), config.idempotency.clone());
        Self { runtime: runtime.clone(), name, idempotency, rules: Rules::of(config), effects }
    }

    /// `generic` is what the transport says of the request.
    pub fn describe(&self, request: &HttpRequest, generic: Description, state: &State) -> Description {
        let calls = self.rules.calls(request);
        let arguments = mcp::is_operation(request.json()).then(|| mcp::arguments(request.json()));
        let key = if arguments.is_some() { self.key(request, arguments.as_ref()) } else { generic.key };
        let mut point = generic.point.with(Trait::Keyed, key.is_some()).with(Trait::Body, true);
        point.service = Some(self.name.clone());
        point.tool = calls.iter().find(|call| call.tool).map(|call| call.name.clone());
        let is_read = self.rules.is_read(request, &point.name, &calls);
        if !is_read && let Some(effect) = self.effects.effect_of(&self.write(request, &point.name, &calls)) {
            point.effects.push(effect);
            point = point.role(Role::Effect);
        }
        if (is_read || Access::of_http(request.method.as_str()) == Access::Read)
            && state.recorder.open_calls.any()
        {
            point = point.role(Role::Lookup);
        }
        let (access, summary) = (is_read.then_some(Access::Read), arguments.map(|all| all.to_string()));
        Description { point, key, calls, access, summary, ..generic }
    }

    /// In a tool call, a pointer starts at the `arguments`, or else at the whole message.
    fn key(&self, request: &HttpRequest, arguments: Option<&Value>) -> Option<String> {
        let place = self.idempotency.as_deref()?;
        match arguments.and_then(|arguments| arguments.pointer(place)) {
            Some(key) => Some(plain(key)).filter(|text| !key.is_null() && !text.is_empty()),
            // These are the message's own, and no missing argument's.
            None if arguments.is_some() && ["/id", "/method"].contains(&place) => None,
            None => request.idempotency_key(place),
        }
    }

    pub fn is_read(&self, exchange: &Exchange) -> bool {
        let request = &exchange.request;
        Access::of_http(request.method.as_str()) == Access::Read
            || self.rules.is_read(request, &exchange.point.name, &self.rules.calls(request))
    }

    /// Whether the reply's body, and not its status alone, may say that the request was refused.
    pub fn reads_body(&self, request: &HttpRequest) -> bool {
        self.rules.has_rejections() || !self.rules.calls(request).is_empty()
    }

    /// Records what a reply has committed, or marks it as a rejection. `content` is its body, or the event
    /// in it that answers the request.
    pub fn record_commits(&self, exchange: &Exchange, reply: &mut HttpReply, content: &[u8]) {
        // 302 and 303 follow a form that was accepted; other redirects ask for it again.
        if !matches!(reply.status, 200..300 | 302 | 303) {
            return;
        }
        let (rules, request, effect) = (&self.rules, &exchange.request, exchange.point.effects.first());
        let (calls, content) = (rules.calls(request), String::from_utf8_lossy(content));
        let body: Value = match effect.is_some() || !calls.is_empty() {
            true => serde_json::from_str(&content).unwrap_or_default(),
            false => Value::Null,
        };
        let outputs: Vec<String> = match exchange.point.tool {
            Some(_) => items(&body).iter().flat_map(mcp::outputs).collect(),
            None => Vec::new(),
        };
        let rejected_calls =
            if calls.is_empty() { Vec::new() } else { rpc::rejected_calls(request.json(), &body) };
        reply.rejected = rules.rejects(reply.status, &content)
            || outputs.iter().any(|output| rules.rejects(reply.status, output))
            || (!calls.is_empty() && rejected_calls.len() == calls.len());
        if reply.rejected || rules.is_read(request, &exchange.point.name, &calls) {
            return;
        }
        let commit = Commit { request: exchange.seq, rejected_calls, ..Commit::default() };
        if let Some(effect) = effect.cloned() {
            let in_output = |output: &String| {
                rules.doubt(&mcp::arguments(request.json()), &serde_json::from_str(output).ok()?)
            };
            let doubt = outputs.iter().find_map(in_output).or_else(|| rules.doubt(request.json(), &body));
            self.runtime.record(EntryKind::Commit(Commit { effect, doubt, ..commit.clone() }));
        }
        let undone = self.effects.undone_by(&self.write(request, &exchange.point.name, &calls));
        for undone in undone.into_iter().filter(|undone| Some(undone) != effect) {
            self.runtime.record(EntryKind::Commit(Commit { effect: undone, undoes: true, ..commit.clone() }));
        }
    }

    /// The server got a call and never answered it. If that is an effect's write, only a `count` can tell
    /// whether it happened.
    pub fn record_unanswered(&self, exchange: &Exchange, why: &str) {
        let point = &exchange.point;
        if let Some(effect) = point.effects.iter().find(|effect| !self.effects.is_counted(effect)) {
            self.record_failure(&format!(
                "{why} before it answered the call of `{}`, so nothing shows whether effect `{effect}` happened; give the effect a `count`",
                point.tool.as_deref().unwrap_or_default()
            ));
        }
    }

    pub fn record_failure(&self, cause: &str) {
        self.runtime.record(EntryKind::Trouble { text: format!("service `{}` failed: {cause}", self.name) });
    }

    fn write<'a>(
        &'a self,
        request: &HttpRequest,
        route: &'a str,
        calls: &'a [RemoteCall],
    ) -> ServiceWrite<'a> {
        let content = Content::new(&request.target, &String::from_utf8_lossy(&request.body));
        ServiceWrite { service: &self.name, route, calls, content }
    }
}
