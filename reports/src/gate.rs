//! From all the verdicts to the one answer that CI acts on.

pub use scenarios::config::Require;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::report::RunReport;
use crate::verdict::Verdict;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Passed,
    Failed,
    /// No violation, but no proof either.
    Unproven,
}

impl Outcome {
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Passed => 0,
            Self::Failed => 1,
            Self::Unproven => 3,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Gate {
    pub outcome: Outcome,
    pub reason: String,
    pub require: Option<Require>,
}

impl Gate {
    pub(crate) fn decide(runs: &[RunReport], require: Option<Require>, unfinished: usize) -> Self {
        let count = |verdict| runs.iter().filter(|run| run.verdict == verdict).count();
        let judged = runs.iter().filter(|run| !run.is_baseline() && run.verdict != Verdict::Skipped).count();
        let runs = |count: usize| if count == 1 { "1 run".to_owned() } else { format!("{count} runs") };
        let (outcome, reason) =
            match (count(Verdict::Violated), count(Verdict::FailedSafely), count(Verdict::Inconclusive)) {
                (violated @ 1.., ..) => (Outcome::Failed, format!("{} found a violation", runs(violated))),
                (_, safe @ 1.., _) if require.is_some() => {
                    (Outcome::Failed, format!("{} failed safely, and `recovered` is required", runs(safe)))
                }
                _ if unfinished > 0 => {
                    (Outcome::Unproven, format!("the drill was interrupted with {} to go", runs(unfinished)))
                }
                (.., open @ 1..) => (Outcome::Unproven, format!("{} proved nothing either way", runs(open))),
                _ if judged == 0 => (Outcome::Unproven, "no run with a fault was judged".to_owned()),
                _ => (Outcome::Passed, format!("no violation in {} with a fault", runs(judged))),
            };
        Self { outcome, reason, require }
    }
}
