//! A WebSocket: it hands the application's messages on in order, and sends the endpoint's frames.
//!
//! The library only reads. Frames are written here, since a fault may tear one or withhold a pong, and a
//! client that is not reading must not keep its messages from being read.

use std::sync::Arc;
use std::time::Duration;

use bytes::{Buf, Bytes, BytesMut};
use futures_util::StreamExt;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use scenarios::history::{Closer, EntryKind, Seq, Wait};
use scenarios::limits::{BODIES, BODY};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc::{self, Receiver, Sender, UnboundedReceiver};
use tokio::time::timeout;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::error::ProtocolError;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::frame::{CloseFrame, Frame};
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};
use tokio_tungstenite::tungstenite::{Error, Message};

use super::body_budget::CountedBody;
use super::socket::Teardown;
use super::{Ending, Handler, Peer, ReplyPart, excess_of_json};
use crate::clock::Ticker;
use crate::message::{HttpReply, HttpRequest};
use crate::timing::{STALLED_PING_INTERVAL, STREAM_READ_POLL_INTERVAL, STREAM_READ_TIMEOUT};

/// How many messages are read ahead of one that a fault holds.
const READ_AHEAD: usize = 256;
const NORMAL: u16 = 1000;
const PROTOCOL_ERROR: u16 = 1002;
const TOO_LARGE: u16 = 1009;

/// The reply that opens a WebSocket. It takes the first subprotocol that is offered, and no extension.
pub(crate) fn accept_socket(request: &HttpRequest) -> HttpReply {
    let key = request.header("sec-websocket-key").unwrap_or_default();
    let mut reply =
        HttpReply::empty(101).with_header("sec-websocket-accept", derive_accept_key(key.as_bytes()));
    reply.set_static_headers(&[("connection", "upgrade"), ("upgrade", "websocket")]);
    if let Some(first) =
        request.header("sec-websocket-protocol").and_then(|offered| offered.split(',').next())
    {
        reply.set_header("sec-websocket-protocol", first.trim());
    }
    reply
}

/// A WebSocket whose handshake is on its way.
pub(super) struct Upgrade<H> {
    pub connection: OnUpgrade,
    pub handler: Arc<H>,
    pub request: HttpRequest,
    pub socket: Seq,
    pub parts: UnboundedReceiver<ReplyPart>,
}

/// What the reading side asks of the writing side.
enum Control {
    Pong(Bytes),
    /// The application has closed its end, with this code if it sent a close frame.
    Closed(Option<u16>),
    /// The application has broken the protocol or a limit.
    Refuse(u16),
}

impl<H: Handler> Upgrade<H> {
    pub async fn serve(self, peer: &Peer) {
        let Self { connection, handler, request, socket, parts } = self;
        let Ok(connection) = connection.await else {
            return handler.socket_ended(socket, Some((Closer::Application, None)));
        };
        let (mut reader, writer) = tokio::io::split(TokioIo::new(connection));
        let ((messages, mut queued), (control, controls)) = (mpsc::channel(READ_AHEAD), mpsc::channel(1));
        let receive = async {
            let hand_on = async {
                while let Some(body) = queued.recv().await {
                    handler.clone().receive_message(request.message(socket, body), peer.number()).await;
                }
            };
            // The end is reported after the last message has been applied.
            let (end, ()) = tokio::join!(read(&mut reader, messages, &control, &*handler), hand_on);
            let is_refused = matches!(end, Control::Refuse(_));
            control.send(end).await.ok();
            if is_refused {
                tokio::io::copy(&mut reader, &mut tokio::io::sink()).await.ok();
                control.send(Control::Closed(None)).await.ok();
            }
            std::future::pending::<()>().await;
        };
        let sending =
            Sending { writer, unsent: BytesMut::new(), parts, controls, handler: &*handler, socket };
        tokio::select! {
            () = receive => {}
            () = sending.run(peer) => {}
        }
    }
}

