//! Checks: pure functions from a history to what it proves. A new one is a file and a line here.

mod advice;
mod harm;

use std::fmt;

pub use harm::{Harm, Rank};
pub use leaked_compute::leaks;
pub use scenarios::config::Layer;
use scenarios::history::Seq;
use scenarios::script::ExpectedEffect;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::query::{ClaimRecord, Run};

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
    unapproved_effect,
    stale_fact,
    broken_invariant,
    false_success,
    lost_artifact,
    false_failure,
    duplicate_message,
    duplicate_session,
    hang,
    needless_failure,
    wedged,
    lost_context,
    stale_result,
    overlapping_turns,
    crossed_users,
    leaked_compute,
    blind_retry,
    unstable_operation_id,
    shared_operation_id,
    swallowed_failure,
    long_wait,
    retry_storm,
    retried_refusal,
    refused_fallback,
    unbounded_turn,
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
    /// None for a warning.
    pub harm: Option<Harm>,
    pub layer: Layer,
    pub about: &'static str,
    /// What a fix looks like, in a sentence.
    pub fix: &'static str,
    pub(crate) examine: fn(&Run<'_>) -> Vec<CheckResult>,
}

impl Check {
    pub fn named(name: &str) -> Option<&'static Self> {
        ALL.iter().find(|check| check.name == name)
    }

    pub fn severity(&self) -> Severity {
        if self.harm.is_some() { Severity::Violation } else { Severity::Warning }
    }
}

/// What a check concludes from a history.
pub(crate) enum CheckResult {
    /// The history proves it, by the entries cited.
    Found {
        message: String,
        /// The harm in plain words, where the check's own do not fit.
        summary: Option<String>,
        /// The name of the effect that it is about.
        effect: Option<String>,
        proof: Vec<Seq>,
        /// The advice for what happened, where the check's own does not fit.
        fix: Option<&'static str>,
        /// What to declare, where a correct application could have left the same history.
        unless: Vec<String>,
    },
    /// The history cannot be trusted on this, for a reason that the user can mend.
    Inconclusive(String),
    /// With this config, nobody could have seen what the scenario is about.
    Unobservable(String),
}

impl CheckResult {
    /// Replaces the check's own summary. Findings on no effect are one problem if their summaries are the same.
    fn summarised(mut self, words: impl Into<String>) -> Self {
        if let Self::Found { summary, .. } = &mut self {
            *summary = Some(words.into());
        }
        self
    }

    /// Makes it a finding on an effect.
    fn on_effect(mut self, expected: &ExpectedEffect<'_>, summary: String) -> Self {
        if let Self::Found { effect, .. } = &mut self {
            *effect = Some(expected.name.to_owned());
        }
        self.summarised(summary)
    }

    /// Makes it a finding on an effect, whose summary is the effect and `predicate`.
    fn about_effect(self, expected: &ExpectedEffect<'_>, predicate: &str) -> Self {
        self.on_effect(expected, harm::sentence(expected, predicate))
    }

    /// Adds to a finding's fix what to declare, if `in_doubt`.
    fn unless(self, in_doubt: bool, advice: impl Into<String>) -> Self {
        self.with_advice(in_doubt.then(|| advice.into()))
    }

    /// Adds `advice` to a finding's fix, if there is any.
    fn with_advice(mut self, advice: Option<String>) -> Self {
        if let Self::Found { unless, .. } = &mut self {
            unless.extend(advice);
        }
        self
    }

    /// Replaces the check's own fix, if there is `advice`.
    fn fixed_by(mut self, advice: Option<&'static str>) -> Self {
        if let Self::Found { fix, .. } = &mut self {
            *fix = advice;
        }
        self
    }

    /// Says so in the fix if the `finished` that a finding blames was read by default.
    fn noting_default_claim(self, run: &Run<'_>, claimed: &ClaimRecord<'_>) -> Self {
        let advice = format!(
            "`finished` was read by default, from {} alone; if the output admits the failure, match it with [app] `claims.failed` or `claims.unknown`.",
            claimed.evidence.ending()
        );
        self.unless(run.is_default_claim(claimed), advice)
    }
}

fn found(message: String, proof: impl IntoIterator<Item = Seq>) -> CheckResult {
    let proof = proof.into_iter().collect();
    CheckResult::Found { message, summary: None, effect: None, proof, fix: None, unless: Vec::new() }
}
