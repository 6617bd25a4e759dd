use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Config;
use crate::scenario::BASELINE;
use crate::source::{Mistake, suggest};
use crate::values::{Day, OneOrMany, is_default};

/// `[gate]`: what it takes to pass, beyond having no violation, and what is excused for now.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct GateRules {
    #[serde(skip_serializing_if = "is_default")]
    pub require: OneOrMany<Require>,
    /// Scenarios that may not be skipped: `NAME` for every task, or `TASK/NAME` for one.
    #[serde(skip_serializing_if = "is_default")]
    pub must_run: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub allow: Vec<Allowance>,
}

/// A bar above "no violation".
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Require {
    /// No run may only fail safely.
    Recovered,
    /// No row of the worksheet may be unresolved.
    Worksheet,
}

impl fmt::Display for Require {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A known violation that does not fail the gate.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Allowance {
    /// `*` is any scenario but the baseline.
    pub scenario: String,
    pub check: String,
    /// Limits the allowance to one task.
    #[serde(default, skip_serializing_if = "is_default")]
    pub task: Option<String>,
    pub reason: String,
    /// The last day on which it holds, in UTC.
    #[serde(default, skip_serializing_if = "is_default")]
    pub until: Option<Day>,
}

impl GateRules {
    pub(super) fn validate(&self, config: &Config) -> Result<(), Mistake> {
        for (index, allowance) in self.allow.iter().enumerate() {
            allowance.validate(config).map_err(|mistake| mistake.under(&["allow", &index.to_string()]))?;
        }
        Ok(())
    }
}

impl Allowance {
    fn validate(&self, config: &Config) -> Result<(), Mistake> {
        if self.scenario == BASELINE {
            let message = "a violation in the baseline cannot be allowed, since no scenario runs after it";
            return Err(Mistake::new(&["scenario"], message, "mend the violation, or leave the task out"));
        }
        if self.reason.trim().is_empty() {
            let help = "tell the reviewer why this is acceptable for now";
            return Err(Mistake::new(&["reason"], "the reason is empty", help));
        }
        match self.task.as_ref().filter(|task| !config.tasks.contains_key(*task)) {
            Some(task) => {
                let help = suggest(task, config.tasks.keys().map(String::as_str));
                Err(Mistake::new(&["task"], format!("there is no task `{task}`"), help))
            }
            None => Ok(()),
        }
    }
}
