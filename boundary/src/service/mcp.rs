//! What the messages of the Model Context Protocol mean, on any transport.

use scenarios::history::RemoteCall;
use scenarios::script::{items, plain};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::message::HttpRequest;

const TOOL_CALL: &str = "tools/call";
/// These fetch data for a task. They and the tool calls are the only messages that are recorded.
const LOOKUPS: [&str; 2] = ["resources/read", "prompts/get"];
/// A server may leave these unanswered: a subscription, and a probe that older servers do not know.
const OPEN_ENDED: [&str; 2] = ["subscriptions/listen", "server/discover"];
/// By these, a client that sends neither of [`HEADERS`] is told from one of another JSON-RPC service.
const OTHER_METHODS: [&str; 13] = [
    "ping",
    "tools/list",
    "prompts/list",
    "resources/list",
    "resources/templates/list",
    "resources/subscribe",
    "resources/unsubscribe",
    "completion/complete",
    "logging/setLevel",
    "notifications/initialized",
    "notifications/cancelled",
    "notifications/progress",
    "notifications/roots/list_changed",
];
const HEADERS: [&str; 2] = ["mcp-protocol-version", "mcp-session-id"];

pub fn is_mcp(request: &HttpRequest) -> bool {
    let is_message = |message: &Value| {
        message.get("jsonrpc").is_some()
            && match message["method"].as_str() {
                Some("initialize") => message["params"].get("protocolVersion").is_some(),
                Some(method) => {
                    is_recorded(message) || OPEN_ENDED.contains(&method) || OTHER_METHODS.contains(&method)
                }
                // Only an MCP client posts answers.
                None => message.get("result").or(message.get("error")).is_some(),
            }
    };
    HEADERS.iter().any(|name| request.headers.contains_key(*name))
        || items(request.json()).first().is_some_and(is_message)
}

fn tool_of(message: &Value) -> Option<&str> {
    message["params"]["name"].as_str().filter(|_| message["method"] == TOOL_CALL)
}

fn is_recorded(message: &Value) -> bool {
    let is_lookup = message["method"].as_str().is_some_and(|method| LOOKUPS.contains(&method));
    !message["id"].is_null() && (is_lookup || tool_of(message).is_some())
}

/// Whether `body`, a message or a batch, holds more than the upkeep of a session.
pub(super) fn is_operation(body: &Value) -> bool {
    items(body).iter().any(is_recorded)
}

/// One for each message in `body`.
pub(super) fn calls(body: &Value) -> Vec<RemoteCall> {
    let call = |message: &Value| match tool_of(message) {
        Some(tool) => {
            RemoteCall { name: tool.to_owned(), label: Some(TOOL_CALL.to_owned()), tool: true, reads: false }
        }
        None => RemoteCall { name: plain(&message["method"]), reads: true, ..RemoteCall::default() },
    };
    items(body).iter().map(call).collect()
}

/// What `body` asks for, without the ids and the `_meta` that differ from one try to the next.
pub(super) fn arguments(body: &Value) -> Value {
    let of = |message: &Value| {
        let mut params = message["params"].clone();
        params.as_object_mut().map(|fields| fields.shift_remove("_meta"));
        if tool_of(message).is_some() { params["arguments"].take() } else { params }
    };
    // An item with no value would have no place among the fields.
    let item = |message| Some(of(message)).filter(|arguments| *arguments != json!({})).unwrap_or_default();
    body.as_array().map_or_else(|| of(body), |batch| batch.iter().map(item).collect())
}

/// Whether `answer` says that its call was not done. One that asks for input has the call sent again.
pub(super) fn is_rejection(answer: &Value) -> bool {
    let result = &answer["result"];
    result["isError"] == true || result["resultType"] == "input_required"
}

/// What the tool itself returned: each of its texts, and its structured content.
pub(super) fn outputs(answer: &Value) -> impl Iterator<Item = String> {
    let texts = items(&answer["result"]["content"]).iter().filter_map(|part| part.get("text"));
    texts.chain(answer["result"].get("structuredContent")).map(plain)
}

