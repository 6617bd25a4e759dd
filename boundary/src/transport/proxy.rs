//! A port as an HTTPS server and as a proxy. A connection's first byte tells which.
//!
//! The proxy answers the named hosts itself. It never opens a connection or looks a name up.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use http::Uri;
use parking_lot::Mutex;
use scenarios::config::Provider;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;

use super::Handler;
use crate::message::{HttpReply, ReplyError};

pub(crate) const HANDSHAKE: u8 = 0x16;
/// The notice for a client that makes `wss://` of any base URL.
pub const TLS_AT_PLAIN_PORT: &str =
    "the application spoke TLS to a plain port; if that is the provider's, set [provider] tls = true";
const MAX_HEAD_BYTES: usize = 16 * 1024;

/// `H` is what answers a host's requests.
pub struct TlsProxy<H> {
    tls: TlsAcceptor,
    /// The hosts that the port's own handler answers.
    own: Vec<String>,
    /// Clones share them, since a service starts after the proxy that it may use.
    others: Arc<Mutex<HashMap<String, Arc<H>>>>,
}

/// What the first bytes of a connection have asked for.
pub(super) struct Negotiated<'a, H> {
    pub handler: Arc<H>,
    /// The host of the tunnel, if it is a service's.
    pub service_host: Option<String>,
    pub tls: Option<&'a TlsAcceptor>,
}

impl<H> Clone for TlsProxy<H> {
    fn clone(&self) -> Self {
        Self { tls: self.tls.clone(), own: self.own.clone(), others: self.others.clone() }
    }
}

impl<H> TlsProxy<H> {
    /// None where plain HTTP is all that the settings ask for.
    pub fn of_provider(settings: &Provider) -> io::Result<Option<Self>> {
        settings.has_authority().then(|| Self::new(&settings.intercept, &[])).transpose()
    }

    /// Each of `others` is refused until it has a [`Self::route`].
    pub fn new(own: &[String], others: &[String]) -> io::Result<Self> {
        let hosts: Vec<String> = own.iter().chain(others).map(|host| host.to_lowercase()).collect();
        let tls = super::tls::acceptor(&hosts, &["http/1.1"])?;
        Ok(Self { tls, own: hosts[..own.len()].to_vec(), others: Arc::default() })
    }

    pub fn route(&self, host: &str, handler: Arc<H>) {
        self.others.lock().insert(host.to_lowercase(), handler);
    }

    /// Deals with a `CONNECT`, and finds out whether TLS follows.
    pub(super) async fn negotiate(
        &self,
        stream: &mut TcpStream,
        own: &Arc<H>,
    ) -> io::Result<Negotiated<'_, H>>
    where
        H: Handler,
    {
        // No other method in use begins with this letter.
        let (handler, host) = match first_byte(stream).await? {
            b'C' => self.tunnel(stream, own).await?,
            _ => (own.clone(), None),
        };
        let tls = (first_byte(stream).await? == HANDSHAKE).then_some(&self.tls);
        Ok(Negotiated { service_host: host.filter(|_| !Arc::ptr_eq(&handler, own)), handler, tls })
    }

    async fn tunnel(&self, stream: &mut TcpStream, own: &Arc<H>) -> io::Result<(Arc<H>, Option<String>)>
    where
        H: Handler,
    {
        // Byte by byte, since what follows the head belongs to the tunnel.
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") && head.len() < MAX_HEAD_BYTES {
            head.push(stream.read_u8().await?);
        }
        let target = head.strip_prefix(b"CONNECT ").and_then(|rest| rest.split(|byte| *byte == b' ').next());
        let target = target.and_then(|target| Uri::try_from(target).ok()).filter(|uri| uri.host().is_some());
        let status = match target.as_ref().map(|target| (self.handler_for(target, own), target.host())) {
            Some((Ok(handler), host)) => {
                stream.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n").await?;
                return Ok((handler, host.map(str::to_owned)));
            }
            Some((Err(_), _)) => "403 Refused by faultdrill",
            None => "400 Bad Request",
        };
        stream.write_all(format!("HTTP/1.1 {status}\r\ncontent-length: 0\r\n\r\n").as_bytes()).await?;
        Err(io::Error::other(status))
    }

    /// Refuses and reports a request for a host that nobody answers. One that names no host is for `own`.
    pub(super) fn handler_for(&self, target: &Uri, own: &Arc<H>) -> Result<Arc<H>, Box<HttpReply>>
    where
        H: Handler,
    {
        let name = target.host().map(|host| host.trim_end_matches('.').to_lowercase());
        let Some(name) = name.filter(|name| !self.own.contains(name)) else { return Ok(own.clone()) };
        if let Some(handler) = self.others.lock().get(&name) {
            return Ok(handler.clone());
        }
        let text = format!(
            "the proxy refused a request for {name}; if that is the provider, add it to [provider] intercept, \
             and if not, to the `hosts` of a service"
        );
        let error = ReplyError::Refused { status: 403, code: "host_not_intercepted", message: &text };
        let reply = own.error_reply(target.path(), &error);
        own.record_mishap(text);
        Err(reply.into())
    }
}

pub(crate) fn record_failed_handshake(error: &io::Error, service_host: Option<&str>, handler: &impl Handler) {
    let cause = error.get_ref().and_then(|cause| cause.downcast_ref::<rustls::Error>());
    let Some(rustls::Error::AlertReceived(alert)) = cause else { return };
    handler.record_mishap(match service_host {
        Some(host) => format!(
            "the application broke off a TLS handshake with {host} ({alert:?}); if its SDK brings its own trust \
             store, give it the service's URL as its base URL, or {{provider.ca}} as its CA file"
        ),
        None => format!(
            "the application broke off a TLS handshake ({alert:?}); it must trust the file {{provider.ca}}, \
             which is also in SSL_CERT_FILE"
        ),
    });
}

pub(super) async fn first_byte(stream: &TcpStream) -> io::Result<u8> {
    let mut byte = [0];
    stream.peek(&mut byte).await?;
    Ok(byte[0])
}
