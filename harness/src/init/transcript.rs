//! A saved conversation: a list of items, or the messages of Chat Completions.

use std::path::Path;

use anyhow::{Context, Result, bail};
use scenarios::config::Move;

use scenarios::{limits, text_file};
use serde_json::Value;

/// A user's message, and what the model did about it. The moves of one step were parallel.
pub struct Turn {
    pub message: String,
    pub steps: Vec<Vec<Move>>,
}

impl Turn {
    /// The last turn in which the model calls a tool, or else the last in which it does anything.
    pub fn read(path: &Path) -> Result<Self> {
        let name = path.display();
        let text =
            text_file::read(path, limits::SAVED_FILE).with_context(|| format!("cannot read {name}"))?;
        let documents = serde_json::Deserializer::from_str(&text).into_iter();
        let documents: Vec<Value> = documents
            .collect::<Result<_, _>>()
            .with_context(|| format!("{name} is neither JSON nor JSON Lines"))?;
        let mut turns = turns(&documents.iter().flat_map(items).collect::<Vec<_>>())
            .with_context(|| format!("cannot make a task of {name}"))?;
        turns.retain(|turn| !turn.steps.is_empty());
        match turns.iter().rposition(|turn| turn.tools().next().is_some()).or(turns.len().checked_sub(1)) {
            Some(chosen) => Ok(turns.swap_remove(chosen)),
            None => bail!(
                "{name} holds no user message that the model answers; save the conversation's items, or the \
                 `messages` of Chat Completions"
            ),
        }
    }

    pub fn tools(&self) -> impl Iterator<Item = &str> {
        self.steps.iter().flatten().filter_map(|step| step.call.as_deref())
    }
}

/// The items of one document, oldest first.
fn items(document: &Value) -> Vec<Value> {
    if document.get("role").is_some() || document.get("call_id").is_some() {
        return vec![document.clone()];
    }
    let mut items = document.as_array().cloned().unwrap_or_default();
    items.extend(document["input"].as_str().map(|text| serde_json::json!({"role": "user", "content": text})));
    for key in ["data", "items", "messages", "input", "output"] {
        items.extend(document[key].as_array().cloned().unwrap_or_default());
    }
    items.extend(document["choices"][0].get("message").cloned());
    // The API lists the newest first unless it is told otherwise.
    let mut roles = items
        .iter()
        .filter_map(|item| item["role"].as_str())
        .filter(|role| ["user", "assistant"].contains(role));
    if document.get("data").is_some()
        && (roles.next(), roles.next_back()) == (Some("assistant"), Some("user"))
    {
        items.reverse();
    }
    items
}

fn turns(items: &[Value]) -> Result<Vec<Turn>> {
    let (mut turns, mut parallel) = (Vec::<Turn>::new(), false);
    for item in items {
        let text = text_of(&item["content"]);
        if item["role"] == "user" && !text.trim().is_empty() {
            turns.push(Turn { message: text, steps: Vec::new() });
            parallel = false;
            continue;
        }
        let Some(turn) = turns.last_mut() else { continue };
        if item["role"] == "assistant" && !text.trim().is_empty() {
            turn.steps.push(vec![Move { say: Some(text), ..Move::default() }]);
            parallel = false;
        }
        let of_chat = item["tool_calls"].as_array().into_iter().flatten().map(|call| &call["function"]);
        let calls: Vec<&Value> =
            of_chat.chain(Some(item).filter(|item| item["type"] == "function_call")).collect();
        for call in &calls {
            match turn.steps.last_mut().filter(|_| parallel) {
                Some(step) => step.push(call_of(call)?),
                None => turn.steps.push(vec![call_of(call)?]),
            }
            parallel = true;
        }
        parallel &= !calls.is_empty();
    }
    Ok(turns)
}

fn call_of(call: &Value) -> Result<Move> {
    let name = call["name"].as_str().context("a call has no `name`")?;
    let args = match &call["arguments"] {
        Value::String(text) if !text.trim().is_empty() => serde_json::from_str(text)
            .with_context(|| format!("the arguments of `{name}` are no JSON object"))?,
        other => other.as_object().cloned().unwrap_or_default(),
    };
    Ok(Move { call: Some(name.to_owned()), args, ..Move::default() })
}

/// The text of content that is a string or a list of parts.
fn text_of(content: &Value) -> String {
    let parts = content.as_array().into_iter().flatten().filter_map(|part| part["text"].as_str());
    content.as_str().map_or_else(|| parts.collect::<Vec<_>>().join("\n"), str::to_owned)
}
