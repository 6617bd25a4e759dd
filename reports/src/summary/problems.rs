//! Problems: the violations of all runs as one list, the worst first.

use std::cmp::Reverse;

use indexmap::{IndexMap, IndexSet};
use scenarios::config::{Config, Effect, Task};
use scenarios::group::Group;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::context::ReportContext;
use crate::checks::{self, Rank, Severity};
use crate::verdict::{Finding, RunReport};

/// One check on one call's effects, one artifact or one claim, within one group of scenarios.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Problem {
    pub check: String,
    /// The harm in plain words.
    pub summary: String,
    /// Null for the baseline, and for scenarios of the user's that declare none.
    pub group: Option<Group>,
    /// The folders of all the runs that show it, the simplest first. A run may show several problems.
    pub runs: Vec<String>,
    pub tasks: Vec<String>,
    /// The effects that it is about. `summary` speaks of the first.
    pub effects: Vec<String>,
    /// The finding in the first of `runs`.
    pub message: String,
    pub fix: String,
    /// The reason and the end of the allowance that keeps it from failing the gate.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub allowed: Option<String>,
}

/// What a finding is about. The effects of one call share their tool, whichever task declares them.
#[derive(PartialEq, Eq, Hash)]
enum Subject<'a> {
    Tool(&'a str),
    Effect(&'a str),
    Other(Option<&'a str>),
}

/// How much an effect is likely to matter, the most first. The config is all that there is to go by.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Weight {
    /// It needs an approval, or one of its `key` arguments is a number, as an amount is.
    High,
    Usual,
    Mail,
}

/// One violation in one run.
struct Occurrence<'a> {
    run: &'a RunReport,
    finding: &'a Finding,
    tool: Option<&'a str>,
    /// Its effect's weight, and the effect's place among its task's.
    weight: (Weight, usize),
}

impl<'a> Occurrence<'a> {
    fn new(context: &'a ReportContext, run: &'a RunReport, finding: &'a Finding) -> Self {
        let declared =
            context.configs.get(&run.task).zip(finding.effect.as_ref()).and_then(|(config, name)| {
                // A second message may bring the effects of another task into the run.
                let mut tasks = config.tasks.get(&run.task).into_iter().chain(config.tasks.values());
                let (task, (place, _, effect)) =
                    tasks.find_map(|task| Some((task, task.effects.get_full(name)?)))?;
                Some((effect.tool.as_deref(), (weight(config, task, effect), place)))
            });
        let (tool, weight) = declared.unwrap_or((None, (Weight::Usual, usize::MAX)));
        Self { run, finding, tool, weight }
    }

    fn subject(&self) -> Subject<'a> {
        match (self.tool, &self.finding.effect) {
            (Some(tool), _) => Subject::Tool(tool),
            (None, Some(name)) => Subject::Effect(name),
            (None, None) => Subject::Other(self.finding.summary.as_deref()),
        }
    }

    /// Some checks find harm to effects and to answers alike, and a wrong answer ranks as a false claim.
    fn rank(&self) -> Rank {
        match self.finding.harm().map_or(Rank::Other, |harm| harm.rank) {
            Rank::Effect if self.finding.effect.is_none() => Rank::Claim,
            rank => rank,
        }
    }

    /// The call's main effect comes first, and then the run that is easiest to follow.
    fn complexity(&self) -> impl Ord + use<> {
        let faults = IndexSet::<&String>::from_iter(self.run.faults.iter().map(|line| &line.text)).len();
        let violations = self.run.with_severity(Severity::Violation).count();
        (self.weight, self.finding.evidence.len(), faults, violations, !self.run.seen)
    }
}

fn weight(config: &Config, task: &Task, effect: &Effect) -> Weight {
    let calls = task.moves().filter(|step| step.call.is_some() && step.call == effect.tool);
    let mut keys = calls.flat_map(|call| effect.key.iter().filter_map(|key| call.args.get(key)));
    if config.is_mail_service(effect.service.as_ref()) {
        Weight::Mail
    } else if effect.needs_approval || keys.any(serde_json::Value::is_number) {
        Weight::High
    } else {
        Weight::Usual
    }
}

pub(crate) fn problems(context: &ReportContext, runs: &[RunReport]) -> Vec<Problem> {
    let mut alike: IndexMap<_, Vec<Occurrence<'_>>> = IndexMap::new();
    for run in runs {
        for finding in run.with_severity(Severity::Violation) {
            let found = Occurrence::new(context, run, finding);
            let key = (&finding.check, found.subject(), run.group, run.is_baseline(), &finding.allowed);
            alike.entry(key).or_default().push(found);
        }
    }
    let mut all: Vec<_> = alike
        .into_values()
        .map(|mut found| {
            found.sort_by_cached_key(Occurrence::complexity);
            let problem = problem(&found);
            (order(&found, problem.runs.len()), problem)
        })
        .collect();
    all.sort_by(|a, b| a.0.cmp(&b.0));
    all.into_iter().map(|(_, problem)| problem).collect()
}

/// By harm, then what has been seen in production. What is left is decided so that the same harm stands
/// together, and a script's misbehaviour after the failures that need none.
fn order(found: &[Occurrence<'_>], runs: usize) -> impl Ord + use<> {
    let first @ Occurrence { run, finding, weight: (weight, place), .. } = &found[0];
    let rank = first.rank();
    let tier = rank.max(Rank::Leak);
    let is_supposed = !found.iter().any(|each| each.run.seen || each.run.is_baseline());
    let check = checks::ALL.iter().position(|check| check.name == finding.check);
    (
        (finding.allowed.is_some(), tier, *weight == Weight::Mail, is_supposed),
        (*weight, rank, check, *place, finding.effect.clone().or(finding.summary.clone())),
        (run.group == Some(Group::Model), Reverse(runs), run.group),
    )
}

fn problem(found: &[Occurrence<'_>]) -> Problem {
    let distinct = |name: for<'a> fn(&Occurrence<'a>) -> Option<&'a String>| {
        IndexSet::<&String>::from_iter(found.iter().filter_map(name)).into_iter().cloned().collect()
    };
    let Occurrence { run, finding, .. } = found[0];
    Problem {
        check: finding.check.clone(),
        summary: finding.summary.as_ref().unwrap_or(&finding.message).clone(),
        group: run.group,
        runs: distinct(|each| Some(&each.run.dir)),
        tasks: distinct(|each| Some(&each.run.task)),
        effects: distinct(|each| each.finding.effect.as_ref()),
        message: finding.message.clone(),
        fix: finding.fix.clone(),
        allowed: finding.allowed.clone(),
    }
}
