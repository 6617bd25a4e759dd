//! Replies, whose bodies can stop in the middle.
//!
//! A body that returns an error loses the frames before it, and the headers too. So a body that
//! must break sends everything, dooms the socket, and stays pending until the next flush fails.

use std::convert::Infallible;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use http::header::{CONTENT_LENGTH, HeaderValue};
use http::{Response, StatusCode};
use hyper::body::{Body, Frame, SizeHint};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{Instant, Interval, interval_at};

use super::socket::{Doom, Peer};
use crate::http_message::Answer;
use crate::stage::Ending;

/// Node discards frames that it has buffered when its socket fails. This many bytes of comments
/// push the real frames through to the application first; 64 KiB is too little.
const PADDING_BYTES: usize = 256 * 1024;
const HEARTBEAT: Duration = Duration::from_secs(15);

/// Part of a reply that was not whole at once.
#[derive(Debug)]
pub(crate) enum Piece {
    Bytes(Vec<u8>),
    End(Ending),
    Whole(Answer),
}

/// What a connection does about a request.
pub(crate) enum Outgoing {
    Whole(Answer),
    Stream(Answer, UnboundedReceiver<Piece>),
    /// Promises the whole body and closes after half of it.
    Cut(Answer),
    Close,
    Stall,
}

impl Outgoing {
    pub fn head_mut(&mut self) -> Option<&mut Answer> {
        match self {
            Self::Whole(answer) | Self::Stream(answer, _) | Self::Cut(answer) => Some(answer),
            Self::Close | Self::Stall => None,
        }
    }

    /// An error closes the connection.
    pub(super) async fn into_response(self, peer: Peer) -> io::Result<Response<ReplyBody>> {
        let (body, answer) = match self {
            Self::Whole(answer) => (ReplyBody::Whole(Some(answer.body.clone())), answer),
            Self::Stream(answer, pieces) => {
                (ReplyBody::Stream { pieces, ending: None, heartbeat: None, peer }, answer)
            }
            Self::Cut(mut answer) => {
                answer.headers.insert(CONTENT_LENGTH, HeaderValue::from(answer.body.len().max(1)));
                (ReplyBody::Cut(Some(answer.body.slice(..answer.body.len() / 2)), peer), answer)
            }
            Self::Close => return Err(io::Error::other("closed by a fault")),
            Self::Stall => std::future::pending().await,
        };
        let mut response = Response::new(body);
        *response.status_mut() = StatusCode::from_u16(answer.status).unwrap_or(StatusCode::BAD_GATEWAY);
        *response.headers_mut() = answer.headers;
        Ok(response)
    }
}

pub(super) enum ReplyBody {
    Whole(Option<Bytes>),
    Cut(Option<Bytes>, Peer),
    Stream {
        pieces: UnboundedReceiver<Piece>,
        ending: Option<Ending>,
        heartbeat: Option<Interval>,
        peer: Peer,
    },
}

impl ReplyBody {
    fn poll_bytes(&mut self, context: &mut Context<'_>) -> Poll<Option<Bytes>> {
        match self {
            Self::Whole(bytes) => Poll::Ready(bytes.take()),
            Self::Cut(bytes, peer) => match bytes.take().filter(|bytes| !bytes.is_empty()) {
                Some(bytes) => Poll::Ready(Some(bytes)),
                None => doom(peer, Doom::Close, context),
            },
            Self::Stream { pieces, ending, heartbeat, peer } => {
                let mut ready = Vec::new();
                while ending.is_none() {
                    match pieces.poll_recv(context) {
                        Poll::Ready(Some(Piece::Bytes(bytes))) if ready.is_empty() => ready = bytes,
                        Poll::Ready(Some(Piece::Bytes(bytes))) => ready.extend_from_slice(&bytes),
                        Poll::Ready(Some(Piece::End(end))) => *ending = Some(end),
                        Poll::Ready(_) => *ending = Some(Ending::Clean),
                        Poll::Pending => break,
                    }
                    if *ending == Some(Ending::Reset) {
                        let comment = format!(":{}\n\n", " ".repeat(1021));
                        ready.extend(comment.repeat(PADDING_BYTES / comment.len()).into_bytes());
                    }
                }
                match ending {
                    _ if !ready.is_empty() => Poll::Ready(Some(ready.into())),
                    Some(Ending::Clean) => Poll::Ready(None),
                    Some(Ending::Reset) => doom(peer, Doom::Reset, context),
                    Some(Ending::Stall) => Poll::Pending,
                    None => heartbeat
                        .get_or_insert_with(|| interval_at(Instant::now() + HEARTBEAT, HEARTBEAT))
                        .poll_tick(context)
                        .map(|_| Some(Bytes::from_static(b": keep-alive\n\n"))),
                }
            }
        }
    }
}

fn doom(peer: &Peer, doom: Doom, context: &mut Context<'_>) -> Poll<Option<Bytes>> {
    if peer.doom(doom) {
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
