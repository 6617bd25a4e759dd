//! The items that make up inputs, outputs and conversations.

use std::sync::Arc;

use serde_json::{Value, json};

use super::compaction::{self, Summary};
use crate::generation::{Brief, McpSaid, Piece, Progress, Shape, call_said, quoted};
use crate::http_message::Refusal;
use crate::model::{Model, Said, text_of};
use crate::refusals::{missing, refusal, required, wrong_type, wrong_value};
use crate::stage::Stage;

const LONGEST_CALL_ID: usize = 64;

/// What an item is to the model.
#[derive(Clone)]
pub(super) enum Meaning {
    Said(Said),
    Instructions(String),
    /// It stands in for everything before it.
    Compaction(Summary),
    Mcp(Box<McpSaid>),
    Nothing,
}

impl Meaning {
    /// Reads what it can of an item that has not been checked yet.
    pub fn of(item: &Value, model: &Model) -> Self {
        let broken = item["status"] == "incomplete";
        match (kind(item), item["role"].as_str()) {
            ("message", Some("user")) => Self::Said(Said::User(text_of(&item["content"]))),
            ("message", Some("system" | "developer")) => Self::Instructions(text_of(&item["content"])),
            ("message", _) if broken => Self::Said(Said::Interrupted),
            ("message", _) => Self::Said(Said::Assistant(text_of(&item["content"]))),
            ("function_call", _) => Self::Said(call_said(&item["call_id"], item)),
            ("function_call_output", _) => Self::Said(Said::Result {
                id: item["call_id"].as_str().unwrap_or_default().to_owned(),
                failed: broken || model.reports_failure(&text_of(&item["output"])),
            }),
            ("compaction", _) => {
                let summary = item["encrypted_content"].as_str().and_then(compaction::unseal);
                summary.map_or(Self::Nothing, Self::Compaction)
            }
            _ => McpSaid::of(item, model).map_or(Self::Nothing, |said| Self::Mcp(Box::new(said))),
        }
    }

    pub fn tell(self, brief: &mut Brief) {
        match self {
            Self::Said(said) => brief.hear(said),
            Self::Instructions(text) => brief.instruct(&text),
            Self::Compaction(summary) => (brief.context, brief.compacted) = (summary.context, true),
            Self::Mcp(said) => said.tell(brief),
            Self::Nothing => {}
        }
    }
}

pub(super) struct Item {
    pub id: String,
    /// Its stored form.
    pub json: String,
    pub meaning: Meaning,
}

/// An item's type, which messages and references may leave out.
pub(super) fn kind(item: &Value) -> &str {
    match item["type"].as_str() {
        Some(kind) => kind,
        None if item["role"].is_null() && item["id"].is_string() => "item_reference",
        None => "message",
    }
}

impl Item {
    pub fn user_message(text: &str, stage: &mut Stage) -> Arc<Self> {
        let (id, words) = (stage.ids.mint("msg_", 48), quoted(text));
        let json = format!(
            r#"{{"id":"{id}","type":"message","status":"completed","role":"user","content":[{{"type":"input_text","text":{words}}}]}}"#
        );
        Arc::new(Self { id, json, meaning: Meaning::Said(Said::User(text.to_owned())) })
    }

