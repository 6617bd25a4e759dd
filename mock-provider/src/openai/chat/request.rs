//! A chat request: what makes it invalid, and what it gives the model.

use scenarios::history::{Call, ModelRequest, Speaker};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::moderation::ModerationRequest;
use crate::json::{Echoed, Field, JsonType, TextOr};
use crate::model::{ContextItem, Model};
use crate::openai::content::{Content, call_in_history, model_messages, speaker};
use crate::openai::error::ApiError;
use crate::openai::responses::metadata;
use crate::openai::tools::{Choice, Format, Tool, ToolSettings};
use crate::turn::generation::ModelInput;

/// The models of these families take no audio, unless their name says so.
const WITHOUT_AUDIO: [&str; 2] = ["gpt-4", "gpt-5"];
/// These end a call that `tool_choice` named with `stop`.
const STOP_AFTER_NAMED_CALL: [&str; 2] = ["gpt-3.5", "gpt-4o"];

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct ChatRequest {
    pub model: Field<String>,
    pub stream: Field<bool>,
    pub stream_options: Field<StreamOptions>,
    messages: Field<Vec<Field<Message>>>,
    tools: Field<Vec<Field<Tool>>>,
    tool_choice: Echoed<Choice>,
    parallel_tool_calls: Field<bool>,
    response_format: Field<Format>,
    max_completion_tokens: Field<u64>,
    max_tokens: Field<u64>,
    metadata: Field<Map<String, Value>>,
    moderation: Field<ModerationOptions>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ModerationOptions {
    model: Field<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct StreamOptions {
    pub include_usage: Field<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Message {
    role: Field<String>,
    content: Content,
    tool_call_id: Field<String>,
    tool_calls: Field<Vec<Field<ToolCall>>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ToolCall {
    id: Field<String>,
    function: Field<FunctionCall>,
    custom: Field<CustomCall>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CustomCall {
    name: Field<String>,
    input: Field<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct FunctionCall {
    name: Field<String>,
    arguments: Field<String>,
}

impl JsonType for ChatRequest {}
impl JsonType for StreamOptions {}
impl JsonType for ModerationOptions {}
impl JsonType for Message {}
impl JsonType for ToolCall {}
impl JsonType for FunctionCall {}
impl JsonType for CustomCall {}

impl ToolCall {
    fn in_context(&self) -> ContextItem {
        let Some(custom) = self.custom.get() else {
            let name = self.function.member(|function| &function.name);
            return ContextItem::call(&call_in_history(&self.id, name, self.input()));
        };
        let args = Map::from_iter([("input".to_owned(), custom.input.text().into())]);
        ContextItem::call(&Call { args, ..call_in_history(&self.id, &custom.name, &Field::Absent) })
    }

    /// Its arguments, or its free text.
    fn input(&self) -> &Field<String> {
        self.custom.get().map_or(self.function.member(|function| &function.arguments), |custom| &custom.input)
    }
}

impl ChatRequest {
    fn settings(&self) -> ToolSettings<'_> {
        ToolSettings {
            tools: self.tools.valid().collect(),
            choice: &self.tool_choice.parsed,
            format: self.response_format.get(),
            parallel_calls: &self.parallel_tool_calls,
            token_limit: self.max_completion_tokens.get().or(self.max_tokens.get()).copied(),
        }
    }

    pub fn model_input(&self, model: &Model) -> ModelInput {
        let mut input = self.settings().model_input(model);
        for message in self.messages.valid() {
            let text = message.content.joined();
            match message.role.text() {
                Some("system" | "developer") => input.add_instructions(&text),
                Some("user") => input.push(ContextItem::User(text)),
                Some("tool") => {
                    let id = message.tool_call_id.get().cloned().unwrap_or_default();
                    input.push(ContextItem::Result { failed: model.is_failure(&id, &text), id });
                }
                _ => {
                    let calls = message.tool_calls.valid().map(ToolCall::in_context);
                    let words = (!text.is_empty()).then_some(ContextItem::Assistant(text));
                    words.into_iter().chain(calls).for_each(|item| input.push(item));
                }
            }
        }
        input
    }

    pub fn model_request(&self) -> ModelRequest {
        let texts = self.messages.valid().flat_map(|message| {
            let arguments = message.tool_calls.valid().filter_map(|call| call.input().get());
            std::iter::once((speaker(message.role.text()), message.content.joined()))
                .chain(arguments.map(|arguments| (Speaker::Model, arguments.clone())))
        });
        ModelRequest {
            streamed: self.stream.is_true(),
            messages: model_messages(texts),
            ..self.settings().model_request("Chat Completions")
        }
    }

    pub fn output_of(&self, call: &str) -> String {
        let result = self.messages.valid().rfind(|message| message.tool_call_id.is(call));
        result.map(|message| message.content.joined()).unwrap_or_default()
    }

    pub fn check(&self) -> Result<(), ApiError> {
        self.model.required("model")?;
        self.messages.optional("messages")?;
        self.tools.optional("tools")?;
        self.stream.optional("stream")?;
        self.parallel_tool_calls.optional("parallel_tool_calls")?;
        if self.messages.required("messages")?.is_empty() {
            let message = "Invalid 'messages': empty array. Expected an array with minimum length 1.";
            return Err(ApiError::invalid("messages", message).code("empty_array"));
        }
        for (index, tool) in self.tools.list().iter().enumerate() {
            if tool.member(|tool| &tool.kind).required(format_args!("tools[{index}].type"))? == "function" {
                let name = tool.member(|tool| tool.function.member(|function| &function.name));
                name.required(format_args!("tools[{index}].function.name"))?;
            }
        }
        self.settings()
            .check_strict(|index| format!("tools[{index}].function.parameters"), "response_format")?;
        metadata::checked(&self.metadata)?;
        check_messages(self.messages.list())
    }

    /// A model that is not known may take anything.
    pub fn check_media(&self) -> Result<(), ApiError> {
        let name = self.model.text().unwrap_or_default();
        if !self.is_of(&WITHOUT_AUDIO) || name.contains("audio") {
            return Ok(());
        }
        let has_audio = |message: &Field<Message>| match message.member(|message| &message.content).get() {
            Some(TextOr::Other(parts)) => {
                parts.iter().any(|part| part.member(|part| &part.kind).is("input_audio"))
            }
            Some(TextOr::Text(_)) | None => false,
        };
        self.messages.list().iter().position(has_audio).map_or(Ok(()), |index| {
            let param = format!("messages[{index}]");
            let message = format!(
                "Invalid '{param}'. Content blocks are expected to be either text or image_url type."
            );
            Err(ApiError::invalid(param, message).code("invalid_value"))
        })
    }

    pub fn moderation(&self) -> Option<ModerationRequest> {
        let model = self.moderation.get()?.model.get()?.clone();
        let last = self.messages.valid().rfind(|message| message.role.is("user"));
        Some(ModerationRequest {
            model,
            input: last.map(|message| message.content.joined()).unwrap_or_default(),
        })
    }

    pub fn calls_end_with_stop(&self) -> bool {
        self.tool_choice.given["type"] == "function" && self.is_of(&STOP_AFTER_NAMED_CALL)
    }

    fn is_of(&self, families: &[&str]) -> bool {
        self.model.text().is_some_and(|name| families.iter().any(|family| name.starts_with(family)))
    }
}

fn check_messages(messages: &[Field<Message>]) -> Result<(), ApiError> {
    // The calls of the latest assistant message, and those of them that still lack a result.
    let (mut calls, mut unanswered) = (Vec::new(), Vec::new());
    for (index, message) in messages.iter().enumerate() {
        let role =
            message.member(|message| &message.role).required(format_args!("messages[{index}].role"))?;
        let Some(message) = message.get() else { continue };
        match role.as_str() {
            "tool" => {
                let id = message.tool_call_id.required(format_args!("messages[{index}].tool_call_id"))?;
                if !calls.contains(&id.as_str()) {
                    return Err(ApiError::invalid(
                        format!("messages.[{index}].role"),
                        "Invalid parameter: messages with role 'tool' must be a response to a preceeding \
                         message with 'tool_calls'.",
                    ));
                }
                unanswered.retain(|call| call != id);
            }
            "system" | "developer" | "user" | "assistant" | "function" => {
                check_answered(&unanswered)?;
                calls.clear();
                for (position, call) in message.tool_calls.list().iter().enumerate() {
                    let arguments = call.member(|call| call.function.member(|function| &function.arguments));
                    arguments.optional(format_args!(
                        "messages[{index}].tool_calls[{position}].function.arguments"
                    ))?;
                    let id = call.member(|call| &call.id);
                    calls.push(
                        id.required(format_args!("messages[{index}].tool_calls[{position}].id"))?.as_str(),
                    );
                }
                unanswered.clone_from(&calls);
            }
            _ => {
                let expected = "'system', 'developer', 'user', 'assistant' or 'tool'";
                return Err(ApiError::wrong_value(format!("messages[{index}].role"), role, expected));
            }
        }
        check_parts(&message.content, index)?;
        let may_be_empty = role == "assistant" || role == "function";
        if message.content.get().is_none() && !(may_be_empty && message.content.is_absent()) {
            return Err(ApiError::wrong_type(format!("messages[{index}].content"), "a string or an array"));
        }
    }
    check_answered(&unanswered)
}

/// Refuses the blocks of a history that was meant for Anthropic. Compatible servers take many other types.
fn check_parts(content: &Content, index: usize) -> Result<(), ApiError> {
    let Some(TextOr::Other(parts)) = content.get() else { return Ok(()) };
    for (position, part) in parts.iter().enumerate() {
        if let Some(kind @ ("tool_use" | "tool_result" | "thinking")) = part.member(|part| &part.kind).text()
        {
            let expected = "'text', 'image_url', 'input_audio', 'refusal', 'audio' or 'file'";
            return Err(ApiError::wrong_value(
                format!("messages[{index}].content[{position}].type"),
                kind,
                expected,
            ));
        }
    }
    Ok(())
}

fn check_answered(unanswered: &[&str]) -> Result<(), ApiError> {
    if unanswered.is_empty() {
        return Ok(());
    }
    let message = format!(
        "An assistant message with 'tool_calls' must be followed by tool messages responding to each \
         'tool_call_id'. The following tool_call_ids did not have response messages: {}",
        unanswered.join(", ")
    );
    Err(ApiError::invalid("messages", message))
}
