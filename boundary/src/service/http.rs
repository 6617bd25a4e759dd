//! The endpoint of any HTTP service that the application's tools use.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use http::header::CONTENT_LENGTH;
use scenarios::config::Service;
use tokio::time::timeout;

use super::body::{Body, StreamEnd, has_type};
use super::observer::Observer;
use super::{Backend, BackendError, EffectIndex, mcp, plain_error_reply};
use crate::endpoint::{Applied, Endpoint};
use crate::exchange::{Description, Exchange};
use crate::message::{HttpReply, HttpRequest, ReplyError};
use crate::runtime::Runtime;
use crate::state::State;
use crate::timing::WHOLE_REPLY_GRACE;

const EVENT_STREAM: &str = "text/event-stream";
/// The history keeps at most this many bytes of a reply that is streamed.
const RECORDED_OF_STREAM: usize = 64 * 1024;

pub struct ServiceEndpoint {
    service: Arc<dyn Backend>,
    /// Absent where requests are neither recorded nor faulted.
    observer: Option<Arc<Observer>>,
}

/// The observer of a request that is recorded, and its record.
type Observed<'a> = Option<(&'a Arc<Observer>, &'a Exchange)>;

impl ServiceEndpoint {
    /// For the application.
    pub fn observed(
        runtime: &Runtime,
        service: Arc<dyn Backend>,
        config: &Service,
        effects: Arc<dyn EffectIndex>,
    ) -> Arc<Self> {
        let observer = Some(Arc::new(Observer::new(runtime, service.name(), config, effects)));
        Arc::new(Self { service, observer })
    }

    /// For probes and set-up, with no fault and no record.
    pub fn unobserved(service: Arc<dyn Backend>) -> Arc<Self> {
        Arc::new(Self { service, observer: None })
    }

    /// With no reply, the connection closes.
    async fn forward(&self, request: &HttpRequest, exchange: Option<&Exchange>) -> Option<HttpReply> {
        let fetched = self.fetch(request, self.observer.as_ref().zip(exchange)).await;
        fetched.map_err(|cause| self.observer.as_ref().map(|own| own.record_failure(&cause.0))).ok()?
    }

    async fn fetch(
        &self,
        request: &HttpRequest,
        observed: Observed<'_>,
    ) -> Result<Option<HttpReply>, BackendError> {
        let (mut reply, body) = self.service.open(request).await?;
        let is_lost = observed.is_some_and(|(_, exchange)| exchange.reply_lost);
        let ids = if mcp::is_mcp(request) { mcp::awaited_ids(request.json()) } else { Vec::new() };
        if let (202, Some((observer, exchange))) = (reply.status, observed.filter(|_| !ids.is_empty())) {
            observer.record_unanswered(exchange, "it replied 202, as on the older HTTP+SSE transport,");
        }
        let content = match body {
            Some(mut body) if !ids.is_empty() && has_type(&reply, EVENT_STREAM) => {
                reply.headers.remove(CONTENT_LENGTH);
                match body.read_to_answer(&ids, &mut reply, request.relay.as_ref(), is_lost).await? {
                    StreamEnd::Answer(data) => data.into(),
                    StreamEnd::Abandoned => return Ok(None),
                    StreamEnd::Unanswered => {
                        observed.inspect(|(own, exchange)| {
                            own.record_unanswered(exchange, "it ended its stream")
                        });
                        return Ok(Some(reply));
                    }
                }
            }
            Some(mut body) => {
                let write = observed.filter(|(observer, exchange)| !observer.is_read(exchange));
                // The application must not learn of a commit before the history has it.
                let is_needed_whole = reply.headers.remove(CONTENT_LENGTH).is_some()
                    || request.relay.is_none()
                    || observed.is_some_and(|(observer, _)| observer.reads_body(request) && write.is_some())
                    || (write.is_some() && (is_lost || has_type(&reply, "application/json")));
                let mut read = Vec::new();
                let is_whole = match is_needed_whole {
                    true => body.read_to_end(&mut read).await.map(|()| true)?,
                    false => timeout(WHOLE_REPLY_GRACE, body.read_to_end(&mut read))
                        .await
                        .ok()
                        .transpose()?
                        .is_some(),
                };
                reply.body = read.into();
                if !is_whole && !is_lost {
                    let content = reply.body.clone();
                    observed.inspect(|(own, exchange)| own.record_commits(exchange, &mut reply, &content));
                    self.stream(&reply, body, request, write.is_some());
                    reply.body.truncate(RECORDED_OF_STREAM);
                    return Ok(Some(reply));
                }
                reply.body.clone()
            }
            None => reply.body.clone(),
        };
        observed.inspect(|(observer, exchange)| observer.record_commits(exchange, &mut reply, &content));
        Ok(Some(reply))
    }

    /// Sends `start`, and then the rest of its body as that arrives. The reply to a write is read to its end even
    /// if the application leaves, and settling waits for that.
    fn stream(&self, start: &HttpReply, mut body: Body, request: &HttpRequest, is_write: bool) {
        let relay = request.relay.as_ref().filter(|relay| relay.take_over(start)).cloned();
        relay.iter().for_each(|relay| relay.send(start.body.clone()));
        match (self.observer.clone(), relay) {
            (Some(observer), relay) if is_write => {
                observer.runtime.clone().spawn(async move {
                    let _serving = observer.runtime.traffic().begin_serving();
                    let ended = match &relay {
                        Some(relay) => body.pass_on(relay).await,
                        None => body.read_to_end(&mut Vec::new()).await,
                    };
                    ended.unwrap_or_else(|cause| observer.record_failure(&cause.0));
                });
            }
            (observer, Some(relay)) => {
                // An MCP server's own stream is open all the time, and nobody waits for it.
                let hold = (!mcp::is_mcp(request)).then(crate::clock::hold);
                tokio::spawn(async move {
                    let _hold = hold;
                    let mut body = body.without_deadline();
                    let ended = tokio::select! {
                        ended = body.pass_on(&relay) => ended,
                        () = relay.closed() => Ok(()),
                    };
                    // A service may drop a subscriber, and the application has to cope with that.
                    if let (Err(cause), Some(observer), true) = (ended, observer, body.is_too_long()) {
                        observer.record_failure(&cause.0);
                    }
                });
            }
            (_, None) => {}
        }
    }
}

impl Endpoint for ServiceEndpoint {
    fn describe(&self, request: &HttpRequest, state: &mut State) -> Description {
        let generic = Description::generic(request);
        let Some(observer) = &self.observer else { return generic };
        observer.describe(request, Description { key: self.service.key(request), ..generic }, state)
    }

    fn apply<'a>(&'a self, exchange: &'a Exchange, _: &mut State) -> Applied<'a> {
        Applied::Forwarded(Box::pin(self.forward(&exchange.request, Some(exchange))))
    }

    fn error_reply(&self, _: &str, error: &ReplyError<'_>) -> HttpReply {
        plain_error_reply(error)
    }

    fn bypass<'a>(&'a self, request: &'a HttpRequest) -> Option<BoxFuture<'a, Option<HttpReply>>> {
        let is_upkeep = || mcp::is_mcp(request) && !mcp::is_operation(request.json());
        (self.observer.is_none() || is_upkeep()).then(|| Box::pin(self.forward(request, None)) as _)
    }

    fn relays(&self) -> bool {
        true
    }
}
