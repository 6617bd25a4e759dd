//! Records what crosses an application's boundaries, and injects faults there. It knows no vendor:
//! the provider and each service are [`Endpoint`]s behind the same fault layer.
//!
//! This crate is an internal part of faultdrill. Any release may change its items.

#![doc(hidden)]

pub mod clock;
mod endpoint;
mod exchange;
mod fault_layer;
mod injector;
mod message;
mod open_calls;
pub mod postgres;
mod recorder;
mod replies;
mod runtime;
mod service;
mod smtp;
mod state;
mod tcp;
pub mod timing;
mod transport;

pub use endpoint::{Applied, Endpoint, Handled};
pub use exchange::{Description, Exchange};
pub use fault_layer::{Answer, FaultLayer, admit, listen};
pub use injector::{DueFault, Injector, points_of};
pub use message::{Frame, HttpReply, HttpRequest, ReplyError, to_json};
pub use recorder::Recorder;
pub use replies::Replies;
pub use runtime::{Harness, InjectedWaits, Runtime};
pub use service::{
    Backend, BackendError, Body, EffectIndex, Frames, Opened, ServerMessage, ServiceEndpoint, ServiceWrite,
    StdioEnding, StdioService, StdioSession, is_mcp, plain_error_reply,
};
pub use smtp::{Mail, SmtpSession, SmtpStep, listen_smtp, smtp_reply};
pub use state::State;
pub use tcp::{first_word, listen_tcp};
pub use transport::coding;
pub use transport::{
    Ending, Framing, Listener, Peer, ReplyPart, TLS_AT_PLAIN_PORT, TlsProxy, authority_certificate,
};
