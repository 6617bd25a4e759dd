//! The endpoint of any HTTP service that the application's tools use.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use http::StatusCode;
use scenarios::history::{Commit, EntryKind};
use scenarios::point::{Role, Trait};
use scenarios::script::Content;
use serde_json::json;

use crate::endpoint::{Applied, Endpoint};
use crate::exchange::{Description, Exchange};
use crate::message::{HttpReply, HttpRequest, ReplyError};
use crate::runtime::Runtime;
use crate::state::State;

/// The service could not be reached, or its reply could not be read.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BackendError(pub String);

/// What applies a service's requests: a built-in store, or a proxy to the user's own.
pub trait Backend: Send + Sync + 'static {
    fn name(&self) -> &str;

    /// The header or the field on which the service deduplicates writes.
    fn idempotency(&self) -> Option<&str>;

    fn apply<'a>(&'a self, request: &'a HttpRequest) -> BoxFuture<'a, Result<HttpReply, BackendError>>;
}

/// Knows which calls the model has made, and so which effect a write belongs to.
pub trait EffectIndex: Send + Sync + 'static {
    fn effect_of_write(&self, service: &str, route: &str, content: &Content) -> Option<String>;
}

pub struct ServiceEndpoint {
    runtime: Runtime,
    service: Arc<dyn Backend>,
    /// Absent where requests are neither recorded nor faulted.
    effects: Option<Arc<dyn EffectIndex>>,
}

impl ServiceEndpoint {
    /// For the application.
    pub fn observed(
        runtime: &Runtime,
        service: Arc<dyn Backend>,
        effects: Arc<dyn EffectIndex>,
    ) -> Arc<Self> {
        Arc::new(Self { runtime: runtime.clone(), service, effects: Some(effects) })
    }

    /// For probes and set-up, with no fault and no record.
    pub fn unobserved(runtime: &Runtime, service: Arc<dyn Backend>) -> Arc<Self> {
        Arc::new(Self { runtime: runtime.clone(), service, effects: None })
    }

    async fn forward(&self, exchange: &Exchange) -> Option<HttpReply> {
        let failed = |cause| {
            let text = format!("service `{}` failed: {cause}", self.service.name());
            self.runtime.record(EntryKind::Trouble { text });
        };
        let reply = self.service.apply(&exchange.request).await.map_err(failed).ok()?;
        // 302 and 303 follow a form that was accepted; other redirects ask for it again.
        let accepted = matches!(reply.status, 200..300 | 302 | 303);
        if let Some(effect) = exchange.point.effects.first().filter(|_| accepted) {
            self.runtime.record(EntryKind::Commit(Commit { request: exchange.seq, effect: effect.clone() }));
        }
        Some(reply)
    }
}

impl Endpoint for ServiceEndpoint {
    fn describe(&self, request: &HttpRequest, _: &mut State) -> Description {
        let (name, generic) = (self.service.name(), Description::generic(request));
        let key = self.service.idempotency().and_then(|place| request.idempotency_key(place));
        let mut point = generic.point.with(Trait::Keyed, key.is_some()).with(Trait::Body, true);
        point.service = Some(name.to_owned());
        let content = Content::new(&request.target, &String::from_utf8_lossy(&request.body));
        let effect = self.effects.as_ref().and_then(|all| all.effect_of_write(name, &point.name, &content));
        if let Some(effect) = effect {
            point.effects.push(effect);
            point = point.role(Role::Effect);
        }
        Description { point, key, ..generic }
    }

    fn apply<'a>(&'a self, exchange: &'a Exchange, _: &mut State) -> Applied<'a> {
        Applied::Forwarded(Box::pin(self.forward(exchange)))
    }

    fn error_reply(&self, _: &str, error: &ReplyError<'_>) -> HttpReply {
        plain_error_reply(error)
    }

    fn bypass<'a>(&'a self, request: &'a HttpRequest) -> Option<BoxFuture<'a, Option<HttpReply>>> {
        self.effects.is_none().then(|| Box::pin(async { self.service.apply(request).await.ok() }) as _)
    }
}

/// An error in no vendor's envelope. Its message and code are those of the status, unless given.
pub fn plain_error_reply(error: &ReplyError<'_>) -> HttpReply {
    let (status, code, message) = match *error {
        ReplyError::Injected { status, code } => {
            let reason = StatusCode::from_u16(status).ok().and_then(|status| status.canonical_reason());
            (status, code, reason.unwrap_or("Error"))
        }
        ReplyError::Refused { status, code, message } => (status, Some(code), message),
    };
    let code = code.map_or_else(|| message.to_lowercase().replace(' ', "_"), str::to_owned);
    HttpReply::json(status, &json!({"error": {"message": message, "code": code}}))
}
