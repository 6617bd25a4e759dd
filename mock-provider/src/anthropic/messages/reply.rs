//! A generation written as a message, whole or as events.

use std::sync::Arc;

use boundary::{Frame, HttpReply};
use parking_lot::Mutex;
use scenarios::history::TurnStatus;
use scenarios::point::{Point, Trait};
use serde::Serialize;
use serde_json::{Value, json};

use super::blocks::{BlockDelta, ReplyBlock};
use super::content::Message;
use super::threads::{Progress, ThreadTurn, Threads};
use crate::anthropic::error::ApiError;
use crate::context::Context;
use crate::json::Field;
use crate::turn::generation::{
    BYTES_PER_TOKEN, EventFormat, ForegroundFormat, Generation, ItemStatus, OutputItem, PendingEvent,
};

const BLOCK_DELTA: &str = "content_block_delta";
const BLOCK_STOP: &str = "content_block_stop";
const ERROR: &str = "error";
/// The failures that come as a stop reason under status 200. A fault names one as its `code`.
const FAILING_STOPS: [&str; 3] = ["refusal", "model_context_window_exceeded", "schema_enforcement_failed"];

pub(super) struct MessageFormat {
    pub model: String,
    pub input_tokens: usize,
    pub wants_no_output: bool,
    /// The tools whose input is streamed before the service has checked that it is JSON.
    pub unchecked_tools: Vec<String>,
    pub thread: Option<(ThreadTurn, Arc<Mutex<Threads>>)>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "message")]
struct Reply<'a> {
    id: &'a str,
    role: &'static str,
    model: &'a str,
    content: Vec<ReplyBlock<'a>>,
    #[serde(flatten)]
    stop: Stop,
    usage: Usage,
}

#[derive(Default, Serialize)]
struct Stop {
    stop_reason: Option<&'static str>,
    stop_sequence: (),
    stop_details: Option<Value>,
}

#[derive(Default, Serialize)]
struct Usage {
    input_tokens: usize,
    cache_creation_input_tokens: usize,
    cache_read_input_tokens: usize,
    output_tokens: usize,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Event<'a> {
    MessageStart { message: Reply<'a> },
    ContentBlockStart { index: usize, content_block: ReplyBlock<'a> },
    ContentBlockDelta { index: usize, delta: BlockDelta<'a> },
    ContentBlockStop { index: usize },
    MessageDelta { delta: Stop, usage: Usage },
    MessageStop,
    Ping,
}

fn failing_stop(generation: &Generation) -> Option<&'static str> {
    FAILING_STOPS.into_iter().find(|reason| generation.failure_code() == Some(reason))
}

fn error_of(generation: &Generation) -> Option<ApiError> {
    let is_error = generation.failure.is_some() && failing_stop(generation).is_none();
    is_error.then(|| ApiError::of_fault(None, generation.failure_code()))
}

/// Whether it is a call that the turn ended inside. The service does not close such a block.
fn is_broken_off(item: &OutputItem) -> bool {
    item.status == ItemStatus::Incomplete
        && item.call().is_some_and(|call| !call.malformed)
        && serde_json::from_str::<Value>(&item.text).is_err()
}

fn content(generation: &Generation) -> Vec<ReplyBlock<'_>> {
    generation.output.iter().filter_map(ReplyBlock::whole).collect()
}

fn block_delta(delta: BlockDelta<'_>, generation: &Generation) -> Frame {
    Frame::json(Some(BLOCK_DELTA), &Event::ContentBlockDelta { index: generation.open, delta })
}

fn block_stop(generation: &Generation) -> Frame {
    Frame::json(Some(BLOCK_STOP), &Event::ContentBlockStop { index: generation.open })
}

fn ping() -> Frame {
    Frame::json(Some("ping"), &Event::Ping)
}

impl MessageFormat {
    fn stop(&self, generation: &Generation) -> Stop {
        let reason = failing_stop(generation).unwrap_or(match generation.ended {
            Some(TurnStatus::Incomplete) => "max_tokens",
            _ if self.wants_no_output => "max_tokens",
            _ if generation.output.iter().any(|item| item.call().is_some()) => "tool_use",
            _ => "end_turn",
        });
        let stop_details =
            (reason == "refusal").then(|| json!({"type": reason, "category": null, "explanation": null}));
        Stop { stop_reason: Some(reason), stop_sequence: (), stop_details }
    }

    fn usage(&self, generation: &Generation) -> Usage {
        Usage {
            input_tokens: self.input_tokens,
            output_tokens: generation.output_tokens(),
            ..Usage::default()
        }
    }

