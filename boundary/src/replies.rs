//! The replies that are not whole at once: streams, and those that an endpoint left for later.

use std::collections::BTreeMap;

use scenarios::history::Seq;

use crate::exchange::Exchange;
use crate::message::{Frame, HttpReply};

use crate::transport::{Ending, Framing, ReplyPart};

/// The bytes of a short response's events.
const USUAL_BURST: usize = 8 * 1024;

/// A stream goes by the `seq` of its request. Nothing here touches a socket.
#[derive(Default)]
pub struct Replies {
    streams: BTreeMap<Seq, Framing>,
    /// The streams that answer a message, each with the WebSocket that carries it.
    on_socket: BTreeMap<Seq, Seq>,
    unsent: Vec<(Seq, ReplyPart)>,
}

impl Replies {
    /// Starts a stream as the reply to `exchange`, unless that reply is to be lost.
    pub fn open_stream(&mut self, exchange: &Exchange, framing: Framing) {
        match exchange.request.socket {
            _ if exchange.reply_lost => {}
            Some(socket) => _ = self.on_socket.insert(exchange.seq, socket),
            None => _ = self.streams.insert(exchange.seq, framing),
        }
    }

    /// The stream whose connection carries `stream`.
    fn carrier(&self, stream: Seq) -> Seq {
        self.on_socket.get(&stream).copied().unwrap_or(stream)
    }

    /// Whether any of them is on an open WebSocket.
    pub fn any_socket(&self, streams: &[Seq]) -> bool {
        streams.iter().any(|stream| self.streams.get(&self.carrier(*stream)) == Some(&Framing::WebSocket))
    }

    pub fn is_open(&self, stream: Seq) -> bool {
        self.streams.contains_key(&self.carrier(stream))
    }

    pub fn any_open(&self, streams: &[Seq]) -> bool {
        streams.iter().any(|stream| self.is_open(*stream))
    }

    /// The application has closed this stream.
    pub fn mark_closed(&mut self, stream: Seq) {
        self.streams.remove(&stream);
    }

    /// Ends the connections of these streams.
    pub fn break_streams(&mut self, streams: &[Seq], ending: Ending) {
        let carriers = Vec::from_iter(streams.iter().map(|stream| self.carrier(*stream)));
        self.end_streams(&carriers, ending);
    }

    /// The WebSocket that carries one of them stays open.
    pub fn end_streams(&mut self, streams: &[Seq], ending: Ending) {
        for stream in streams {
            self.on_socket.remove(stream);
            if self.streams.remove(stream).is_some() {
                self.unsent.push((*stream, ReplyPart::End(ending)));
            }
        }
    }

    pub fn send(&mut self, streams: &[Seq], frame: &Frame) {
        self.write(streams, |framing, buffer| framing.write(frame, buffer));
    }

    /// Sends the frame up to the middle of its data.
    pub fn send_torn(&mut self, streams: &[Seq], frame: &Frame) {
        self.write(streams, |framing, buffer| framing.write_torn(frame, buffer));
    }

    /// Sends what clients ignore, if the framing has such a thing.
    pub fn send_keepalive(&mut self, streams: &[Seq]) {
        self.write(streams, |framing, buffer| buffer.extend(framing.keepalive().unwrap_or_default()));
    }

    /// Answers a request that was left for later.
    pub fn reply(&mut self, request: Seq, reply: HttpReply) {
        self.unsent.push((request, ReplyPart::Whole(Box::new(reply))));
    }

    pub fn take_unsent(&mut self) -> Vec<(Seq, ReplyPart)> {
        std::mem::take(&mut self.unsent)
    }

    /// Consecutive frames of one stream share a buffer, and so one system call.
    fn write(&mut self, streams: &[Seq], write: impl Fn(Framing, &mut Vec<u8>)) {
        for stream in streams {
            let stream = &self.carrier(*stream);
            let Some(framing) = self.streams.get(stream) else { continue };
            if !matches!(self.unsent.last(), Some((last, ReplyPart::Bytes(_))) if last == stream) {
                self.unsent.push((*stream, ReplyPart::Bytes(Vec::with_capacity(USUAL_BURST))));
            }
            if let Some((_, ReplyPart::Bytes(buffer))) = self.unsent.last_mut() {
                write(*framing, buffer);
            }
        }
    }
}
