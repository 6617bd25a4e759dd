//! A reply of the service or of the mock: the order of its events, and the object that it amounts to.

use std::collections::HashMap;
use std::convert::Infallible;

use futures_util::{FutureExt, StreamExt, stream};
use serde_json::{Value, json};
use sse_stream::SseStream;

use super::body::Message;

const DONE: &str = "[DONE]";

pub struct Reply {
    /// The body, or what a client makes of the whole stream.
    pub object: Value,
    /// The data of each event.
    pub events: Vec<Value>,
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

impl Reply {
    /// A reply of OpenAI's.
    pub fn of(message: &Message) -> Self {
        Self::assembled(message, |events| {
            let response = events.iter().rev().find_map(|event| event.get("response")).cloned();
            response.unwrap_or_else(|| completion(events))
        })
    }

    /// `whole` makes the object of a stream from its events.
    pub fn assembled(message: &Message, whole: fn(&[Value]) -> Value) -> Self {
        // Some recorders keep no headers.
        let has_events = ["data:", "event:"].iter().any(|field| message.body.starts_with(field.as_bytes()));
        if !message.is_stream() && !has_events {
            return Self { object: message.json(), events: Vec::new() };
        }
        // YAML may have lost the blank line that ends the last event.
        let parts = [&message.body[..], b"\n\n"].map(Ok::<_, Infallible>);
        let frames = SseStream::from_bytes_stream(stream::iter(parts))
            .take_while(|frame| std::future::ready(frame.is_ok()));
        let frames: Vec<_> = frames.collect().now_or_never().unwrap_or_default();
        let data = frames.into_iter().filter_map(|frame| frame.ok()?.data);
        let events: Vec<Value> =
            data.map(|data| serde_json::from_str(&data).unwrap_or(Value::String(data))).collect();
        Self { object: whole(&events), events }
    }

    pub fn streamed_items(&self) -> impl Iterator<Item = &Value> {
        self.events.iter().filter_map(|event| event.get("item"))
    }

    /// The object. Codex's service, and a stream that was cut off, have their output only in the events.
    pub fn with_streamed_output(&self) -> Value {
        let mut object = self.object.clone();
        if object.is_object() && list(&object["output"]).is_empty() {
            let done = self.events.iter().filter(|event| event["type"] == "response.output_item.done");
            object["output"] = done.map(|event| event["item"].clone()).collect();
        }
        object
    }

    /// Whether its stream goes on until the model has finished.
    pub fn is_finished(&self) -> bool {
        ["completed", "incomplete"].contains(&text(&self.object["status"]))
            || self.events.last().is_some_and(|last| last == DONE)
    }

    /// The names of its events, less all that shows only how long a text was or how long it took.
    pub fn event_order(&self) -> Vec<String> {
        let mut names: Vec<String> =
            self.events.iter().map(name).filter(|name| name != "keepalive").collect();
        names.dedup_by(|next, last| next == last && is_delta(next));
        let mut order: Vec<&[String]> = names.chunk_by(in_one_summary_part).collect();
        order.dedup_by(|next, last| next == last && next[0] == "response.reasoning_summary_part.added");
        order.concat()
    }
}

fn is_delta(name: &str) -> bool {
    name.ends_with(".delta") || ["content", "refusal", "arguments"].contains(&name)
}

fn in_one_summary_part(last: &String, next: &String) -> bool {
    [last, next].iter().all(|name| name.starts_with("response.reasoning_summary_"))
        && !next.ends_with("part.added")
}

fn name(event: &Value) -> String {
    match (event["type"].as_str(), event["item"]["type"].as_str()) {
        (Some(kind), Some(item)) => format!("{kind}({item})"),
        (Some(kind), None) => kind.to_owned(),
        _ if event == DONE => DONE.to_owned(),
        _ => chunk_name(event),
    }
}

/// A chat chunk has no type, so it is named for what it carries.
fn chunk_name(chunk: &Value) -> String {
    let (choice, is_set) = (&chunk["choices"][0], |value: &Value| !value.is_null() && value != "");
    let (delta, finish) = (&choice["delta"], format!("finish({})", text(&choice["finish_reason"])));
    let call = &delta["tool_calls"][0];
    let parts = [
        ("prompt_filter_results", is_set(&chunk["prompt_filter_results"])),
        ("role", is_set(&delta["role"])),
        ("content", is_set(&delta["content"])),
        ("refusal", is_set(&delta["refusal"])),
        ("tool_call", is_set(&call["id"])),
        ("arguments", is_set(call) && !is_set(&call["id"])),
        (&finish, is_set(&choice["finish_reason"])),
        ("usage", is_set(&chunk["usage"])),
        ("moderation", is_set(&chunk["moderation"])),
        ("error", is_set(&chunk["error"])),
    ];
    let carried: Vec<&str> = parts.iter().filter(|(_, carried)| *carried).map(|(name, _)| *name).collect();
    if carried.is_empty() { "empty".to_owned() } else { carried.join("+") }
}

/// The chat completion that these chunks add up to.
fn completion(chunks: &[Value]) -> Value {
    let choices = || chunks.iter().flat_map(|chunk| list(&chunk["choices"]));
    let is_first = |choice: &&Value| choice["index"] == 0 || choice["index"].is_null();
    let deltas = || choices().filter(is_first).map(|choice| &choice["delta"]);
    let calls = whole_calls(deltas().flat_map(|delta| list(&delta["tool_calls"])));
    let of_function =
        |member| deltas().map(|delta| text(&delta["function_call"][member])).collect::<String>();
    let joined = |member| deltas().map(|delta| text(&delta[member])).collect::<String>();
    json!({
        "id": chunks.iter().map(|chunk| text(&chunk["id"])).find(|id| !id.is_empty()),
        "choices": [{"message": {"role": "assistant", "content": joined("content"), "refusal": joined("refusal"), "tool_calls": calls,
            "function_call": {"name": of_function("name"), "arguments": of_function("arguments")}}}],
    })
}

/// A compatible service may repeat a call's id in each piece, or give all calls one index.
fn whole_calls<'a>(pieces: impl Iterator<Item = &'a Value>) -> Vec<Value> {
    let kind = |piece: &Value| {
        if piece["custom"].is_object() { ("custom", "input") } else { ("function", "arguments") }
    };
    let (mut calls, mut open) = (Vec::<(&Value, String)>::new(), HashMap::new());
    for piece in pieces {
        let (index, id) = (piece["index"].as_u64(), text(&piece["id"]));
        let continues = |at: &usize| id.is_empty() || calls[*at].0["id"] == id;
        let at = open.get(&index).copied().filter(continues).unwrap_or_else(|| {
            calls.push((piece, String::new()));
            calls.len() - 1
        });
        open.insert(index, at);
        let (kind, member) = kind(piece);
        calls[at].1 += text(&piece[kind][member]);
    }
    let whole = |(first, joined): (&Value, String)| {
        let (kind, member) = kind(first);
        json!({"id": first["id"], "type": kind, kind: {"name": first[kind]["name"], member: joined}})
    };
    calls.into_iter().map(whole).collect()
}
