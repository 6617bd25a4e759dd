//! Seeded schedules of several faults. A walk opens with one fault, sees how the application
//! recovers, and aims the next faults at that recovery.
//!
//! Walks share nothing but the seed, so they can be made in any order and on any machine.

use std::collections::HashSet;
use std::sync::Arc;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use scenarios::fault::{Fault, Kind, Times};
use scenarios::history::History;
use scenarios::point::{Boundary, Role};
use scenarios::scenario::Scenario;
use sha2::{Digest, Sha256};

use super::sites::{self, Site};
use super::{Planned, breaks};
use crate::project::Subject;

/// The runs of one walk.
pub const WALK_LENGTH: usize = 5;
/// The scenario name of a schedule as it was drawn.
pub const UNSHRUNK: &str = "schedule";
const MOST_FAULTS: usize = 5;
/// A walk tries this many schedules on a base before it may build on one of them.
const WIDTH: usize = 2;

#[derive(Clone)]
pub struct Step {
    pub fault: Fault,
    /// The fault and its point, for people.
    pub label: String,
}

/// What all the walks on one task start from.
pub struct Ground {
    blank: Planned,
    seed: u64,
    /// Each two requests that follow one another in the baseline.
    usual: HashSet<(String, String)>,
    /// The baseline's faults, the most promising ones early.
    openings: Vec<Step>,
}

impl Ground {
    /// None if no fault has a meaning anywhere in the baseline.
    pub fn new(subject: &Subject, baseline: &History, seed: u64) -> Option<Self> {
        let facts = Some(Arc::new(reports::baseline_facts(baseline)));
        let sites = sites::of(baseline);
        let mut race = Race::default();
        for site in &sites {
            let mut chance = site_generator(seed, &subject.task, site);
            race.enter(steps(site, baseline, subject, &mut chance), site_promise(site), &mut chance);
        }
        let openings = race.order();
        (!openings.is_empty()).then(|| Self {
            blank: Planned { baseline: facts, ..Planned::baseline(subject.clone()) },
            seed,
            usual: successions(&sites).into_iter().flatten().collect(),
            openings,
        })
    }

    pub fn walk(&self, number: usize) -> Walk<'_> {
        let opening = self.openings[number % self.openings.len()].clone();
        let chance = generator(self.seed, &format!("{}/{number}", self.blank.subject.task));
        Walk { ground: self, chance, base: vec![opening], tries: 0, recovery: Vec::new(), onward: Vec::new() }
    }

    /// The run of a schedule. Its later faults may miss, since each changes what follows it.
    pub fn planned(&self, steps: &[Step]) -> Planned {
        let faults =
            steps.iter().enumerate().map(|(index, step)| Fault { optional: index > 0, ..step.fault.clone() });
        let point = steps.iter().map(|step| step.label.as_str()).collect::<Vec<_>>().join(", and ");
        let (name, about) = (UNSHRUNK.to_owned(), format!("{point}."));
        let scenario = Scenario { name, about, faults: faults.collect(), ..self.blank.scenario.clone() };
        Planned { scenario, point, ..self.blank.clone() }
    }
}

pub struct Walk<'a> {
    ground: &'a Ground,
    chance: ChaCha8Rng,
    /// Faults that the application has survived, or the opening.
    base: Vec<Step>,
    /// How many schedules have been proposed on this base.
    tries: usize,
    /// Faults for the requests with which the application recovered from the base, best first.
    recovery: Vec<Step>,
    /// Faults for the rest of its way, on which the recovery may have left a trace.
    onward: Vec<Step>,
}

impl Walk<'_> {
    /// The opening alone; after that, the base and two more faults, which tests several pairs at once.
    pub fn propose(&mut self) -> Option<Vec<Step>> {
        self.tries += 1;
        let mut more: Vec<Step> = Vec::new();
        for queue in [&mut self.recovery, &mut self.onward] {
            let room = self.base.len() + more.len() < MOST_FAULTS;
            more.extend((room && !queue.is_empty()).then(|| queue.remove(0)));
        }
        (self.tries == 1 || !more.is_empty()).then(|| [self.base.clone(), more].concat())
    }

    /// Takes in how a proposal played out, short of a violation. Some schedules that the
    /// application recovered from become the base, so that a walk goes both wide and deep.
    pub fn observe(&mut self, proposed: &[Step], history: &History, recovered: bool) {
        let fired = fired(proposed, history);
        let has_grown = recovered && (self.base.len() + 1..MOST_FAULTS).contains(&fired.len());
        let deepens = self.chance.random_bool(0.5) && has_grown && self.tries > WIDTH;
        if self.tries > 1 && !deepens {
            return;
        }
        let (sites, strikes) =
            (sites::of(history), Vec::from_iter(sites::strikes(history).map(|(seq, _)| seq)));
        let (subject, seed) = (&self.ground.blank.subject, self.chance.random());
        let (mut recovery, mut onward, mut distance) = (Race::default(), Race::default(), 0.0);
        for (site, succession) in sites.iter().zip(successions(&sites)) {
            // A request's fault is recorded just after it, and an event's just before.
            let is_struck = succession.is_some() && strikes.contains(&(site.seq + 1));
            if is_struck || strikes.first().is_none_or(|first| site.seq < *first) {
                continue;
            }
            let mut chance = site_generator(seed, &subject.task, site);
            let steps = steps(site, history, subject, &mut chance);
            if succession.is_some_and(|succession| !self.ground.usual.contains(&succession)) {
                distance += 1.0;
                recovery.enter(steps, 1.0 / distance, &mut chance);
            } else {
                onward.enter(steps, site_promise(site), &mut chance);
            }
        }
        (self.base, self.tries, self.recovery, self.onward) = (fired, 1, recovery.order(), onward.order());
    }
}

