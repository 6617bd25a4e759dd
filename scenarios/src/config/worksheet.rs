use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::values::is_default;

/// One of the three kinds of state that a task lives in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Layer {
    Conversation,
    Execution,
    Business,
}

display_as_serialized!(Layer);

/// `[worksheet.NAME]`: fills in a row of the responsibility worksheet, or adds one.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct WorksheetEntry {
    /// The kind of state, for a row of your own.
    #[serde(skip_serializing_if = "is_default")]
    pub layer: Option<Layer>,
    /// Who answers for this state.
    #[serde(skip_serializing_if = "is_default")]
    pub owner: Option<String>,
    /// Where it is kept.
    #[serde(skip_serializing_if = "is_default")]
    pub location: Option<String>,
    /// How it is rebuilt once it is lost.
    #[serde(skip_serializing_if = "is_default")]
    pub rebuild: Option<String>,
    /// The scenarios that test it, in place of the row's own choice.
    #[serde(skip_serializing_if = "is_default")]
    pub evidence: Vec<String>,
    /// Why the application has no such state.
    #[serde(skip_serializing_if = "is_default")]
    pub unused: Option<String>,
}
