//! The content of a message or a tool result: a string, or a list of parts.

use scenarios::history::{Call, ModelMessage, Speaker};
use serde::Deserialize;
use serde_json::Value;

use crate::json::{Field, JsonType, TextOr};

pub(crate) type Content = Field<TextOr<Vec<Field<Part>>>>;

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub(crate) struct Part {
    #[serde(rename = "type")]
    pub kind: Field<String>,
    pub text: Field<String>,
    /// What the audio of a part says.
    transcript: Field<String>,
    pub file_data: Field<String>,
    pub file_url: Field<String>,
    /// The output of one command of a shell call has these three.
    stdout: Field<String>,
    stderr: Field<String>,
    pub outcome: Value,
}

impl JsonType for Part {}

impl Content {
    /// Its text, with a line for each part that has any.
    pub fn joined(&self) -> String {
        match self.get() {
            Some(TextOr::Text(text)) => text.clone(),
            Some(TextOr::Other(parts)) => {
                let texts = parts.iter().filter_map(Field::get).flat_map(|part| {
                    let printed =
                        [&part.stdout, &part.stderr].map(|text| text.text().filter(|text| !text.is_empty()));
                    [part.text.text().or(part.transcript.text())].into_iter().chain(printed).flatten()
                });
                texts.collect::<Vec<_>>().join("\n")
            }
            None => String::new(),
        }
    }
}

/// A call as it comes back in a history, with its arguments as a JSON string.
pub(super) fn call_in_history(id: &Field<String>, name: &Field<String>, arguments: &Field<String>) -> Call {
    Call {
        id: id.get().cloned().unwrap_or_default(),
        tool: name.get().cloned().unwrap_or_default(),
        args: arguments.text().and_then(|args| serde_json::from_str(args).ok()).unwrap_or_default(),
        ..Call::default()
    }
}

pub(crate) fn speaker(role: Option<&str>) -> Speaker {
    match role {
        Some("user") => Speaker::User,
        Some("system" | "developer") => Speaker::System,
        Some("tool" | "function") => Speaker::Tool,
        _ => Speaker::Model,
    }
}

/// The history's record of these texts, less the empty ones.
pub(crate) fn model_messages(texts: impl IntoIterator<Item = (Speaker, String)>) -> Vec<ModelMessage> {
    let texts = texts.into_iter().filter(|(_, text)| !text.is_empty());
    texts.map(|(speaker, text)| ModelMessage::new(speaker, &text)).collect()
}
