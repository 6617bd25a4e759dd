//! OpenAI's requests, replies and items, as people save them.

use serde_json::{Value, json};

use super::tools::built_in_call;
use crate::saved::{Entry, SavedRequest, is_message, list, read_message};

/// The members in which a request, a reply or a page holds its items, oldest first.
const LISTS: [&str; 5] = ["data", "items", "messages", "input", "output"];
/// The application runs these tools. The provider runs those of any other `_call` item.
const NAMED_CALLS: [&str; 2] = ["function_call", "custom_tool_call"];

/// Whether `item` is one of Responses that has no `role`.
pub(crate) fn is_item(item: &Value) -> bool {
    let kind = item["type"].as_str().unwrap_or_default();
    item["call_id"].is_string() || NAMED_CALLS.contains(&kind) || kind.ends_with("_call_output")
}

/// The calls of a chat message, or what an item of Responses amounts to.
pub(crate) fn calls_in(item: &Value) -> Vec<Entry> {
    let kind = item["type"].as_str().unwrap_or_default();
    if let Some(call) = built_in_call(kind, &item["action"], &item["operation"]) {
        return vec![Entry::call(&call.tool.into(), &call.args.into())];
    }
    match kind {
        _ if NAMED_CALLS.contains(&kind) => vec![call(item)],
        _ if kind.ends_with("_output") => vec![Entry::Result],
        _ if kind.ends_with("_call") => vec![Entry::LeftOut(kind.to_owned())],
        _ => {
            let is_named = |call: &&Value| call["name"].as_str().is_some_and(|name| !name.is_empty());
            let deprecated = item.get("function_call").filter(is_named);
            list(&item["tool_calls"]).iter().chain(deprecated).map(call).collect()
        }
    }
}

fn call(item: &Value) -> Entry {
    let own = ["function", "custom"].iter().map(|key| &item[key]).find(|own| own.is_object()).unwrap_or(item);
    match &own["input"] {
        Value::String(text) => Entry::call(&own["name"], &json!({"input": text})),
        _ => Entry::call(&own["name"], own.get("arguments").unwrap_or(&own["args"])),
    }
}

/// A page of a list, whose items may go on in the next one.
pub(crate) fn is_page(holder: &Value) -> bool {
    list(&holder["data"]).iter().any(is_message)
}

/// What a request, a reply or a page holds, oldest first. Empty if it is none of these.
pub(crate) fn entries_in(holder: &Value) -> Vec<Entry> {
    let lists = LISTS.iter().map(|key| list(&holder[key])).filter(|items| items.iter().any(is_message));
    let mut items: Vec<&Value> = lists.flatten().chain(holder["choices"][0].get("message")).collect();
    // The API lists the newest first unless it is told otherwise.
    let roles = items.iter().filter_map(|item| item["role"].as_str());
    let mut roles = roles.filter(|role| ["user", "assistant"].contains(role));
    if is_page(holder) && (roles.next(), roles.next_back()) == (Some("assistant"), Some("user")) {
        items.reverse();
    }
    let said = holder["input"].as_str().filter(|_| holder["messages"].is_null());
    said.map(|text| Entry::User(text.to_owned()))
        .into_iter()
        .chain(items.into_iter().flat_map(read_message))
        .collect()
}

impl SavedRequest {
    /// A request to Responses or Chat Completions, and the object that its reply amounts to.
    pub fn of_exchange(request: &Value, reply: &Value) -> Self {
        let conversation = request["conversation"].get("id").unwrap_or(&request["conversation"]);
        Self {
            input: entries_in(request),
            output: entries_in(reply),
            parent: request["previous_response_id"].as_str().or(conversation.as_str()).map(str::to_owned),
            ids: [&reply["id"], conversation].into_iter().filter_map(Value::as_str).map(Into::into).collect(),
        }
    }
}