    fn reply<'a>(&'a self, stop: Stop, generation: &'a Generation) -> Reply<'a> {
        let (content, usage) = (content(generation), self.usage(generation));
        Reply { id: generation.id(), role: "assistant", model: &self.model, content, stop, usage }
    }

    fn end_thread_turn(&mut self, generation: &Generation, context: &mut Context<'_>) {
        let Some((turn, threads)) = self.thread.take() else { return };
        let mut threads = threads.lock();
        // After an error the SDKs send the same request again.
        threads
            .mark(&turn, if error_of(generation).is_some() { Progress::Open } else { Progress::Continued });
        if matches!(generation.ended, Some(TurnStatus::Completed | TurnStatus::Incomplete)) {
            let content = Field::from_body(boundary::to_json(&content(generation)).as_bytes());
            let reply = Message { role: Field::Valid("assistant".to_owned()), content };
            let tokens =
                threads.store(generation.id(), turn, (reply, generation.output_tokens()), context.unix_time);
            context.outbox.stored_bytes += tokens * BYTES_PER_TOKEN;
        }
    }
}

impl EventFormat for MessageFormat {
    fn name(
        &self,
        event: &PendingEvent,
        item: Option<&OutputItem>,
        generation: &Generation,
    ) -> Option<&'static str> {
        match event {
            PendingEvent::Created => Some("message_start"),
            PendingEvent::ItemAdded => Some("content_block_start"),
            PendingEvent::Delta(_) => Some(BLOCK_DELTA),
            PendingEvent::ItemDone if !item.is_some_and(is_broken_off) => Some(BLOCK_STOP),
            PendingEvent::Ended(_) if error_of(generation).is_some() => Some(ERROR),
            PendingEvent::Ended(_) => Some("message_delta"),
            _ => None,
        }
    }

    fn frame(&self, name: &'static str, event: &PendingEvent, generation: &Generation) -> Frame {
        let event = match (event, generation.open_item(), error_of(generation)) {
            (PendingEvent::Created, ..) => {
                Event::MessageStart { message: self.reply(Stop::default(), generation) }
            }
            (PendingEvent::ItemAdded, Some(item), _) => {
                Event::ContentBlockStart { index: generation.open, content_block: ReplyBlock::opening(item) }
            }
            (PendingEvent::Delta(delta), Some(item), _) => {
                return block_delta(BlockDelta::piece(item, &delta.text), generation);
            }
            (PendingEvent::ItemDone, ..) => return block_stop(generation),
            (.., Some(error)) => return Frame::json(Some(name), &error.body()),
            (.., None) => Event::MessageDelta { delta: self.stop(generation), usage: self.usage(generation) },
        };
        Frame::json(Some(name), &event)
    }

    fn lead(&self, event: &PendingEvent, generation: &Generation) -> Option<Frame> {
        let item = generation.open_item()?;
        match event {
            // Every real stream has one near its start.
            PendingEvent::ItemAdded if generation.open == 0 => Some(ping()),
            PendingEvent::ItemDone => Some(block_delta(BlockDelta::signature(item)?, generation)),
            PendingEvent::Ended(_) if failing_stop(generation).is_some() => {
                (item.status == ItemStatus::Incomplete && !is_broken_off(item))
                    .then(|| block_stop(generation))
            }
            _ => None,
        }
    }

    fn trail(&self, event: &PendingEvent, generation: &Generation) -> Option<Frame> {
        match event {
            PendingEvent::ItemAdded => {
                let call = generation.open_item().filter(|item| item.call().is_some())?;
                Some(block_delta(BlockDelta::piece(call, ""), generation))
            }
            // It is no point, since the application already has the whole message.
            PendingEvent::Ended(_) if error_of(generation).is_none() => {
                Some(Frame::json(Some("message_stop"), &Event::MessageStop))
            }
            _ => None,
        }
    }

    fn label(&self, mut point: Point, _: &PendingEvent) -> Point {
        if !point.calls.iter().any(|tool| self.unchecked_tools.contains(tool)) {
            point.traits.retain(|fact| *fact != Trait::JsonArguments);
        }
        point
    }

    fn keepalive(&self) -> Option<Frame> {
        Some(ping())
    }
}

impl ForegroundFormat for MessageFormat {
    fn finish(mut self, generation: &Generation, context: &mut Context<'_>) -> Option<HttpReply> {
        self.end_thread_turn(generation, context);
        (!generation.mode.streamed).then(|| match error_of(generation) {
            Some(error) => error.reply_with_retry_hint(),
            None => HttpReply {
                texts: context.for_history(|| generation.model_texts()),
                ..HttpReply::json(200, &self.reply(self.stop(generation), generation))
            },
        })
    }
}
