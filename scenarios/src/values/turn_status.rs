use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How a turn ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum TurnStatus {
    Completed,
    Failed,
    Cancelled,
    Incomplete,
}

display_as_serialized!(TurnStatus);