/// The ids of the requests in `body` that are sure to get an answer.
pub(super) fn awaited_ids(body: &Value) -> Vec<Value> {
    let is_awaited = |message: &&Value| {
        !message["id"].is_null() && message["method"].as_str().is_some_and(|name| !OPEN_ENDED.contains(&name))
    };
    items(body).iter().filter(is_awaited).map(|message| message["id"].clone()).collect()
}

pub(super) fn cancelled_id(body: &Value) -> Option<&Value> {
    body["params"].get("requestId").filter(|_| body["method"] == "notifications/cancelled")
}

/// The JSON-RPC code that means the same as an HTTP status. The SDKs have -32001 for a timeout, after which
/// the outcome is unknown.
pub(super) fn error_code(status: u16) -> i32 {
    match status {
        408 | 504 => -32001,
        429 | 500.. => -32603,
        _ => -32600,
    }
}

pub(super) fn error_answer(id: &Value, error: &Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "error": error})
}

/// What a server has sent, in one line or one event.
#[derive(Debug, PartialEq)]
pub enum ServerMessage {
    /// With the ids of the requests that it answers.
    Answer(Vec<Value>),
    /// A request to the client, with its id.
    Question(Value),
    /// A notification, or text that is no message.
    Other,
}

/// The rest of a message may be large, and is skipped.
#[derive(Deserialize)]
struct Envelope {
    #[serde(rename = "jsonrpc")]
    _version: String,
    #[serde(default)]
    id: Value,
    method: Option<String>,
}

impl ServerMessage {
    pub fn read(text: &[u8]) -> Self {
        let text = String::from_utf8_lossy(text);
        let envelopes = match text.trim_start().starts_with('[') {
            true => serde_json::from_str(&text),
            false => serde_json::from_str(&text).map(|one: Envelope| vec![one]),
        };
        let (answers, others): (Vec<_>, Vec<_>) =
            envelopes.unwrap_or_default().into_iter().partition(|each| each.method.is_none());
        match others.into_iter().find(|each| !each.id.is_null()) {
            _ if !answers.is_empty() => Self::Answer(answers.into_iter().map(|each| each.id).collect()),
            Some(question) => Self::Question(question.id),
            None => Self::Other,
        }
    }

    /// Whether it answers the request, or the batch, with these ids.
    pub fn answers(&self, awaited: &[Value]) -> bool {
        // A server that takes no batches refuses one with an error that has no id.
        let fits = |id: &Value| {
            awaited.iter().any(|own| plain(own) == plain(id)) || (id.is_null() && awaited.len() > 1)
        };
        matches!(self, Self::Answer(ids) if ids.iter().any(fits))
    }
}

#[cfg(test)]
mod tests {
    use http::{HeaderMap, Method};

    use super::*;

    #[test]
    fn another_json_rpc_service_is_not_taken_for_mcp() {
        let speaks = |method: &str, params: Value| {
            let body = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).to_string();
            is_mcp(&HttpRequest::new(Method::POST, "/", HeaderMap::new(), body.into()))
        };
        assert!(speaks("initialize", json!({"protocolVersion": "2025-03-26"})));
        assert!(speaks("tools/call", json!({"name": "book"})));
        assert!(!speaks("initialize", json!({"account": 7})) && !speaks("notifications/send", json!([])));
    }

    #[test]
    fn only_a_message_with_no_method_answers_a_request() {
        let answers = |text: &str| ServerMessage::read(text.as_bytes()).answers(&[json!(1)]);
        assert!(answers(r#"{"jsonrpc": "2.0", "id": 1, "result": {}}"#));
        for other in
            [r#"{"jsonrpc": "2.0", "id": 1, "method": "ping"}"#, r#"{"id": 1, "log": "up"}"#, "Ready"]
        {
            assert!(!answers(other), "{other}");
        }
    }
}
