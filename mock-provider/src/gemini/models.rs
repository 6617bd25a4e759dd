//! What a model's name says about its replies, and the list of models.

use boundary::HttpReply;
use serde_json::{Value, json};

/// Every name is accepted; these are for applications that check theirs against the list.
const LISTED: [&str; 9] = [
    "gemini-3.6-flash",
    "gemini-3.5-flash",
    "gemini-3.1-flash-lite",
    "gemini-3-pro-preview",
    "gemini-3-flash-preview",
    "gemini-2.5-pro",
    "gemini-2.5-flash",
    "gemini-2.0-flash",
    "gemini-flash-latest",
];

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Family {
    /// A name that says nothing, such as that of a tuned model. No rule of a family refuses its requests.
    Unknown,
    /// Up to 2.0.
    Early,
    /// 2.5, which signs its calls and does not ask for the signatures.
    Thinking,
    /// From 3 on. Calls have ids, signatures must come back, and a stream ends with a chunk of its own.
    Current,
}

impl Family {
    pub fn of(model: &str) -> Self {
        let Some(name) = model.strip_prefix("gemini-") else { return Self::Unknown };
        match name.split('-').next().and_then(|version| version.parse::<f32>().ok()) {
            Some(3.0..) => Self::Current,
            Some(2.5..) => Self::Thinking,
            Some(_) => Self::Early,
            None if name.ends_with("-latest") => Self::Current,
            None => Self::Unknown,
        }
    }

    pub fn thinks(self) -> bool {
        self >= Self::Thinking
    }
}

fn model(name: &str) -> Value {
    json!({
        "name": format!("models/{name}"),
        "version": "001",
        "displayName": name,
        "inputTokenLimit": 1_048_576,
        "outputTokenLimit": 65_536,
        "supportedGenerationMethods": ["generateContent", "countTokens"],
        "thinking": Family::of(name).thinks(),
    })
}

pub(super) fn list() -> HttpReply {
    HttpReply::json(200, &json!({"models": LISTED.map(model)}))
}

pub(super) fn get(name: &str) -> HttpReply {
    HttpReply::json(200, &model(name))
}
