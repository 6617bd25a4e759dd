//! What to run: scenarios aimed at the points that a baseline passed.

mod aim;
mod approvals;
mod candidates;
mod commits;
mod keeps;
mod lookups;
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
use aim::AimedFaults;
pub use observer::RunObserver;
pub use skip_reasons::Skip;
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
    pub skipped: Option<Skip>,
    /// Stands for the scenario's `seen` in a replay, whose history does not hold the links.
    pub seen: bool,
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
            seen: false,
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

    /// Whether `require = "recovered"` applies to the run.
    pub fn must_recover(&self) -> bool {
        let (scenario, task) = (&self.scenario, &self.subject.task);
        let names = [scenario.name.clone(), format!("{task}/{}", scenario.name)];
        let must_run = self.subject.project.config.gate.must_run.iter().any(|name| names.contains(name));
        (scenario.must_recover || must_run) && scenario.faults.iter().all(|fault| fault.must_recover)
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
        let mut scenario = Scenario { task: Some(subject.task.clone()), ..scenario.clone() };
        scenario.faults.iter_mut().for_each(|fault| approvals::narrow(fault, subject));
        let unaimed = PlannedRun {
            scenario: scenario.clone(),
            name: folder_name(&scenario.name),
            baseline: facts.clone(),
            ..PlannedRun::baseline(subject.clone())
        };
        let mut parts = Vec::from_iter(scenario.parts().iter().map(|part| place(part, baseline)));
        // What the config lacks is the reason only if the baseline has a point.
        let skipped = match parts.iter().find(|part| !part.is_empty()) {
            Some(placements) => skip_reasons::in_config(&placements[0].faults, subject, baseline)
                .map(|reason| skip_reasons::lacking(&reason, baseline)),
            None => Some(skip_reasons::no_point(&scenario.faults, baseline)),
        };
        parts.retain(|part| {
            part.first()
                .is_some_and(|first| skip_reasons::in_config(&first.faults, subject, baseline).is_none())
        });
        if parts.is_empty() {
            plan.push(PlannedRun { skipped, ..unaimed });
            continue;
        }
        // A fault that is added to a scenario does not rename the runs of the earlier ones.
        let numbered = parts[0].len() > 1;
        let mut placements = Vec::from_iter(parts.into_iter().flatten());
        aim::tell_apart(&mut placements);
        plan.extend(placements.into_iter().enumerate().map(|(index, placement)| PlannedRun {
            scenario: Scenario { faults: placement.faults, separately: false, ..scenario.clone() },
            point: placement.point,
            name: match numbered || index > 0 {
                true => format!("{}.{}", unaimed.name, index + 1),
                false => unaimed.name.clone(),
            },
            aimed: placement.aimed,
            ..unaimed.clone()
        }));
    }
    plan
}

/// The runs of faults that strike together.
fn place(scenario: &Scenario, baseline: &History) -> Vec<AimedFaults> {
    let placements = aim::placements(&scenario.faults, baseline).into_iter();
    placements.flat_map(|placement| keeps::expand(placement, baseline)).collect()
}
