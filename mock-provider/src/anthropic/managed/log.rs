//! A thread's events, as they are listed and streamed.

use std::time::Duration;

use boundary::Frame;
use scenarios::history::EventText;
use serde_json::{Value, json};

use super::wire::{joined, new_id, text, time, with_defaults};
use crate::context::Context;

pub(super) const EVENT_PREFIX: &str = "sevt_";

#[derive(Default)]
pub(super) struct Log {
    processed: Vec<Value>,
    /// The application's input that the session has not come to. It is listed last.
    queued: Vec<Value>,
    latest: Duration,
}

/// An event that has not been processed. `members` may have its id.
pub(super) fn event(kind: &str, members: &Value, context: &mut Context<'_>) -> Value {
    let mut event = with_defaults(members, json!({"type": kind, "id": null, "processed_at": null}));
    if event["id"].is_null() {
        event["id"] = new_id(EVENT_PREFIX, context.ids).into();
    }
    event
}

/// The model's words, or its call's arguments, in an event.
pub(super) fn model_text(event: &Value) -> Option<String> {
    match text(&event["type"]) {
        "agent.message" | "agent.thread_message_received" => Some(joined(&event["content"])),
        kind => kind.ends_with("tool_use").then(|| event["input"].to_string()),
    }
}

pub(super) fn frame(name: &'static str, event: &Value) -> Frame {
    Frame {
        text: model_text(event).map(|text| EventText::Whole(vec![text])),
        ..Frame::json(Some(name), event)
    }
}

impl Log {
    pub fn all(&self) -> impl DoubleEndedIterator<Item = &Value> {
        self.processed.iter().chain(&self.queued)
    }

    pub fn find(&self, id: &str) -> Option<&Value> {
        self.all().rfind(|event| event["id"] == id)
    }

    /// No two events have the same time, so that a client can go on from the last one that it saw.
    pub fn add(&mut self, mut event: Value, now: Duration) -> Value {
        self.latest = now.max(self.latest + Duration::from_micros(1));
        event["processed_at"] = time(self.latest).into();
        self.processed.push(event.clone());
        event
    }

    pub fn queue(&mut self, event: Value) {
        self.queued.push(event);
    }

    pub fn take_queued(&mut self, id: &str) -> Option<Value> {
        self.queued.extract_if(.., |event| event["id"] == id).next()
    }
}
