//! A proxy for a protocol that is not decoded. One operation is what the client sends until the server answers.

use std::collections::HashSet;
use std::io;
use std::sync::Arc;

use bytes::{Bytes, BytesMut};
use http::{HeaderMap, Method};
use scenarios::history::{Access, EntryKind};
use scenarios::point::{Point, Trait};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::sync::{Mutex, watch};
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use crate::clock;
use crate::endpoint::{Applied, Endpoint, Handled};
use crate::exchange::{Description, Exchange};
use crate::fault_layer::{Answer, FaultLayer};
use crate::message::{HttpReply, HttpRequest, ReplyError};
use crate::runtime::Runtime;
use crate::state::State;
use crate::timing::{TCP_REPLY_GRACE, UPSTREAM_REPLY_TIMEOUT};
use crate::transport::Listener;

const CHUNK_BYTES: usize = 64 * 1024;
/// A command follows at most this much framing, and is no longer itself.
const WORD_BYTES: usize = 16;

struct Service {
    runtime: Runtime,
    name: String,
    upstream: String,
    /// The operations that have once outlasted [`TCP_REPLY_GRACE`], such as a wait on a queue.
    blocking: parking_lot::Mutex<HashSet<String>>,
}

/// One connection of the application's, and its own to the server.
struct Link {
    from_client: Mutex<OwnedReadHalf>,
    /// Dropping it closes the application's connection.
    to_client: Arc<Mutex<Option<OwnedWriteHalf>>>,
    to_server: Mutex<OwnedWriteHalf>,
    /// Changes whenever the server sends something, and ends with its connection.
    answers: watch::Receiver<()>,
    /// A command that blocks ends by the server's clock.
    unanswered: Arc<parking_lot::Mutex<Option<clock::Hold>>>,
    _relay: AbortOnDropHandle<()>,
}

struct TcpEndpoint {
    service: Arc<Service>,
    link: Option<Arc<Link>>,
}

/// Forwards each connection to `upstream`, which is a host and a port.
pub fn listen_tcp(runtime: &Runtime, name: &str, upstream: String) -> io::Result<Listener> {
    let (name, blocking) = (name.to_owned(), Default::default());
    let service = Arc::new(Service { runtime: runtime.clone(), name, upstream, blocking });
    let layer = FaultLayer::new(runtime, Arc::new(TcpEndpoint { service: service.clone(), link: None }));
    Listener::tcp(runtime, move |client, number| serve(client, number, service.clone(), layer.clone()))
}

async fn serve(client: TcpStream, number: u64, service: Arc<Service>, layer: Arc<FaultLayer>) {
    let connecting = clock::hold();
    let link = match TcpStream::connect(&service.upstream).await {
        Ok(server) => Arc::new(Link::new(client, server)),
        Err(error) => return service.record_failure(&error),
    };
    drop(connecting);
    let layer = layer.with_endpoint(Arc::new(TcpEndpoint { service, link: Some(link.clone()) }));
    let method = Method::from_bytes(b"TCP").expect("it is a token");
    let mut is_redis = None;
    while let Some(bytes) = link.read_client().await {
        // Where a Redis pipeline is split between reads depends on timing, so a fault at its rest would not replay.
        let begins_command = matches!(bytes[..], [b'*', b'1'..=b'9', ..]);
        if *is_redis.get_or_insert(begins_command) && !begins_command {
            link.forward(&bytes, false).await.ok();
            continue;
        }
        let target = format!("/{}", first_word(&bytes).unwrap_or("data"));
        let request = HttpRequest::new(method.clone(), target, HeaderMap::new(), bytes);
        match layer.clone().submit(request, number).await {
            Answer::Reply(reply) if !reply.rejected => continue,
            Answer::Stall => while link.read_client().await.is_some() {},
            Answer::Reply(_) | Answer::Cut(_) | Answer::Close => {}
        }
        // An operation that is held back keeps the link alive.
        return drop(link.to_client.lock().await.take());
    }
    // A client may close its own direction, and still read.
    link.to_server.lock().await.shutdown().await.ok();
    let mut answers = link.answers.clone();
    while answers.changed().await.is_ok() {}
}

/// The command, in protocols that spell theirs out. It names the point, so that other operations do not
/// shift its `nth`.
pub fn first_word(bytes: &[u8]) -> Option<&str> {
    let is_tls_record = matches!(bytes, [0x14..=0x17, 3, 1..=4, ..]);
    let mut starts = (0..bytes.len().min(WORD_BYTES))
        .filter(|at| !is_tls_record && (*at == 0 || !bytes[at - 1].is_ascii_alphabetic()));
    starts.find_map(|start| {
        let rest = &bytes[start..];
        let (word, after) = rest.split_at(rest.iter().take_while(|byte| byte.is_ascii_alphabetic()).count());
        let is_one_case = word.iter().all(u8::is_ascii_uppercase) || word.iter().all(u8::is_ascii_lowercase);
        let is_word =
            (3..=WORD_BYTES).contains(&word.len()) && after.first().is_none_or(u8::is_ascii_whitespace);
        str::from_utf8(word).ok().filter(|_| is_word && is_one_case)
    })
}

