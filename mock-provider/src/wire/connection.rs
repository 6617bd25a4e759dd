//! One connection: perhaps a tunnel and TLS, then HTTP/1.

use std::io;
use std::sync::Arc;

use http::{Request, Response};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use scenarios::history::EntryKind;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

use super::reply::ReplyBody;
use super::socket::Socket;
use super::{Entrance, Host, Outgoing, Peer, entrance, request};

pub(super) async fn converse(mut stream: TcpStream, host: Arc<impl Host>, entrance: Option<Arc<Entrance>>) {
    // Without this, each stream on a kept-alive connection stalls for about 44 ms.
    stream.set_nodelay(true).ok();
    let entrance = entrance.as_deref();
    let tls = match entrance {
        Some(entrance) => match entrance.greet(&mut stream, &*host).await {
            Ok(tls) => tls,
            Err(error) => return tracing::trace!(%error, "the connection was turned away"),
        },
        None => None,
    };
    // TLS lies above the socket, so a fault still decides how the connection ends.
    let socket = Socket::new(stream, tls.is_some());
    match tls {
        None => serve(socket.clone(), &host, socket.peer(), entrance).await,
        Some(tls) => match tls.accept(socket.clone()).await {
            Ok(secured) => serve(secured, &host, socket.peer(), entrance).await,
            Err(error) => entrance::note_failed_handshake(&error, &*host),
        },
    }
    socket.finish().await;
}

async fn serve(
    connection: impl AsyncRead + AsyncWrite + Unpin,
    host: &Arc<impl Host>,
    peer: Peer,
    entrance: Option<&Entrance>,
) {
    let service = service_fn(|request| respond(request, host.clone(), peer.clone(), entrance));
    match http1::Builder::new().serve_connection(TokioIo::new(connection), service).await {
        Err(error) if error.is_parse_too_large() => {
            let text = "a request's URL or headers are over faultdrill's limits".to_owned();
            host.note(EntryKind::Trouble { text });
        }
        Err(error) => tracing::trace!(%error, "the connection ended"),
        Ok(()) => {}
    }
}

async fn respond(
    request: Request<hyper::body::Incoming>,
    host: Arc<impl Host>,
    peer: Peer,
    entrance: Option<&Entrance>,
) -> io::Result<Response<ReplyBody>> {
    let refusal = entrance.and_then(|entrance| entrance.refusal(request.uri(), &*host));
    let outgoing = match (request::read(request, &*host).await, refusal) {
        (Err(outgoing), _) => *outgoing,
        (Ok(_), Some(refusal)) => Outgoing::Whole(refusal),
        (Ok(request), None) => host.receive(request, peer.clone()).await,
    };
    outgoing.into_response(peer).await
}
