//! The provider's port as an HTTPS server and as a proxy. A connection's first byte tells which.
//!
//! The proxy answers the named hosts itself. It never opens a connection or looks a name up.

use std::io;

use http::Uri;
use scenarios::config::Provider;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;

use super::Host;
use crate::http_message::Answer;

const HANDSHAKE: u8 = 0x16;
const LONGEST_HEAD: usize = 16 * 1024;

pub(crate) struct Entrance {
    tls: TlsAcceptor,
    hosts: Vec<String>,
}

impl Entrance {
    /// None where plain HTTP is all that the settings ask for.
    pub fn new(settings: &Provider) -> io::Result<Option<Self>> {
        if !settings.has_authority() {
            return Ok(None);
        }
        let hosts: Vec<String> = settings.intercept.iter().map(|host| host.to_lowercase()).collect();
        Ok(Some(Self { tls: super::tls::acceptor(&hosts)?, hosts }))
    }

    /// Deals with a `CONNECT`, and returns the acceptor if what follows is TLS.
    pub(super) async fn greet(
        &self,
        stream: &mut TcpStream,
        host: &impl Host,
    ) -> io::Result<Option<&TlsAcceptor>> {
        // No other method that the provider has begins with this letter.
        if first_byte(stream).await? == b'C' {
            self.tunnel(stream, host).await?;
        }
        Ok((first_byte(stream).await? == HANDSHAKE).then_some(&self.tls))
    }

    async fn tunnel(&self, stream: &mut TcpStream, host: &impl Host) -> io::Result<()> {
        // Byte by byte, since what follows the head is not ours to take.
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") && head.len() < LONGEST_HEAD {
            head.push(stream.read_u8().await?);
        }
        let target = head.strip_prefix(b"CONNECT ").and_then(|rest| rest.split(|byte| *byte == b' ').next());
        let target = target.and_then(|target| Uri::try_from(target).ok()).filter(|uri| uri.host().is_some());
        let status = match target.map(|target| self.refusal(&target, host)) {
            Some(None) => return stream.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n").await,
            Some(Some(_)) => "403 Refused by faultdrill",
            None => "400 Bad Request",
        };
        stream.write_all(format!("HTTP/1.1 {status}\r\ncontent-length: 0\r\n\r\n").as_bytes()).await?;
        Err(io::Error::other(status))
    }

    /// Refuses and reports a request that is for some other host.
    pub(super) fn refusal(&self, target: &Uri, host: &impl Host) -> Option<Answer> {
        let name = target.host()?.trim_end_matches('.').to_lowercase();
        if self.hosts.contains(&name) {
            return None;
        }
        let text = format!(
            "the proxy refused a request for {name}; if that is the provider, add it to [provider] intercept, \
             and if not, make it a service"
        );
        let answer = Answer::error(403, "invalid_request_error", Some("host_not_intercepted"), None, &text);
        host.note_mishap(text);
        Some(answer)
    }
}

pub(super) fn note_failed_handshake(error: &io::Error, host: &impl Host) {
    let cause = error.get_ref().and_then(|cause| cause.downcast_ref::<rustls::Error>());
    if let Some(rustls::Error::AlertReceived(alert)) = cause {
        let text = format!(
            "the application broke off a TLS handshake ({alert:?}); it must trust the file {{provider.ca}}, \
             which is also in SSL_CERT_FILE"
        );
        host.note_mishap(text);
    }
}

async fn first_byte(stream: &TcpStream) -> io::Result<u8> {
    let mut byte = [0];
    stream.peek(&mut byte).await?;
    Ok(byte[0])
}
