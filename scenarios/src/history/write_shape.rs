//! How an effect's writes follow from the script's arguments, as the baseline showed.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::values::is_default;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct WriteShape {
    /// The JSON-RPC or GraphQL calls that wrote on the effect's route.
    #[serde(skip_serializing_if = "is_default")]
    pub operations: Vec<String>,
    /// The JSON Pointer of the list in which each item is one effect.
    #[serde(skip_serializing_if = "is_default")]
    pub batch: Option<String>,
    /// The most items in one batch that belonged to no call.
    #[serde(skip_serializing_if = "is_default")]
    pub other_items: usize,
    #[serde(skip_serializing_if = "is_default")]
    pub bindings: Vec<Binding>,
    /// The `key` arguments that the writes do not hold as the script has them.
    #[serde(skip_serializing_if = "is_default")]
    pub unchecked: Vec<UncheckedKey>,
}

/// A field that holds an argument.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Binding {
    /// A JSON Pointer into the call's arguments.
    pub argument: String,
    /// The field's place, with `*` for a position in a list. Empty for any field.
    pub field: String,
    pub form: Form,
}

/// How a field holds its argument.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Form {
    /// Up to spelling.
    Same,
    /// Times ten to this power.
    Scaled(i32),
    /// As a word of a longer text.
    Within,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct UncheckedKey {
    pub key: String,
    pub scripted: String,
    /// The field that stands for it, with its values, if there is one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub written: Option<(String, Vec<String>)>,
}
