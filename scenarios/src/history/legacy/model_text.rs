//! The model's text in saved events and replies.

use serde_json::Value;

use crate::history::EventText;
use crate::script::plain;

const DELTAS: [&str; 3] =
    ["/delta", "/choices/0/delta/content", "/choices/0/delta/tool_calls/0/function/arguments"];

pub(super) fn in_event(event: &Value) -> Option<EventText> {
    let token = event["content"].as_str().filter(|_| event["type"] == "token");
    if let Some(delta) = token.or_else(|| DELTAS.iter().find_map(|at| event.pointer(at)?.as_str())) {
        return (!delta.is_empty()).then(|| EventText::Delta(delta.to_owned()));
    }
    let mut texts = in_document(event);
    let done = event["text"].as_str().or(event["full_text"].as_str());
    texts.extend(done.filter(|text| !text.is_empty()).map(Into::into));
    (!texts.is_empty()).then_some(EventText::Whole(texts))
}

/// The model's messages and calls' arguments, at any depth.
pub(super) fn in_document(value: &Value) -> Vec<String> {
    let members = match value {
        Value::Array(items) => return items.iter().flat_map(in_document).collect(),
        Value::Object(members) => members,
        _ => return Vec::new(),
    };
    let texts = members.iter().flat_map(|(name, member)| match name.as_str() {
        "text" if value["type"] == "output_text" => vec![plain(member)],
        "content" if value["role"] == "assistant" && member.is_string() => vec![plain(member)],
        "arguments" if !member.is_null() => vec![plain(member)],
        // These echo the application's own JSON.
        "tools" | "metadata" | "format" => Vec::new(),
        _ => in_document(member),
    });
    texts.filter(|text| !text.is_empty()).collect()
}
