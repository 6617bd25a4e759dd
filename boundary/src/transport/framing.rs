//! How the events of a stream are written, and what may stand between them.

use tokio_tungstenite::tungstenite::protocol::frame::FrameHeader;
use tokio_tungstenite::tungstenite::protocol::frame::coding::{Data, OpCode};

use crate::message::Frame;

/// Node discards frames that it has buffered when its socket fails. This much padding pushes the
/// real frames through to the application first; 64 KiB is too little.
const PADDING_BYTES: usize = 256 * 1024;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Framing {
    /// Server-sent events.
    Sse,
    /// Server-sent events for clients that take any line but `data:` for an error: no comments, and no names.
    /// A frame that has a name is such an error, and is written bare.
    DataOnly,
    /// It has no comments, so neither heartbeat nor padding.
    JsonLines,
    /// Another server's bytes, to which nothing may be added.
    Raw,
    /// One text message for each event.
    WebSocket,
}

impl Framing {
    pub(crate) fn content_type(self) -> &'static str {
        match self {
            Self::Sse => "text/event-stream; charset=utf-8",
            Self::DataOnly => "text/event-stream",
            Self::JsonLines => "application/jsonl",
            Self::Raw | Self::WebSocket => "application/octet-stream",
        }
    }

    pub(crate) fn write(self, frame: &Frame, buffer: &mut Vec<u8>) {
        self.write_start(frame, frame.data.len(), buffer);
        buffer.extend_from_slice(match self {
            Self::Sse => b"\n\n",
            Self::DataOnly if frame.name.is_none() => b"\r\n\r\n",
            Self::DataOnly | Self::JsonLines => b"\n",
            Self::Raw | Self::WebSocket => b"",
        });
    }

    pub(crate) fn write_torn(self, frame: &Frame, buffer: &mut Vec<u8>) {
        self.write_start(frame, frame.data.len().div_ceil(2), buffer);
    }

    /// The frame up to this many bytes of its data.
    fn write_start(self, frame: &Frame, length: usize, buffer: &mut Vec<u8>) {
        let head = match (self, frame.name) {
            (Self::Sse, Some(name)) => ["event: ", name, "\ndata: "],
            (Self::Sse | Self::DataOnly, None) => ["data: ", "", ""],
            (Self::DataOnly | Self::JsonLines | Self::Raw, _) => [""; 3],
            (Self::WebSocket, _) => {
                let header = FrameHeader { opcode: OpCode::Data(Data::Text), ..FrameHeader::default() };
                header.format(frame.data.len() as u64, buffer).expect("a buffer takes every write");
                [""; 3]
            }
        };
        head.iter().for_each(|part| buffer.extend_from_slice(part.as_bytes()));
        buffer.extend_from_slice(&frame.data.as_bytes()[..length]);
    }

    /// Whether an idle stream gets keep-alives with no fault. Some clients cannot read a frame that follows a
    /// blank line.
    pub(super) fn has_heartbeat(self) -> bool {
        self != Self::DataOnly
    }

    /// What clients ignore, for the heartbeat of an idle stream.
    pub(crate) fn keepalive(self) -> Option<&'static [u8]> {
        match self {
            Self::Sse => Some(b": keep-alive\n\n"),
            Self::DataOnly => Some(b"\r\n"),
            // A ping with no payload.
            Self::WebSocket => Some(&[0x89, 0]),
            Self::JsonLines | Self::Raw => None,
        }
    }

    /// What is sent before a reset.
    pub(super) fn padding(self) -> Vec<u8> {
        match self {
            Self::Sse => {
                let comment = format!(":{}\n\n", " ".repeat(1021));
                comment.repeat(PADDING_BYTES / comment.len()).into_bytes()
            }
            // A line that never ends is never parsed.
            Self::DataOnly => vec![b' '; PADDING_BYTES],
            Self::JsonLines | Self::Raw | Self::WebSocket => Vec::new(),
        }
    }
}
