//! What to run: scenarios aimed at the points that a baseline passed.

mod aim;
mod breaks;
mod obstacles;
mod outcomes;
pub mod schedule;
mod senders;
pub mod sites;
mod sweep;

use std::sync::Arc;

use scenarios::fault::Kind;
use scenarios::history::{Baseline, History, Origin};
use scenarios::scenario::Scenario;

use crate::out_folder::folder_name;
use crate::project::Subject;
use crate::replay::Timeline;
pub use sweep::sweep;

/// One run, ready to be made.
#[derive(Clone)]
pub struct Planned {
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
    pub timeline: Option<Arc<Timeline>>,
}

impl Planned {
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
            timeline: None,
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
pub fn catalogue(subject: &Subject, baseline: &History, scenarios: &[Scenario]) -> Vec<Planned> {
    let facts = Some(Arc::new(reports::baseline_facts(baseline)));
    let mut plan = Vec::new();
    for scenario in
        scenarios.iter().filter(|scenario| scenario.task.as_ref().is_none_or(|task| *task == subject.task))
    {
        let scenario = Scenario { task: Some(subject.task.clone()), ..scenario.clone() };
        let unaimed = Planned {
            scenario: scenario.clone(),
            name: folder_name(&scenario.name),
            baseline: facts.clone(),
            ..Planned::baseline(subject.clone())
        };
        let shots = aim::shots(&scenario.faults, baseline).into_iter();
        let shots: Vec<_> = shots.flat_map(|shot| outcomes::spread(shot, baseline)).collect();
        let skipped = match shots.is_empty() {
            true => Some(obstacles::no_point(&scenario.faults, baseline)),
            false => obstacles::in_config(&scenario.faults, subject),
        };
        if skipped.is_some() {
            plan.push(Planned { skipped, ..unaimed });
            continue;
        }
        let numbered = shots.len() > 1;
        plan.extend(shots.into_iter().enumerate().map(|(index, shot)| Planned {
            scenario: Scenario { faults: shot.faults, ..scenario.clone() },
            point: shot.point,
            name: if numbered { format!("{}.{}", unaimed.name, index + 1) } else { unaimed.name.clone() },
            aimed: shot.aimed,
            ..unaimed.clone()
        }));
    }
    plan
}
