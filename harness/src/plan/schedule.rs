//! Seeded schedules of several faults. A walk opens with one fault, sees how the application
//! recovers, and aims the next faults at that recovery.
//!
//! Walks share nothing but the seed, so they can be made in any order and on any machine.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use scenarios::fault::{Family, Fault, Kind, Times};
use scenarios::history::{History, Seq};
use scenarios::point::Boundary;
use scenarios::scenario::Scenario;
use sha2::{Digest, Sha256};

use super::sites::{self, Site};
use super::{Planned, breaks};
use crate::campaign::Subject;

/// The runs of one walk.
pub const WALK_LENGTH: usize = 5;
/// The scenario name of a schedule as it was drawn.
pub const UNSHRUNK: &str = "schedule";
const MOST_FAULTS: usize = 5;
/// How much likelier a point is to be chosen when the baseline has none like it.
const NOVELTY: f64 = 4.0;
/// The same for the request that follows a fault. It fades with each request after that.
const NEARNESS: f64 = 4.0;

#[derive(Clone)]
pub struct Step {
    pub fault: Fault,
    /// The fault and its point, for people.
    pub label: String,
    seq: Seq,
}

/// What all the walks on one task start from.
pub struct Ground {
    blank: Planned,
    seed: u64,
    /// How many sites of each likeness the baseline has.
    usual: HashMap<String, usize>,
    /// The baseline's faults, the most promising ones early.
    openings: Vec<Step>,
}

impl Ground {
    /// None if no fault has a meaning anywhere in the baseline.
    pub fn new(subject: &Subject, baseline: &History, seed: u64) -> Option<Self> {
        let facts = Some(Arc::new(reports::baseline_facts(baseline)));
        let sites = sites::of(baseline);
        let steps = sites.iter().flat_map(|site| steps(site, 1.0, baseline, subject)).collect();
        let openings = shuffled(steps, &mut generator(seed, &subject.task));
        (!openings.is_empty()).then(|| Self {
            blank: Planned { baseline: facts, ..Planned::baseline(subject.clone()) },
            seed,
            usual: sites.into_iter().map(|site| (site.likeness, site.ordinal)).collect(),
            openings,
        })
    }

    pub fn walk(&self, number: usize) -> Walk<'_> {
        let opening = self.openings[number % self.openings.len()].clone();
        let chance = generator(self.seed, &format!("{}/{number}", self.blank.subject.task));
        Walk { ground: self, chance, base: vec![opening], next: Vec::new(), tried: HashSet::new() }
    }

    /// The run of a schedule. Its later faults may miss, since each changes what follows it.
    pub fn planned(&self, steps: &[Step]) -> Planned {
        let faults =
            steps.iter().enumerate().map(|(index, step)| Fault { optional: index > 0, ..step.fault.clone() });
        let point = steps.iter().map(|step| step.label.as_str()).collect::<Vec<_>>().join(", then ");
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
    /// What could follow them, in the order in which it will be tried.
    next: Vec<Step>,
    tried: HashSet<String>,
}

