//! The body of a request for a response: what makes it invalid, and the settings that it gives the model.

use boundary::HttpRequest;
use scenarios::history::{ModelRequest, Seq, Speaker, digest};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::input::{InputItem, REFERENCE};
use super::summary::Summary;
use super::{metadata, offered};
use crate::json::{Echoed, Field, JsonType, TextOr, strings_in};
use crate::model::Model;
use crate::openai::content::model_messages;
use crate::openai::error::ApiError;
use crate::openai::request::unchecked_body;
use crate::openai::tools::{Choice, Format, Tool, ToolSettings};
use crate::turn::generation::{self, HostedKind, Mode, ModelInput, ToolKind};

pub(super) const PROTOCOL: &str = "Responses";
const REASONING_SUMMARY: &str = "Working out the next step.";
const LOWEST_THRESHOLD: u64 = 1000;
const LOWEST_TOKEN_LIMIT: u64 = 16;

/// A member of type `Value` is only echoed.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct ResponseRequest {
    pub model: Field<String>,
    pub input: Field<TextOr<Vec<Echoed<InputItem>>>>,
    pub instructions: Field<String>,
    pub previous_response_id: Field<String>,
    conversation: Field<TextOr<Identified>>,
    prompt: Field<SavedPrompt>,
    stream: Field<bool>,
    pub background: Field<bool>,
    pub store: Field<bool>,
    pub tools: Field<Vec<Echoed<Tool>>>,
    pub tool_choice: Echoed<Choice>,
    pub parallel_tool_calls: Field<bool>,
    pub text: Field<TextSettings>,
    pub reasoning: Echoed<Reasoning>,
    pub include: Field<Vec<Field<String>>>,
    context_management: Field<Vec<Field<ContextRule>>>,
    pub max_output_tokens: Echoed<u64>,
    pub metadata: Field<Map<String, Value>>,
    /// Names an agent whose definition is at the provider.
    pub agent_reference: Option<Value>,
    agent_session_id: Field<String>,
    /// The WebSocket that it came on. Only there do the next two members count.
    #[serde(skip)]
    pub socket: Option<Seq>,
    pub stream_id: Field<String>,
    pub generate: Field<bool>,
    pub frequency_penalty: Value,
    pub max_tool_calls: Value,
    pub presence_penalty: Value,
    pub prompt_cache_key: Value,
    pub safety_identifier: Value,
    pub service_tier: Value,
    pub temperature: Value,
    pub top_logprobs: Value,
    pub top_p: Value,
    pub truncation: Value,
    pub user: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Identified {
    id: Field<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct SavedPrompt {
    variables: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct TextSettings {
    pub format: Echoed<Format>,
    pub verbosity: Field<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Reasoning {
    effort: Field<String>,
    summary: Field<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ContextRule {
    #[serde(rename = "type")]
    kind: Field<String>,
    compact_threshold: Field<u64>,
}

impl JsonType for ResponseRequest {}
impl JsonType for Identified {}
impl JsonType for SavedPrompt {}
impl JsonType for TextSettings {}
impl JsonType for Reasoning {}
impl JsonType for ContextRule {}

/// What a request's address supplies, where another vendor serves this protocol.
#[derive(Default)]
pub(crate) struct Defaults {
    pub model: Option<String>,
    /// The reference to the agent that answers, and the tools in its definition.
    pub agent: Option<(Value, Vec<Value>)>,
}

impl ResponseRequest {
    pub fn of_message(message: &HttpRequest) -> Self {
        Self { socket: message.socket, ..unchecked_body(message) }
    }

    pub fn with(mut self, defaults: Defaults) -> Self {
        self.model.or_insert(defaults.model);
        if let Some((reference, tools)) = defaults.agent {
            self.agent_reference = Some(reference);
            self.input.or_insert(Some(TextOr::Other(Vec::new())));
            self.tools.or_insert(Some(Vec::new()));
            if let Field::Valid(own) = &mut self.tools {
                own.extend(tools.into_iter().map(Echoed::from));
            }
        }
        self
    }

    pub fn mode(&self) -> Mode {
        match self.socket {
            Some(_) => Mode { streamed: true, background: false },
            None => Mode { streamed: self.stream.is_true(), background: self.background.is_true() },
        }
    }

    /// Its socket, and its lane there unless that is the default one.
    pub fn lane(&self) -> Option<(Seq, Option<String>)> {
        Some((self.socket?, self.stream_id.get().cloned()))
    }

    pub fn conversation(&self) -> Option<&str> {
        match self.conversation.get()? {
            TextOr::Text(id) => Some(id),
            TextOr::Other(conversation) => conversation.id.text(),
        }
    }

    /// The input, if it is one message of the user's.
    pub fn input_text(&self) -> Option<&str> {
        if let TextOr::Text(text) = self.input.get()? { Some(text) } else { None }
    }

    pub fn input_items(&self) -> impl Iterator<Item = &InputItem> {
        let items = if let Some(TextOr::Other(items)) = self.input.get() { items.as_slice() } else { &[] };
        items.iter().filter_map(|item| item.parsed.get())
    }

    /// Whether it builds on something that an earlier response left at the provider.
    pub fn is_chained(&self) -> bool {
        self.previous_response_id.get().is_some() || self.input_items().any(|item| item.kind() == REFERENCE)
    }

    pub fn valid_tools(&self) -> impl Iterator<Item = &Tool> {
        self.tools.list().iter().filter_map(|tool| tool.parsed.get())
    }

    /// `loaded` are the tools that came in items.
    fn settings<'a>(&'a self, loaded: &[&'a Tool]) -> ToolSettings<'a> {
        ToolSettings {
            tools: self.valid_tools().chain(loaded.iter().copied()).collect(),
            choice: &self.tool_choice.parsed,
            format: self.text.member(|text| &text.format.parsed).get(),
            parallel_calls: &self.parallel_tool_calls,
            token_limit: self.max_output_tokens.parsed.get().copied(),
        }
    }

    /// What it gives the model beside its items.
    pub fn model_input(&self, loaded: &[&Tool], model: &Model) -> ModelInput {
        let settings = self.settings(loaded);
        let mut input = settings.model_input(model);
        self.instructions.text().into_iter().for_each(|text| input.add_instructions(text));
        input.set_mcp_servers(self.valid_tools().filter_map(Tool::mcp_server).collect(), model);
        input.mcp.must_list = true;
        let moves = || model.script.tasks.values().flat_map(|task| task.moves());
        // An agent's definition holds its functions, which are taken to be the script's.
        if self.agent_reference.as_ref().is_some_and(Value::is_object) {
            input
                .tools
                .extend(moves().filter(|step| step.mcp.is_none()).filter_map(|step| step.call.clone()));
        }
        // A saved prompt brings tools that the request does not show, so they are taken to be the script's.
        if self.prompt.get().is_some() && input.tools.is_empty() {
            input.tools.extend(moves().filter_map(|step| step.call.clone()));
        }
        if !settings.forbids_calls() {
            offered::add_built_in(&settings.tools, loaded, &mut input);
        }
        input
    }

    pub fn model_request(&self) -> ModelRequest {
        let message = self.input_text().map(|text| (Speaker::User, text.to_owned()));
        let variables = self.prompt.get().into_iter().flat_map(|prompt| strings_in(&prompt.variables));
        let texts = (message.into_iter().chain(self.input_items().flat_map(InputItem::texts)))
            .chain(variables.map(|text| (Speaker::Other, text.to_owned())));
        let tools = self.tools.get().map(|tools| tools.iter().map(|tool| &tool.given).collect::<Vec<_>>());
        let agent = Some((self.instructions.get(), tools)).filter(|agent| *agent != (None, None));
        let loading = self
            .input_items()
            .filter(|item| ["additional_tools", "tool_search_output"].contains(&item.kind()));
        let mut settings = self.settings(&Vec::from_iter(loading.flat_map(|item| item.tools.valid())));
        let is_built_in = |tool: &mut &Tool| tool.built_in().is_some() || tool.is_hosted_tool_search();
        let built_in: Vec<&Tool> = settings.tools.extract_if(.., is_built_in).collect();
        let mut request =
            settings.model_request(if self.socket.is_some() { "Responses over WebSocket" } else { PROTOCOL });
        request.tools.extend(built_in.iter().filter_map(|tool| tool.offered_built_in()));
        let has_container = |tool: &&Tool| {
            matches!(tool.built_in(), Some((_, ToolKind::Hosted(HostedKind::Code | HostedKind::Shell))))
        };
        ModelRequest {
            hosted_sandbox: built_in.iter().any(has_container),
            streamed: self.mode().streamed,
            instructions: self.instructions.get().cloned().unwrap_or_default(),
            messages: model_messages(texts),
            agent: agent.map(|agent| digest(boundary::to_json(&agent).as_bytes())).unwrap_or_default(),
            ..request
        }
    }

    /// None unless the request or its model calls for them.
    pub fn reasoning_items(&self) -> Option<generation::Reasoning> {
        let (model, settings) = (self.model.text().unwrap_or_default(), &self.reasoning.parsed);
        let by_default =
            model == "gpt-5" || ["gpt-5-", "o1", "o3", "o4"].iter().any(|family| model.starts_with(family));
        let summarised = settings.member(|settings| &settings.summary).get().is_some();
        let effort = settings.member(|settings| &settings.effort).text();
        let summary = if summarised { REASONING_SUMMARY } else { "" };
        effort
            .map_or(by_default || summarised, |effort| effort != "none")
            .then(|| generation::Reasoning { sealed: Summary::default().seal(), summary })
    }

    /// Whether its messages have a `phase`, as from gpt-5.3-codex and gpt-5.4 on. An unknown model's do.
    pub fn has_phases(&self) -> bool {
        let model = self.model.text().unwrap_or_default();
        let earlier = ["gpt-3", "gpt-4", "gpt-5-", "gpt-5.1", "gpt-5.2", "gpt-5.3-chat", "o1", "o3", "o4"];
        model != "gpt-5" && !earlier.iter().any(|family| model.starts_with(family))
    }

    /// The size of context from which the request allows compaction, if it does.
    pub fn compaction_threshold(&self) -> Result<Option<usize>, ApiError> {
        let Some(rule) = self.context_management.valid().find(|rule| rule.kind.is("compaction")) else {
            return Ok(None);
        };
        match rule.compact_threshold.get() {
            Some(threshold) if *threshold < LOWEST_THRESHOLD => {
                Err(too_low("context_management[0].compact_threshold", LOWEST_THRESHOLD, *threshold))
            }
            threshold => Ok(Some(threshold.map_or(usize::MAX, |threshold| *threshold as usize))),
        }
    }

    pub fn check(&self) -> Result<(), ApiError> {
        if self.prompt.is_absent() {
            self.model.required("model")?;
        }
        self.stream.optional("stream")?;
        self.background.optional("background")?;
        self.store.optional("store")?;
        self.parallel_tool_calls.optional("parallel_tool_calls")?;
        self.instructions.optional("instructions")?;
        self.previous_response_id.optional("previous_response_id")?;
        self.agent_session_id.optional("agent_session_id")?;
        self.tools.optional("tools")?;
        self.include.optional("include")?;
        self.context_management.optional("context_management")?;
        metadata::checked(&self.metadata)?;
        self.check_ranges()?;
        self.text.optional("text")?;
        self.reasoning.parsed.optional("reasoning")?;
        self.prompt.optional("prompt")?;
        if !self.conversation.is_absent() && self.conversation().is_none() {
            return Err(ApiError::wrong_type("conversation", "an id, or an object with one"));
        }
        let continues = self.generate.is_false()
            || !(self.conversation.is_absent() && self.previous_response_id.is_absent());
        if self.input.is_absent() && self.prompt.is_absent() && !continues {
            return Err(ApiError::missing("input"));
        }
        for (index, Echoed { parsed: tool, .. }) in self.tools.list().iter().enumerate() {
            match tool.member(|tool| &tool.kind).required(format_args!("tools[{index}].type"))?.as_str() {
                "function" => tool.member(|tool| &tool.name).required(format_args!("tools[{index}].name"))?,
                "mcp" => tool
                    .member(|tool| &tool.server_label)
                    .required(format_args!("tools[{index}].server_label"))?,
                _ => continue,
            };
        }
        self.settings(&[]).check_strict(|index| format!("tools[{index}].parameters"), "text.format.schema")
    }

    fn check_ranges(&self) -> Result<(), ApiError> {
        if let Some(limit) = self.max_output_tokens.parsed.get().filter(|limit| **limit < LOWEST_TOKEN_LIMIT)
        {
            return Err(too_low("max_output_tokens", LOWEST_TOKEN_LIMIT, *limit));
        }
        for (param, value, most) in [("temperature", &self.temperature, 2.0), ("top_p", &self.top_p, 1.0)] {
            let (flaw, expected, code) = match value.as_f64() {
                Some(..0.0) => ("below minimum", ">= 0".to_owned(), "decimal_below_min_value"),
                Some(value) if value > most => {
                    ("above maximum", format!("<= {most}"), "decimal_above_max_value")
                }
                _ => continue,
            };
            let message = format!(
                "Invalid '{param}': decimal {flaw} value. Expected a value {expected}, but got {value} instead."
            );
            return Err(ApiError::invalid(param, message).code(code));
        }
        Ok(())
    }
}

fn too_low(param: &str, lowest: u64, value: u64) -> ApiError {
    let message = format!(
        "Invalid '{param}': integer below minimum value. Expected a value >= {lowest}, but got {value} instead."
    );
    ApiError::invalid(param, message).code("integer_below_min_value")
}