/// For each site that is a request: the request before it, and itself.
fn successions(sites: &[Site<'_>]) -> Vec<Option<(String, String)>> {
    let mut last = String::new();
    let mut follow =
        |site: &Site<'_>| (std::mem::replace(&mut last, site.likeness.clone()), site.likeness.clone());
    sites.iter().map(|site| (site.point.boundary == Boundary::Request).then(|| follow(site))).collect()
}

/// Merges the steps of many sites into one order. Each site takes its turns at even intervals, as
/// short as its weight is great. Independent draws would leave a good site out too often.
#[derive(Default)]
struct Race(Vec<(f64, Step)>);

impl Race {
    fn enter(&mut self, steps: Vec<Step>, weight: f64, chance: &mut ChaCha8Rng) {
        let start: f64 = chance.random();
        self.0
            .extend(steps.into_iter().enumerate().map(|(turn, step)| ((start + turn as f64) / weight, step)));
    }

    fn order(mut self) -> Vec<Step> {
        self.0.sort_by(|a, b| a.0.total_cmp(&b.0));
        self.0.into_iter().map(|(_, step)| step).collect()
    }
}

/// A file name that says what went wrong, and that no other scenario has.
pub fn name(outcome: &str, scenario: &Scenario) -> String {
    let kinds: Vec<String> = scenario.faults.iter().map(|fault| fault.kind.to_string()).collect();
    let digest = reports::digest(scenario.to_toml().as_bytes());
    format!("{outcome}-after-{}-{}", kinds.join("-and-"), &digest[digest.len() - 6..])
}

/// The steps that struck, in the order in which they did.
pub fn fired(steps: &[Step], history: &History) -> Vec<Step> {
    let mut seen = HashSet::new();
    sites::strikes(history)
        .filter(|(_, index)| seen.insert(*index))
        .map(|(_, index)| steps[index].clone())
        .collect()
}

/// The ways to break `site`, drawn one after another, each as likely as its promise.
fn steps(site: &Site<'_>, history: &History, subject: &Subject, chance: &mut ChaCha8Rng) -> Vec<Step> {
    let mut drawn = Race::default();
    for each in breaks::at(site, history, subject).into_iter().filter(|each| each.obstacle.is_none()) {
        let arrival = -(1.0 - chance.random::<f64>()).ln() / promise(&each.fault, site);
        let label = format!("{} at {}", each.name, site.label);
        drawn.0.push((arrival, Step { label, fault: each.fault }));
    }
    drawn.order()
}

/// Bugs gather where state changes hands.
fn site_promise(site: &Site<'_>) -> f64 {
    match (site.point.boundary, site.point.roles.is_empty()) {
        _ if site.point.plays(Role::Effect) => 12.0,
        (Boundary::Request, false) if site.is_write() => 4.0,
        (Boundary::Request, _) if site.is_write() => 2.0,
        (Boundary::Event, _) if site.point.plays(Role::Call) => 4.0,
        (Boundary::Event, true) => 0.2,
        _ => 1.0,
    }
}

/// Faults that leave an application in doubt send it down the paths that are least tested. Those
/// that it need not notice lead nowhere new.
fn promise(fault: &Fault, site: &Site<'_>) -> f64 {
    match fault.kind {
        Kind::Delay | Kind::Keepalive | Kind::Redeliver | Kind::Stall | Kind::Chatter => 0.1,
        Kind::LoseAck => 4.0,
        Kind::ResetStream | Kind::EndStream => 3.0,
        Kind::KillApp if site.is_write() || site.point.boundary == Boundary::Event => 3.0,
        // An SDK repeats a read by itself, so only a lasting failure gets through to the application.
        Kind::Error if fault.times == Times::Always && !site.is_write() => 2.0,
        Kind::Error | Kind::FailTurn if fault.applied || !site.is_write() => 1.0,
        _ => 0.5,
    }
}

/// Each site has its own, so that a request which overtakes an event changes no other site's draws.
fn site_generator(seed: u64, task: &str, site: &Site<'_>) -> ChaCha8Rng {
    generator(seed, &format!("{task}/{}", site.label))
}

fn generator(seed: u64, name: &str) -> ChaCha8Rng {
    ChaCha8Rng::from_seed(Sha256::digest(format!("{seed}/{name}")).into())
}
