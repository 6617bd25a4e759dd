use indexmap::IndexSet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{BASELINE, Config};
use crate::group::Group;
use crate::source::{Checked, Mistake, suggest};
use crate::values::{Day, OneOrMany, is_default};

/// `[gate]`: what it takes to pass, beyond having no violation, and what is excused for now.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct GateRules {
    /// Bars above having no violation. `--require` adds to them.
    #[serde(skip_serializing_if = "is_default")]
    pub require: OneOrMany<Require>,
    /// Scenarios that may not be skipped: `NAME` or `@GROUP` for every task, or `TASK/NAME` for one.
    #[serde(skip_serializing_if = "is_default")]
    pub must_run: Vec<String>,
    /// Known violations that do not fail the gate.
    #[serde(skip_serializing_if = "is_default")]
    pub allow: Vec<Allowance>,
    /// Blind spots to live with under `checked`.
    #[serde(skip_serializing_if = "is_default")]
    pub accept: Vec<Acceptance>,
}

/// A bar above "no violation".
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Require {
    /// No run may only fail safely.
    Recovered,
    /// No row of the worksheet may be unresolved.
    Worksheet,
    /// No run may meet a blind spot that is not accepted.
    Checked,
}

/// A way in which a violation could go unseen.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum BlindSpotKind {
    /// A `key` argument is not in the baseline's write as the script has it.
    UncheckedValue,
    /// A service got a write that is no effect and is not among its `reads`.
    UndeclaredWrite,
    /// A write counted as done, although its 2xx reply looks like a refusal.
    UnreadReply,
    /// With no `claims.failed`, a run ended in the default `unknown` with the effect done.
    UnreadClaim,
    /// The answer is a task's only deliverable, and the baseline's output did not show it.
    UnseenAnswer,
    /// An effect has only a `count`, so no fault reached its write.
    UnbrokenEffect,
    /// A scenario file fits no task.
    UnusedScenario,
    /// The application used a route or a tool type that is not modelled.
    AbsentRoute,
}

display_as_serialized!(Require, BlindSpotKind);

/// A blind spot to live with.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Acceptance {
    /// The kind of blind spot.
    pub kind: BlindSpotKind,
    /// Limits it to the blind spots whose subject is this, or has it as a part.
    #[serde(default, skip_serializing_if = "is_default")]
    pub about: Option<String>,
    /// Why it is acceptable. Shown beside the blind spot.
    pub reason: String,
}

/// A known violation that does not fail the gate.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Allowance {
    /// The scenario's name, in a sweep the fault's, `@GROUP`, or `*` for any but the baseline.
    pub scenario: String,
    /// The check whose violation is known.
    pub check: String,
    /// Limits the allowance to one task.
    #[serde(default, skip_serializing_if = "is_default")]
    pub task: Option<String>,
    /// Limits the allowance to the violations on one effect.
    #[serde(default, skip_serializing_if = "is_default")]
    pub effect: Option<String>,
    /// Why it is acceptable for now. Shown beside each finding that it excuses.
    pub reason: String,
    /// The last day on which it holds, in UTC.
    #[serde(default, skip_serializing_if = "is_default")]
    pub until: Option<Day>,
}

impl GateRules {
    pub(super) fn validate(&self, config: &Config) -> Checked {
        for (index, allowance) in self.allow.iter().enumerate() {
            allowance.validate(config).map_err(|mistake| mistake.under(&["allow", &index.to_string()]))?;
        }
        match self.accept.iter().position(|accepted| accepted.reason.trim().is_empty()) {
            Some(index) => {
                let path = ["accept", &index.to_string(), "reason"];
                Err(Mistake::new(&path, "the reason is empty", "tell the reviewer why this is acceptable"))
            }
            None => Ok(()),
        }
    }
}

impl Allowance {
    fn validate(&self, config: &Config) -> Checked {
        if self.scenario == BASELINE {
            let message = "a violation in the baseline cannot be allowed, since no scenario runs after it";
            return Err(Mistake::new(&["scenario"], message, "mend the violation, or leave the task out"));
        }
        if self.reason.trim().is_empty() {
            let help = "tell the reviewer why this is acceptable for now";
            return Err(Mistake::new(&["reason"], "the reason is empty", help));
        }
        if let Err(help) = Group::selected_by(&self.scenario) {
            return Err(Mistake::new(&["scenario"], format!("there is no group `{}`", self.scenario), help));
        }
        if let Some(task) = self.task.as_ref().filter(|task| !config.tasks.contains_key(*task)) {
            let help = suggest(task, config.tasks.keys().map(String::as_str));
            return Err(Mistake::new(&["task"], format!("there is no task `{task}`"), help));
        }
        let tasks =
            config.tasks.iter().filter(|(name, _)| self.task.as_ref().is_none_or(|only| only == *name));
        let effects =
            IndexSet::<&str>::from_iter(tasks.flat_map(|(_, task)| task.effects.keys().map(String::as_str)));
        match self.effect.as_deref().filter(|effect| !effects.contains(effect)) {
            Some(effect) => {
                let place =
                    self.task.as_ref().map_or("the config".to_owned(), |task| format!("task `{task}`"));
                Err(Mistake::new(
                    &["effect"],
                    format!("{place} has no effect `{effect}`"),
                    suggest(effect, effects),
                ))
            }
            None => Ok(()),
        }
    }
}
