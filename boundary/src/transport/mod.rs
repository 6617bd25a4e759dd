//! Sockets, TLS, HTTP, WebSocket and stream framing, and the faults that are made of bytes.

mod body_budget;
pub mod coding;
mod connection;
mod framing;
mod handler;
mod listener;
mod proxy;
mod relay;
mod reply;
mod request;
mod socket;
mod tls;
mod unread;
mod websocket;

pub use framing::Framing;
pub(crate) use handler::Handler;
pub use listener::Listener;
pub(crate) use proxy::{HANDSHAKE, record_failed_handshake};
pub use proxy::{TLS_AT_PLAIN_PORT, TlsProxy};
pub(crate) use relay::Relay;
pub(crate) use reply::Outgoing;
pub use reply::{Ending, ReplyPart};
pub(crate) use request::excess_of_json;
pub use socket::Peer;
pub(crate) use tls::acceptor;
pub use tls::authority_certificate;
pub(crate) use websocket::accept_socket;
