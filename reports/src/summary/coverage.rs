//! How much of a task's baseline a sweep has broken.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::verdict::{RunReport, Verdict};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Coverage {
    pub task: String,
    /// The baseline's points at which some fault has a meaning.
    pub points: usize,
    /// The runs that were made, each with one fault.
    pub faults: usize,
    pub fired: usize,
    /// The points at which no fault fired.
    pub never_reached: Vec<String>,
}

impl Coverage {
    /// In a sweep, no two points of a task have the same description.
    pub(crate) fn of(runs: &[RunReport]) -> Vec<Self> {
        let mut seen = HashSet::new();
        let tasks = runs.iter().map(|run| &run.task).filter(|task| seen.insert(*task));
        tasks.map(|task| Self::of_task(task, runs)).filter(|coverage| coverage.points > 0).collect()
    }

    fn of_task(task: &str, runs: &[RunReport]) -> Self {
        let aimed = || runs.iter().filter(|run| run.task == task && !run.point.is_empty());
        let fired = || aimed().filter(|run| !run.faults.is_empty());
        let mut seen = HashSet::new();
        let points: Vec<&String> =
            aimed().map(|run| &run.point).filter(|point| seen.insert(*point)).collect();
        let reached: HashSet<&String> = fired().map(|run| &run.point).collect();
        Self {
            task: task.to_owned(),
            points: points.len(),
            faults: aimed().filter(|run| run.verdict != Verdict::Skipped || !run.faults.is_empty()).count(),
            fired: fired().count(),
            never_reached: points.into_iter().filter(|point| !reached.contains(point)).cloned().collect(),
        }
    }
}
