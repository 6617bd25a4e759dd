//! Sockets, and the faults that are made of bytes.

mod body;
mod entrance;
mod socket;
mod tls;
mod unread;

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use http::header::{CONTENT_LENGTH, HeaderValue};
use http::{Request, Response, StatusCode};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::{JoinHandle, JoinSet};

use crate::fault_layer::Gate;
use crate::http_message::{Answer, Incoming};
use crate::stage::Ending;
use body::ReplyBody;
pub(crate) use entrance::Entrance;
pub(crate) use socket::Peer;
use socket::Socket;
pub use tls::authority_certificate;

const LARGEST_REQUEST: usize = 64 * 1024 * 1024;

/// Part of a reply that was not whole at once.
#[derive(Debug)]
pub(crate) enum Piece {
    Bytes(Vec<u8>),
    End(Ending),
    Whole(Answer),
}

/// What a connection does about a request.
pub(crate) enum Outgoing {
    Whole(Answer),
    Stream(Answer, UnboundedReceiver<Piece>),
    /// Promises the whole body and closes after half of it.
    Cut(Answer),
    Close,
    Stall,
}

impl Outgoing {
    pub fn head_mut(&mut self) -> Option<&mut Answer> {
        match self {
            Self::Whole(answer) | Self::Stream(answer, _) | Self::Cut(answer) => Some(answer),
            Self::Close | Self::Stall => None,
        }
    }
}

/// A port on loopback. Dropping it closes the port and all its connections.
pub struct Listener {
    address: SocketAddr,
    accepting: JoinHandle<()>,
}

impl Listener {
    /// Port 0 is any free one.
    pub(crate) fn bind(gate: Arc<Gate>, port: u16, entrance: Option<Entrance>) -> io::Result<Self> {
        let socket = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        socket.set_nonblocking(true)?;
        let address = socket.local_addr()?;
        Ok(Self {
            address,
            accepting: tokio::spawn(accept(TcpListener::from_std(socket)?, gate, entrance.map(Arc::new))),
        })
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.accepting.abort();
    }
}

async fn accept(listener: TcpListener, gate: Arc<Gate>, entrance: Option<Arc<Entrance>>) {
    let mut connections = JoinSet::new();
    loop {
        match listener.accept().await {
            Ok((stream, _)) => drop(connections.spawn(converse(stream, gate.clone(), entrance.clone()))),
            // Out of descriptors, most likely: the next connection to end frees one.
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                tokio::time::sleep(std::time::Duration::from_millis(20)).await;
            }
        }
        while connections.try_join_next().is_some() {}
    }
}

async fn converse(mut stream: TcpStream, gate: Arc<Gate>, entrance: Option<Arc<Entrance>>) {
    // Without this, each stream on a kept-alive connection stalls for about 44 ms.
    stream.set_nodelay(true).ok();
    let entrance = entrance.as_deref();
    let tls = match entrance {
        Some(entrance) => match entrance.greet(&mut stream).await {
            Ok(tls) => tls,
            Err(error) => return tracing::trace!(%error, "the connection was turned away"),
        },
        None => None,
    };
    // TLS lies above the socket, so a fault still decides how the connection ends.
    let socket = Socket::new(stream, tls.is_some());
    match tls {
        None => serve(socket.clone(), &gate, socket.peer(), entrance).await,
        Some(tls) => match tls.accept(socket.clone()).await {
            Ok(secured) => serve(secured, &gate, socket.peer(), entrance).await,
            Err(error) => entrance.iter().for_each(|entrance| entrance.note_failed_handshake(&error)),
        },
    }
    socket.finish().await;
}

async fn serve(
    connection: impl AsyncRead + AsyncWrite + Unpin,
    gate: &Arc<Gate>,
    peer: Peer,
    entrance: Option<&Entrance>,
) {
    let service = service_fn(|request: Request<_>| {
        let refusal = entrance.and_then(|entrance| entrance.refusal(request.uri()));
        respond(request, refusal, gate.clone(), peer.clone())
    });
    if let Err(error) = http1::Builder::new().serve_connection(TokioIo::new(connection), service).await {
        tracing::trace!(%error, "the connection ended");
    }
}

async fn respond(
    request: Request<hyper::body::Incoming>,
    refusal: Option<Answer>,
    gate: Arc<Gate>,
    peer: Peer,
) -> io::Result<Response<ReplyBody>> {
    let (head, body) = request.into_parts();
    let outgoing = match Limited::new(body, LARGEST_REQUEST).collect().await {
        Ok(_) if let Some(refusal) = refusal => Outgoing::Whole(refusal),
        Ok(body) => {
            let target = head.uri.path_and_query().map_or("/", |target| target.as_str());
            gate.receive(Incoming::new(head.method, target, head.headers, body.to_bytes()), peer.clone())
                .await
        }
        Err(error) if error.is::<LengthLimitError>() => Outgoing::Whole(Answer::error(
            413,
            "invalid_request_error",
            None,
            None,
            "The request is over 64 MiB.",
        )),
        Err(_) => Outgoing::Close,
    };
    let (answer, body) = match outgoing {
        Outgoing::Whole(answer) => {
            let body = ReplyBody::Whole(Some(answer.body.clone()));
            (answer, body)
        }
        Outgoing::Stream(answer, pieces) => (answer, ReplyBody::stream(pieces, peer)),
        Outgoing::Cut(mut answer) => {
            answer.headers.insert(CONTENT_LENGTH, HeaderValue::from(answer.body.len().max(1)));
            let body = ReplyBody::Cut(Some(answer.body.slice(..answer.body.len() / 2)), peer);
            (answer, body)
        }
        Outgoing::Close => return Err(io::Error::other("closed by a fault")),
        Outgoing::Stall => std::future::pending().await,
    };
    let mut response = Response::new(body);
    *response.status_mut() = StatusCode::from_u16(answer.status).unwrap_or(StatusCode::BAD_GATEWAY);
    *response.headers_mut() = answer.headers;
    Ok(response)
}
