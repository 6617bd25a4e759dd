//! The fault layer's endpoint between the provider and an application's MCP server.

use std::sync::Arc;

use boundary::{
    Applied, Backend, Description, Endpoint, Exchange, HttpReply, HttpRequest, ReplyError, State,
    plain_error_reply,
};
use futures_util::future::BoxFuture;
use scenarios::point::Point;
use serde::Deserialize;

/// Only the call is recorded and faulted, not the messages around it.
pub struct McpEndpoint {
    pub server: Arc<dyn Backend>,
    /// The call's point. Absent when the tools are listed.
    pub point: Option<Point>,
}

#[derive(Deserialize)]
struct JsonRpcRequest {
    method: String,
}

impl McpEndpoint {
    /// A server that is down is for the model to cope with, and no failure of faultdrill's.
    fn forward<'a>(&'a self, request: &'a HttpRequest) -> BoxFuture<'a, Option<HttpReply>> {
        Box::pin(async { self.server.apply(request).await.ok() })
    }
}

impl Endpoint for McpEndpoint {
    fn describe(&self, request: &HttpRequest, _: &mut State) -> Description {
        Description { point: self.point.clone().unwrap_or_default(), ..Description::generic(request) }
    }

    fn apply<'a>(&'a self, exchange: &'a Exchange, _: &mut State) -> Applied<'a> {
        Applied::Forwarded(self.forward(&exchange.request))
    }

    fn error_reply(&self, _: &str, error: &ReplyError<'_>) -> HttpReply {
        plain_error_reply(error)
    }

    fn bypass<'a>(&'a self, request: &'a HttpRequest) -> Option<BoxFuture<'a, Option<HttpReply>>> {
        // The provider needs no stream of the server's own, and one that never ends could not be forwarded.
        if request.method == "GET" {
            return Some(Box::pin(async { Some(HttpReply::empty(405)) }));
        }
        let message = serde_json::from_slice::<JsonRpcRequest>(&request.body);
        let is_call = self.point.is_some() && message.is_ok_and(|message| message.method == "tools/call");
        (!is_call).then(|| self.forward(request))
    }
}
