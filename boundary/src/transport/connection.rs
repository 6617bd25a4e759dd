//! One connection: perhaps a tunnel and TLS, then HTTP/1, and perhaps a WebSocket.

use std::io;
use std::sync::Arc;

use http::{Request, Response};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use scenarios::history::{EntryKind, Wait};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

use super::proxy::Negotiated;
use super::reply::ReplyBody;
use super::socket::Socket;
use super::websocket::Upgrade;
use super::{Handler, Outgoing, Peer, TlsProxy, proxy, request};

pub(super) async fn serve_connection<H: Handler>(
    mut stream: TcpStream,
    handler: Arc<H>,
    proxy: Option<Arc<TlsProxy<H>>>,
) {
    // Without this, each stream on a kept-alive connection stalls for about 44 ms.
    stream.set_nodelay(true).ok();
    let proxy = proxy.as_deref();
    let Negotiated { handler, service_host, tls } = match proxy {
        Some(proxy) => match proxy.negotiate(&mut stream, &handler).await {
            Ok(negotiated) => negotiated,
            Err(error) => return tracing::trace!(%error, "the connection was refused"),
        },
        None if proxy::first_byte(&stream).await.is_ok_and(|byte| byte == proxy::HANDSHAKE) => {
            return handler.record_mishap(proxy::TLS_AT_PLAIN_PORT.to_owned());
        }
        None => Negotiated { handler, service_host: None, tls: None },
    };
    // TLS lies above the socket, so a fault still decides how the connection ends.
    let socket = Socket::new(stream, tls.is_some(), handler.connection_number());
    match tls {
        None => serve(socket.clone(), &handler, socket.peer(), proxy).await,
        Some(tls) => match tls.accept(socket.clone()).await {
            Ok(secured) => serve(secured, &handler, socket.peer(), proxy).await,
            Err(error) => proxy::record_failed_handshake(&error, service_host.as_deref(), &*handler),
        },
    }
    if socket.finish().await.is_err() {
        handler.record(EntryKind::GaveUp { waiting_for: Wait::StreamRead });
    }
}

async fn serve<H: Handler>(
    connection: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    handler: &Arc<H>,
    peer: Peer,
    proxy: Option<&TlsProxy<H>>,
) {
    let upgrade = Mutex::new(None);
    let service = service_fn(|request| respond(request, handler.clone(), peer.clone(), proxy, &upgrade));
    match http1::Builder::new().serve_connection(TokioIo::new(connection), service).with_upgrades().await {
        Err(error) if error.is_parse_too_large() => {
            let text = "a request's URL or headers are over faultdrill's limits".to_owned();
            handler.record(EntryKind::Trouble { text });
        }
        Err(error) => tracing::trace!(%error, "the connection ended"),
        Ok(()) => {}
    }
    if let Some(upgrade) = upgrade.into_inner() {
        upgrade.serve(&peer).await;
    }
}

/// `upgrade` gets the WebSocket that the request opens, if it does.
async fn respond<H: Handler>(
    mut request: Request<hyper::body::Incoming>,
    handler: Arc<H>,
    peer: Peer,
    proxy: Option<&TlsProxy<H>>,
    upgrade: &Mutex<Option<Upgrade<H>>>,
) -> io::Result<Response<ReplyBody>> {
    let connection = request.extensions_mut().remove::<OnUpgrade>();
    let routed = proxy.map_or(Ok(handler.clone()), |proxy| proxy.handler_for(request.uri(), &handler));
    let read = request::read(request, &**routed.as_ref().unwrap_or(&handler)).await;
    let outgoing = match (read, routed) {
        (Err(outgoing), _) => *outgoing,
        (Ok(_), Err(refusal)) => Outgoing::Whole(*refusal),
        (Ok(request), Ok(handler)) => match connection {
            None => handler.receive(request, peer.clone()).await,
            Some(connection) => match handler.clone().receive(request.clone(), peer.clone()).await {
                Outgoing::Socket(head, socket, parts) => {
                    peer.upgrade();
                    *upgrade.lock() = Some(Upgrade { connection, handler, request, socket, parts });
                    Outgoing::Whole(head)
                }
                outgoing => outgoing,
            },
        },
    };
    outgoing.into_response(peer).await
}
