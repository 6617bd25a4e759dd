//! One saved message, in the spelling of any SDK or tracer.

use scenarios::config::Move;
use serde_json::{Map, Value};

use super::{TranscriptError, codex, first, list};
use crate::openai::transcript::{calls_in, is_item};

/// The members under which a log's line or a framework's object keeps the message itself.
const WRAPPERS: [&str; 5] = ["message", "payload", "item", "raw_item", "rawItem"];
const CALL_PARTS: [&str; 3] = ["tool_call", "tool-call", "tool_use"];
const CALL_MEMBERS: [&str; 3] = ["/toolUse", "/functionCall", "/function_call"];
const RESULT_PARTS: [&str; 3] = ["tool_call_response", "tool-result", "tool_result"];
const RESULT_MEMBERS: [&str; 3] = ["/toolResult", "/functionResponse", "/function_response"];
const TEXT_PARTS: [&str; 4] = ["text", "input_text", "output_text", "refusal"];

#[derive(Clone, PartialEq)]
pub(crate) enum Entry {
    /// Empty for a message with no words, such as a picture.
    User(String),
    Say(String),
    Call(Box<Move>),
    /// A call that no step can make.
    BadCall(TranscriptError),
    Result,
    /// The type of a call that the provider ran.
    LeftOut(String),
    /// Instructions, reasoning and the like.
    Other,
}

impl Entry {
    /// `arguments` are an object, or the JSON of one.
    pub fn call(name: &Value, arguments: &Value) -> Self {
        let Some(name) = name.as_str().filter(|name| !name.is_empty()) else {
            return Self::BadCall(TranscriptError::UnnamedCall);
        };
        match object(arguments) {
            Some(args) => Self::Call(Box::new(Move { call: Some(name.to_owned()), args, ..Move::default() })),
            None => Self::BadCall(TranscriptError::Arguments(name.to_owned())),
        }
    }

    pub fn is_call(&self) -> bool {
        matches!(self, Self::Call(_) | Self::BadCall(_))
    }

    pub fn user_text(&self) -> Option<&str> {
        if let Self::User(text) = self { Some(text) } else { None }
    }
}

fn object(arguments: &Value) -> Option<Map<String, Value>> {
    match arguments {
        Value::Object(members) => Some(members.clone()),
        Value::Null => Some(Map::new()),
        Value::String(text) if text.trim().is_empty() => Some(Map::new()),
        // Some tracers encode the JSON once more.
        Value::String(text) => object(&serde_json::from_str(text).ok()?),
        Value::Bool(_) | Value::Number(_) | Value::Array(_) => None,
    }
}

/// The message inside `value`, and its role. LangChain names the role `type`.
fn unwrapped(value: &Value) -> (&Value, Option<&str>) {
    if let Some(role) = value["role"].as_str() {
        return (value, Some(role));
    }
    let fields =
        ["kwargs", "data"].iter().map(|key| &value[key]).find(|own| own.is_object()).unwrap_or(value);
    let kind = fields["type"].as_str().or(value["type"].as_str());
    if kind.is_some_and(|kind| ["human", "ai", "tool"].contains(&kind)) && fields.get("content").is_some() {
        return (fields, kind);
    }
    let inner = WRAPPERS.iter().map(|key| &value[key]).find(|own| own["role"].is_string() || is_item(own));
    inner.map_or((value, None), |inner| (inner, inner["role"].as_str()))
}

pub(crate) fn is_message(value: &Value) -> bool {
    let (message, role) = unwrapped(value);
    let has = |key: &&str| message.get(key).is_some();
    is_item(message)
        || (role.is_some() && ["content", "parts", "tool_calls", "function_call"].iter().any(has))
}

pub(crate) fn read_message(value: &Value) -> Vec<Entry> {
    let (message, role) = unwrapped(value);
    let content = first(message, &["/parts", "/content"]);
    let parts =
        if content.is_array() || content.is_null() { list(content) } else { std::slice::from_ref(content) };
    let texts = || parts.iter().filter_map(text).filter(|text| !text.trim().is_empty());
    let entries = match role.map(str::to_lowercase).as_deref() {
        Some("tool" | "function" | "tool-response") => vec![Entry::Result],
        Some("user" | "human") if parts.iter().any(is_result) => vec![Entry::Result],
        Some("user" | "human") => {
            let own: Vec<&str> = texts().filter_map(codex::users_words).collect();
            let is_injected = own.is_empty() && texts().next().is_some();
            vec![if is_injected { Entry::Other } else { Entry::User(own.join("\n")) }]
        }
        Some("assistant" | "ai" | "model" | "agent") => {
            let words = texts().collect::<Vec<_>>().join("\n");
            // A framework may keep each call both among the parts and beside them.
            let calls = Some(calls_in(message)).filter(|calls| !calls.is_empty());
            let calls = calls.unwrap_or_else(|| parts.iter().filter_map(call).collect());
            (!words.is_empty()).then_some(Entry::Say(words)).into_iter().chain(calls).collect()
        }
        Some(_) => Vec::new(),
        None => calls_in(message),
    };
    if entries.is_empty() { vec![Entry::Other] } else { entries }
}

/// Whether `value` is a part of a message's content, and no data that only looks like one.
pub(super) fn is_part(value: &Value) -> bool {
    let is_text = text(value).is_some() && value.as_object().is_some_and(|members| members.len() <= 2);
    is_text || is_kind(value, &TEXT_PARTS) || call(value).is_some() || is_result(value)
}

fn is_kind(part: &Value, kinds: &[&str]) -> bool {
    part["type"].as_str().is_some_and(|kind| kinds.contains(&kind))
}

fn text(part: &Value) -> Option<&str> {
    match part {
        Value::String(text) => Some(text),
        _ if part["thought"] == true => None,
        _ if is_kind(part, &TEXT_PARTS) => first(part, &["/text", "/content", "/refusal"]).as_str(),
        _ => part["text"].as_str().filter(|_| part["type"].is_null()),
    }
}

fn call(part: &Value) -> Option<Entry> {
    let own = if is_kind(part, &CALL_PARTS) { part } else { first(part, &CALL_MEMBERS) };
    own.is_object().then(|| {
        Entry::call(first(own, &["/name", "/toolName"]), first(own, &["/arguments", "/input", "/args"]))
    })
}

fn is_result(part: &Value) -> bool {
    is_kind(part, &RESULT_PARTS) || first(part, &RESULT_MEMBERS).is_object()
}
