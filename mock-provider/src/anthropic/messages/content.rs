//! The messages of a request and their blocks.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::tools::Tool;
use crate::json::{Field, JsonType, TextOr};

pub(super) type Content = Field<TextOr<Vec<Field<Block>>>>;

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct Message {
    pub role: Field<String>,
    pub content: Content,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct Block {
    #[serde(rename = "type")]
    pub kind: Field<String>,
    pub text: Field<String>,
    pub id: Field<String>,
    pub name: Field<String>,
    pub input: Field<Map<String, Value>>,
    pub tool_use_id: Field<String>,
    pub content: Content,
    pub is_error: Field<bool>,
    pub thinking: Field<String>,
    pub signature: Field<String>,
    /// The tool that a system message adds or removes.
    pub tool: Field<ToolChange>,
    source: Field<Source>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct ToolChange {
    pub name: Field<String>,
    pub definition: Field<Tool>,
}

/// What a document holds.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Source {
    #[serde(rename = "type")]
    kind: Field<String>,
    data: Field<String>,
}

impl JsonType for Message {}
impl JsonType for Block {}
impl JsonType for ToolChange {}
impl JsonType for Source {}

impl Message {
    /// Each valid block with its place. A string counts as one block of text.
    pub fn blocks(&self) -> impl Iterator<Item = (usize, Cow<'_, Block>)> {
        let (text, blocks) = match self.content.get() {
            Some(TextOr::Text(text)) => (Some(text), &[][..]),
            Some(TextOr::Other(blocks)) => (None, &blocks[..]),
            None => (None, &[][..]),
        };
        let kind = || Field::Valid("text".to_owned());
        let text =
            text.map(|text| Block { kind: kind(), text: Field::Valid(text.clone()), ..Block::default() });
        let blocks =
            blocks.iter().enumerate().filter_map(|(at, block)| Some((at, Cow::Borrowed(block.get()?))));
        text.map(|block| (0, Cow::Owned(block))).into_iter().chain(blocks)
    }

    /// Its text, other than that of its results.
    pub fn words(&self) -> String {
        words(&self.content)
    }

    pub fn is_empty(&self) -> bool {
        match self.content.get() {
            Some(TextOr::Text(text)) => text.is_empty(),
            Some(TextOr::Other(blocks)) => blocks.is_empty(),
            None => true,
        }
    }

    pub fn has(&self, kind: &str) -> bool {
        self.blocks().any(|(_, block)| block.kind.is(kind))
    }
}

impl Block {
    /// The text of a result.
    pub fn output(&self) -> String {
        words(&self.content)
    }

    pub fn words(&self) -> Option<Cow<'_, str>> {
        match self.kind.text()? {
            "text" => self.text.text().map(Cow::from),
            "document" => {
                self.source.get().filter(|source| source.kind.is("text"))?.data.text().map(Cow::from)
            }
            "search_result" | "compaction" => Some(self.output().into()),
            _ => None,
        }
    }
}

/// The text of `content`, with a line for each block that has any.
pub(super) fn words(content: &Content) -> String {
    match content.get() {
        Some(TextOr::Text(text)) => text.clone(),
        Some(TextOr::Other(blocks)) => {
            blocks.iter().filter_map(|block| block.get()?.words()).collect::<Vec<_>>().join("\n")
        }
        None => String::new(),
    }
}
