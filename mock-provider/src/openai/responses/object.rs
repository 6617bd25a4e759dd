//! A generation written as a Response object.

use scenarios::history::TurnStatus;
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::output::{ItemStyle, Usage, WireItem};
use super::request::ResponseRequest;
use crate::json::{Echoed, raw};
use crate::openai::error::ApiError;
use crate::openai::failure::turn_error;
use crate::openai::tools::Tool;
use crate::turn::generation::{Generation, OutputItem};

const REDACTED: &str = "<redacted>";

/// A member of the request as it was given, or its default. It is kept as text, which is far smaller than a tree.
#[derive(Serialize)]
#[serde(untagged)]
enum GivenOr<D> {
    Given(Box<RawValue>),
    Default(D),
}

fn given_or<D>(given: &Value, default: D) -> GivenOr<D> {
    if given.is_null() { GivenOr::Default(default) } else { GivenOr::Given(raw(given)) }
}

/// The members that never change. A default of `()` is null.
#[derive(Serialize)]
struct Settings {
    created_at: u64,
    model: String,
    background: bool,
    frequency_penalty: GivenOr<f32>,
    instructions: Option<String>,
    max_output_tokens: GivenOr<()>,
    max_tool_calls: GivenOr<()>,
    metadata: Map<String, Value>,
    parallel_tool_calls: bool,
    presence_penalty: GivenOr<f32>,
    previous_response_id: Option<String>,
    prompt_cache_key: GivenOr<()>,
    reasoning: Box<RawValue>,
    safety_identifier: GivenOr<()>,
    service_tier: GivenOr<&'static str>,
    store: bool,
    temperature: GivenOr<f32>,
    tool_choice: GivenOr<&'static str>,
    top_logprobs: GivenOr<u8>,
    top_p: GivenOr<f32>,
    truncation: GivenOr<&'static str>,
    user: GivenOr<()>,
    tools: Vec<Box<RawValue>>,
    text: TextSettings,
    #[serde(skip_serializing_if = "Option::is_none")]
    conversation: Option<ConversationId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    agent_reference: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    agent_session_id: Option<String>,
}

#[derive(Serialize)]
struct TextSettings {
    format: GivenOr<PlainText>,
    verbosity: String,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "text")]
struct PlainText {}

#[derive(Serialize)]
struct ConversationId {
    id: String,
}

#[derive(Serialize)]
pub(super) struct ResponseObject<'a> {
    id: &'a str,
    object: &'static str,
    #[serde(flatten)]
    settings: &'a Settings,
    status: &'static str,
    error: Option<ResponseError>,
    incomplete_details: Option<IncompleteDetails>,
    completed_at: Option<u64>,
    output: Vec<WireItem<'a>>,
    usage: Option<Usage>,
}

#[derive(Serialize)]
struct ResponseError {
    code: Option<String>,
    message: String,
}

#[derive(Serialize)]
struct IncompleteDetails {
    reason: &'static str,
}

/// What a response's request adds to its generation.
pub(super) struct ObjectWriter {
    settings: Settings,
    input_tokens: usize,
    style: ItemStyle,
}

impl ObjectWriter {
    /// `session` is the hosted session that the response runs in.
    pub fn new(
        body: &ResponseRequest,
        style: ItemStyle,
        session: Option<String>,
        input_tokens: usize,
        created_at: u64,
    ) -> Self {
        let text = body.text.get();
        let settings = Settings {
            created_at,
            model: body.model.text().unwrap_or("gpt-5").to_owned(),
            background: body.background.is_true(),
            frequency_penalty: given_or(&body.frequency_penalty, 0.0),
            instructions: body.instructions.get().cloned(),
            max_output_tokens: given_or(&body.max_output_tokens.given, ()),
            max_tool_calls: given_or(&body.max_tool_calls, ()),
            metadata: body.metadata.get().cloned().unwrap_or_default(),
            parallel_tool_calls: !body.parallel_tool_calls.is_false(),
            presence_penalty: given_or(&body.presence_penalty, 0.0),
            previous_response_id: body.previous_response_id.get().cloned(),
            prompt_cache_key: given_or(&body.prompt_cache_key, ()),
            reasoning: raw(&with_defaults(
                &body.reasoning.given,
                [("effort", Value::Null), ("summary", Value::Null)],
            )),
            safety_identifier: given_or(&body.safety_identifier, ()),
            service_tier: given_or(&body.service_tier, "default"),
            store: !body.store.is_false(),
            temperature: given_or(&body.temperature, 1.0),
            tool_choice: given_or(&body.tool_choice.given, "auto"),
            top_logprobs: given_or(&body.top_logprobs, 0),
            top_p: given_or(&body.top_p, 1.0),
            truncation: given_or(&body.truncation, "disabled"),
            user: given_or(&body.user, ()),
            tools: body.tools.list().iter().map(echo_tool).collect(),
            text: TextSettings {
                format: given_or(text.map_or(&Value::Null, |text| &text.format.given), PlainText {}),
                verbosity: text.and_then(|text| text.verbosity.text()).unwrap_or("medium").to_owned(),
            },
            conversation: body.conversation().map(|id| ConversationId { id: id.to_owned() }),
            agent_reference: body.agent_reference.as_ref().map(raw),
            agent_session_id: session,
        };
        Self { settings, input_tokens, style }
    }

