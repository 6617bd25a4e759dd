//! The services that the application's tools use: over HTTP, or as MCP servers on stdio.

mod body;
mod frames;
mod http;
mod mcp;
mod observer;
mod rpc;
mod rules;
mod stdio;

use ::http::StatusCode;
use futures_util::future::BoxFuture;
use scenarios::history::RemoteCall;
use scenarios::script::Content;
use serde_json::json;

pub use self::body::Body;
pub use self::frames::Frames;
pub use self::http::ServiceEndpoint;
pub use self::mcp::{ServerMessage, is_mcp};
pub use self::stdio::{StdioEnding, StdioService, StdioSession};
use crate::message::{HttpReply, HttpRequest, ReplyError};

/// The service could not be reached, or its reply could not be read.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BackendError(pub String);

pub type Opened = Result<(HttpReply, Option<Body>), BackendError>;

/// What applies a service's requests: a built-in store, or a proxy to the user's own.
pub trait Backend: Send + Sync + 'static {
    fn name(&self) -> &str;

    /// The header or the field on which the service deduplicates writes.
    fn idempotency(&self) -> Option<&str>;

    /// The key by which the service would deduplicate `request`.
    fn key(&self, request: &HttpRequest) -> Option<String> {
        request.idempotency_key(self.idempotency()?)
    }

    fn apply<'a>(&'a self, request: &'a HttpRequest) -> BoxFuture<'a, Result<HttpReply, BackendError>>;

    /// The same, as soon as the head is known. With a [`Body`], the reply's own is empty.
    fn open<'a>(&'a self, request: &'a HttpRequest) -> BoxFuture<'a, Opened> {
        Box::pin(async { Ok((self.apply(request).await?, None)) })
    }
}

/// A request that may change something at a service.
pub struct ServiceWrite<'a> {
    pub service: &'a str,
    /// Its method and path.
    pub route: &'a str,
    pub calls: &'a [RemoteCall],
    pub content: Content,
}

/// Knows which calls the model has made, and so which effect a write belongs to.
pub trait EffectIndex: Send + Sync + 'static {
    fn effect_of(&self, write: &ServiceWrite<'_>) -> Option<String>;

    /// The effects for which the write compensates.
    fn undone_by(&self, write: &ServiceWrite<'_>) -> Vec<String>;

    /// Whether the effect has a `count`.
    fn is_counted(&self, effect: &str) -> bool;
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
