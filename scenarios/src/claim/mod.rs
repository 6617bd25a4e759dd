//! What an application tells its user, and how that is read from its output.

mod evidence;
mod matcher;
mod words;

pub use evidence::{Evidence, Interruption, Reading, has_words, without_whitespace};
pub use matcher::{Claims, Matcher};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What the model says when a tool has failed twice.
pub const GIVING_UP: &str = "I could not confirm the outcome of this request.";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Claim {
    Finished,
    /// It did not happen.
    Failed,
    Cancelled,
    Pending,
    /// For someone's approval.
    Waiting,
    /// Also: partly done.
    Unknown,
}

display_as_serialized!(Claim);
