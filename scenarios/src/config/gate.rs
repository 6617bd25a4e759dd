use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{BASELINE, Config};
use crate::source::{Checked, Mistake, suggest};
use crate::values::{Day, OneOrMany, is_default};

/// `[gate]`: what it takes to pass, beyond having no violation, and what is excused for now.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct GateRules {
    /// Bars above having no violation. `--require` adds to them.
    #[serde(skip_serializing_if = "is_default")]
    pub require: OneOrMany<Require>,
    /// Scenarios that may not be skipped: `NAME` for every task, or `TASK/NAME` for one.
    #[serde(skip_serializing_if = "is_default")]
    pub must_run: Vec<String>,
    /// Known violations that do not fail the gate.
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

display_as_serialized!(Require);

/// A known violation that does not fail the gate.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Allowance {
    /// The scenario's name, in a sweep the fault's, or `*` for any but the baseline.
    pub scenario: String,
    /// The check whose violation is known.
    pub check: String,
    /// Limits the allowance to one task.
    #[serde(default, skip_serializing_if = "is_default")]
    pub task: Option<String>,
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
        Ok(())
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
        match self.task.as_ref().filter(|task| !config.tasks.contains_key(*task)) {
            Some(task) => {
                let help = suggest(task, config.tasks.keys().map(String::as_str));
                Err(Mistake::new(&["task"], format!("there is no task `{task}`"), help))
            }
            None => Ok(()),
        }
    }
}
