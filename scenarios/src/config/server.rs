//! The parts of `[app]` that describe a server and the ways in which users reach it.

use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::Action;
use crate::values::is_default;

/// Where the provider sends its webhooks.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Webhook {
    /// A path on the server, or a whole URL.
    pub path: String,
    /// Signs each webhook. The application gets it as `OPENAI_WEBHOOK_SECRET`, and as `ANTHROPIC_WEBHOOK_SIGNING_KEY`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub secret: Option<String>,
}

/// How a user cancels a request.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Cancel {
    Gesture(Gesture),
    Action(Action),
}

/// A way to cancel that needs no action.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
pub enum Gesture {
    /// The user closes the connection of the request.
    #[serde(rename = "disconnect")]
    Disconnect,
    /// The user presses Ctrl-C.
    #[serde(rename = "SIGINT")]
    Sigint,
}

impl<'de> Deserialize<'de> for Cancel {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::String(word) if word.eq_ignore_ascii_case("disconnect") => {
                Ok(Self::Gesture(Gesture::Disconnect))
            }
            Value::String(word) if word.eq_ignore_ascii_case("SIGINT") => Ok(Self::Gesture(Gesture::Sigint)),
            Value::String(word) => Err(Error::custom(format!(
                "`{word}` is no way to cancel; write \"disconnect\", \"SIGINT\", a list of arguments or a request"
            ))),
            action => Action::deserialize(action).map(Self::Action).map_err(Error::custom),
        }
    }
}

/// The application's rule for a message that arrives while its case is busy.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Concurrency {
    /// It waits for the running turn.
    Serialize,
    /// It is refused.
    Reject,
    /// It runs on a copy of the conversation, and only one copy need go on.
    Branch,
    /// It runs alongside or steers the turn, and the conversation ends up with both.
    Reconcile,
}

display_as_serialized!(Concurrency);
