//! From all the verdicts to the one answer that CI acts on.

use std::collections::{BTreeMap, BTreeSet};

pub use scenarios::config::Require;
use scenarios::history::{Command, Shard};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::blind_spots::BlindSpot;
use crate::summary::allowances::{AllowanceState, Allowed};
use crate::summary::context::{ReportContext, Scope};
use crate::summary::worksheet::Row;
use crate::text::counted;
use crate::verdict::{RunReport, Verdict};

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

impl std::fmt::Display for Outcome {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Gate {
    pub outcome: Outcome,
    /// The most important reason for the outcome.
    pub reason: String,
    /// What else stands in the way of passing.
    pub also: Vec<String>,
    pub require: Vec<Require>,
    pub allowances: Vec<Allowed>,
    /// What a reviewer should know, and does not change the outcome.
    pub notes: Vec<String>,
}

/// All that the gate decides on.
pub(crate) struct GateInput<'a> {
    pub scope: &'a Scope,
    pub context: &'a ReportContext,
    pub runs: &'a [RunReport],
    pub worksheet: &'a [Row],
    pub blind_spots: &'a [BlindSpot],
    pub allowances: Vec<Allowed>,
}

impl Gate {
    pub(crate) fn decide(input: GateInput<'_>) -> Self {
        let require = input.requirements();
        let (failures, doubts) = (input.failures(&require), input.doubts(&require));
        let outcome = match (failures.is_empty(), doubts.is_empty()) {
            (false, _) => Outcome::Failed,
            (true, false) => Outcome::Unproven,
            (true, true) => Outcome::Passed,
        };
        let mut reasons = failures.into_iter().chain(doubts);
        Self {
            outcome,
            reason: reasons.next().unwrap_or_else(|| input.success()),
            also: reasons.collect(),
            notes: input.notes(&require),
            require,
            allowances: input.allowances,
        }
    }

    /// Whether `run` fails the gate by its verdict.
    pub(crate) fn is_failed_by(&self, run: &RunReport) -> bool {
        run.has_unallowed_violation()
            || (run.falls_short_of_recovery() && self.require.contains(&Require::Recovered))
    }
}

