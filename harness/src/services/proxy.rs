//! Forwards requests to a user's own service.

use boundary::timing::UPSTREAM_REPLY_TIMEOUT;
use boundary::{Backend, BackendError, Body, HttpReply, HttpRequest, Opened, is_mcp};
use futures_util::future::BoxFuture;
use futures_util::stream::{self, StreamExt, TryStreamExt};
use http::HeaderMap;
use http::header::{ACCEPT_ENCODING, CONTENT_LENGTH, LOCATION};
use tokio::time::timeout;

use crate::http_client;

/// These describe one connection, not the message.
const HOP_BY_HOP: [&str; 8] =
    ["connection", "keep-alive", "transfer-encoding", "te", "trailer", "upgrade", "host", "expect"];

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
            let ((mut reply, mut body), mut read) = (self.send(request).await?, Vec::new());
            body.read_to_end(&mut read).await?;
            reply.headers.remove(CONTENT_LENGTH);
            Ok(HttpReply { body: read.into(), ..reply })
        })
    }

    fn open<'a>(&'a self, request: &'a HttpRequest) -> BoxFuture<'a, Opened> {
        Box::pin(async { self.send(request).await.map(|(reply, body)| (reply, Some(body))) })
    }
}

impl Proxy {
    async fn send(&self, request: &HttpRequest) -> Result<(HttpReply, Body), BackendError> {
        let base = self.upstream.trim_end_matches('/');
        let url = match request.target.as_str() {
            // An MCP server has one URL, which may be the whole `upstream`.
            "/" if is_mcp(request) => self.upstream.clone(),
            target => format!("{base}{target}"),
        };
        let upstream = self.upstream.clone();
        let failed = move |cause: String| BackendError(format!("no answer from {upstream}: {cause}"));
        let mut headers = end_to_end(&request.headers);
        // A compressed reply could not be read in the history.
        [ACCEPT_ENCODING, CONTENT_LENGTH].iter().for_each(|name| drop(headers.remove(name)));
        let client = http_client::for_url(&url).map_err(|error| BackendError(error.to_string()))?;
        let outgoing = client.request(request.method.clone(), url).headers(headers);
        let sent = timeout(UPSTREAM_REPLY_TIMEOUT, outgoing.body(request.body_as_sent.clone()).send()).await;
        boundary::clock::note_upstream_request();
        let sent = sent.map_err(|_| failed("operation timed out".to_owned()))?;
        let response = sent.map_err(|error| failed(http_client::describe(&error)))?;
        let (status, headers) = (response.status().as_u16(), end_to_end(response.headers()));
        let mut reply = HttpReply { status, headers, ..HttpReply::default() };
        // Servers redirect `/mcp` to `/mcp/` at their own address, which would lead the client past the proxy.
        let own_path = response.headers().get(LOCATION).and_then(|to| to.to_str().ok()?.strip_prefix(base));
        if let Some(path) =
            own_path.filter(|path| path.starts_with('/') && request.target != "/" && is_mcp(request))
        {
            reply.set_header("location", path);
        }
        let chunks = stream::try_unfold(response, async |mut response| {
            response.chunk().await.map(|chunk| chunk.map(|chunk| (chunk, response)))
        });
        Ok((reply, Body::new(chunks.map_err(move |error| failed(http_client::describe(&error))).boxed())))
    }
}

fn end_to_end(headers: &HeaderMap) -> HeaderMap {
    let mut headers = headers.clone();
    HOP_BY_HOP.iter().for_each(|name| drop(headers.remove(*name)));
    headers
}
