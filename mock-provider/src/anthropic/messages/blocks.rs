//! The items of a generation as the blocks of a reply.

use serde::Serialize;
use serde_json::{Map, Value};

use super::thinking::sign;
use crate::turn::generation::{ItemKind, OutputItem};

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum ReplyBlock<'a> {
    Text { text: &'a str },
    Thinking { thinking: &'a str, signature: String },
    ToolUse { id: &'a str, name: &'a str, input: Map<String, Value>, caller: Caller },
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum Caller {
    Direct,
}

#[derive(Serialize)]
#[serde(tag = "type")]
pub(super) enum BlockDelta<'a> {
    #[serde(rename = "text_delta")]
    Text { text: &'a str },
    #[serde(rename = "thinking_delta")]
    Thinking { thinking: &'a str },
    #[serde(rename = "signature_delta")]
    Signature { signature: String },
    #[serde(rename = "input_json_delta")]
    Input { partial_json: &'a str },
}

fn is_thinking(item: &OutputItem) -> bool {
    matches!(item.kind, ItemKind::Reasoning { .. })
}

impl<'a> ReplyBlock<'a> {
    /// The block as a stream opens it, with nothing in it.
    pub fn opening(item: &'a OutputItem) -> Self {
        match item.call() {
            Some(call) => {
                Self::ToolUse { id: &call.id, name: &call.tool, input: Map::new(), caller: Caller::Direct }
            }
            None if is_thinking(item) => Self::Thinking { thinking: "", signature: String::new() },
            None => Self::Text { text: "" },
        }
    }

    /// None for a text that was cut off before its first word, since an empty block may not be sent back.
    pub fn whole(item: &'a OutputItem) -> Option<Self> {
        Some(match Self::opening(item) {
            Self::Text { .. } if item.text.is_empty() => return None,
            Self::Text { .. } => Self::Text { text: &item.text },
            Self::Thinking { .. } => Self::Thinking { thinking: &item.text, signature: sign(&item.text) },
            Self::ToolUse { id, name, caller, .. } => {
                Self::ToolUse { id, name, input: whole_members(&item.text), caller }
            }
        })
    }
}

impl<'a> BlockDelta<'a> {
    pub fn piece(item: &OutputItem, text: &'a str) -> Self {
        match item.call() {
            Some(_) => Self::Input { partial_json: text },
            None if is_thinking(item) => Self::Thinking { thinking: text },
            None => Self::Text { text },
        }
    }

    pub fn signature(item: &OutputItem) -> Option<Self> {
        is_thinking(item).then(|| Self::Signature { signature: sign(&item.text) })
    }
}

/// The members that are complete in a JSON object that may be cut off.
fn whole_members(json: &str) -> Map<String, Value> {
    let mut before_commas = json.rmatch_indices(',').map(|(at, _)| [&json[..at], "}"].concat());
    let whole = serde_json::from_str(json).ok();
    whole.or_else(|| before_commas.find_map(|closed| serde_json::from_str(&closed).ok())).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_that_is_cut_off_is_left_out() {
        let read = |json| Value::from(whole_members(json)).to_string();
        assert_eq!(read(r#"{"id":"A,1","cents":42"#), r#"{"id":"A,1"}"#);
        assert_eq!(read(r#"{"id":"A","to":{"a":1,"b":"x,"#), r#"{"id":"A"}"#);
        assert_eq!([read(r#"{"id":"A,"#), read("")], ["{}", "{}"]);
    }
}