    /// Checks an item that the application sent, and gives it its stored form. Types that we do
    /// not model are kept as they are. `place` is where the item stands, such as `input[2]`.
    pub fn parse(given: &Value, place: &dyn Fn() -> String, stage: &mut Stage) -> Result<Arc<Self>, Refusal> {
        let Value::Object(members) = given else { return Err(wrong_type(&place(), "an object")) };
        let inside = || place() + ".";
        let (kind, mut stored) = (kind(given), members.clone());
        let (prefix, is_strict) = match kind {
            "message" => {
                stored.insert("content".to_owned(), content(given, &inside)?);
                ("msg", true)
            }
            "function_call" => {
                call_id(given, &inside)?;
                required(given, "name", inside)?;
                required(given, "arguments", inside)?;
                ("fc", true)
            }
            "function_call_output" => {
                call_id(given, &inside)?;
                match given["output"] {
                    Value::String(_) | Value::Array(_) => ("fc", true),
                    Value::Null => return Err(missing(&(inside() + "output"))),
                    _ => return Err(wrong_type(&(inside() + "output"), "a string or an array")),
                }
            }
            "reasoning" if given["encrypted_content"].is_null() => ("rs", true),
            "reasoning" | "compaction" => {
                if compaction::unseal(required(given, "encrypted_content", inside)?).is_none() {
                    let message = "The encrypted content could not be verified.";
                    return Err(refusal(400, Some("invalid_encrypted_content"), None, message));
                }
                if kind == "reasoning" { ("rs", true) } else { ("cmp", false) }
            }
            _ => ("item", false),
        };
        let id = match given["id"].as_str() {
            Some(id) if is_strict && !id.starts_with(prefix) => {
                return Err(wrong_value(
                    &(inside() + "id"),
                    id,
                    &format!("an ID that begins with '{prefix}'"),
                ));
            }
            Some(id) => id.to_owned(),
            None => stage.ids.mint(&format!("{prefix}_"), 48),
        };
        stored.insert("id".to_owned(), id.clone().into());
        stored.insert("type".to_owned(), kind.into());
        if ["msg", "fc"].contains(&prefix) && given["status"].is_null() {
            stored.insert("status".to_owned(), "completed".into());
        }
        let meaning = Meaning::of(given, &stage.model);
        Ok(Arc::new(Self { id, json: Value::Object(stored).to_string(), meaning }))
    }

    pub fn generated(piece: &Piece, json: String) -> Arc<Self> {
        let meaning = match &piece.shape {
            Shape::Compaction { sealed } if piece.progress == Progress::Whole => {
                compaction::unseal(sealed).map(Meaning::Compaction)
            }
            Shape::Mcp(mcp) if piece.progress == Progress::Whole => Some(Meaning::Mcp(Box::new(mcp.said()))),
            _ => piece.said().map(Meaning::Said),
        };
        Arc::new(Self { id: piece.id.clone(), json, meaning: meaning.unwrap_or(Meaning::Nothing) })
    }

    pub fn value(&self) -> Value {
        serde_json::from_str(&self.json).unwrap_or_default()
    }

    pub fn said(&self) -> Option<&Said> {
        match &self.meaning {
            Meaning::Said(said) => Some(said),
            _ => None,
        }
    }

    /// The call that this item answers.
    pub fn answers(&self) -> Option<&str> {
        match self.said()? {
            Said::Result { id, .. } => Some(id),
            _ => None,
        }
    }

    pub fn output(&self) -> String {
        text_of(&self.value()["output"])
    }
}

fn call_id(item: &Value, inside: &dyn Fn() -> String) -> Result<(), Refusal> {
    match required(item, "call_id", inside)? {
        id if (1..=LONGEST_CALL_ID).contains(&id.len()) => Ok(()),
        id => Err(wrong_value(&(inside() + "call_id"), id, "a string of 1 to 64 characters")),
    }
}

/// A message's content as a list of parts.
fn content(message: &Value, inside: &dyn Fn() -> String) -> Result<Value, Refusal> {
    let role = required(message, "role", inside)?;
    if !["user", "assistant", "system", "developer"].contains(&role) {
        return Err(wrong_value(&(inside() + "role"), role, "'assistant', 'system', 'developer' or 'user'"));
    }
    let mut parts = match &message["content"] {
        Value::String(text) if role == "assistant" => vec![json!({"type": "output_text", "text": text})],
        Value::String(text) => vec![json!({"type": "input_text", "text": text})],
        Value::Array(parts) => parts.clone(),
        Value::Null => return Err(missing(&(inside() + "content"))),
        _ => return Err(wrong_type(&(inside() + "content"), "a string or an array")),
    };
    for (index, part) in parts.iter_mut().enumerate() {
        let place = || format!("{}content[{index}].", inside());
        match required(part, "type", place)? {
            // The part types of Chat Completions, a common slip in a migration.
            kind @ ("text" | "image_url") => {
                return Err(wrong_value(
                    &(place() + "type"),
                    kind,
                    "'input_text', 'input_image' or 'output_text'",
                ));
            }
            "output_text" => {
                for list in ["annotations", "logprobs"] {
                    if part[list].is_null() {
                        part[list] = json!([]);
                    }
                }
            }
            _ => {}
        }
    }
    Ok(parts.into())
}
