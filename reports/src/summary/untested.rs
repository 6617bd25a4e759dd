//! Which scenarios of the catalogue and of the user's ran, and why each of the others did not.

use indexmap::{IndexMap, IndexSet};
use scenarios::catalogue;
use scenarios::group::Group;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::context::{ReportContext, Scope};
use crate::verdict::{RunReport, Verdict};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CatalogueCoverage {
    /// The built-in scenarios and the user's own.
    pub scenarios: usize,
    /// Those with a run that passed or found a violation.
    pub ran: usize,
    /// Each of the others, and those that ran and lack config for some task.
    pub untested: Vec<Untested>,
    /// The config's tasks that have no run.
    pub untested_tasks: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Untested {
    pub scenario: String,
    pub about: String,
    pub group: Option<Group>,
    pub why: Why,
    /// What its runs say, each different reason once.
    pub reasons: Vec<Reason>,
    /// Empty, unless it ran for other tasks than these.
    pub only_in: Vec<String>,
    /// The folder of one of its runs, if it has any.
    pub dir: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Reason {
    pub reason: String,
    pub tasks: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Why {
    /// The command did not select it.
    NotAsked,
    /// It was selected and has no run: a baseline failed, the command was interrupted, or another shard has it.
    NotMade,
    /// Its runs proved nothing either way.
    Inconclusive,
    /// It would run with more config.
    NotConfigured,
    /// The application did nothing that it could break.
    NotApplicable,
}

impl CatalogueCoverage {
    pub(crate) fn of(scope: &Scope, context: &ReportContext, runs: &[RunReport]) -> Self {
        let mut known: IndexMap<String, (String, Option<Group>)> =
            catalogue::all().into_iter().map(|each| (each.name, (each.about, each.group))).collect();
        known.extend(scope.selection.own.clone());
        let mut by_name: IndexMap<&String, Vec<&RunReport>> = IndexMap::new();
        for run in runs.iter().filter(|run| !run.is_baseline()) {
            by_name.entry(&run.scenario).or_default().push(run);
        }
        let mut coverage = Self { scenarios: known.len(), ..Self::default() };
        for (name, (about, group)) in &known {
            let runs = by_name.get(name).map_or(&[][..], Vec::as_slice);
            coverage.ran += usize::from(runs.iter().any(|run| run.is_judged()));
            let absent = if scope.selection.asked.contains(name) { Why::NotMade } else { Why::NotAsked };
            coverage.untested.extend(untested(name, about, *group, runs, absent));
        }
        // The faults of a sweep are no scenarios, and those that were skipped are untested all the same.
        for (name, runs) in by_name.iter().filter(|(name, _)| !known.contains_key(**name)) {
            coverage.untested.extend(untested(name, &runs[0].about, runs[0].group, runs, Why::NotMade));
        }
        coverage.untested.sort_by_key(|each| (each.why, each.group.is_none(), each.group));
        let tasks = context.configs.values().flat_map(|config| &config.tasks);
        let idle =
            tasks.filter(|(name, task)| task.revises.is_none() && !context.configs.contains_key(*name));
        coverage.untested_tasks =
            IndexSet::<_>::from_iter(idle.map(|(name, _)| name.clone())).into_iter().collect();
        coverage
    }

    /// Those that ran for no task, for this reason.
    pub(crate) fn because(&self, why: Why) -> impl Iterator<Item = &Untested> {
        self.untested.iter().filter(move |each| each.why == why && each.only_in.is_empty())
    }
}

/// None if the scenario ran for every task that it applies to. `absent` is the reason if it has no run at all.
fn untested(
    name: &str,
    about: &str,
    group: Option<Group>,
    runs: &[&RunReport],
    absent: Why,
) -> Option<Untested> {
    let tested: IndexSet<&String> = runs.iter().filter(|run| run.is_judged()).map(|run| &run.task).collect();
    let why = |run: &RunReport| match run.verdict {
        Verdict::Skipped if run.needs_config => Why::NotConfigured,
        Verdict::Skipped => Why::NotApplicable,
        _ => Why::Inconclusive,
    };
    let mut open = Vec::from_iter(runs.iter().filter(|run| !tested.contains(&run.task)));
    let first = open.iter().map(|run| why(run)).min();
    if !tested.is_empty() && first.is_none_or(|why| why == Why::NotApplicable) {
        return None;
    }
    open.retain(|run| Some(why(run)) == first);
    let distinct = |texts: IndexSet<&String>| texts.into_iter().cloned().collect();
    let mut reasons: IndexMap<&String, IndexSet<&String>> = IndexMap::new();
    for (reason, run) in open.iter().filter_map(|run| Some((run.reason.as_ref()?, run))) {
        reasons.entry(reason).or_default().insert(&run.task);
    }
    Some(Untested {
        scenario: name.to_owned(),
        about: about.to_owned(),
        group,
        why: first.unwrap_or(absent),
        reasons: reasons
            .into_iter()
            .map(|(reason, tasks)| Reason { reason: reason.clone(), tasks: distinct(tasks) })
            .collect(),
        only_in: distinct(open.iter().filter(|_| !tested.is_empty()).map(|run| &run.task).collect()),
        dir: open.first().map(|run| run.dir.clone()),
    })
}
