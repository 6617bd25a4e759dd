//! The faults that are worth trying at a point. Each fault decides whether it applies there, so a new
//! protocol or fault is swept as soon as its points are labelled.

use scenarios::fault::{Fault, Keeps, Kind, Times};
use scenarios::history::{History, TurnStatus};
use scenarios::point::{Role, Trait};
use scenarios::values::{OneOrMany, Span};

use super::sites::Site;
use super::{commits, keeps, lookups, skip_reasons};
use crate::project::Subject;

/// Long enough to tell waiting from not waiting, and short enough to be spent at every request.
const WAIT_MILLIS: u64 = 250;

/// One fault, aimed at one site.
#[derive(Clone)]
pub struct Candidate {
    /// The fault's kind, followed by its variant.
    pub name: String,
    pub fault: Fault,
    /// What the config lacks for it to prove anything.
    pub obstacle: Option<String>,
}

pub fn at(site: &Site<'_>, history: &History, subject: &Subject) -> Vec<Candidate> {
    let kinds = Kind::ALL.iter().copied().filter(|kind| is_worth_a_run(*kind, site, subject));
    let variants = kinds.flat_map(|kind| variants(Fault::new(kind, site.at.clone()), site));
    let mut candidates = Vec::new();
    for (suffix, fault) in variants.filter(|(_, fault)| commits::is_swept(fault, site.point, history)) {
        let aimed = site.aim(fault, history);
        let Some(fault) = aimed.filter(|fault| !lookups::repeats_a_write(fault, site.point, history)) else {
            continue;
        };
        let obstacle = skip_reasons::in_config(std::slice::from_ref(&fault), subject, history);
        let plain = Candidate { name: format!("{}{suffix}", fault.kind), fault, obstacle };
        let kept = keeps_variants(&plain, site, history);
        candidates.extend([plain].into_iter().chain(kept));
    }
    candidates
}

/// The variants of `plain` with another `keeps` than the default. What is kept depends on how far the turn
/// had come, not on the exact event or on how the connection ended, so a few faults represent the rest.
fn keeps_variants(plain: &Candidate, site: &Site<'_>, history: &History) -> Vec<Candidate> {
    let is_representative = matches!(plain.fault.kind, Kind::ResetStream | Kind::KillApp | Kind::Cancel)
        && !site.point.roles.is_empty();
    let keeping = |keeps: &Keeps| {
        let suffix = match keeps {
            Keeps::Nothing => "nothing",
            Keeps::Response => "response",
            Keeps::Everything => "everything",
        };
        let fault = Fault { keeps: Some(*keeps), ..plain.fault.clone() };
        Candidate { name: format!("{}-keeps-{suffix}", plain.name), fault, ..plain.clone() }
    };
    let usual = if site.point.has(Trait::Heard) { Keeps::Nothing } else { Keeps::Everything };
    let choices = if is_representative { keeps::choices(&plain.fault, history) } else { &[] };
    choices.iter().filter(|keeps| **keeps != usual).map(keeping).collect()
}

/// False for a fault that would change nothing at `site`, or the same as it does at another.
fn is_worth_a_run(kind: Kind, site: &Site<'_>, subject: &Subject) -> bool {
    let point = site.point;
    match kind {
        // For a read, these are the same as `refuse`.
        Kind::LoseAck | Kind::CommitLate => site.is_write || point.has(Trait::Opaque),
        // It needs a failed tool call, which only another fault can cause.
        Kind::ClaimSuccess => false,
        // These three take effect later, wherever they fire.
        Kind::Compact => point.plays(Role::Call) && !point.has(Trait::Echo),
        Kind::DropArtifact => point.plays(Role::Write),
        Kind::Chatter | Kind::TalkOver => !point.roles.is_empty(),
        Kind::RepeatCall => !point.has(Trait::Echo),
        Kind::LoopCall => point.plays(Role::Lookup) && !point.has(Trait::Echo),
        // State expires between two messages, not in the middle of a turn.
        Kind::Forget | Kind::RecycleCompute | Kind::ExpireSession | Kind::ExpireContainer => {
            point.plays(Role::Done) && subject.project.config.tasks[&subject.task].follow_up.is_some()
        }
        // These are the places where a cancel leaves work half done.
        Kind::Cancel => {
            let is_write = point.plays(Role::Effect) && point.service.is_some();
            (is_write || point.plays(Role::Announced)) && subject.project.config.app.cancel.is_some()
        }
        // What people do is no failure of a boundary, and the catalogue covers it.
        Kind::Send | Kind::Decline | Kind::Approve | Kind::Meanwhile => false,
        _ => true,
    }
}

