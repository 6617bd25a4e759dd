use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What made a run, for a reviewer who was not there.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Provenance {
    /// The version of faultdrill.
    pub faultdrill: String,
    /// The operating system and the processor.
    pub platform: String,
    pub command_line: Vec<String>,
    /// When the command began, in UTC.
    pub began: String,
    /// Where `replay` looks for the application first. Absent for the demo's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub config_file: Option<String>,
    /// SHA-256 of the config as it was understood, so comments and layout do not count.
    pub config_digest: String,
    /// Absent when the config is in no git repository.
    pub git: Option<Git>,
}

/// The state of the application's repository when the command began.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Git {
    pub commit: String,
    /// Files differ from the commit, or are neither tracked nor ignored.
    pub dirty: bool,
}
