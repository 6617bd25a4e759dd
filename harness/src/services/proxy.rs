//! Forwards requests to a user's own service.

use boundary::timing::UPSTREAM_REPLY_TIMEOUT;
use boundary::{Backend, BackendError, HttpReply, HttpRequest};
use futures_util::future::BoxFuture;
use http::HeaderMap;
use scenarios::limits::BODY;

use crate::http_client;

/// These describe one connection, not the message.
const HOP_BY_HOP: [&str; 9] = [
    "connection",
    "keep-alive",
    "transfer-encoding",
    "te",
    "trailer",
    "upgrade",
    "host",
    "content-length",
    "expect",
];

pub struct Proxy {
    pub name: String,
    pub idempotency: Option<String>,
    pub upstream: String,
}

impl Backend for Proxy {
    fn name(&self) -> &str {
        &self.name
    }

    fn idempotency(&self) -> Option<&str> {
        self.idempotency.as_deref()
    }

    fn apply<'a>(&'a self, request: &'a HttpRequest) -> BoxFuture<'a, Result<HttpReply, BackendError>> {
        Box::pin(async move {
            let url = format!("{}{}", self.upstream.trim_end_matches('/'), request.target);
            let failed = |error: reqwest::Error| {
                BackendError(format!("no answer from {}: {}", self.upstream, http_client::describe(&error)))
            };
            let mut headers = end_to_end(&request.headers);
            // A compressed reply could not be read in the history.
            headers.remove("accept-encoding");
            let client = http_client::for_url(&url).map_err(|error| BackendError(error.to_string()))?;
            let outgoing = client.request(request.method.clone(), url).headers(headers);
            let sending = outgoing.body(request.body_as_sent.clone()).timeout(UPSTREAM_REPLY_TIMEOUT).send();
            let mut response = sending.await.map_err(failed)?;
            let mut body = Vec::new();
            while let Some(chunk) = response.chunk().await.map_err(failed)? {
                body.extend_from_slice(&chunk);
                if body.len() > BODY.bytes() {
                    return Err(BackendError(format!("its reply is over faultdrill's limit of {BODY}")));
                }
            }
            let (status, headers) = (response.status().as_u16(), end_to_end(response.headers()));
            Ok(HttpReply { status, headers, body: body.into(), ..HttpReply::default() })
        })
    }
}

fn end_to_end(headers: &HeaderMap) -> HeaderMap {
    let mut headers = headers.clone();
    HOP_BY_HOP.iter().for_each(|name| drop(headers.remove(*name)));
    headers
}
