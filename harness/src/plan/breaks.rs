//! Every way to break a point. Whether a fault has a meaning there is the fault's to say, so a new
//! protocol or a new fault is swept as soon as it labels its points.

use scenarios::fault::{Family, Fault, Keeps, Kind, Times};
use scenarios::history::{History, TurnStatus};
use scenarios::point::{Role, Trait};
use scenarios::values::{OneOrMany, Span};

use super::sites::Site;
use super::{obstacles, outcomes};
use crate::project::Subject;

/// Long enough to tell waiting from not waiting, and short enough to be spent at every request.
const WAIT_MILLIS: u64 = 250;

/// One fault, aimed at one site.
#[derive(Clone)]
pub struct Break {
    /// The fault's kind, then what sets it apart from others of that kind.
    pub name: String,
    pub fault: Fault,
    /// What the config lacks for it to prove anything.
    pub obstacle: Option<String>,
}

pub fn at(site: &Site<'_>, history: &History, subject: &Subject) -> Vec<Break> {
    let kinds = Kind::ALL.iter().copied().filter(|kind| is_worth_a_run(*kind, site, subject));
    let variants = kinds.flat_map(|kind| variants(Fault::new(kind, site.at.clone()), site));
    let mut breaks = Vec::new();
    for (suffix, fault) in variants {
        let Some(fault) = site.aim(fault, history) else { continue };
        let obstacle = obstacles::in_config(std::slice::from_ref(&fault), subject);
        let plain = Break { name: format!("{}{suffix}", fault.kind), fault, obstacle };
        let kept = what_else_is_kept(&plain, site, history);
        breaks.extend([plain].into_iter().chain(kept));
    }
    breaks
}

/// What survives a response's connection, other than by default. That depends on how far the turn
/// had come, not on the very event or on how the connection ended.
fn what_else_is_kept(plain: &Break, site: &Site<'_>, history: &History) -> Vec<Break> {
    let stands_for_others =
        matches!(plain.fault.kind, Kind::ResetStream | Kind::KillApp) && !site.point.roles.is_empty();
    let keeping = |keeps: &Keeps| {
        let suffix = match keeps {
            Keeps::Nothing => "nothing",
            Keeps::Response => "response",
            Keeps::Everything => "everything",
        };
        let fault = Fault { keeps: Some(*keeps), ..plain.fault.clone() };
        Break { name: format!("{}-keeps-{suffix}", plain.name), fault, ..plain.clone() }
    };
    let usual = if site.point.has(Trait::Heard) { Keeps::Nothing } else { Keeps::Everything };
    let choices = if stands_for_others { outcomes::choices(&plain.fault, history) } else { &[] };
    choices.iter().filter(|keeps| **keeps != usual).map(keeping).collect()
}

/// Leaves out what would change nothing at `site`, or just what it changes at another.
fn is_worth_a_run(kind: Kind, site: &Site<'_>, subject: &Subject) -> bool {
    let point = site.point;
    match kind {
        // For a read, these are `refuse`.
        Kind::LoseAck | Kind::CommitLate => site.is_write(),
        // Alone, it finds no failed tool to lie about.
        Kind::ClaimSuccess => false,
        // These three take effect later, wherever they strike.
        Kind::Compact => point.plays(Role::Call) && !point.has(Trait::Echo),
        Kind::DropArtifact => point.plays(Role::Write),
        Kind::Chatter => !point.roles.is_empty(),
        Kind::RepeatCall => !point.has(Trait::Echo),
        // State expires between two messages, not in the middle of a turn.
        Kind::Forget | Kind::RecycleCompute | Kind::ExpireSession => {
            point.plays(Role::Done) && subject.project.config.tasks[&subject.task].follow_up.is_some()
        }
        // What users do is no failure of a boundary. The catalogue has it.
        _ => kind.family() != Family::User,
    }
}

/// The forms of `plain` that an application has to meet in different ways.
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
            all.extend(site.is_write().then_some(applied));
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
        Kind::EndSubagent => all.push(with("-failed", &|fault| fault.ending = Some(TurnStatus::Failed))),
        _ => {}
    }
    all
}
