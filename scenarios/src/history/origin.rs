//! Which command made a run, and which part of that command's plan it is.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::values::is_default;

/// What all the runs of one command have in common.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Origin {
    pub command: Command,
    /// Absent when the command made its whole plan, and once shards have been merged.
    #[serde(skip_serializing_if = "is_default")]
    pub shard: Option<Shard>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Command {
    #[default]
    Run,
    Sweep,
    Explore,
    Replay,
}

display_as_serialized!(Command);

/// One part of a plan. Every shard makes the baselines, and each other run is in exactly one.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Shard {
    /// From 1 to `count`.
    pub index: u32,
    pub count: u32,
    /// A digest of what was asked for. Only shards that agree on it are parts of one plan.
    pub plan: String,
}