async fn read(
    reader: impl AsyncRead + Unpin,
    messages: Sender<Bytes>,
    control: &Sender<Control>,
    handler: &impl Handler,
) -> Control {
    let limit = Some(BODY.bytes());
    let config =
        WebSocketConfig::default().read_buffer_size(16 * 1024).max_message_size(limit).max_frame_size(limit);
    let connection = tokio::io::join(reader, tokio::io::sink());
    let mut frames = WebSocketStream::from_raw_socket(connection, Role::Server, Some(config)).await;
    let over_limit = |text: String| {
        handler.record(EntryKind::Trouble { text });
        Control::Refuse(TOO_LARGE)
    };
    loop {
        let data = match frames.next().await {
            Some(Ok(Message::Ping(payload))) => {
                control.send(Control::Pong(payload)).await.ok();
                continue;
            }
            Some(Ok(Message::Pong(_))) => continue,
            Some(Ok(Message::Close(frame))) => {
                return Control::Closed(Some(frame.map_or(NORMAL, |frame| frame.code.into())));
            }
            Some(Ok(message)) => message.into_data(),
            Some(Err(Error::Capacity(_))) => {
                return over_limit(format!("a WebSocket message is over faultdrill's limit of {BODY}"));
            }
            Some(Err(Error::Io(_) | Error::Protocol(ProtocolError::ResetWithoutClosingHandshake))) | None => {
                return Control::Closed(None);
            }
            Some(Err(error)) => {
                handler.record_mishap(format!("the application broke the WebSocket protocol: {error}"));
                return Control::Refuse(PROTOCOL_ERROR);
            }
        };
        if let Some(excess) = excess_of_json(&data) {
            return over_limit(format!("a WebSocket message's JSON {excess}"));
        }
        let Ok(body) = CountedBody::of(data.into()) else {
            return over_limit(format!(
                "the messages that are sent at once are over faultdrill's limit of {BODIES}; send fewer at a time, or lower --jobs"
            ));
        };
        messages.send(body.into_bytes()).await.ok();
    }
}

struct Sending<'a, W, H> {
    writer: W,
    unsent: BytesMut,
    parts: UnboundedReceiver<ReplyPart>,
    controls: Receiver<Control>,
    handler: &'a H,
    socket: Seq,
}

