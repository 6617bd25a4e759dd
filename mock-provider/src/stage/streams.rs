//! The open event streams, and the frames that go out on them.

use std::borrow::Cow;

use bytes::Bytes;
use scenarios::history::Seq;

use super::{Ending, Output, Stage};
use crate::http_message::Exchange;

/// The bytes of a short response's events.
const USUAL_BURST: usize = 8 * 1024;

/// One event as it goes over the wire.
pub(crate) struct Frame {
    /// The `event:` line, if the protocol has them.
    pub name: Option<Cow<'static, str>>,
    pub data: String,
}

impl Frame {
    pub(super) fn parts(&self) -> [&[u8]; 5] {
        let [label, name, before_data] =
            self.name.as_ref().map_or(["", "", "data: "], |name| ["event: ", name, "\ndata: "]);
        [label, name, before_data, &self.data, "\n\n"].map(str::as_bytes)
    }

    pub fn bytes(&self) -> Bytes {
        self.parts().concat().into()
    }
}

impl Stage {
    /// Starts a stream as the reply to `exchange`, unless that reply is to be lost.
    pub fn open_stream(&mut self, exchange: &Exchange) {
        if !exchange.deaf {
            self.open_streams.insert(exchange.seq);
        }
    }

    pub fn is_open(&self, stream: Seq) -> bool {
        self.open_streams.contains(&stream)
    }

    pub fn any_open(&self, streams: &[Seq]) -> bool {
        streams.iter().any(|stream| self.is_open(*stream))
    }

    /// The application has closed this stream.
    pub fn lose_stream(&mut self, stream: Seq) {
        self.open_streams.remove(&stream);
    }

    pub fn end_streams(&mut self, streams: &[Seq], ending: Ending) {
        for stream in streams {
            if self.open_streams.remove(stream) {
                self.outbox.push(Output::End(*stream, ending));
            }
        }
    }

    pub fn send(&mut self, streams: &[Seq], bytes: &Bytes) {
        self.send_parts(streams, &[bytes]);
    }

    /// Frames that follow one another on a stream leave in one buffer.
    pub(super) fn send_parts(&mut self, streams: &[Seq], parts: &[&[u8]]) {
        for stream in streams.iter().filter(|stream| self.open_streams.contains(stream)) {
            if !matches!(self.outbox.last(), Some(Output::Frames(last, _)) if last == stream) {
                self.outbox.push(Output::Frames(*stream, Vec::with_capacity(USUAL_BURST)));
            }
            if let Some(Output::Frames(_, buffer)) = self.outbox.last_mut() {
                parts.iter().for_each(|part| buffer.extend_from_slice(part));
            }
        }
    }
}
