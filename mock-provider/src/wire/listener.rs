//! A port, and how many connections it takes.

use std::io::{self, ErrorKind, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use scenarios::history::EntryKind;
use scenarios::limits::CONNECTIONS;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::task::{JoinHandle, JoinSet};

use super::connection::converse;
use super::{Entrance, Host, refusal};

/// A port on loopback. Dropping it closes the port and all its connections.
pub struct Listener {
    address: SocketAddr,
    accepting: JoinHandle<()>,
}

impl Listener {
    /// Port 0 is any free one.
    pub(crate) fn bind(host: Arc<impl Host>, port: u16, entrance: Option<Entrance>) -> io::Result<Self> {
        let socket = TcpSocket::new_v4()?;
        socket.set_reuseaddr(true)?;
        socket.bind((Ipv4Addr::LOCALHOST, port).into())?;
        // A connection that finds the queue full waits a second, which would count against the application.
        let listener = socket.listen(CONNECTIONS as u32)?;
        let address = listener.local_addr()?;
        Ok(Self { address, accepting: tokio::spawn(accept(listener, host, entrance.map(Arc::new))) })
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

async fn accept(listener: TcpListener, host: Arc<impl Host>, entrance: Option<Arc<Entrance>>) {
    let (mut connections, mut last_trouble) = (JoinSet::new(), String::new());
    loop {
        let accepted = listener.accept().await;
        while connections.try_join_next().is_some() {}
        let trouble = match accepted {
            Ok((stream, _)) if connections.len() < CONNECTIONS => {
                connections.spawn(converse(stream, host.clone(), entrance.clone()));
                continue;
            }
            Ok((stream, _)) => {
                let text =
                    format!("the connections open on one port are over faultdrill's limit of {CONNECTIONS}");
                turn_away(stream, &text).ok();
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
            host.note(EntryKind::Trouble { text: trouble.clone() });
            last_trouble = trouble;
        }
    }
}

/// Answers without waiting for the request, so that the connection holds no descriptor.
fn turn_away(stream: TcpStream, text: &str) -> io::Result<()> {
    let body = refusal(503, text).body;
    let head = format!(
        "HTTP/1.1 503 Service Unavailable\r\ncontent-type: application/json\r\ncontent-length: {}\r\nconnection: close\r\n\r\n",
        body.len()
    );
    stream.into_std()?.write_all(&[head.as_bytes(), &body].concat())
}
