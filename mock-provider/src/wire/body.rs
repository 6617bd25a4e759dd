//! Reply bodies that can stop in the middle.
//!
//! A body that returns an error loses the frames before it, and the headers too. So a body that
//! must break sends everything, dooms the socket, and stays pending until the next flush fails.

use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use hyper::body::{Body, Frame, SizeHint};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{Instant, Interval, interval_at};

use super::Piece;
use super::socket::{Doom, Peer};
use crate::stage::Ending;

/// Node discards frames that it has buffered when its socket fails. This many bytes of comments
/// push the real frames through to the application first; 64 KiB is too little.
const PADDING_BYTES: usize = 256 * 1024;
const HEARTBEAT: Duration = Duration::from_secs(15);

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
    pub fn stream(pieces: UnboundedReceiver<Piece>, peer: Peer) -> Self {
        Self::Stream { pieces, ending: None, heartbeat: None, peer }
    }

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