impl<W: AsyncWrite + Unpin, H: Handler> Sending<'_, W, H> {
    async fn run(mut self, peer: &Peer) {
        let (ending, by_application) = self.send_until_ended().await;
        let code = match ending {
            Ending::Clean => Some(NORMAL),
            Ending::Closed(code, _) => Some(code),
            Ending::Torn | Ending::Reset | Ending::Stall | Ending::Pings => None,
        };
        let by = if by_application { Closer::Application } else { Closer::Provider };
        let stalls = matches!(ending, Ending::Stall | Ending::Pings);
        self.handler.socket_ended(self.socket, (!stalls).then_some((by, code)));
        if let Some(code) = code {
            self.queue_close(code, if let Ending::Closed(_, reason) = ending { reason } else { "" });
        }
        if stalls {
            return self.stall(ending == Ending::Pings).await;
        }
        let finish = async {
            self.flush().await;
            match ending {
                _ if by_application => {}
                Ending::Reset => return wait_until_read(peer).await,
                // Closing while the application still sends would reset the connection.
                Ending::Torn | Ending::Closed(PROTOCOL_ERROR | TOO_LARGE, _) => {
                    self.writer.shutdown().await.ok();
                    self.wait_for_close().await;
                }
                _ => self.wait_for_close().await,
            }
            self.writer.shutdown().await.ok();
        };
        if timeout(STREAM_READ_TIMEOUT, finish).await.is_err() && ending == Ending::Reset {
            self.handler.record(EntryKind::GaveUp { waiting_for: Wait::StreamRead });
        }
        if ending == Ending::Reset {
            peer.set_teardown(Teardown::Reset);
        }
    }

    /// Returns how the socket is to end, and whether the application has ended it.
    async fn send_until_ended(&mut self) -> (Ending, bool) {
        let mut is_flushed = true;
        loop {
            let (writer, unsent) = (&mut self.writer, &mut self.unsent);
            let has_work = !(is_flushed && unsent.is_empty());
            // Under TLS, a write may leave bytes in a buffer.
            let write = async {
                match unsent.is_empty() {
                    true => writer.flush().await.map(|()| None),
                    false => writer.write(unsent).await.map(Some),
                }
            };
            tokio::select! {
                biased;
                written = write, if has_work => {
                    // The reading side reports a connection that has failed.
                    let written = written.unwrap_or_else(|_| Some(self.unsent.len()).filter(|length| *length > 0));
                    self.unsent.advance(written.unwrap_or(0));
                    is_flushed = written.is_none();
                }
                part = self.parts.recv() => match part {
                    Some(ReplyPart::Bytes(_)) if self.unsent.len() > BODY.bytes() => {
                        let text = format!("the events unread on a WebSocket are over faultdrill's limit of {BODY}");
                        self.handler.record(EntryKind::Trouble { text });
                        self.unsent.clear();
                        return (Ending::Reset, false);
                    }
                    Some(ReplyPart::Bytes(bytes)) => self.unsent.extend_from_slice(&bytes),
                    Some(ReplyPart::End(ending)) => return (ending, false),
                    // The run has found the connection closed.
                    Some(ReplyPart::Whole(_)) | None => return (Ending::Torn, true),
                },
                Some(control) = self.controls.recv() => match control {
                    Control::Pong(payload) => self.queue_pong(payload),
                    Control::Closed(code) => return (code.map_or(Ending::Torn, |code| Ending::Closed(code, "")), true),
                    Control::Refuse(code) => return (Ending::Closed(code, ""), false),
                },
            }
        }
    }

    /// Sends no event any more. Without `pings` it answers nothing either, not even a close frame.
    async fn stall(&mut self, pings: bool) {
        let mut ticks = Ticker::new(STALLED_PING_INTERVAL, false);
        loop {
            self.flush().await;
            tokio::select! {
                () = ticks.tick(), if pings => self.queue(Frame::ping(Bytes::new())),
                control = self.controls.recv() => match control {
                    Some(Control::Pong(payload)) if pings => self.queue_pong(payload),
                    Some(Control::Pong(_)) => {}
                    Some(Control::Closed(code)) => {
                        self.handler.socket_ended(self.socket, Some((Closer::Application, code)));
                        match code {
                            Some(code) if pings => self.queue_close(code, ""),
                            // The client ends the connection itself, once its own timeout has passed.
                            Some(_) => return std::future::pending().await,
                            None => {}
                        }
                        return self.flush().await;
                    }
                    Some(Control::Refuse(_)) | None => return,
                },
            }
        }
    }

    async fn wait_for_close(&mut self) {
        while let Some(Control::Pong(_)) = self.controls.recv().await {}
    }

    async fn flush(&mut self) {
        if self.writer.write_all(&self.unsent.split()).await.is_ok() {
            self.writer.flush().await.ok();
        }
    }

    /// A client that only pings and never reads must not fill the memory.
    fn queue_pong(&mut self, payload: Bytes) {
        if self.unsent.len() <= BODY.bytes() {
            self.queue(Frame::pong(payload));
        }
    }

    fn queue_close(&mut self, code: u16, reason: &'static str) {
        self.queue(Frame::close(Some(CloseFrame { code: code.into(), reason: reason.into() })));
    }

    fn queue(&mut self, frame: Frame) {
        let mut bytes = Vec::new();
        frame.format(&mut bytes).expect("a buffer takes every write");
        self.unsent.extend_from_slice(&bytes);
    }
}

/// A client that is sending when the reset comes drops what it has not read.
async fn wait_until_read(peer: &Peer) {
    let mut pause = Duration::from_millis(1);
    while {
        tokio::time::sleep(pause).await;
        peer.unread_bytes().is_some_and(|unread| unread > 0)
    } {
        pause = STREAM_READ_POLL_INTERVAL.min(pause * 2);
    }
}
