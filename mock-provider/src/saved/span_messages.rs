//! The messages of one span, in each convention that has been in use.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::message::is_part;
use super::{Entry, SavedRequest, first, list, read_message};

type Fields = Map<String, Value>;

const MODEL_CALLS: [&str; 4] = ["chat", "text_completion", "generate_content", "LLM"];
const TOOL_ARGUMENTS: [&str; 3] = ["gen_ai.tool.call.arguments", "gen_ai.tool.args", "tool_arguments"];

/// Where a span keeps what went into the model, or what came out.
struct Side {
    /// Of a message that names none.
    role: &'static str,
    /// Attributes that hold all the messages.
    whole: &'static [&'static str],
    /// Prefixes of attributes that hold one field each, such as `gen_ai.prompt.0.role`.
    indexed: [&'static str; 2],
}

const INPUT: Side = Side {
    role: "user",
    whole: &["gen_ai.input.messages", "ai.prompt.messages", "gen_ai.prompt"],
    indexed: ["gen_ai.prompt.", "llm.input_messages."],
};
const OUTPUT: Side = Side {
    role: "assistant",
    whole: &["gen_ai.output.messages", "gen_ai.completion", "gen_ai.output"],
    indexed: ["gen_ai.completion.", "llm.output_messages."],
};

#[derive(Default)]
pub(super) struct Span {
    pub attributes: Fields,
    /// With the log records that belong to it.
    pub events: Vec<Event>,
}

pub(super) struct Event {
    pub name: String,
    pub fields: Fields,
}

impl Span {
    pub fn is_genai(&self) -> bool {
        let mut names = self.attributes.keys().chain(self.events.iter().map(|event| &event.name));
        names.any(|name| ["gen_ai.", "llm.", "ai."].iter().any(|prefix| name.starts_with(prefix)))
    }

    fn operation(&self) -> &str {
        let names = ["gen_ai.operation.name", "openinference.span.kind", "llm.request.type"];
        names.iter().find_map(|name| self.attributes.get(*name)?.as_str()).unwrap_or_default()
    }

    pub fn is_model_call(&self) -> bool {
        MODEL_CALLS.contains(&self.operation())
    }

    pub fn is_tool(&self) -> bool {
        ["execute_tool", "TOOL"].contains(&self.operation())
    }

    pub fn tool_call(&self) -> Option<Entry> {
        let name = self.attributes.get("gen_ai.tool.name").filter(|_| self.is_tool())?;
        let arguments = TOOL_ARGUMENTS.iter().find_map(|name| self.attributes.get(*name));
        Some(Entry::call(name, arguments.unwrap_or(&Value::Null)))
    }

    /// Log records that belong to no span come as one, so there may be several.
    pub fn requests(&self) -> Vec<SavedRequest> {
        let mut requests = self.in_events();
        if requests.is_empty() {
            let places =
                || [&self.attributes].into_iter().chain(self.events.iter().map(|event| &event.fields));
            let read = |side: &Side| places().map(|fields| side.read(fields)).find(|found| !found.is_empty());
            let output = read(&OUTPUT).unwrap_or_else(|| ai_sdk_reply(&self.attributes));
            requests
                .push(SavedRequest { output, ..SavedRequest::of_entries(read(&INPUT).unwrap_or_default()) });
        }
        requests.retain(|request| !request.input.is_empty() || !request.output.is_empty());
        requests
    }

    /// One event for each message, and one for each choice of the reply.
    fn in_events(&self) -> Vec<SavedRequest> {
        // Pydantic AI kept its events in an attribute.
        let kept = self.attributes.get("events").map(decoded).unwrap_or_default();
        let kept =
            list(&kept).iter().filter_map(|event| Some((event["event.name"].as_str()?, event.as_object()?)));
        let mut requests: Vec<SavedRequest> = Vec::new();
        for (name, fields) in self.events.iter().map(|event| (event.name.as_str(), &event.fields)).chain(kept)
        {
            let role = name.strip_prefix("gen_ai.").and_then(|rest| rest.strip_suffix(".message"));
            let body = fields.get("gen_ai.event.content").map_or_else(|| fields.clone().into(), decoded);
            if let Some(role) = role {
                if requests.last().is_none_or(|last| !last.output.is_empty()) {
                    requests.push(SavedRequest::default());
                }
                // With no content recorded, the event only shows that there was a message.
                let has_content = role != "user" || !body["content"].is_null();
                if let Some(last) = requests.last_mut().filter(|_| has_content) {
                    last.input.extend(entries(body, role));
                }
            } else if let Some(last) =
                requests.last_mut().filter(|last| name == "gen_ai.choice" && last.output.is_empty())
            {
                let mut message = match &body["message"] {
                    Value::Object(_) => body["message"].clone(),
                    content => json!({"content": content}),
                };
                message["tool_calls"] = first(&body, &["/message/tool_calls", "/tool_calls"]).clone();
                last.output = entries(message, OUTPUT.role);
            }
        }
        requests
    }
}

