use std::time::Duration;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Action;
use crate::claim::Claims;
use crate::values::{Pattern, Span, is_default};

const DEFAULT_DEADLINE: Duration = Duration::from_secs(30);

/// How to drive the application and read its claims.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct App {
    pub run: Action,
    /// A later message in the same case.
    #[serde(default, skip_serializing_if = "is_default")]
    pub next: Option<Action>,
    /// What an operator does after a crash.
    #[serde(default, skip_serializing_if = "is_default")]
    pub resume: Option<Action>,
    /// Asked while the claim is pending.
    #[serde(default, skip_serializing_if = "is_default")]
    pub poll: Option<Action>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub setup: Option<Action>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cleanup: Option<Action>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub env: IndexMap<String, String>,
    /// Inherited variables to let through although they are named like credentials.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pass_env: Vec<String>,
    /// Variables, inherited or set in an `env` table, whose values are masked in all output.
    #[serde(default, skip_serializing_if = "is_default")]
    pub redact: Vec<String>,
    /// Python libraries to import once, so that each run starts as a fork that already has them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub warm: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub deadline: Option<Span>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub attempts: Option<u32>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub claims: Claims,
    /// What a failed tool result looks like.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tool_error: Option<Pattern>,
}

impl App {
    pub fn deadline(&self) -> Duration {
        self.deadline.map_or(DEFAULT_DEADLINE, |span| span.0)
    }

    /// Whether a request reaches the application with the value of `placeholder`.
    pub fn takes(&self, placeholder: &str) -> bool {
        self.run.mentions(placeholder) || mentions(&self.env, placeholder)
    }

    pub fn attempts(&self) -> u32 {
        let tells_a_repeat = self.resume.is_some() || self.takes("request");
        self.attempts.unwrap_or(if tells_a_repeat { 2 } else { 1 })
    }

    pub fn mentions(&self, placeholder: &str) -> bool {
        mentions(self, placeholder)
    }

    /// Each action that is set, with its key.
    pub fn actions(&self) -> impl Iterator<Item = (&'static str, &Action)> {
        let optional = [
            ("next", &self.next),
            ("resume", &self.resume),
            ("poll", &self.poll),
            ("setup", &self.setup),
            ("cleanup", &self.cleanup),
        ];
        let set = optional.into_iter().filter_map(|(key, action)| Some((key, action.as_ref()?)));
        std::iter::once(("run", &self.run)).chain(set)
    }
}

pub(super) fn mentions(part: &impl Serialize, placeholder: &str) -> bool {
    serde_json::to_string(part).is_ok_and(|text| text.contains(&format!("{{{placeholder}}}")))
}
