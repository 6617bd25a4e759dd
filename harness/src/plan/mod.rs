//! What to run: scenarios aimed at the points that a baseline passed.

mod aim;
mod obstacles;

use std::sync::Arc;

use scenarios::history::{Baseline, History, Origin};
use scenarios::scenario::Scenario;

use crate::campaign::Subject;
use crate::out_folder::folder_name;

/// One run, ready to be made.
#[derive(Clone)]
pub struct Planned {
    pub subject: Subject,
    /// With each role narrowed to one point, so that it replays as it stands.
    pub scenario: Scenario,
    pub point: String,
    /// Tells the folders of one scenario's runs apart.
    pub number: Option<usize>,
    pub baseline: Option<Arc<Baseline>>,
    /// The faults, by index, for which the baseline had a point.
    pub aimed: Vec<usize>,
    pub skipped: Option<String>,
    pub origin: Origin,
    pub place: usize,
    pub repeat: Option<u32>,
}

impl Planned {
    pub fn baseline(subject: Subject) -> Self {
        let scenario = Scenario { task: Some(subject.task.clone()), ..Scenario::baseline() };
        Self {
            subject,
            scenario,
            point: String::new(),
            number: None,
            baseline: None,
            aimed: Vec::new(),
            skipped: None,
            origin: Origin::default(),
            place: 0,
            repeat: None,
        }
    }

    /// The run's folder, relative to the output folder.
    pub fn dir(&self) -> String {
        let number = self.number.map_or(String::new(), |number| format!(".{number}"));
        format!("runs/{}/{}{number}", folder_name(&self.subject.task), folder_name(&self.scenario.name))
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
            baseline: facts.clone(),
            ..Planned::baseline(subject.clone())
        };
        let shots = aim::shots(&scenario.faults, baseline);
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
            number: numbered.then_some(index + 1),
            aimed: shot.aimed,
            ..unaimed.clone()
        }));
    }
    plan
}
