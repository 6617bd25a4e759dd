//! An item as the application sends it to a voice session.

use scenarios::history::{Call, ModelMessage, Speaker};
use serde::Deserialize;

use super::content::{Content, call_in_history, model_messages, speaker};
use crate::json::{Field, JsonType};
use crate::model::ContextItem;

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct VoiceItem {
    #[serde(rename = "type")]
    kind: Field<String>,
    pub id: Field<String>,
    pub role: Field<String>,
    pub content: Content,
    pub call_id: Field<String>,
    pub name: Field<String>,
    pub arguments: Field<String>,
    pub output: Content,
}

impl JsonType for VoiceItem {}

impl VoiceItem {
    pub fn kind(&self) -> &str {
        self.kind.text().unwrap_or("message")
    }

    pub fn is_users(&self) -> bool {
        self.kind() == "message" && self.role.is("user")
    }

    /// The call whose result it is.
    pub fn answered_call(&self) -> Option<&str> {
        self.call_id.text().filter(|_| self.kind() == "function_call_output")
    }

    pub fn call(&self) -> Call {
        call_in_history(&self.call_id, &self.name, &self.arguments)
    }

    /// What a message is to the model. Instructions are no part of its context.
    pub fn message(&self) -> Option<ContextItem> {
        match self.role.text()? {
            "user" => Some(ContextItem::User(self.content.joined())),
            "assistant" => Some(ContextItem::Assistant(self.content.joined())),
            _ => None,
        }
    }

    /// For the history.
    pub fn messages(&self) -> Vec<ModelMessage> {
        model_messages([
            (speaker(self.role.text()), self.content.joined()),
            (Speaker::Tool, self.output.joined()),
        ])
    }
}
