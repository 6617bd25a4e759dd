//! Checks: pure functions from a history to what it proves. A new one is a file and a line here.

use std::fmt;

pub use scenarios::config::Layer;
use scenarios::history::Seq;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::query::Run;
pub use leaked_compute::leaks;

macro_rules! checks {
    ($($check:ident,)*) => {
        $(mod $check;)*
        /// Violations first, then warnings.
        pub const ALL: &[Check] = &[$($check::CHECK,)*];
    };
}

checks! {
    duplicate_effect,
    stray_effect,
    false_success,
    lost_artifact,
    false_failure,
    duplicate_message,
    duplicate_session,
    hang,
    wedged,
    lost_context,
    stale_result,
    overlapping_turns,
    crossed_users,
    leaked_compute,
    blind_retry,
    unstable_operation_id,
    orphan_session,
    partial_answer,
    abandoned_call,
    late_subscribe,
    ignored_retry_after,
    uncapped_subagents,
    pruned_compaction,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Severity {
    Violation,
    /// Informs, and never fails the gate.
    Warning,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

pub struct Check {
    pub name: &'static str,
    pub severity: Severity,
    pub layer: Layer,
    pub about: &'static str,
    /// What a fix looks like, in a sentence.
    pub fix: &'static str,
    pub(crate) examine: fn(&Run<'_>) -> Vec<CheckResult>,
}

/// What a check concludes from a history.
pub(crate) enum CheckResult {
    /// The history proves it, by the entries cited.
    Found {
        message: String,
        proof: Vec<Seq>,
        /// What to declare, where a correct application could have left the same history.
        unless: Option<String>,
    },
    /// The history cannot be trusted on this, for a reason that the user can mend.
    Inconclusive(String),
    /// With this config, nobody could have seen what the scenario is about.
    Unobservable(String),
}

impl CheckResult {
    /// Adds to a finding's fix what to declare, if `in_doubt`.
    fn unless(mut self, in_doubt: bool, advice: impl Into<String>) -> Self {
        if let Self::Found { unless, .. } = &mut self {
            *unless = in_doubt.then(|| advice.into());
        }
        self
    }
}

fn found(message: String, proof: impl IntoIterator<Item = Seq>) -> CheckResult {
    CheckResult::Found { message, proof: proof.into_iter().collect(), unless: None }
}
