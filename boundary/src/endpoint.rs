//! What stands behind the fault layer: the provider, or a service.

use futures_util::future::BoxFuture;
use scenarios::history::Seq;
use scenarios::point::Point;

use crate::exchange::{Description, Exchange};
use crate::injector::DueFault;
use crate::message::{HttpReply, HttpRequest, ReplyError};
use crate::state::State;
use crate::transport::Framing;

/// How a state machine answers a request.
#[derive(Debug)]
pub enum Handled {
    Now(HttpReply),
    /// A stream with this status, whose frames go through [`crate::Replies`]. For a message on a WebSocket,
    /// anything but an error only means that it was accepted.
    Stream(u16, Framing),
    /// The reply comes through [`crate::Replies::reply`].
    Later,
}

pub enum Applied<'a> {
    Handled(Handled),
    /// The request is applied outside the lock. With no reply, the connection closes.
    Forwarded(BoxFuture<'a, Option<HttpReply>>),
}

/// The methods that take the [`State`] run under the run's lock.
pub trait Endpoint: Send + Sync + 'static {
    /// Called first. It may change the target of a request that came through the proxy.
    fn readdress(&self, _request: &mut HttpRequest) {}

    fn describe(&self, request: &HttpRequest, state: &mut State) -> Description;

    fn apply<'a>(&'a self, exchange: &'a Exchange, state: &mut State) -> Applied<'a>;

    /// Words `error` in the endpoint's own envelope. `path` is the request's, or empty if none was read.
    fn error_reply(&self, path: &str, error: &ReplyError<'_>) -> HttpReply;

    /// Answers a request that is neither recorded nor faulted, such as a probe's.
    fn bypass<'a>(&'a self, _request: &'a HttpRequest) -> Option<BoxFuture<'a, Option<HttpReply>>> {
        None
    }

    /// Takes a message on a WebSocket that is neither recorded nor faulted, such as audio. False for any other.
    fn take_media(&self, _message: &HttpRequest, _state: &mut State) -> bool {
        false
    }

    /// Sends the error `reply` to a message on a WebSocket, as an event.
    fn refuse_message(&self, _message: &HttpRequest, _reply: &HttpReply, _state: &mut State) {}

    /// Whether it may start a reply through its request's relay, before the request has been served.
    fn relays(&self) -> bool {
        false
    }

    /// Whether a body that cannot be decompressed must be refused.
    fn needs_plain_bodies(&self) -> bool {
        false
    }

    /// The last call for a request, with the reply if the application gets one. It may add headers.
    fn finish(&self, _request: Seq, _path: &str, _reply: Option<&mut HttpReply>) {}

    /// Offers a fault that changes an endpoint's state, wherever its point was.
    fn apply_fault(&self, _due: &DueFault, _state: &mut State) {}

    /// Adds what holds at this endpoint to a point on the user's side.
    fn describe_mark(&self, point: Point) -> Point {
        point
    }

    /// The application has closed the connection of a request whose reply was still open.
    fn disconnected(&self, _request: Seq, _state: &mut State) {}

    /// Lets all work continue as far as it can without the application.
    fn settle(&self, _state: &mut State) {}
}