impl Walk<'_> {
    /// The base and up to two more faults. Each pair among them is then put to the test at once.
    pub fn propose(&mut self) -> Option<Vec<Step>> {
        if self.tried.insert(String::new()) {
            return Some(self.base.clone());
        }
        let mut more: Vec<Step> = Vec::new();
        while more.len() < 2.min(MOST_FAULTS - self.base.len()) {
            let is_apart = |step: &Step| more.iter().all(|other| other.seq != step.seq);
            let Some(place) = self.next.iter().position(is_apart) else { break };
            more.push(self.next.remove(place));
        }
        more.sort_by_key(|step| step.seq);
        self.tried.extend(more.iter().map(|step| step.label.clone()));
        (!more.is_empty()).then(|| [self.base.clone(), more].concat())
    }

    /// Takes in how a proposal played out, short of a violation. Half of the schedules that the
    /// application recovered from become the base, so that a walk goes both wide and deep.
    pub fn observe(&mut self, steps: &[Step], history: &History, recovered: bool) {
        let fired = fired(steps, history);
        let deepens = self.chance.random_bool(0.5) && recovered && (1..MOST_FAULTS).contains(&fired.len());
        if steps.len() > 1 && !deepens {
            return;
        }
        let strikes: Vec<Seq> = sites::strikes(history).map(|(seq, _)| seq).collect();
        let (mut steps, mut requests_since, mut struck) = (Vec::new(), 0, 0);
        for site in sites::of(history) {
            let struck_by_now = strikes.partition_point(|strike| *strike < site.seq);
            if struck_by_now > struck {
                (struck, requests_since) = (struck_by_now, 0);
            }
            let is_novel = site.ordinal > self.ground.usual.get(&site.likeness).copied().unwrap_or(0);
            let weight =
                if is_novel { NOVELTY } else { 1.0 } * (1.0 + NEARNESS / f64::from(1 + requests_since));
            requests_since += u32::from(site.point.boundary == Boundary::Request);
            // A request's fault is recorded just after it, and an event's just before.
            let is_struck = strikes.contains(&(site.seq + 1)) && site.point.boundary == Boundary::Request;
            if struck > 0 && !is_struck {
                steps.extend(self::steps(&site, weight, history, &self.ground.blank.subject));
            }
        }
        steps.retain(|(step, _)| !self.tried.contains(&step.label));
        (self.base, self.next) = (fired, shuffled(steps, &mut self.chance));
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

/// The ways to break `site`, which share `weight` times the site's own promise.
fn steps(site: &Site<'_>, weight: f64, history: &History, subject: &Subject) -> Vec<(Step, f64)> {
    let mut breaks = breaks::at(site, history, subject);
    breaks.retain(|each| each.obstacle.is_none());
    let share = weight * site_promise(site) / breaks.iter().map(|each| promise(&each.fault)).sum::<f64>();
    let step = |each: breaks::Break| {
        let weight = share * promise(&each.fault);
        (Step { label: format!("{} at {}", each.name, site.label), fault: each.fault, seq: site.seq }, weight)
    };
    breaks.into_iter().map(step).collect()
}

/// Bugs gather where state changes hands.
fn site_promise(site: &Site<'_>) -> f64 {
    match (site.point.boundary, site.point.roles.is_empty()) {
        (Boundary::Request, false) if site.is_write() => 6.0,
        (Boundary::Request, _) if site.is_write() => 3.0,
        (Boundary::Event, true) => 0.2,
        _ => 1.5,
    }
}

/// Faults that leave an application in doubt send it down the paths that are least tested. Those
/// that it need not notice, or cannot get past, lead nowhere new.
fn promise(fault: &Fault) -> f64 {
    match fault.kind {
        _ if fault.times == Times::Always => 0.2,
        Kind::Delay | Kind::Keepalive | Kind::Redeliver | Kind::Stall => 0.2,
        Kind::LoseAck | Kind::KillApp => 3.0,
        Kind::ResetStream | Kind::EndStream | Kind::FailTurn => 2.0,
        kind if kind.family() == Family::Request => 0.7,
        _ => 1.0,
    }
}

fn generator(seed: u64, name: &str) -> ChaCha8Rng {
    ChaCha8Rng::from_seed(Sha256::digest(format!("{seed}/{name}")).into())
}

/// In the order of drawing without replacement, each as likely as its weight.
fn shuffled(steps: Vec<(Step, f64)>, chance: &mut ChaCha8Rng) -> Vec<Step> {
    let arrival = |(step, weight): (Step, f64)| (-(1.0 - chance.random::<f64>()).ln() / weight, step);
    let mut race: Vec<(f64, Step)> = steps.into_iter().map(arrival).collect();
    race.sort_by(|a, b| a.0.total_cmp(&b.0));
    race.into_iter().map(|(_, step)| step).collect()
}
