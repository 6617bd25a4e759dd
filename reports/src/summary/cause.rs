//! Violations grouped by cause, for programs that read `report.json`. People are shown problems.
//!
//! From outside, a bug shows as symptoms that come together. So the symptom that the most runs
//! share is taken for one cause of all those runs, then the commonest among the rest, and so on.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::checks::Severity;
use crate::verdict::{Finding, RunReport};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Cause {
    pub task: String,
    pub check: String,
    /// As the first of `runs` has it.
    pub message: String,
    /// The folders of the runs that show it, the simplest first. No run has two causes.
    pub runs: Vec<String>,
    /// How many of those runs each scenario has.
    pub scenarios: BTreeMap<String, usize>,
    /// The other checks that fail in those runs, and in how many.
    pub with: BTreeMap<String, usize>,
}

/// A task, a check, and the effects, artifacts and claims that the finding names.
type Symptom<'a> = (&'a str, &'a str, Vec<&'a str>);

fn symptom<'a>(run: &'a RunReport, finding: &'a Finding) -> Symptom<'a> {
    let quoted = finding.message.split('`').skip(1).step_by(2);
    // Ids and values vary from run to run.
    (&run.task, &finding.check, quoted.filter(|name| !name.contains(|c: char| c.is_ascii_digit())).collect())
}

fn violations(run: &RunReport) -> impl Iterator<Item = &Finding> {
    run.with_severity(Severity::Violation)
}

pub(crate) fn causes(runs: &[RunReport]) -> Vec<Cause> {
    let mut open: Vec<&RunReport> = runs.iter().filter(|run| violations(run).next().is_some()).collect();
    let mut causes = Vec::new();
    while let Some(commonest) = commonest(&open) {
        let shown =
            |run: &RunReport| violations(run).find(|finding| symptom(run, finding) == commonest).cloned();
        let mut same: Vec<&RunReport> = open.extract_if(.., |run| shown(run).is_some()).collect();
        same.sort_by_key(|run| (run.faults.len(), violations(run).count()));
        let (mut scenarios, mut with) = (BTreeMap::new(), BTreeMap::new());
        for run in &same {
            *scenarios.entry(run.scenario.clone()).or_default() += 1;
            let mut others: Vec<&String> = violations(run).map(|finding| &finding.check).collect();
            others.dedup();
            others
                .into_iter()
                .filter(|check| *check != commonest.1)
                .for_each(|check| *with.entry(check.clone()).or_default() += 1);
        }
        causes.push(Cause {
            task: commonest.0.to_owned(),
            check: commonest.1.to_owned(),
            message: shown(same[0]).map(|finding| finding.message).unwrap_or_default(),
            runs: same.iter().map(|run| run.dir.clone()).collect(),
            scenarios,
            with,
        });
    }
    causes
}

/// Among equals, the one that appears first.
fn commonest<'a>(runs: &[&'a RunReport]) -> Option<Symptom<'a>> {
    let mut counts = BTreeMap::new();
    for run in runs {
        let mut own: Vec<Symptom<'a>> = violations(run).map(|finding| symptom(run, finding)).collect();
        own.dedup();
        for each in own {
            let order = counts.len();
            counts.entry(each).or_insert((0, std::cmp::Reverse(order))).0 += 1;
        }
    }
    counts.into_iter().max_by_key(|(_, rank)| *rank).map(|(symptom, _)| symptom)
}
