//! Recordings of Anthropic Messages.

use std::collections::HashMap;

use scenarios::config::{Move, OtherVendor};
use scenarios::script::{Script, items};
use serde_json::{Value, json};
use url::Url;

use super::body::Message;
use super::ids::Ids;
use super::reply::{Reply, list, text};
use super::vendor::{Vendor, call, say, script_of_blocks};

/// The mock adds thinking by its own rules, which are part of what is compared.
const SCRIPTABLE: [&str; 3] = ["text", "tool_use", "thinking"];

#[derive(Default)]
pub struct Anthropic {
    ids: Ids,
    /// For the seal of each recorded thinking block, the block that the mock gave in its place, if any.
    thinking: HashMap<String, Option<Value>>,
}

impl Vendor for Anthropic {
    fn name(&self) -> &'static str {
        "Anthropic"
    }

    fn hosts(&self) -> &'static [&'static str] {
        &["api.anthropic.com"]
    }

    fn other(&self) -> Option<OtherVendor> {
        Some(OtherVendor::Anthropic)
    }

    fn required_headers(&self) -> &'static [(&'static str, &'static str)] {
        &[("anthropic-version", "2023-06-01")]
    }

    fn runs_model(&self, url: &Url) -> bool {
        url.path().ends_with("/messages")
    }

    fn read(&self, reply: &Message) -> Reply {
        Reply::assembled(reply, message)
    }

    fn is_finished(&self, reply: &Reply) -> bool {
        reply.events.last().is_some_and(|last| last["type"] == "message_stop")
    }

    fn event_order(&self, reply: &Reply) -> Vec<String> {
        let name =
            |event: &Value| match event["content_block"]["type"].as_str().or(event["delta"]["type"].as_str())
            {
                Some(kind) => format!("{}({kind})", text(&event["type"])),
                None => text(&event["type"]).to_owned(),
            };
        let mut names: Vec<String> = reply.events.iter().map(name).filter(|name| name != "ping").collect();
        names.dedup_by(|next, last| next == last && next.starts_with("content_block_delta"));
        names
    }

    fn unscriptable(&self, _: &Value, reply: &Value) -> Option<String> {
        let mut kinds = list(&reply["content"]).iter().map(|block| text(&block["type"]));
        kinds.find(|kind| !SCRIPTABLE.contains(kind)).map(|kind| format!("`{kind}`"))
    }

    fn script(&mut self, request: &Value, later: &[Reply]) -> Script {
        let history = list(&request["messages"]).iter().flat_map(|message| {
            items(&message["content"]).iter().map(|block| (block, message["role"] == "user"))
        });
        script_of_blocks(history, list(&later[0].object["content"]), step)
    }

    fn learn(&mut self, recorded: &Reply, ours: &Reply) {
        self.ids.learn(recorded, ours);
        let mut own = list(&ours.object["content"]).iter().filter(|block| seal(block).is_some());
        for seal in list(&recorded.object["content"]).iter().filter_map(seal) {
            self.thinking.insert(seal.to_owned(), own.next().cloned());
        }
    }

    fn rewrite(&self, request: &mut Value) {
        self.ids.replace_in(request);
        let messages = request.get_mut("messages").and_then(Value::as_array_mut).into_iter().flatten();
        for blocks in messages.filter_map(|message| message.get_mut("content")?.as_array_mut()) {
            let replaced = |block: Value| {
                seal(&block).and_then(|seal| self.thinking.get(seal).cloned()).unwrap_or(Some(block))
            };
            *blocks = std::mem::take(blocks).into_iter().filter_map(replaced).collect();
        }
    }

    fn target(&self, url: &Url) -> String {
        self.ids.target(url)
    }
}

/// What only the maker of a thinking block can read.
fn seal(block: &Value) -> Option<&str> {
    match text(&block["type"]) {
        "thinking" => block["signature"].as_str(),
        "redacted_thinking" => block["data"].as_str(),
        _ => None,
    }
}

fn step(block: &Value) -> Option<Move> {
    match text(&block["type"]) {
        "tool_use" => call(&block["name"], &block["input"]),
        "text" => say(text(&block["text"])),
        // A message's content may be a plain string.
        _ => say(text(block)),
    }
}

/// The message that these events add up to.
fn message(events: &[Value]) -> Value {
    let block = |run: &[Value]| {
        let mut block = run.first()?.get("content_block").filter(|block| block.is_object())?.clone();
        let joined = |member: &str| run.iter().map(|event| text(&event["delta"][member])).collect::<String>();
        for member in ["text", "thinking", "signature"] {
            if let Some(whole) = Some(joined(member)).filter(|whole| !whole.is_empty()) {
                block[member] = whole.into();
            }
        }
        if let Ok(input) = serde_json::from_str(&joined("partial_json")) {
            block["input"] = input;
        }
        Some(block)
    };
    let runs = events.chunk_by(|_, next| next["type"] != "content_block_start");
    let id = events.iter().find_map(|event| event["message"].get("id"));
    json!({"id": id, "content": runs.filter_map(block).collect::<Vec<_>>()})
}
