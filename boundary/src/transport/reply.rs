//! Replies, whose bodies can stop in the middle.
//!
//! A body that returns an error loses the frames before it, and the headers too. So a body that
//! must break sends everything, marks the socket for teardown, and stays pending until the next flush fails.

use std::convert::Infallible;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use http::header::{CONTENT_LENGTH, HeaderValue};
use http::{Response, StatusCode};
use hyper::body::{Body, Frame, SizeHint};
use scenarios::history::Seq;
use tokio::sync::mpsc::UnboundedReceiver;

use super::framing::Framing;
use super::socket::{Peer, Teardown};
use crate::clock::Ticker;
use crate::message::HttpReply;
use crate::timing::{SSE_HEARTBEAT_INTERVAL, STALLED_PING_INTERVAL};

/// How a stream stops.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Clean,
    /// Cleanly, and a WebSocket with this close code and reason.
    Closed(u16, &'static str),
    /// Cleanly, but inside a frame.
    Torn,
    Reset,
    /// It stays open and silent.
    Stall,
    /// It stays open, with nothing but keep-alives.
    Pings,
}

/// Part of a reply that was not whole at once.
#[derive(Debug)]
pub enum ReplyPart {
    /// One or more frames.
    Bytes(Vec<u8>),
    End(Ending),
    Whole(Box<HttpReply>),
}

/// What a connection does about a request.
pub(crate) enum Outgoing {
    Whole(HttpReply),
    Stream(HttpReply, Framing, UnboundedReceiver<ReplyPart>),
    /// Upgrades to a WebSocket, which goes by the `seq` of its request.
    Socket(HttpReply, Seq, UnboundedReceiver<ReplyPart>),
    /// Promises the whole body and closes after half of it.
    Cut(HttpReply),
    Close,
    Stall,
}

impl Outgoing {
    pub fn head_mut(&mut self) -> Option<&mut HttpReply> {
        match self {
            Self::Whole(reply) | Self::Stream(reply, ..) | Self::Socket(reply, ..) | Self::Cut(reply) => {
                Some(reply)
            }
            Self::Close | Self::Stall => None,
        }
    }

    /// An error closes the connection.
    pub(super) async fn into_response(self, peer: Peer) -> io::Result<Response<ReplyBody>> {
        let (body, reply) = match self {
            Self::Whole(reply) | Self::Socket(reply, ..) => {
                (ReplyBody::Whole(Some(reply.body.clone())), reply)
            }
            Self::Stream(reply, framing, parts) => {
                (ReplyBody::Stream { parts, framing, ending: None, heartbeat: None, peer }, reply)
            }
            Self::Cut(mut reply) => {
                reply.headers.insert(CONTENT_LENGTH, HeaderValue::from(reply.body.len().max(1)));
                (ReplyBody::Cut(Some(reply.body.slice(..reply.body.len() / 2)), peer), reply)
            }
            Self::Close => return Err(io::Error::other("closed by a fault")),
            Self::Stall => std::future::pending().await,
        };
        let mut response = Response::new(body);
        *response.status_mut() = StatusCode::from_u16(reply.status).unwrap_or(StatusCode::BAD_GATEWAY);
        *response.headers_mut() = reply.headers;
        Ok(response)
    }
}

pub(super) enum ReplyBody {
    Whole(Option<Bytes>),
    Cut(Option<Bytes>, Peer),
    Stream {
        parts: UnboundedReceiver<ReplyPart>,
        framing: Framing,
        ending: Option<Ending>,
        heartbeat: Option<Ticker>,
        peer: Peer,
    },
}

impl ReplyBody {
    fn poll_bytes(&mut self, context: &mut Context<'_>) -> Poll<Option<Bytes>> {
        match self {
            Self::Whole(bytes) => Poll::Ready(bytes.take()),
            Self::Cut(bytes, peer) => match bytes.take().filter(|bytes| !bytes.is_empty()) {
                Some(bytes) => Poll::Ready(Some(bytes)),
                None => tear_down(peer, Teardown::Close, context),
            },
            Self::Stream { parts, framing, ending, heartbeat, peer } => {
                let mut ready = Vec::new();
                while ending.is_none() {
                    match parts.poll_recv(context) {
                        Poll::Ready(Some(ReplyPart::Bytes(bytes))) if ready.is_empty() => ready = bytes,
                        Poll::Ready(Some(ReplyPart::Bytes(bytes))) => ready.extend_from_slice(&bytes),
                        Poll::Ready(Some(ReplyPart::End(end))) => *ending = Some(end),
                        Poll::Ready(_) => *ending = Some(Ending::Clean),
                        Poll::Pending => break,
                    }
                    match ending {
                        Some(Ending::Reset) => ready.extend(framing.padding()),
                        Some(Ending::Pings) => *heartbeat = Some(Ticker::new(STALLED_PING_INTERVAL, false)),
                        _ => {}
                    }
                }
                match ending {
                    _ if !ready.is_empty() => Poll::Ready(Some(ready.into())),
                    Some(Ending::Clean | Ending::Closed(..) | Ending::Torn) => Poll::Ready(None),
                    Some(Ending::Reset) => tear_down(peer, Teardown::Reset, context),
                    Some(Ending::Stall) => Poll::Pending,
                    None if !framing.has_heartbeat() => Poll::Pending,
                    Some(Ending::Pings) | None => match framing.keepalive() {
                        None => Poll::Pending,
                        Some(keepalive) => heartbeat
                            .get_or_insert_with(|| Ticker::new(SSE_HEARTBEAT_INTERVAL, true))
                            .poll_tick(context)
                            .map(|()| Some(Bytes::from_static(keepalive))),
                    },
                }
            }
        }
    }
}

fn tear_down(peer: &Peer, teardown: Teardown, context: &mut Context<'_>) -> Poll<Option<Bytes>> {
    if peer.set_teardown(teardown) {
        context.waker().wake_by_ref();
    }
    Poll::Pending
}

impl Body for ReplyBody {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        self.get_mut().poll_bytes(context).map(|bytes| bytes.map(|bytes| Ok(Frame::data(bytes))))
    }

    fn size_hint(&self) -> SizeHint {
        match self {
            Self::Whole(bytes) => SizeHint::with_exact(bytes.as_ref().map_or(0, |bytes| bytes.len() as u64)),
            _ => SizeHint::default(),
        }
    }
}
