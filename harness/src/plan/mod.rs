//! What to run: scenarios aimed at the points that a baseline passed.

mod aim;
mod candidates;
mod keeps;
mod observer;
pub mod schedule;
mod send_requirements;
mod sites;
mod skip_reasons;
mod sweep;

use std::sync::Arc;

use scenarios::fault::Kind;
use scenarios::history::{Baseline, History, Origin};
use scenarios::scenario::Scenario;

use crate::output::folder::folder_name;
use crate::project::Subject;
pub use observer::RunObserver;
pub use sweep::sweep;

/// One run, ready to be made.
#[derive(Clone)]
pub struct PlannedRun {
    pub subject: Subject,
    /// With each role narrowed to one point, so that it replays as it stands.
    pub scenario: Scenario,
    pub point: String,
    /// The name of the run's folder, which its repeats add their number to.
    pub name: String,
    pub baseline: Option<Arc<Baseline>>,
    /// The faults, by index, for which the baseline had a point.
    pub aimed: Vec<usize>,
    pub skipped: Option<String>,
    pub origin: Origin,
    pub place: usize,
    pub repeat: Option<u32>,
    /// Shows the run as it happens.
    pub observer: Option<Arc<dyn RunObserver>>,
}

impl PlannedRun {
    pub fn baseline(subject: Subject) -> Self {
        let scenario = Scenario { task: Some(subject.task.clone()), ..Scenario::baseline() };
        Self {
            subject,
            name: scenario.name.clone(),
            scenario,
            point: String::new(),
            baseline: None,
            aimed: Vec::new(),
            skipped: None,
            origin: Origin::default(),
            place: 0,
            repeat: None,
            observer: None,
        }
    }

    /// The run's folder, relative to the output folder.
    pub fn dir(&self) -> String {
        let repeat = self.repeat.map_or(String::new(), |repeat| format!(".r{repeat}"));
        format!("runs/{}/{}{repeat}", folder_name(&self.subject.task), self.name)
    }

    /// Whether a fault leaves the application waiting.
    pub fn waits(&self) -> bool {
        self.scenario
            .faults
            .iter()
            .any(|fault| matches!(fault.kind, Kind::Stall | Kind::Delay) || fault.retry_after.is_some())
    }
}

/// The runs of `scenarios` on one task, given its baseline.
pub fn catalogue(subject: &Subject, baseline: &History, scenarios: &[Scenario]) -> Vec<PlannedRun> {
    let facts = Some(Arc::new(reports::baseline_facts(baseline)));
    let mut plan = Vec::new();
    for scenario in
        scenarios.iter().filter(|scenario| scenario.task.as_ref().is_none_or(|task| *task == subject.task))
    {
        let scenario = Scenario { task: Some(subject.task.clone()), ..scenario.clone() };
        let unaimed = PlannedRun {
            scenario: scenario.clone(),
            name: folder_name(&scenario.name),
            baseline: facts.clone(),
            ..PlannedRun::baseline(subject.clone())
        };
        let placements = aim::placements(&scenario.faults, baseline).into_iter();
        let placements: Vec<_> =
            placements.flat_map(|placement| keeps::expand(placement, baseline)).collect();
        let skipped = match placements.is_empty() {
            true => Some(skip_reasons::no_point(&scenario.faults, baseline)),
            false => skip_reasons::in_config(&scenario.faults, subject),
        };
        if skipped.is_some() {
            plan.push(PlannedRun { skipped, ..unaimed });
            continue;
        }
        let numbered = placements.len() > 1;
        plan.extend(placements.into_iter().enumerate().map(|(index, placement)| PlannedRun {
            scenario: Scenario { faults: placement.faults, ..scenario.clone() },
            point: placement.point,
            name: if numbered { format!("{}.{}", unaimed.name, index + 1) } else { unaimed.name.clone() },
            aimed: placement.aimed,
            ..unaimed.clone()
        }));
    }
    plan
}