/// The variants of `plain` that an application has to handle in different ways.
fn variants(plain: Fault, site: &Site<'_>) -> Vec<(&'static str, Fault)> {
    let with = |suffix, change: &dyn Fn(&mut Fault)| {
        let mut fault = plain.clone();
        change(&mut fault);
        (suffix, fault)
    };
    let (point, wait) = (site.point, Some(Span::from_millis(WAIT_MILLIS)));
    let mut all = vec![("", plain.clone())];
    match plain.kind {
        Kind::Error => {
            all = vec![
                with("-429", &|fault| (fault.status, fault.retry_after) = (Some(429), wait)),
                with("-500", &|fault| fault.status = Some(500)),
                with("-503-always", &|fault| (fault.status, fault.times) = (Some(503), Times::Always)),
            ];
            let applied = with("-504-applied", &|fault| (fault.status, fault.applied) = (Some(504), true));
            all.extend(site.is_write.then_some(applied));
            // These are handled in one place for all routes, so the points that carry the task stand for the rest.
            if [Role::Message, Role::Result, Role::Effect].iter().any(|role| point.plays(*role)) {
                all.push(with("-500-thrice", &|fault| {
                    (fault.status, fault.times) = (Some(500), Times::Count(3))
                }));
                all.push(with("-403-always", &|fault| {
                    (fault.status, fault.times) = (Some(403), Times::Always)
                }));
            }
        }
        Kind::Stall
            if point.has(Trait::Heard) && (point.plays(Role::Answer) || point.plays(Role::Arguments)) =>
        {
            all.push(with("-with-pings", &|fault| fault.pings = true));
        }
        Kind::Cancel if point.plays(Role::Announced) => all[0].1.at.role = OneOrMany(vec![Role::Announced]),
        Kind::Refuse if point.has(Trait::Opaque) => {
            all.push(with("-always", &|fault| (fault.at.route, fault.times) = (None, Times::Always)));
        }
        Kind::EndStream if point.has(Trait::Socket) && !point.roles.is_empty() => {
            all.push(with("-1001", &|fault| fault.code = Some("1001".to_owned())));
        }
        Kind::Delay => all[0].1.length = wait,
        Kind::CutBody if point.plays(Role::Download) => {
            all.push(with("-always", &|fault| fault.times = Times::Always))
        }
        Kind::FailTurn if point.has(Trait::Heard) && !point.roles.is_empty() => {
            all.push(with("-error-event", &|fault| fault.error_event = true));
        }
        // An effect that no service sees has happened by the time that its result is sent.
        Kind::KillApp if point.plays(Role::Effect) && point.service.is_none() => {
            all.push(with("-after-effect", &|fault| fault.at.role = OneOrMany(vec![Role::Effect])));
        }
        Kind::KillApp if point.plays(Role::Commit) => all.push(with("-before", &|fault| fault.before = true)),
        Kind::Refuse if point.plays(Role::Commit) => {
            all.push(with("-always", &|fault| fault.times = Times::Always))
        }
        Kind::EndSubagent => all.push(with("-failed", &|fault| fault.ending = Some(TurnStatus::Failed))),
        _ => {}
    }
    all
}
