//! One call to an MCP server on stdio, behind the fault layer.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use http::StatusCode;
use scenarios::point::{Point, Role};
use scenarios::script::{items, plain};
use serde_json::json;

use super::server::{NoAnswer, Server};
use crate::endpoint::{Applied, Endpoint};
use crate::exchange::{Description, Exchange};
use crate::message::{HttpReply, HttpRequest, ReplyError};
use crate::service::mcp;
use crate::service::observer::Observer;
use crate::state::State;
use crate::timing::UPSTREAM_REPLY_TIMEOUT;

pub(super) struct CallEndpoint {
    observer: Arc<Observer>,
    /// Absent in the endpoint that stands for the service as a whole, which gets no call.
    server: Option<Arc<Server>>,
    /// The client has withdrawn the call, so that it has no answer is no sign of the server's death.
    pub is_withdrawn: AtomicBool,
}

impl CallEndpoint {
    pub fn new(observer: &Arc<Observer>, server: Option<Arc<Server>>) -> Arc<Self> {
        Arc::new(Self { observer: observer.clone(), server, is_withdrawn: AtomicBool::new(false) })
    }

    async fn forward(&self, exchange: &Exchange) -> Option<HttpReply> {
        let (observer, streams, request) =
            (&self.observer, &self.server.as_ref()?.streams, &exchange.request);
        match streams.ask(&request.body_as_sent, mcp::awaited_ids(request.json())).await {
            Ok(line) => {
                let mut reply = HttpReply { status: 200, body: line.clone(), ..HttpReply::default() };
                observer.record_commits(exchange, &mut reply, &line);
                reply.code = Some(if reply.rejected { "not done" } else { "done" }.into());
                return (!streams.cut_off.is_cancelled()).then_some(reply);
            }
            Err(NoAnswer::Undelivered) => {}
            Err(NoAnswer::Ended) => observer.record_unanswered(exchange, "it ended"),
            Err(NoAnswer::Cancelled) => {
                self.is_withdrawn.store(true, Ordering::SeqCst);
                observer.record_unanswered(exchange, "it got a cancellation");
            }
            Err(NoAnswer::TimedOut) => {
                observer
                    .record_failure(&format!("it did not answer a call within {UPSTREAM_REPLY_TIMEOUT:?}"));
            }
        }
        None
    }
}

impl Endpoint for CallEndpoint {
    fn describe(&self, request: &HttpRequest, state: &mut State) -> Description {
        let method = items(request.json()).first().map(|message| plain(&message["method"]));
        let generic =
            Description { generic: true, ..Description::new(Point::request(method.unwrap_or_default())) };
        let described = self.observer.describe(request, generic, state);
        Description { point: described.point.role(Role::Stdio), ..described }
    }

    fn apply<'a>(&'a self, exchange: &'a Exchange, _: &mut State) -> Applied<'a> {
        Applied::Forwarded(Box::pin(self.forward(exchange)))
    }

    /// The body is the `error` of an answer, to which the session adds the id.
    fn error_reply(&self, _: &str, error: &ReplyError<'_>) -> HttpReply {
        let (status, message) = match *error {
            ReplyError::Injected { status, code } => {
                let reason = StatusCode::from_u16(status).ok().and_then(|status| status.canonical_reason());
                (status, code.or(reason).unwrap_or("Error"))
            }
            ReplyError::Refused { status, message, .. } => (status, message),
        };
        let code = mcp::error_code(status);
        let reply = HttpReply::json(status, &json!({"code": code, "message": message}));
        HttpReply { code: Some(format!("error {code}").into()), ..reply }
    }
}
