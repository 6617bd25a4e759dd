//! Seeded schedules of several faults. A walk opens with one fault, sees how the application
//! recovers, and aims the next faults at that recovery.
//!
//! Walks share nothing but the seed, so they can be made in any order and on any machine.

use std::collections::HashSet;
use std::sync::Arc;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use scenarios::fault::{Fault, Kind, Times};
use scenarios::group::Group;
use scenarios::history::History;
use scenarios::point::{Boundary, Role};
use scenarios::scenario::Scenario;
use sha2::{Digest, Sha256};

use super::sites::{self, Site};
use super::{PlannedRun, candidates};
use crate::project::Subject;

/// The runs of one walk.
pub const WALK_LENGTH: usize = 5;
/// The scenario name of a schedule as it was drawn.
pub const UNSHRUNK: &str = "schedule";
const MAX_FAULTS: usize = 5;
/// A walk tries this many schedules on a base before it may build on one of them.
const TRIES_PER_BASE: usize = 2;

#[derive(Clone)]
pub struct Step {
    pub fault: Fault,
    /// The fault and its point, for people.
    pub label: String,
}

/// What all the walks on one task share.
pub struct SearchSpace {
    template: PlannedRun,
    seed: u64,
    /// The pairs of consecutive requests in the baseline.
    baseline_pairs: HashSet<(String, String)>,
    /// The faults that a walk can start with, the most promising ones early.
    first_faults: Vec<Step>,
}

impl SearchSpace {
    /// None if no fault has a meaning anywhere in the baseline.
    pub fn new(subject: &Subject, baseline: &History, seed: u64) -> Option<Self> {
        let facts = Some(Arc::new(reports::baseline_facts(baseline)));
        let sites = sites::of(baseline);
        let mut order = WeightedOrder::default();
        for site in &sites {
            let mut rng = site_generator(seed, &subject.task, site);
            order.add(steps(site, baseline, subject, &mut rng), site_weight(site), &mut rng);
        }
        let first_faults = order.into_steps();
        (!first_faults.is_empty()).then(|| Self {
            template: PlannedRun { baseline: facts, ..PlannedRun::baseline(subject.clone()) },
            seed,
            baseline_pairs: request_pairs(&sites).into_iter().flatten().collect(),
            first_faults,
        })
    }

    pub fn walk(&self, number: usize) -> Walk<'_> {
        let first_fault = self.first_faults[number % self.first_faults.len()].clone();
        let rng = generator(self.seed, &format!("{}/{number}", self.template.subject.task));
        Walk { space: self, rng, base: vec![first_fault], tries: 0, recovery: Vec::new(), later: Vec::new() }
    }

    /// The run of a schedule. Its later faults may miss, since each changes what follows it.
    pub fn planned(&self, steps: &[Step]) -> PlannedRun {
        let faults =
            steps.iter().enumerate().map(|(index, step)| Fault { optional: index > 0, ..step.fault.clone() });
        let point = steps.iter().map(|step| step.label.as_str()).collect::<Vec<_>>().join(", and ");
        let (name, about) = (UNSHRUNK.to_owned(), format!("{point}."));
        let faults = Vec::from_iter(faults);
        let scenario =
            Scenario { name, about, group: Group::of(&faults), faults, ..self.template.scenario.clone() };
        PlannedRun { scenario, point, ..self.template.clone() }
    }
}

pub struct Walk<'a> {
    space: &'a SearchSpace,
    rng: ChaCha8Rng,
    /// Faults that the application has survived, or the first fault.
    base: Vec<Step>,
    /// How many schedules have been proposed on this base.
    tries: usize,
    /// Faults for the requests with which the application recovered from the base, best first.
    recovery: Vec<Step>,
    /// Faults for the other later points, where the recovery may have left bad state behind.
    later: Vec<Step>,
}

impl Walk<'_> {
    /// The first fault alone; after that, the base and two more faults, which tests several pairs at once.
    pub fn propose(&mut self) -> Option<Vec<Step>> {
        self.tries += 1;
        let mut more: Vec<Step> = Vec::new();
        for queue in [&mut self.recovery, &mut self.later] {
            let room = self.base.len() + more.len() < MAX_FAULTS;
            more.extend((room && !queue.is_empty()).then(|| queue.remove(0)));
        }
        (self.tries == 1 || !more.is_empty()).then(|| [self.base.clone(), more].concat())
    }

    /// Learns from a run that had no violation. Some schedules that the application recovered from become the
    /// base, so that a walk searches in both breadth and depth.
    pub fn observe(&mut self, proposed: &[Step], history: &History, recovered: bool) {
        let fired = fired(proposed, history);
        let has_grown = recovered && (self.base.len() + 1..MAX_FAULTS).contains(&fired.len());
        let becomes_base = self.rng.random_bool(0.5) && has_grown && self.tries > TRIES_PER_BASE;
        if self.tries > 1 && !becomes_base {
            return;
        }
        let (sites, firings) =
            (sites::of(history), Vec::from_iter(sites::firings(history).map(|(seq, _)| seq)));
        let (subject, seed) = (&self.space.template.subject, self.rng.random());
        let (mut recovery, mut later, mut distance) =
            (WeightedOrder::default(), WeightedOrder::default(), 0.0);
        for (site, pair) in sites.iter().zip(request_pairs(&sites)) {
            // A request's fault is recorded just after it, and an event's just before.
            let has_fault = pair.is_some() && firings.contains(&(site.seq + 1));
            if has_fault || firings.first().is_none_or(|first| site.seq < *first) {
                continue;
            }
            let mut rng = site_generator(seed, &subject.task, site);
            let steps = steps(site, history, subject, &mut rng);
            if pair.is_some_and(|pair| !self.space.baseline_pairs.contains(&pair)) {
                distance += 1.0;
                recovery.add(steps, 1.0 / distance, &mut rng);
            } else {
                later.add(steps, site_weight(site), &mut rng);
            }
        }
        (self.base, self.tries, self.recovery, self.later) =
            (fired, 1, recovery.into_steps(), later.into_steps());
    }
}

