//! `[gate] allow`: known violations, which stay visible and do not fail the gate.

use scenarios::config::{Allowance, Config};
use scenarios::values::Day;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::checks::Severity;
use crate::summary::context::ReportContext;
use crate::verdict::{Finding, RunReport};

/// An allowance, and what came of it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Allowed {
    pub allowance: Allowance,
    pub state: AllowanceState,
    /// The findings that it names.
    pub findings: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum AllowanceState {
    Used,
    Unused,
    /// It excuses nothing, and fails the gate.
    Expired,
}

impl std::fmt::Display for AllowanceState {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl Allowed {
    /// What it allows, in a few words.
    pub(crate) fn subject(&self) -> String {
        let Allowance { check, scenario, task, effect, .. } = &self.allowance;
        let scenario = if scenario == "*" { "any scenario".to_owned() } else { format!("`{scenario}`") };
        let effect = effect.as_ref().map_or(String::new(), |effect| format!(" on `{effect}`"));
        format!(
            "`{check}`{effect} in {scenario}{}",
            task.as_ref().map_or(String::new(), |task| format!(" of `{task}`"))
        )
    }

    /// Its reason and its end.
    pub(crate) fn terms(&self) -> String {
        let Allowance { reason, until, .. } = &self.allowance;
        until.map_or_else(|| reason.clone(), |until| format!("{reason} (until {until})"))
    }
}

/// Marks the findings that are allowed. An allowance holds for the tasks of its own config.
pub(crate) fn apply(context: &ReportContext, runs: &mut [RunReport], today: Day) -> Vec<Allowed> {
    let mut all: Vec<Allowed> = Vec::new();
    for (task, config) in &context.configs {
        let is_for_task = |allowance: &&Allowance| allowance.task.as_ref().is_none_or(|only| only == task);
        for allowance in config.gate.allow.iter().filter(is_for_task) {
            let at = all.iter().position(|known| known.allowance == *allowance).unwrap_or_else(|| {
                let expired = allowance.until.is_some_and(|until| until < today);
                let state = if expired { AllowanceState::Expired } else { AllowanceState::Unused };
                all.push(Allowed { allowance: allowance.clone(), state, findings: 0 });
                all.len() - 1
            });
            excuse(&mut all[at], runs.iter_mut().filter(|run| run.task == *task && !run.is_baseline()));
        }
    }
    all
}

/// The violations of `run` that no allowance in `config` excuses today.
pub fn unallowed_violations(run: &RunReport, config: &Config) -> Vec<Finding> {
    let (mut context, mut runs) = (ReportContext::default(), [run.clone()]);
    context.configs.insert(run.task.clone(), config.clone());
    apply(&context, &mut runs, Day::today());
    runs[0].with_severity(Severity::Violation).filter(|finding| finding.allowed.is_none()).cloned().collect()
}

fn excuse<'a>(allowed: &mut Allowed, runs: impl Iterator<Item = &'a mut RunReport>) {
    let Allowance { scenario, check, effect, .. } = allowed.allowance.clone();
    let findings =
        runs.filter(|run| scenario == "*" || run.is_selected_by(&scenario)).flat_map(|run| &mut run.findings);
    let is_named = |finding: &&mut Finding| {
        finding.check == check
            && finding.severity == Severity::Violation
            && (effect.is_none() || effect == finding.effect)
    };
    for finding in findings.filter(is_named) {
        allowed.findings += 1;
        if allowed.state != AllowanceState::Expired {
            allowed.state = AllowanceState::Used;
            finding.allowed = Some(allowed.terms());
        }
    }
}
