//! A port, and how many connections it takes.

use std::io::{self, ErrorKind, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use scenarios::history::EntryKind;
use scenarios::limits::CONNECTIONS;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::task::{JoinHandle, JoinSet};

use super::connection::serve_connection;
use super::{Handler, TlsProxy};
use crate::message::ReplyError;

/// A port on loopback. Dropping it closes the port and all its connections.
pub struct Listener {
    address: SocketAddr,
    accepting: JoinHandle<()>,
}

impl Listener {
    /// Port 0 is any free one.
    pub(crate) fn bind(handler: Arc<impl Handler>, port: u16, proxy: Option<TlsProxy>) -> io::Result<Self> {
        let socket = TcpSocket::new_v4()?;
        socket.set_reuseaddr(true)?;
        socket.bind((Ipv4Addr::LOCALHOST, port).into())?;
        // A connection that finds the queue full waits a second, which would count against the application.
        let listener = socket.listen(CONNECTIONS as u32)?;
        let address = listener.local_addr()?;
        Ok(Self { address, accepting: tokio::spawn(accept(listener, handler, proxy.map(Arc::new))) })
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

async fn accept(listener: TcpListener, handler: Arc<impl Handler>, proxy: Option<Arc<TlsProxy>>) {
    let (mut connections, mut last_trouble) = (JoinSet::new(), String::new());
    loop {
        let accepted = listener.accept().await;
        while connections.try_join_next().is_some() {}
        let trouble = match accepted {
            Ok((stream, _)) if connections.len() < CONNECTIONS => {
                connections.spawn(serve_connection(stream, handler.clone(), proxy.clone()));
                continue;
            }
            Ok((stream, _)) => {
                let text =
                    format!("the connections open on one port are over faultdrill's limit of {CONNECTIONS}");
                refuse_connection(stream, &handler.error_reply("", &ReplyError::refused(503, &text)).body)
                    .ok();
                text
            }
            Err(error) if error.kind() == ErrorKind::ConnectionAborted => continue,
            // Out of descriptors, most likely: the next connection to end frees one.
            Err(error) => {
                tokio::time::sleep(Duration::from_millis(20)).await;
                format!("faultdrill cannot accept a connection: {error}; see `ulimit -n`")
            }
        };
        if trouble != last_trouble {
            handler.record(EntryKind::Trouble { text: trouble.clone() });
            last_trouble = trouble;
        }
    }
}

/// Answers without waiting for the request, so that the connection holds no descriptor.
fn refuse_connection(stream: TcpStream, body: &[u8]) -> io::Result<()> {
    let head = format!(
        "HTTP/1.1 503 Service Unavailable\r\ncontent-type: application/json\r\ncontent-length: {}\r\nconnection: close\r\n\r\n",
        body.len()
    );
    stream.into_std()?.write_all(&[head.as_bytes(), body].concat())
}