    pub fn response<'a>(&'a self, generation: &'a Generation) -> ResponseObject<'a> {
        let ended = generation.ended;
        let error = failure(generation).map(|failure| failure.error);
        ResponseObject {
            id: generation.id(),
            object: "response",
            settings: &self.settings,
            status: match ended {
                Some(TurnStatus::Completed) => "completed",
                Some(TurnStatus::Failed) => "failed",
                Some(TurnStatus::Cancelled) => "cancelled",
                Some(TurnStatus::Incomplete) => "incomplete",
                None if generation.started => "in_progress",
                None => "queued",
            },
            error: error.map(|error| ResponseError { code: error.code, message: error.message }),
            incomplete_details: (ended == Some(TurnStatus::Incomplete)).then_some(IncompleteDetails {
                reason: if generation.steered { "steered" } else { "max_output_tokens" },
            }),
            completed_at: (ended == Some(TurnStatus::Completed)).then_some(generation.ended_at),
            output: generation.output.iter().map(|item| self.item(item)).collect(),
            usage: matches!(ended, Some(TurnStatus::Completed | TurnStatus::Incomplete))
                .then(|| Usage::new(self.input_tokens, generation.output_tokens())),
        }
    }

    pub fn parent(&self) -> Option<&str> {
        self.settings.previous_response_id.as_deref()
    }

    pub fn item<'a>(&'a self, item: &'a OutputItem) -> WireItem<'a> {
        WireItem::of(item, &self.style)
    }
}

/// The error of a generation that has failed.
pub(super) fn failure(generation: &Generation) -> Option<ApiError> {
    let failure = generation.failure.as_ref()?;
    let Some(label) = &failure.unlisted_server else { return Some(turn_error(failure.code.as_deref())) };
    let message = format!(
        "Error retrieving tool list from MCP server: '{label}'. Http status code: 424 (Failed Dependency)"
    );
    Some(ApiError::new(424, "external_connector_error", message).param("tools").code("http_error"))
}

/// The members of `given`, and then those of `defaults` that it lacks.
fn with_defaults<const N: usize>(given: &Value, defaults: [(&str, Value); N]) -> Map<String, Value> {
    let mut members = given.as_object().cloned().unwrap_or_default();
    for (name, default) in defaults {
        members.entry(name).or_insert(default);
    }
    members
}

/// A tool as it was given, a function with its defaults, and an MCP server without its secrets.
pub(super) fn echo_tool(tool: &Echoed<Tool>) -> Box<RawValue> {
    match tool.parsed.member(|tool| &tool.kind).text() {
        Some("function") => {
            let defaults =
                [("description", Value::Null), ("parameters", Value::Null), ("strict", true.into())];
            raw(&with_defaults(&tool.given, defaults))
        }
        Some("mcp") => {
            let mut members = with_defaults(&tool.given, []);
            for (name, member) in &mut members {
                match (name.as_str(), member) {
                    ("headers", Value::Object(headers)) => {
                        headers.values_mut().for_each(|value| *value = REDACTED.into())
                    }
                    ("authorization", token @ Value::String(_)) => *token = REDACTED.into(),
                    _ => {}
                }
            }
            raw(&members)
        }
        _ => raw(&tool.given),
    }
}