/// For each site that is a request: the request before it, and itself.
fn request_pairs(sites: &[Site<'_>]) -> Vec<Option<(String, String)>> {
    let mut last = String::new();
    let mut follow = |site: &Site<'_>| (std::mem::replace(&mut last, site.shape.clone()), site.shape.clone());
    sites.iter().map(|site| (site.point.boundary == Boundary::Request).then(|| follow(site))).collect()
}

/// Merges the steps of many sites into one order. A site's steps are evenly spaced, at an interval of 1 /
/// weight. Independent draws would leave a good site out too often.
#[derive(Default)]
struct WeightedOrder(Vec<(f64, Step)>);

impl WeightedOrder {
    fn add(&mut self, steps: Vec<Step>, weight: f64, rng: &mut ChaCha8Rng) {
        let start: f64 = rng.random();
        self.0
            .extend(steps.into_iter().enumerate().map(|(turn, step)| ((start + turn as f64) / weight, step)));
    }

    fn into_steps(mut self) -> Vec<Step> {
        self.0.sort_by(|a, b| a.0.total_cmp(&b.0));
        self.0.into_iter().map(|(_, step)| step).collect()
    }
}

/// A file name that says what went wrong, and that no other scenario has.
pub fn name(outcome: &str, scenario: &Scenario) -> String {
    let kinds: Vec<String> = scenario.faults.iter().map(|fault| fault.kind.to_string()).collect();
    // The group follows from the faults, and files that were saved without one keep their names.
    let digest = reports::digest(Scenario { group: None, ..scenario.clone() }.to_toml().as_bytes());
    format!("{outcome}-after-{}-{}", kinds.join("-and-"), &digest[digest.len() - 6..])
}

/// The steps that fired, in the order in which they did.
pub fn fired(steps: &[Step], history: &History) -> Vec<Step> {
    let mut seen = HashSet::new();
    sites::firings(history)
        .filter(|(_, index)| seen.insert(*index))
        .map(|(_, index)| steps[index].clone())
        .collect()
}

/// The faults for `site`, in a random order weighted by [`fault_weight`].
fn steps(site: &Site<'_>, history: &History, subject: &Subject, rng: &mut ChaCha8Rng) -> Vec<Step> {
    let mut drawn = WeightedOrder::default();
    for each in candidates::at(site, history, subject).into_iter().filter(|each| each.obstacle.is_none()) {
        let arrival = -(1.0 - rng.random::<f64>()).ln() / fault_weight(&each.fault, site);
        let label = format!("{} at {}", each.name, site.label);
        drawn.0.push((arrival, Step { label, fault: each.fault }));
    }
    drawn.into_steps()
}

/// Bugs are most likely at writes, calls and effects.
fn site_weight(site: &Site<'_>) -> f64 {
    match (site.point.boundary, site.point.roles.is_empty()) {
        _ if site.point.plays(Role::Effect) => 12.0,
        (Boundary::Request, false) if site.is_write => 4.0,
        (Boundary::Request, _) if site.is_write => 2.0,
        (Boundary::Event, _) if site.point.plays(Role::Call) => 4.0,
        (Boundary::Event, true) => 0.2,
        _ => 1.0,
    }
}

/// Faults that leave the outcome unknown reach the least tested code. Those that an application need not
/// notice reach nothing new.
fn fault_weight(fault: &Fault, site: &Site<'_>) -> f64 {
    match fault.kind {
        Kind::Delay | Kind::Keepalive | Kind::Redeliver | Kind::Stall | Kind::Chatter | Kind::LoopCall => 0.1,
        Kind::LoseAck => 4.0,
        Kind::ResetStream | Kind::EndStream => 3.0,
        Kind::KillApp if site.is_write || site.point.boundary == Boundary::Event => 3.0,
        // An SDK repeats a read by itself, so only a lasting failure gets through to the application.
        Kind::Error if fault.times == Times::Always && !site.is_write => 2.0,
        Kind::Error | Kind::FailTurn if fault.applied || !site.is_write => 1.0,
        _ => 0.5,
    }
}

/// Each site has its own generator, so that a request which overtakes an event changes no other site's draws.
fn site_generator(seed: u64, task: &str, site: &Site<'_>) -> ChaCha8Rng {
    generator(seed, &format!("{task}/{}", site.label))
}

fn generator(seed: u64, name: &str) -> ChaCha8Rng {
    ChaCha8Rng::from_seed(Sha256::digest(format!("{seed}/{name}")).into())
}
