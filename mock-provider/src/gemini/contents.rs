//! The contents of a request, and the turns that they amount to.

use serde::Deserialize;
use serde_json::Value;

use super::proto_json::{Object, Repeated};
use crate::json::{Field, JsonType};

/// A result must be an object, so clients put a tool's own value under one of these.
const WRAPPERS: [&str; 5] = ["result", "output", "return_value", "content", "response"];

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Content {
    pub role: Field<String>,
    pub parts: Field<Repeated<Part>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Part {
    pub text: Field<String>,
    thought: Field<bool>,
    #[serde(alias = "thought_signature")]
    pub thought_signature: Field<String>,
    #[serde(alias = "function_call")]
    pub function_call: Field<FunctionCall>,
    #[serde(alias = "function_response")]
    pub function_response: Field<FunctionResponse>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct FunctionCall {
    pub id: Field<String>,
    pub name: Field<String>,
    pub args: Field<Object>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct FunctionResponse {
    pub id: Field<String>,
    pub name: Field<String>,
    pub response: Field<Object>,
}

impl JsonType for Content {}
impl JsonType for Part {}
impl JsonType for FunctionCall {}
impl JsonType for FunctionResponse {}

/// The contents of one side that stand in a row. The service reads them as one, and a client that streams
/// may keep each chunk as a content.
pub(super) struct Turn<'a> {
    pub is_models: bool,
    /// The place of its first content in the request.
    pub place: usize,
    pub contents: Vec<&'a Content>,
}

pub(super) fn turns(contents: &Field<Repeated<Content>>) -> Vec<Turn<'_>> {
    let mut turns: Vec<Turn<'_>> = Vec::new();
    for (place, content) in contents.each().enumerate() {
        let has_result = content.parts.each().any(|part| part.function_response.get().is_some());
        let is_models =
            content.role.text().is_some_and(|role| role.eq_ignore_ascii_case("model")) && !has_result;
        match turns.last_mut() {
            Some(turn) if turn.is_models == is_models => turn.contents.push(content),
            _ => turns.push(Turn { is_models, place, contents: vec![content] }),
        }
    }
    turns
}

impl<'a> Turn<'a> {
    pub fn parts(&self) -> impl Iterator<Item = &'a Part> {
        self.contents.iter().flat_map(|content| content.parts.each())
    }

    /// Each with its part.
    pub fn calls(&self) -> impl Iterator<Item = (&'a FunctionCall, &'a Part)> {
        self.parts().filter_map(|part| Some((part.function_call.get()?, part)))
    }

    pub fn results(&self) -> impl Iterator<Item = &'a FunctionResponse> {
        self.parts().filter_map(|part| part.function_response.get())
    }

    /// The model's words as one message, or each of the user's messages.
    pub fn messages(&self) -> Vec<String> {
        let mut messages = match self.is_models {
            true => vec![self.parts().filter_map(Part::words).collect()],
            false => self.contents.iter().map(|content| content.text()).collect(),
        };
        messages.retain(|text| !text.is_empty());
        messages
    }
}

impl Content {
    /// With a line for each part that has any.
    pub fn text(&self) -> String {
        self.parts.each().filter_map(Part::words).collect::<Vec<_>>().join("\n")
    }
}

impl Part {
    fn words(&self) -> Option<&str> {
        self.text.text().filter(|_| !self.thought.is_true())
    }
}

impl FunctionResponse {
    /// What the tool returned, as another vendor's client would have sent it.
    pub fn output(&self) -> String {
        let Some(response) = self.response.get() else { return String::new() };
        // Some clients repeat the function's name beside the value.
        let is_own =
            |(name, value): &(&String, &Value)| *name != "name" || value.as_str() != self.name.text();
        match Vec::from_iter(response.iter().filter(is_own))[..] {
            [(name, value)] if WRAPPERS.contains(&name.as_str()) => scenarios::script::plain(value),
            _ => boundary::to_json(response),
        }
    }

    /// Whether it has the protocol's own form for a failure.
    pub fn is_error(&self) -> bool {
        let only = self.response.get().filter(|response| response.len() == 1);
        only.and_then(|response| response.get("error"))
            .is_some_and(|error| error.is_object() || error.as_str().is_some_and(|text| !text.is_empty()))
    }
}
