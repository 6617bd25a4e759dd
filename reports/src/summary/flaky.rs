//! Runs whose verdict varied when they were repeated.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::verdict::{RunReport, Verdict};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Flaky {
    pub task: String,
    pub scenario: String,
    pub point: String,
    /// How often each verdict came.
    pub verdicts: BTreeMap<Verdict, usize>,
}

impl Flaky {
    pub(crate) fn among(runs: &[RunReport]) -> Vec<Self> {
        let mut repeated = BTreeMap::new();
        for run in runs.iter().filter(|run| run.repeat.is_some()) {
            // By folder, less the repeat's number: shards need not agree on a run's place.
            let name = run.dir.rsplit_once(".r").map_or(run.dir.as_str(), |(name, _)| name);
            let same = repeated.entry(name).or_insert_with(|| Self {
                task: run.task.clone(),
                scenario: run.scenario.clone(),
                point: run.point.clone(),
                verdicts: BTreeMap::new(),
            });
            *same.verdicts.entry(run.verdict).or_default() += 1;
        }
        repeated.into_values().filter(|same| same.verdicts.len() > 1).collect()
    }
}
