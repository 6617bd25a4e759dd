//! A request for a message: what makes it invalid, and what it gives the model.

use boundary::HttpRequest;
use scenarios::history::{ModelMessage, ModelRequest, Speaker};
use serde::Deserialize;
use serde_json::Value;

use super::content::{Content, Message, words};
use super::history::check_history;
use super::thinking::Thinking;
use super::tools::{Choice, Tool, check_choice, check_tools, choice_of};
use crate::anthropic::error::ApiError;
use crate::anthropic::models::is_at_least;
use crate::json::{Echoed, Field, JsonType};
use crate::model::{ContextItem, Model};
use crate::turn::generation::{ModelInput, ToolChoice};

/// From this `anthropic-version` on, the settings for sampling are refused.
const WITHOUT_SAMPLING: &str = "2026-10-21";

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct MessagesRequest {
    pub model: Field<String>,
    pub stream: Field<bool>,
    pub max_tokens: Field<u64>,
    pub thread: Field<ThreadSetting>,
    pub system: Content,
    pub tools: Field<Vec<Field<Tool>>>,
    pub messages: Field<Vec<Field<Message>>>,
    tool_choice: Echoed<Choice>,
    thinking: Echoed<Thinking>,
    output_config: Echoed<OutputConfig>,
    /// The earlier place of `output_config.format`.
    output_format: Field<Format>,
    temperature: Value,
    top_p: Value,
    top_k: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct ThreadSetting {
    #[serde(rename = "type")]
    pub kind: Field<String>,
    pub previous_message_id: Field<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct OutputConfig {
    format: Field<Format>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Format {
    schema: Option<Value>,
}

impl JsonType for MessagesRequest {}
impl JsonType for ThreadSetting {}
impl JsonType for OutputConfig {}
impl JsonType for Format {}

/// The settings that must stay the same throughout a thread, by name.
pub(super) type Fingerprint = [(&'static str, Value); 4];

impl MessagesRequest {
    pub fn model_name(&self) -> &str {
        self.model.text().unwrap_or_default()
    }

    pub fn continues_thread(&self) -> bool {
        self.thread.member(|thread| &thread.kind).is("continue")
    }

    /// It only fills the prompt cache.
    pub fn wants_no_output(&self) -> bool {
        self.max_tokens == Field::Valid(0)
    }

    pub fn fingerprint(&self) -> Fingerprint {
        [
            ("model", self.model_name().into()),
            ("tool_choice", self.tool_choice.given.clone()),
            ("thinking", self.thinking.given.clone()),
            ("output_config", self.output_config.given.clone()),
        ]
    }

    /// Its `tools`, as its system messages have changed them.
    pub fn current_tools(&self) -> Vec<Tool> {
        let mut tools: Vec<(Tool, bool)> = self.tools.valid().map(|tool| (tool.clone(), true)).collect();
        let of_system = self.messages.valid().filter(|message| message.role.is("system"));
        for (_, block) in of_system.flat_map(Message::blocks) {
            let Some(change) = block.tool.get() else { continue };
            if let Some(definition) = change.definition.get() {
                tools.retain(|(tool, _)| tool.name != definition.name);
                tools.push((definition.clone(), true));
            } else if let Some((_, offered)) = tools.iter_mut().find(|(tool, _)| tool.name == change.name) {
                *offered = !block.kind.is("tool_removal");
            }
        }
        tools.into_iter().filter_map(|(tool, offered)| offered.then_some(tool)).collect()
    }

    fn schema(&self) -> Option<&Value> {
        let format = self.output_config.parsed.member(|config| &config.format);
        format.get().or(self.output_format.get())?.schema.as_ref()
    }

    fn choice(&self) -> ToolChoice<'_> {
        choice_of(&self.tool_choice.parsed)
    }

    fn forces_tool(&self) -> bool {
        matches!(self.choice(), ToolChoice::Required | ToolChoice::Named(_))
    }

    /// The text of the reply's block of thinking, if it has one.
    pub fn thinking_summary(&self) -> Option<&'static str> {
        let last = self.messages.valid().rfind(|message| message.role.is("user"));
        let thinking = self.thinking.parsed.get().filter(|_| !self.forces_tool())?;
        thinking.summary(self.model_name(), last.is_some_and(|last| last.has("tool_result")))
    }

    pub fn model_input(&self, model: &Model) -> ModelInput {
        let tools = self.current_tools();
        let functions: Vec<_> = tools.iter().filter_map(Tool::function).collect();
        let mut input = ModelInput {
            one_call_at_a_time: self
                .tool_choice
                .parsed
                .member(|choice| &choice.disable_parallel_tool_use)
                .is_true(),
            token_limit: self.max_tokens.get().map(|limit| *limit as usize),
            instructions: words(&self.system),
            ..ModelInput::new(&functions, self.choice(), self.schema().cloned(), model)
        };
        let mut messages: Vec<&Message> = self.messages.valid().collect();
        // A prefill is the start of the reply, and no earlier one.
        messages.pop_if(|last| last.role.is("assistant"));
        for message in messages {
            match message.role.text() {
                Some("system") => input.add_instructions(&message.words()),
                _ => in_context(message, model).into_iter().for_each(|item| input.push(item)),
            }
        }
        input
    }

    pub fn model_request(&self) -> ModelRequest {
        let tools = self.current_tools();
        let offered: Vec<_> = tools.iter().filter_map(Tool::offered).collect();
        let forced = match self.choice() {
            ToolChoice::Required => offered.last().map(|tool| tool.name.as_str()),
            ToolChoice::Named(name) => Some(name),
            ToolChoice::None | ToolChoice::Auto => None,
        };
        ModelRequest {
            protocol: "Anthropic Messages".to_owned(),
            streamed: self.stream.is_true(),
            instructions: words(&self.system),
            messages: self.messages.valid().flat_map(in_history).collect(),
            forced: forced.map(str::to_owned),
            tools: offered,
            absent_tools: tools.iter().filter_map(Tool::absent_kind).collect(),
            schema: self.schema().map(Into::into),
            inherits: self.continues_thread(),
            ..ModelRequest::default()
        }
    }

    pub fn output_of(&self, call: &str) -> String {
        let mut blocks = self.messages.valid().rev().flat_map(Message::blocks);
        blocks
            .find(|(_, block)| block.tool_use_id.is(call))
            .map(|(_, block)| block.output())
            .unwrap_or_default()
    }

    /// Checks what only a request that runs the model has.
    pub fn check_generation(&self, request: &HttpRequest) -> Result<(), ApiError> {
        self.max_tokens.required("max_tokens")?;
        self.stream.optional("stream")?;
        let Some(version) =
            request.header("anthropic-version").filter(|version| *version >= WITHOUT_SAMPLING)
        else {
            return Ok(());
        };
        let sampling = [("temperature", &self.temperature), ("top_p", &self.top_p), ("top_k", &self.top_k)];
        sampling.iter().find(|(_, value)| !value.is_null()).map_or(Ok(()), |(name, _)| {
            Err(ApiError::invalid(format!("{name}: Not supported with anthropic-version {version}")))
        })
    }

    /// Checks all that the model would be given.
    pub fn check_prompt(&self) -> Result<(), ApiError> {
        let model = self.model.required("model")?;
        self.system.optional("system")?;
        if self.messages.required("messages")?.is_empty() {
            return Err(ApiError::invalid("messages: at least one message is required"));
        }
        check_tools(&self.tools)?;
        check_choice(&self.tool_choice.parsed, &self.current_tools())?;
        if let Some(thinking) = self.thinking.parsed.optional("thinking")? {
            thinking.check(self.forces_tool())?;
        }
        check_history(self.messages.list(), !is_at_least(model, (4, 6)))
    }
}

/// A user's results come before their words, and the model's words before its calls.
fn in_context(message: &Message, model: &Model) -> Vec<ContextItem> {
    let text = |field: &Field<String>| field.get().cloned().unwrap_or_default();
    let blocks = message.blocks().filter_map(|(_, block)| match block.kind.text()? {
        "tool_use" => {
            let args = block.input.get().cloned().unwrap_or_default();
            Some(ContextItem::Call { id: text(&block.id), tool: text(&block.name), args })
        }
        "tool_result" => {
            let id = text(&block.tool_use_id);
            Some(ContextItem::Result {
                failed: block.is_error.is_true() || model.is_failure(&id, &block.output()),
                id,
            })
        }
        _ => None,
    });
    let words = Some(message.words()).filter(|words| !words.is_empty());
    match message.role.is("user") {
        true => blocks.chain(words.map(ContextItem::User)).collect(),
        false => words.map(ContextItem::Assistant).into_iter().chain(blocks).collect(),
    }
}

/// Each block is a message of its own there, since clients put their own notes beside the user's words.
fn in_history(message: &Message) -> impl Iterator<Item = ModelMessage> {
    let speaker = match message.role.text() {
        Some("user") => Speaker::User,
        Some("system") => Speaker::System,
        _ => Speaker::Model,
    };
    message.blocks().filter_map(move |(_, block)| {
        let (speaker, text) = match block.kind.text()? {
            "tool_result" => (Speaker::Tool, block.output()),
            "tool_use" => (speaker, boundary::to_json(block.input.get()?)),
            _ => (speaker, block.words()?.into_owned()),
        };
        (!text.is_empty()).then(|| ModelMessage::new(speaker, &text))
    })
}
