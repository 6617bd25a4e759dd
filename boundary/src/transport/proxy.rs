//! A port as an HTTPS server and as a proxy. A connection's first byte tells which.
//!
//! The proxy answers the named hosts itself. It never opens a connection or looks a name up.

use std::io;

use http::Uri;
use scenarios::config::Provider;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;

use super::Handler;
use crate::message::{HttpReply, ReplyError};

const HANDSHAKE: u8 = 0x16;
const MAX_HEAD_BYTES: usize = 16 * 1024;

pub struct TlsProxy {
    tls: TlsAcceptor,
    hosts: Vec<String>,
}

impl TlsProxy {
    /// None where plain HTTP is all that the settings ask for.
    pub fn new(settings: &Provider) -> io::Result<Option<Self>> {
        if !settings.has_authority() {
            return Ok(None);
        }
        let hosts: Vec<String> = settings.intercept.iter().map(|host| host.to_lowercase()).collect();
        Ok(Some(Self { tls: super::tls::acceptor(&hosts)?, hosts }))
    }

    /// Deals with a `CONNECT`, and returns the acceptor if what follows is TLS.
    pub(super) async fn negotiate(
        &self,
        stream: &mut TcpStream,
        handler: &impl Handler,
    ) -> io::Result<Option<&TlsAcceptor>> {
        // No other method in use begins with this letter.
        if first_byte(stream).await? == b'C' {
            self.tunnel(stream, handler).await?;
        }
        Ok((first_byte(stream).await? == HANDSHAKE).then_some(&self.tls))
    }

    async fn tunnel(&self, stream: &mut TcpStream, handler: &impl Handler) -> io::Result<()> {
        // Byte by byte, since what follows the head belongs to the tunnel.
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") && head.len() < MAX_HEAD_BYTES {
            head.push(stream.read_u8().await?);
        }
        let target = head.strip_prefix(b"CONNECT ").and_then(|rest| rest.split(|byte| *byte == b' ').next());
        let target = target.and_then(|target| Uri::try_from(target).ok()).filter(|uri| uri.host().is_some());
        let status = match target.map(|target| self.refusal(&target, handler)) {
            Some(None) => return stream.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n").await,
            Some(Some(_)) => "403 Refused by faultdrill",
            None => "400 Bad Request",
        };
        stream.write_all(format!("HTTP/1.1 {status}\r\ncontent-length: 0\r\n\r\n").as_bytes()).await?;
        Err(io::Error::other(status))
    }

    /// Refuses and reports a request that is for some other host.
    pub(super) fn refusal(&self, target: &Uri, handler: &impl Handler) -> Option<HttpReply> {
        let name = target.host()?.trim_end_matches('.').to_lowercase();
        if self.hosts.contains(&name) {
            return None;
        }
        let text = format!(
            "the proxy refused a request for {name}; if that is the provider, add it to [provider] intercept, \
             and if not, make it a service"
        );
        let error = ReplyError::Refused { status: 403, code: "host_not_intercepted", message: &text };
        let reply = handler.error_reply(target.path(), &error);
        handler.record_mishap(text);
        Some(reply)
    }
}

pub(super) fn record_failed_handshake(error: &io::Error, handler: &impl Handler) {
    let cause = error.get_ref().and_then(|cause| cause.downcast_ref::<rustls::Error>());
    if let Some(rustls::Error::AlertReceived(alert)) = cause {
        let text = format!(
            "the application broke off a TLS handshake ({alert:?}); it must trust the file {{provider.ca}}, \
             which is also in SSL_CERT_FILE"
        );
        handler.record_mishap(text);
    }
}

async fn first_byte(stream: &TcpStream) -> io::Result<u8> {
    let mut byte = [0];
    stream.peek(&mut byte).await?;
    Ok(byte[0])
}