async fn read(stream: &mut OwnedReadHalf) -> Option<Bytes> {
    stream.readable().await.ok()?;
    let mut buffer = BytesMut::with_capacity(CHUNK_BYTES);
    (stream.read_buf(&mut buffer).await.ok()? > 0).then(|| buffer.freeze())
}

impl Service {
    fn record_failure(&self, error: &io::Error) {
        let text = format!("service `{}` failed: no answer from {}: {error}", self.name, self.upstream);
        self.runtime.record(EntryKind::Trouble { text });
    }
}

impl Link {
    fn new(client: TcpStream, server: TcpStream) -> Self {
        server.set_nodelay(true).ok();
        let ((from_client, to_client), (mut from_server, to_server)) =
            (client.into_split(), server.into_split());
        let (to_client, (answered, answers)) = (Arc::new(Mutex::new(Some(to_client))), watch::channel(()));
        let unanswered = Arc::new(parking_lot::Mutex::new(None));
        let (client, hold) = (to_client.clone(), unanswered.clone());
        let relay = tokio::spawn(async move {
            while let Some(bytes) = read(&mut from_server).await {
                // Before the client has it, so that it is not taken for the answer to the next operation.
                answered.send_replace(());
                hold.lock().take();
                if let Some(client) = &mut *client.lock().await
                    && client.write_all(&bytes).await.is_err()
                {
                    break;
                }
            }
            client.lock().await.take();
        });
        let (from_client, to_server) = (Mutex::new(from_client), Mutex::new(to_server));
        Self { from_client, to_client, to_server, answers, unanswered, _relay: AbortOnDropHandle::new(relay) }
    }

    async fn read_client(&self) -> Option<Bytes> {
        read(&mut *self.from_client.lock().await).await
    }

    /// Sends `first`, and if it `waits`, all that follows until the server answers. Returns whether it did.
    async fn forward(&self, first: &[u8], waits: bool) -> io::Result<bool> {
        let (mut answers, mut server) = (self.answers.clone(), self.to_server.lock().await);
        answers.mark_unchanged();
        clock::note_upstream_request();
        *self.unanswered.lock() = Some(clock::hold());
        server.write_all(first).await?;
        if !waits {
            return Ok(false);
        }
        loop {
            tokio::select! {
                biased;
                answer = answers.changed() => return answer.map(|()| true).map_err(io::Error::other),
                () = tokio::time::sleep(TCP_REPLY_GRACE) => return Ok(false),
                Some(more) = self.read_client() => server.write_all(&more).await?,
            }
        }
    }
}

impl TcpEndpoint {
    async fn forward(&self, link: &Link, exchange: &Exchange) -> Option<HttpReply> {
        let (service, name) = (&self.service, &exchange.point.name);
        let waits = exchange.reply_lost || !service.blocking.lock().contains(name);
        let forwarding = async {
            // Held until the server has answered, and then closed.
            let _muted = if exchange.reply_lost { link.to_client.lock().await.take() } else { None };
            link.forward(&exchange.request.body, waits).await
        };
        let answered = match timeout(UPSTREAM_REPLY_TIMEOUT, forwarding).await {
            // The server may close a connection, as after the client's goodbye.
            Ok(answered) => answered.ok()?,
            Err(elapsed) => {
                service.record_failure(&elapsed.into());
                return None;
            }
        };
        if !answered {
            service.blocking.lock().insert(name.clone());
        }
        let code = if answered { "something" } else { "nothing yet" };
        Some(HttpReply { code: Some(code.into()), ..HttpReply::empty(200) })
    }
}

impl Endpoint for TcpEndpoint {
    fn describe(&self, request: &HttpRequest, _: &mut State) -> Description {
        let mut point = Point::request(format!("TCP {}", request.target)).with(Trait::Opaque, true);
        point.service = Some(self.service.name.clone());
        // Nothing is known to be written. The bytes may hold a password that could not be recognised.
        Description { access: Some(Access::Read), summary: Some(String::new()), ..Description::new(point) }
    }

    fn apply<'a>(&'a self, exchange: &'a Exchange, _: &mut State) -> Applied<'a> {
        match &self.link {
            Some(link) => Applied::Forwarded(Box::pin(self.forward(link, exchange))),
            None => Applied::Handled(Handled::Now(HttpReply::empty(200))),
        }
    }

    /// No error can be worded, so the connection closes.
    fn error_reply(&self, _: &str, _: &ReplyError<'_>) -> HttpReply {
        HttpReply { rejected: true, ..HttpReply::empty(503) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_operation_is_named_by_its_command() {
        for (bytes, word) in [
            (&b"*3\r\n$3\r\nSET\r\n$1\r\na\r\n"[..], Some("SET")),
            (b"\x61\0\0\0\x03INSERT INTO orders", Some("INSERT")),
            (b"\x07\0\0\0\x03COMMIT", Some("COMMIT")),
            (b"get order\r\n", Some("get")),
            (b"\x17\x03\x03\0\x20abc def", None),
            (b"\x01\0\0\0\x0e", None),
            (b"\0aBc ", None),
        ] {
            assert_eq!(first_word(bytes), word);
        }
    }
}