impl GateInput<'_> {
    fn count(&self, verdict: Verdict) -> usize {
        self.runs.iter().filter(|run| run.verdict == verdict).count()
    }

    fn judged(&self) -> usize {
        self.runs.iter().filter(|run| !run.is_baseline() && run.verdict != Verdict::Skipped).count()
    }

    /// One shard or one replayed run cannot answer for the whole plan.
    fn is_part(&self) -> bool {
        self.scope.origin.shard.is_some() || self.scope.origin.command == Command::Replay
    }

    fn requirements(&self) -> Vec<Require> {
        let in_configs = self.context.configs.values().flat_map(|config| config.gate.require.iter());
        in_configs.chain(&self.scope.require).copied().collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// Each entry of `must_run` with the runs that it names.
    fn must_run(&self) -> BTreeMap<&str, Vec<&RunReport>> {
        let mut named: BTreeMap<&str, Vec<&RunReport>> = BTreeMap::new();
        for (task, config) in &self.context.configs {
            for name in &config.gate.must_run {
                let scenario = name.strip_prefix(&format!("{task}/")).unwrap_or(name);
                let runs = self.runs.iter().filter(|run| run.task == *task && run.is_selected_by(scenario));
                named.entry(name).or_default().extend(runs);
            }
        }
        named
    }

    /// Most groups have scenarios that do not apply, so a group asks only that something of it runs and that
    /// nothing of it lacks config.
    fn forbidden_skip<'r>(&self, name: &str, runs: &[&'r RunReport]) -> Option<&'r RunReport> {
        let mut skipped = runs.iter().copied().filter(|run| run.verdict == Verdict::Skipped);
        let is_named =
            |run: &RunReport| name == run.scenario || name == format!("{}/{}", run.task, run.scenario);
        let none_ran = skipped.clone().count() == runs.len() && !self.is_part();
        skipped.clone().find(|run| is_named(run) || run.needs_config).or(skipped.next().filter(|_| none_ran))
    }

    fn failures(&self, require: &[Require]) -> Vec<String> {
        let mut failures = Vec::new();
        if let violated @ 1.. = self.runs.iter().filter(|run| run.has_unallowed_violation()).count() {
            failures.push(format!("{} found a violation", counted(violated, "run")));
        }
        let safe = self.runs.iter().filter(|run| run.falls_short_of_recovery()).count();
        if safe > 0 && require.contains(&Require::Recovered) {
            failures.push(format!("{} failed safely, and `recovered` is required", counted(safe, "run")));
        }
        for allowed in self.allowances.iter().filter(|allowed| allowed.state == AllowanceState::Expired) {
            let until = allowed.allowance.until.map_or(String::new(), |until| until.to_string());
            failures.push(format!("the allowance for {} expired after {until}", allowed.subject()));
        }
        for (name, runs) in self.must_run() {
            let Some(run) = self.forbidden_skip(name, &runs) else { continue };
            let reason = run.reason.as_deref().unwrap_or_default();
            let group = run.group.filter(|_| !name.ends_with(&run.scenario));
            let member = group.map_or(String::new(), |group| format!(" of `@{group}`"));
            failures.push(format!(
                "`{}`{member} must run, and was skipped for `{}`: {reason}",
                run.scenario, run.task
            ));
        }
        let unresolved: Vec<&str> =
            self.worksheet.iter().filter(|row| row.is_unresolved()).map(|row| &*row.name).collect();
        if require.contains(&Require::Worksheet) && !unresolved.is_empty() && !self.is_part() {
            let rows = counted(unresolved.len(), "unresolved row");
            failures
                .push(format!("the worksheet is required, and has {rows}: `{}`", unresolved.join("`, `")));
        }
        failures
    }

    fn doubts(&self, require: &[Require]) -> Vec<String> {
        let mut doubts = self.context.gaps.clone();
        if self.scope.unfinished > 0 {
            doubts.push(format!(
                "the drill was interrupted with {} to go",
                counted(self.scope.unfinished, "run")
            ));
        }
        if let open @ 1.. = self.count(Verdict::Inconclusive) {
            doubts.push(format!("{} proved nothing either way", counted(open, "run")));
        }
        let replays_baseline = self.scope.origin.command == Command::Replay
            && self.runs.iter().all(RunReport::is_baseline)
            && !self.runs.is_empty();
        if self.judged() == 0 && self.scope.origin.shard.is_none() && !replays_baseline {
            doubts.push(self.lack_of_faults().to_owned());
        }
        let open = self.blind_spots.iter().filter(|spot| spot.accepted.is_none()).count();
        if open > 0 && require.contains(&Require::Checked) {
            doubts.push(format!("the runs met {}, and `checked` is required", counted(open, "blind spot")));
        }
        doubts
    }

    fn lack_of_faults(&self) -> &'static str {
        let passed = |run: &RunReport| run.is_baseline() && run.verdict == Verdict::Recovered;
        match self.runs {
            [_, ..] if self.runs.iter().all(passed) => {
                "the baseline passed, and no run with a fault was judged; `faultdrill run` adds the faults"
            }
            _ => "no run with a fault was judged",
        }
    }

    fn success(&self) -> String {
        let judged = counted(self.judged(), "run");
        match self.count(Verdict::Violated) {
            0 => format!("no violation in {judged} with a fault"),
            1 => format!("1 of {judged} with a fault found a violation, and it is allowed"),
            allowed => format!("{allowed} of {judged} with a fault found violations, and all are allowed"),
        }
    }

    fn notes(&self, require: &[Require]) -> Vec<String> {
        if let Some(Shard { index, count, .. }) = &self.scope.origin.shard {
            let worksheet = if require.contains(&Require::Worksheet) { " and its worksheet" } else { "" };
            return vec![format!(
                "this is shard {index} of {count}; `faultdrill report` on all of them decides on the whole{worksheet}"
            )];
        }
        if self.is_part() {
            return Vec::new();
        }
        let unused = self.allowances.iter().filter(|allowed| allowed.state == AllowanceState::Unused);
        let absent = self.must_run().into_iter().filter(|(_, runs)| runs.is_empty());
        unused
            .map(|allowed| format!("the allowance for {} is unused: no run found that", allowed.subject()))
            .chain(
                absent.map(|(name, _)| format!("`{name}` is in `must_run`, and was no part of this command")),
            )
            .collect()
    }
}
