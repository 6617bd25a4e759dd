//! A request to generate content: what makes it invalid, and what it gives the model.

use scenarios::history::{ModelMessage, ModelRequest, OfferedTool, Speaker};
use serde::Deserialize;
use serde_json::{Value, json};

use super::contents::{Content, Turn, turns};
use super::error::ApiError;
use super::history;
use super::models::Family;
use super::pairing::Pair;
use super::proto_json::Repeated;
use super::tools::{Callable, Tool, ToolConfig, Tools, schema};
use crate::json::{Field, JsonType};
use crate::model::{ContextItem, Model};
use crate::turn::generation::{Function, ModelInput, ToolChoice};

const JSON: &str = "application/json";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct GenerateRequest {
    pub contents: Field<Repeated<Content>>,
    #[serde(alias = "system_instruction")]
    system_instruction: Field<Content>,
    tools: Field<Repeated<Tool>>,
    #[serde(alias = "tool_config")]
    tool_config: Field<ToolConfig>,
    #[serde(alias = "generation_config")]
    generation_config: Field<GenerationConfig>,
    /// A request to count tokens may wrap a whole request.
    #[serde(alias = "generate_content_request")]
    pub generate_content_request: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct GenerationConfig {
    #[serde(alias = "max_output_tokens")]
    max_output_tokens: Field<u64>,
    #[serde(alias = "response_mime_type")]
    response_mime_type: Field<String>,
    #[serde(alias = "response_schema")]
    response_schema: Value,
    #[serde(alias = "response_json_schema")]
    response_json_schema: Value,
    #[serde(alias = "response_format")]
    response_format: Value,
    #[serde(alias = "thinking_config")]
    thinking_config: Field<ThinkingConfig>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ThinkingConfig {
    #[serde(alias = "include_thoughts")]
    include_thoughts: Field<bool>,
}

impl JsonType for GenerateRequest {}
impl JsonType for GenerationConfig {}
impl JsonType for ThinkingConfig {}

impl GenerateRequest {
    pub fn turns(&self) -> Vec<Turn<'_>> {
        turns(&self.contents)
    }

    fn tools(&self) -> Tools<'_> {
        Tools { offered: &self.tools, config: &self.tool_config }
    }

    fn instructions(&self) -> String {
        self.system_instruction.get().map(Content::text).unwrap_or_default()
    }

    fn wants_json(&self) -> bool {
        self.generation_config.member(|config| &config.response_mime_type).is(JSON)
    }

    /// The schema that the request gives for the answer.
    fn schema(&self) -> Option<Value> {
        let config = self.generation_config.get()?;
        let mut formats = scenarios::script::items(&config.response_format).iter();
        let of_format = formats.find_map(|format| format["text"].get("schema")).cloned();
        schema(&config.response_json_schema, &config.response_schema).or(of_format)
    }

    /// Whether the answer is one of the schema's values, as plain text.
    pub fn wants_enum(&self) -> bool {
        self.generation_config.member(|config| &config.response_mime_type).is("text/x.enum")
    }

    pub fn wants_thoughts(&self) -> bool {
        let thinking = self.generation_config.member(|config| &config.thinking_config);
        thinking.member(|thinking| &thinking.include_thoughts).is_true()
    }

    pub fn check(&self, turns: &[Turn<'_>], family: Family) -> Result<(), ApiError> {
        history::check_shapes(&self.contents)?;
        self.system_instruction.optional("system_instruction")?;
        self.generation_config.optional("generation_config")?;
        self.tools().check()?;
        let may_call =
            !matches!(self.tools().choice(), ToolChoice::None) && !self.tools().functions().is_empty();
        if self.wants_json() && may_call && matches!(family, Family::Early | Family::Thinking) {
            let message = format!("Function calling with a response mime type: '{JSON}' is unsupported");
            return Err(ApiError::invalid(message));
        }
        history::check_order(turns)?;
        history::check_signatures(turns, family)
    }

    /// `pairs` has the calls of each of the `turns`.
    pub fn model_input(&self, turns: &[Turn<'_>], pairs: &[Vec<Pair>], model: &Model) -> ModelInput {
        let callable = self.tools().functions();
        let functions: Vec<Function<'_>> =
            callable.iter().map(|each| Function { name: each.name, parameters: &each.parameters }).collect();
        let schema = self.schema().or_else(|| self.wants_json().then(|| json!({"type": "object"})));
        let mut input = ModelInput::new(&functions, self.tools().choice(), schema, model);
        let limit = self.generation_config.member(|config| &config.max_output_tokens).get();
        input.token_limit = limit.map(|limit| *limit as usize);
        input.add_instructions(&self.instructions());
        for (turn, pairs) in turns.iter().zip(pairs) {
            let speech = if turn.is_models { ContextItem::Assistant } else { ContextItem::User };
            let calls = pairs.iter().map(|Pair { id, tool, args, .. }| ContextItem::Call {
                id: id.clone(),
                tool: tool.clone(),
                args: args.clone(),
            });
            let results = pairs.iter().filter_map(|pair| {
                let result = pair.result.as_ref()?;
                let failed = result.is_error || model.is_failure(&pair.id, &result.text);
                Some(ContextItem::Result { id: pair.id.clone(), failed })
            });
            turn.messages()
                .into_iter()
                .map(speech)
                .chain(calls)
                .chain(results)
                .for_each(|item| input.push(item));
        }
        input
    }

    pub fn model_request(&self, turns: &[Turn<'_>], streamed: bool) -> ModelRequest {
        let tools: Vec<OfferedTool> = self.tools().functions().into_iter().map(Callable::offered).collect();
        let forced = match self.tools().choice() {
            ToolChoice::Named(_) | ToolChoice::Required => tools.last().map(|tool| tool.name.clone()),
            ToolChoice::Auto | ToolChoice::None => None,
        };
        ModelRequest {
            protocol: "the Gemini API".to_owned(),
            streamed,
            instructions: self.instructions(),
            messages: turns.iter().flat_map(messages_of).collect(),
            tools,
            absent_tools: self.tools().built_in(),
            forced,
            schema: self.schema().as_ref().map(Into::into),
            ..ModelRequest::default()
        }
    }
}

fn messages_of(turn: &Turn<'_>) -> Vec<ModelMessage> {
    let speaker = if turn.is_models { Speaker::Model } else { Speaker::User };
    let results = turn.results().map(|result| (Speaker::Tool, result.output()));
    let words = turn.messages().into_iter().map(|text| (speaker, text));
    let arguments = turn.calls().filter_map(|(call, _)| Some((speaker, boundary::to_json(call.args.get()?))));
    results.chain(words).chain(arguments).map(|(speaker, text)| ModelMessage::new(speaker, &text)).collect()
}
