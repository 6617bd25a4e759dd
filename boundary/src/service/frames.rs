//! Splits a stream of server-sent events into frames, which keep their bytes so that they can be passed on.

use std::num::NonZeroUsize;

use bytes::{Bytes, BytesMut};
use sse_core::{SseDecoder, SseEvent};

#[derive(Default)]
pub struct Frames {
    unread: BytesMut,
    /// No frame ends within this many bytes.
    searched: usize,
}

impl Frames {
    pub fn push(&mut self, bytes: &[u8]) {
        self.unread.extend_from_slice(bytes);
    }

    /// The next whole frame, with its blank line.
    pub fn pop(&mut self) -> Option<Bytes> {
        let ends_frame = |end: &usize| {
            let read = &self.unread[..*end];
            read.ends_with(b"\n\n") || read.ends_with(b"\n\r\n") || read.ends_with(b"\r\r")
        };
        let end = (self.searched + 1..=self.unread.len()).find(ends_frame);
        self.searched = if end.is_some() { 0 } else { self.unread.len() };
        Some(self.unread.split_to(end?).freeze())
    }

    /// What follows the last whole frame.
    pub fn rest(self) -> Bytes {
        self.unread.freeze()
    }

    /// The data of a frame's event. Empty if it has none.
    pub fn data(mut frame: &[u8]) -> String {
        let mut decoder = SseDecoder::with_limit(NonZeroUsize::MAX);
        let data = std::iter::from_fn(|| decoder.next(&mut frame)).find_map(|event| match event {
            Ok(SseEvent::Message(message)) => Some(message.data),
            _ => None,
        });
        data.unwrap_or_default()
    }
}