impl Side {
    fn read(&self, fields: &Fields) -> Vec<Entry> {
        let messages = match self.whole.iter().find_map(|name| fields.get(*name)) {
            Some(given) => self.messages(given),
            None => {
                let mut found = self.indexed.iter().map(|prefix| indexed(fields, prefix));
                found.find(|messages| !messages.is_empty()).iter().flatten().map(assembled).collect()
            }
        };
        messages.into_iter().flat_map(|message| entries(message, self.role)).collect()
    }

    fn messages(&self, given: &Value) -> Vec<Value> {
        let whole = decoded(given);
        match whole.get("messages").unwrap_or(&whole) {
            Value::Array(messages) => messages.iter().map(decoded).collect(),
            message if message["role"].is_string() => vec![message.clone()],
            _ => vec![json!({"content": given})],
        }
    }
}

/// An attribute cannot hold an object, so it holds the JSON of one.
fn decoded(value: &Value) -> Value {
    value.as_str().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_else(|| value.clone())
}

fn entries(mut message: Value, role: &str) -> Vec<Entry> {
    let Some(fields) = message.as_object_mut() else { return Vec::new() };
    if !fields.get("role").is_some_and(Value::is_string) && !fields.contains_key("type") {
        fields.insert("role".to_owned(), role.into());
    }
    if let Some(calls) = fields.get_mut("tool_calls") {
        *calls = decoded(calls);
    }
    if let Some(content) = fields.get_mut("content") {
        let parts = decoded(content);
        // Some tracers write a missing content as `null`.
        if parts.is_null() || list(&parts).iter().any(is_part) {
            *content = parts;
        }
    }
    read_message(&message)
}

/// The fields `PREFIX0.*`, `PREFIX1.*` and so on, each less the names that OpenInference adds.
fn indexed(fields: &Fields, prefix: &str) -> Vec<Fields> {
    let mut found: BTreeMap<usize, Fields> = BTreeMap::new();
    for (name, value) in fields {
        let Some((index, rest)) = name.strip_prefix(prefix).and_then(|rest| rest.split_once('.')) else {
            continue;
        };
        let Ok(index) = index.parse() else { continue };
        let added = ["message.", "message_content.", "tool_call.", "function."];
        let rest = added.iter().fold(rest, |rest, word| rest.strip_prefix(word).unwrap_or(rest));
        found.entry(index).or_default().insert(rest.to_owned(), value.clone());
    }
    found.into_values().collect()
}

fn assembled(fields: &Fields) -> Value {
    let calls = indexed(fields, "tool_calls.");
    json!({
        "role": fields.get("role"),
        "content": fields.get("content").cloned().unwrap_or_else(|| json!(indexed(fields, "contents."))),
        "tool_calls": fields.get("tool_calls").cloned().unwrap_or_else(|| json!(calls)),
        "function_call": {"name": fields.get("function_call.name"), "arguments": fields.get("function_call.arguments")},
    })
}

fn ai_sdk_reply(fields: &Fields) -> Vec<Entry> {
    let words = fields.get("ai.response.text").and_then(Value::as_str).filter(|text| !text.trim().is_empty());
    let calls = fields.get("ai.response.toolCalls").map(decoded).unwrap_or_default();
    let calls =
        list(&calls).iter().map(|call| Entry::call(&call["toolName"], first(call, &["/input", "/args"])));
    words.map(|text| Entry::Say(text.to_owned())).into_iter().chain(calls).collect()
}
