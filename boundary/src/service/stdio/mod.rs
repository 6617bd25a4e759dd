//! An MCP server that the application starts as a child, and talks to in lines of JSON.

mod endpoint;
mod server;

use std::sync::Arc;
use std::sync::atomic::Ordering;

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::{HeaderMap, Method};
use scenarios::config::Service;
use serde_json::Value;
use tokio::io::BufReader;
use tokio_util::task::TaskTracker;

use self::endpoint::CallEndpoint;
use self::server::{Reader, Server, Streams, Writer, read_line};
use super::observer::Observer;
use super::{EffectIndex, mcp};
use crate::fault_layer::{Answer, FaultLayer};
use crate::message::{HttpReply, HttpRequest};
use crate::runtime::Runtime;
use crate::transport::excess_of_json;

/// All the processes of one server in a run.
pub struct StdioService {
    observer: Arc<Observer>,
    layer: Arc<FaultLayer>,
}

/// One start of the server.
pub struct StdioSession {
    pub from_client: Reader,
    pub to_client: Writer,
    pub to_server: Writer,
    pub from_server: Reader,
    /// Kills the server, which has not closed its standard output.
    pub kill: Box<dyn Fn() + Send + Sync>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StdioEnding {
    /// The server has closed its standard output, and the client has all that it wrote.
    ByServer,
    /// The client must see the server die.
    ByFault,
}

impl StdioService {
    pub fn new(runtime: &Runtime, name: &str, config: &Service, effects: Arc<dyn EffectIndex>) -> Self {
        let observer = Arc::new(Observer::new(runtime, name, config, effects));
        Self { layer: FaultLayer::new(runtime, CallEndpoint::new(&observer, None)), observer }
    }

    /// Passes lines both ways until the server ends, or a fault ends it.
    pub async fn serve(&self, session: StdioSession) -> StdioEnding {
        let StdioSession { from_client, to_client, to_server, from_server, kill } = session;
        let server = Server::new(to_client, (to_server, from_server), kill, self.observer.clone());
        let (streams, requests) = (server.streams.clone(), TaskTracker::new());
        let reading = async {
            self.read_client(from_client, &server, &requests).await;
            streams.to_server.close(b"").await;
            std::future::pending().await
        };
        tokio::select! {
            biased;
            () = streams.cut_off.cancelled() => {}
            () = streams.ended.cancelled() => {
                requests.close();
                requests.wait().await;
            }
            never = reading => never,
        }
        drop(server);
        streams.to_client.close(b"").await;
        if streams.cut_off.is_cancelled() { StdioEnding::ByFault } else { StdioEnding::ByServer }
    }

    async fn read_client(&self, from: Reader, server: &Arc<Server>, requests: &TaskTracker) {
        let (mut from, connection) = (BufReader::new(from), self.observer.runtime.next_connection());
        while let Some(line) = read_line(&mut from, &self.observer).await {
            if let Some(excess) = excess_of_json(&line) {
                return self.observer.record_failure(&format!("the JSON of a line to it {excess}"));
            }
            let request = HttpRequest::new(Method::POST, "", HeaderMap::new(), line);
            mcp::cancelled_id(request.json()).inspect(|id| server.streams.note_cancel(id));
            let mut served: BoxFuture<'static, ()> = match mcp::awaited_ids(request.json()) {
                ids if ids.is_empty() => {
                    server.streams.to_server.write(&request.body).await;
                    continue;
                }
                ids if mcp::is_operation(request.json()) => {
                    Box::pin(self.call(request, ids, server, connection))
                }
                ids => Box::pin(self.pass_on(request.body, ids, server)),
            };
            // Its first step is taken here, so that it reaches the server before the next line does.
            if served.as_mut().now_or_never().is_none() {
                requests.spawn(served);
            }
        }
    }

    /// A request that is neither recorded nor faulted. The application is not idle while it waits for the answer.
    fn pass_on(&self, line: Bytes, ids: Vec<Value>, server: &Server) -> impl Future<Output = ()> + use<> {
        let (runtime, streams) = (self.observer.runtime.clone(), server.streams.clone());
        let answered = async move {
            if let Ok(answer) = streams.ask(&line, ids).await {
                streams.to_client.write(&answer).await;
            }
        };
        async move {
            let _serving = runtime.traffic().begin_serving();
            runtime.traffic().count_request();
            runtime.run_to_completion(answered).await;
        }
    }

    fn call(
        &self,
        request: HttpRequest,
        ids: Vec<Value>,
        server: &Arc<Server>,
        connection: u64,
    ) -> impl Future<Output = ()> + use<> {
        let (streams, is_batch) = (server.streams.clone(), request.json().is_array());
        let endpoint = CallEndpoint::new(&self.observer, Some(server.clone()));
        let layer = self.layer.with_endpoint(endpoint.clone());
        async move {
            let answer = layer.submit(request, connection).await;
            let is_withdrawn = endpoint.is_withdrawn.load(Ordering::SeqCst);
            drop(endpoint);
            match answer {
                Answer::Reply(reply) => _ = streams.to_client.write(&line_of(reply, &ids, is_batch)).await,
                Answer::Cut(reply) => cut_off(&streams, &reply.body[..reply.body.len() / 2]).await,
                Answer::Close if is_withdrawn || streams.ended.is_cancelled() => {}
                Answer::Close => cut_off(&streams, b"").await,
                Answer::Stall => {}
            }
        }
    }
}

/// The client gets `last` and nothing after it.
async fn cut_off(streams: &Streams, last: &[u8]) {
    // The session's own `close` then queues behind this one.
    futures_util::future::join(streams.to_client.close(last), async { streams.cut_off.cancel() }).await;
}

/// The server's own line, or one that gives each of `ids` an injected error.
fn line_of(reply: HttpReply, ids: &[Value], is_batch: bool) -> Bytes {
    if reply.status < 400 {
        return reply.body;
    }
    let error = serde_json::from_slice(&reply.body).unwrap_or_default();
    let mut answers: Value = ids.iter().map(|id| mcp::error_answer(id, &error)).collect();
    format!("{}\n", if is_batch { answers } else { answers[0].take() }).into()
}
