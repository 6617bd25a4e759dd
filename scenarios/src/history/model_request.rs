//! What one request puts before the model, in any protocol.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{JsonText, Payload};
use crate::values::is_default;

/// What the request itself carries for the model. What the provider has stored is not repeated.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ModelRequest {
    /// The protocol's name as it stands in a sentence, such as `the Agents API`.
    pub protocol: String,
    #[serde(skip_serializing_if = "is_default")]
    pub streamed: bool,
    /// Those given apart from the messages.
    #[serde(skip_serializing_if = "is_default")]
    pub instructions: String,
    #[serde(skip_serializing_if = "is_default")]
    pub messages: Vec<ModelMessage>,
    /// Those that a step can call, other than an MCP server's.
    #[serde(skip_serializing_if = "is_default")]
    pub tools: Vec<OfferedTool>,
    /// The types of the offered tools that are not modelled, and so are never called.
    #[serde(skip_serializing_if = "is_default")]
    pub absent_tools: Vec<String>,
    /// The tool that the model is made to call, by name or as the last of those it must choose from.
    #[serde(skip_serializing_if = "is_default")]
    pub forced: Option<String>,
    /// The JSON Schema that the answer must fit.
    #[serde(skip_serializing_if = "is_default")]
    pub schema: Option<JsonText>,
    /// It has no instructions or tools of its own, since its session or a saved agent holds them.
    #[serde(skip_serializing_if = "is_default")]
    pub inherits: bool,
    /// A digest of the settings by which one agent differs from another. Empty if it gives none.
    #[serde(skip_serializing_if = "is_default")]
    pub agent: String,
    /// It is part of a voice session, whose user may speak where no request shows it.
    #[serde(skip_serializing_if = "is_default")]
    pub voice: bool,
    /// The voice hands its work to the application, and calls no tool.
    #[serde(skip_serializing_if = "is_default")]
    pub delegates: bool,
    /// It asks for a sandbox at the provider.
    #[serde(skip_serializing_if = "is_default")]
    pub hosted_sandbox: bool,
    /// It enables subagents, and leaves their number to the provider.
    #[serde(skip_serializing_if = "is_default")]
    pub uncapped_subagents: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ModelMessage {
    pub speaker: Speaker,
    pub text: Payload,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Speaker {
    /// Instructions in the form of a message.
    System,
    User,
    /// The model's earlier words, or the arguments of its call.
    Model,
    /// A tool's result.
    Tool,
    /// Text in a body whose shape the application defines.
    Other,
}

/// A tool that the application offers.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct OfferedTool {
    pub name: String,
    #[serde(skip_serializing_if = "is_default")]
    pub description: String,
    #[serde(skip_serializing_if = "is_default")]
    pub parameters: JsonText,
}

impl ModelRequest {
    /// What users said, in order.
    pub fn user_texts(&self) -> impl DoubleEndedIterator<Item = &str> + Clone {
        self.texts_of(Speaker::User)
    }

    /// Its instructions, or else its first system message.
    pub fn system_prompt(&self) -> &str {
        match self.instructions.as_str() {
            "" => self.texts_of(Speaker::System).next().unwrap_or_default(),
            instructions => instructions,
        }
    }

    fn texts_of(&self, speaker: Speaker) -> impl DoubleEndedIterator<Item = &str> + Clone {
        let messages = self.messages.iter().filter(move |message| message.speaker == speaker);
        messages.map(|message| &*message.text).filter(|text| !text.is_empty())
    }
}

impl ModelMessage {
    pub fn new(speaker: Speaker, text: &str) -> Self {
        Self { speaker, text: Payload::new(text.as_bytes()) }
    }
}
