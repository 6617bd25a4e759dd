//! Reads the reply of a user's own service as it arrives, and passes it on.

use bytes::Bytes;
use futures_util::stream::{BoxStream, StreamExt};
use http::header::CONTENT_TYPE;
use scenarios::limits::BODY;
use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use super::BackendError;
use super::frames::Frames;
use super::mcp::ServerMessage;
use crate::message::HttpReply;
use crate::timing::UPSTREAM_REPLY_TIMEOUT;
use crate::transport::{Ending, Relay};

/// The body of a reply whose head has arrived.
pub struct Body {
    chunks: BoxStream<'static, Result<Bytes, BackendError>>,
    length: usize,
    /// Absent for a stream that may stay open for ever.
    deadline: Option<Instant>,
}

/// How the event stream of a request to an MCP server ends.
pub(super) enum StreamEnd {
    /// With the data of the event that answers the request.
    Answer(String),
    Unanswered,
    /// The server waits for the client, which has gone. So the call is never completed.
    Abandoned,
}

pub(super) fn has_type(reply: &HttpReply, kind: &str) -> bool {
    reply.headers.get(CONTENT_TYPE).is_some_and(|value| value.as_bytes().starts_with(kind.as_bytes()))
}

impl Body {
    pub fn new(chunks: BoxStream<'static, Result<Bytes, BackendError>>) -> Self {
        Self { chunks, length: 0, deadline: Some(Instant::now() + UPSTREAM_REPLY_TIMEOUT) }
    }

    pub(super) fn without_deadline(self) -> Self {
        Self { deadline: None, ..self }
    }

    pub(super) fn is_too_long(&self) -> bool {
        self.length > BODY.bytes()
    }

    async fn next(&mut self) -> Result<Option<Bytes>, BackendError> {
        let chunk = match self.deadline {
            Some(deadline) => timeout_at(deadline, self.chunks.next()).await.map_err(|_| {
                BackendError(format!("its reply had not ended after {UPSTREAM_REPLY_TIMEOUT:?}"))
            })?,
            None => self.chunks.next().await,
        };
        let chunk = chunk.transpose()?;
        self.length += chunk.as_ref().map_or(0, Bytes::len);
        match self.is_too_long() {
            true => Err(BackendError(format!("its reply is over faultdrill's limit of {BODY}"))),
            false => Ok(chunk),
        }
    }

    /// If it is cancelled, `read` has all that had arrived.
    pub async fn read_to_end(&mut self, read: &mut Vec<u8>) -> Result<(), BackendError> {
        while let Some(chunk) = self.next().await? {
            read.extend_from_slice(&chunk);
        }
        Ok(())
    }

    /// Sends the rest, and ends the application's stream as the service ends its own.
    pub(super) async fn pass_on(&mut self, relay: &Relay) -> Result<(), BackendError> {
        while let Some(chunk) = self.next().await.inspect_err(|_| relay.end(Ending::Reset))? {
            relay.send(chunk);
        }
        relay.end(Ending::Clean);
        Ok(())
    }

    /// Reads events up to the answer to `ids`, and passes on those before it. The body of `reply` becomes what
    /// is left to send. Where that `is_lost`, the application gets nothing unless the server has a question.
    pub(super) async fn read_to_answer(
        &mut self,
        ids: &[Value],
        reply: &mut HttpReply,
        relay: Option<&Relay>,
        is_lost: bool,
    ) -> Result<StreamEnd, BackendError> {
        let (mut frames, mut unsent, mut has_asked) = (Frames::default(), Vec::new(), false);
        let mut open = relay.filter(|relay| !is_lost && relay.start(reply));
        loop {
            let client_gone = async {
                if let Some(relay) = open {
                    relay.closed().await;
                }
            };
            let chunk = tokio::select! {
                biased;
                chunk = self.next() => chunk?,
                () = client_gone, if has_asked => return Ok(StreamEnd::Abandoned),
            };
            let Some(chunk) = chunk else {
                reply.body = [&unsent[..], &frames.rest()].concat().into();
                return Ok(StreamEnd::Unanswered);
            };
            frames.push(&chunk);
            while let Some(frame) = frames.pop() {
                let data = Frames::data(&frame);
                let message = ServerMessage::read(data.as_bytes());
                unsent.extend_from_slice(&frame);
                if message.answers(ids) {
                    reply.body = unsent.into();
                    return Ok(StreamEnd::Answer(data));
                }
                if matches!(message, ServerMessage::Question(_)) {
                    (has_asked, open) = (true, relay.filter(|relay| relay.start(reply)));
                }
                open.inspect(|relay| relay.send(std::mem::take(&mut unsent)));
            }
        }
    }
}
