//! One connection: perhaps a tunnel and TLS, then HTTP/1.

use std::io;
use std::sync::Arc;

use http::{Request, Response};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use scenarios::history::{EntryKind, Wait};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

use super::reply::ReplyBody;
use super::socket::Socket;
use super::{Handler, Outgoing, Peer, TlsProxy, proxy, request};

pub(super) async fn serve_connection(
    mut stream: TcpStream,
    handler: Arc<impl Handler>,
    proxy: Option<Arc<TlsProxy>>,
) {
    // Without this, each stream on a kept-alive connection stalls for about 44 ms.
    stream.set_nodelay(true).ok();
    let proxy = proxy.as_deref();
    let tls = match proxy {
        Some(proxy) => match proxy.negotiate(&mut stream, &*handler).await {
            Ok(tls) => tls,
            Err(error) => return tracing::trace!(%error, "the connection was refused"),
        },
        None => None,
    };
    // TLS lies above the socket, so a fault still decides how the connection ends.
    let socket = Socket::new(stream, tls.is_some(), handler.connection_number());
    match tls {
        None => serve(socket.clone(), &handler, socket.peer(), proxy).await,
        Some(tls) => match tls.accept(socket.clone()).await {
            Ok(secured) => serve(secured, &handler, socket.peer(), proxy).await,
            Err(error) => proxy::record_failed_handshake(&error, &*handler),
        },
    }
    if socket.finish().await.is_err() {
        handler.record(EntryKind::GaveUp { waiting_for: Wait::StreamRead });
    }
}

async fn serve(
    connection: impl AsyncRead + AsyncWrite + Unpin,
    handler: &Arc<impl Handler>,
    peer: Peer,
    proxy: Option<&TlsProxy>,
) {
    let service = service_fn(|request| respond(request, handler.clone(), peer.clone(), proxy));
    match http1::Builder::new().serve_connection(TokioIo::new(connection), service).await {
        Err(error) if error.is_parse_too_large() => {
            let text = "a request's URL or headers are over faultdrill's limits".to_owned();
            handler.record(EntryKind::Trouble { text });
        }
        Err(error) => tracing::trace!(%error, "the connection ended"),
        Ok(()) => {}
    }
}

async fn respond(
    request: Request<hyper::body::Incoming>,
    handler: Arc<impl Handler>,
    peer: Peer,
    proxy: Option<&TlsProxy>,
) -> io::Result<Response<ReplyBody>> {
    let refusal = proxy.and_then(|proxy| proxy.refusal(request.uri(), &*handler));
    let outgoing = match (request::read(request, &*handler).await, refusal) {
        (Err(outgoing), _) => *outgoing,
        (Ok(_), Some(refusal)) => Outgoing::Whole(refusal),
        (Ok(request), None) => handler.receive(request, peer.clone()).await,
    };
    outgoing.into_response(peer).await
}
