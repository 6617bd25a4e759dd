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
use crate::runtime::Runtime;

/// A port on loopback. Dropping it closes the port and all its connections.
pub struct Listener {
    address: SocketAddr,
    accepting: JoinHandle<()>,
}

impl Listener {
    /// Port 0 is any free one.
    pub(crate) fn bind<H: Handler>(
        handler: Arc<H>,
        port: u16,
        proxy: Option<TlsProxy<H>>,
    ) -> io::Result<Self> {
        let proxy = proxy.map(Arc::new);
        let (own, other) = (handler.clone(), handler.clone());
        let serve = move |stream| serve_connection(stream, own.clone(), proxy.clone());
        let refuse = move |stream, text: &str| {
            refuse_connection(stream, &other.error_reply("", &ReplyError::refused(503, text)).body).ok();
        };
        Self::open(port, serve, refuse, move |what| handler.record(what))
    }

    /// For a protocol other than HTTP, on any free port. `serve` gets each connection and its number.
    pub fn tcp<F: Future<Output: Send> + Send + 'static>(
        runtime: &Runtime,
        serve: impl Fn(TcpStream, u64) -> F + Send + 'static,
    ) -> io::Result<Self> {
        let (own, other) = (runtime.clone(), runtime.clone());
        let serve = move |stream: TcpStream| {
            stream.set_nodelay(true).ok();
            serve(stream, own.next_connection())
        };
        Self::open(0, serve, |_, _| (), move |what| _ = other.record(what))
    }

    fn open<F: Future<Output: Send> + Send + 'static>(
        port: u16,
        serve: impl Fn(TcpStream) -> F + Send + 'static,
        refuse: impl Fn(TcpStream, &str) + Send + 'static,
        record: impl Fn(EntryKind) + Send + 'static,
    ) -> io::Result<Self> {
        let socket = TcpSocket::new_v4()?;
        socket.set_reuseaddr(true)?;
        socket.bind((Ipv4Addr::LOCALHOST, port).into())?;
        // A connection that finds the queue full waits a second, which would count against the application.
        let listener = socket.listen(CONNECTIONS as u32)?;
        let address = listener.local_addr()?;
        crate::clock::note_listener(address.port());
        Ok(Self { address, accepting: tokio::spawn(accept(listener, serve, refuse, record)) })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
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

/// `refuse` gets a connection that is over the limit, and the reason.
async fn accept<F: Future<Output: Send> + Send + 'static>(
    listener: TcpListener,
    serve: impl Fn(TcpStream) -> F,
    refuse: impl Fn(TcpStream, &str),
    record: impl Fn(EntryKind),
) {
    let (mut connections, mut last_trouble) = (JoinSet::new(), String::new());
    loop {
        let accepted = listener.accept().await;
        while connections.try_join_next().is_some() {}
        let trouble = match accepted {
            Ok((stream, _)) if connections.len() < CONNECTIONS => {
                connections.spawn(serve(stream));
                continue;
            }
            Ok((stream, _)) => {
                let text =
                    format!("the connections open on one port are over faultdrill's limit of {CONNECTIONS}");
                refuse(stream, &text);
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
            record(EntryKind::Trouble { text: trouble.clone() });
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
