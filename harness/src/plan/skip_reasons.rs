//! Why a scenario is skipped, and what to add so that it runs.

use boundary::points_of;
use scenarios::fault::{Family, Fault, Kind};
use scenarios::history::{EntryKind, History};
use scenarios::point::{At, Point, Role, Trait};

use crate::project::Subject;

/// Why a run is not made.
#[derive(Clone)]
pub struct Skip {
    pub reason: String,
    /// The application does what the scenario is about, so more config would let it run.
    pub needs_config: bool,
}

impl Skip {
    pub fn for_config(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), needs_config: true }
    }

    fn inapplicable(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), needs_config: false }
    }
}

/// What the config lacks for the faults to prove anything.
pub fn in_config(faults: &[Fault], subject: &Subject, baseline: &History) -> Option<String> {
    let config = &subject.project.config;
    let task = &config.tasks[&subject.task];
    let has_key = |fault: &Fault| {
        let mut keys = task.effects.values().flat_map(|effect| effect.key.iter());
        keys.any(|key| fault.key.as_ref().is_none_or(|chosen| chosen == key))
    };
    let missing = |fault: &Fault| match fault.kind {
        Kind::Send => super::send_requirements::missing(fault, subject, baseline),
        Kind::Cancel if config.app.cancel.is_none() => {
            Some("only you know how a user cancels; add `cancel` to [app]")
        }
        _ if super::approvals::concern(fault) => super::approvals::missing(fault, subject),
        // A worker that is started again can be polled as before.
        Kind::KillApp
            if config.app.attempts() < 2 && (config.app.start.is_none() || config.app.poll.is_none()) =>
        {
            Some("a killed application needs a second attempt; pass {request} to `run`, or add `resume`")
        }
        Kind::Stall if config.app.deadline.is_none() && !config.app.skips() => {
            Some("only you know how long is too long; add `deadline` to [app]")
        }
        Kind::Stall if config.app.deadline.is_none() && baseline.ran_in_real_time().is_some() => {
            Some("the clock could not skip in the baseline; add `deadline` to [app]")
        }
        Kind::Forget if fault.at.role.contains(&Role::Done) && task.follow_up.is_none() => {
            Some("nothing is asked afterwards; give the task a `follow_up`")
        }
        Kind::Compact if !has_key(fault) => {
            Some("the model has no identifying argument to invent; give an effect a `tool` and a `key`")
        }
        kind if kind.ages_sessions() => {
            task.follow_up.is_none().then_some("nothing is asked afterwards; give the task a `follow_up`")
        }
        kind if kind.family() == Family::Compute && task.artifacts.is_empty() => {
            Some("no file is a deliverable; declare one under `artifacts`")
        }
        _ => None,
    };
    faults.iter().find_map(missing).map(str::to_owned)
}

/// Why the baseline has no point for these faults.
pub fn no_point(faults: &[Fault], baseline: &History) -> Skip {
    let Some(fault) = faults.iter().find(|fault| !fault.optional) else { return Skip::inapplicable("") };
    let at = &fault.at;
    if let Some(reason) = super::approvals::no_point(fault, baseline) {
        return lacking(reason, baseline);
    }
    if let Some(reason) = unused_transport(fault.kind, baseline) {
        return Skip::inapplicable(reason);
    }
    let points = points_of(fault, baseline.points());
    if points.iter().any(|point| super::lookups::repeats_a_write(fault, point, baseline)) {
        return Skip::for_config(
            "the call writes to a service; if that changes nothing, list it in the service's `reads`",
        );
    }
    if let usable @ 1.. = points.len() {
        return Skip::inapplicable(format!("the baseline has only {usable} of the points {at}"));
    }
    let mut selected = baseline.points().filter(|point| at.selects(point));
    if let Some(obstacle) = selected.find_map(|point| fault.obstacle(point)) {
        return Skip::inapplicable(obstacle);
    }
    let in_process = At { service: None, ..at.clone() };
    let only_role =
        *at == At { role: at.role.clone(), service: at.service.clone(), nth: at.nth, ..At::default() };
    match at.role.last() {
        Some(Role::Effect) if only_role && baseline.points().any(|point| in_process.selects(point)) => {
            Skip::for_config("no effect passes through that service; give one a `service` and a `route`")
        }
        Some(Role::Write)
            if baseline.entries.iter().any(|entry| matches!(entry.what, EntryKind::Mounted(_))) =>
        {
            Skip::inapplicable(
                "a hosted session on Foundry keeps its files apart from its compute, and publishes none",
            )
        }
        Some(Role::Lookup) if only_role && at.service.is_some() => {
            Skip::inapplicable("no tool reads from a service; route its lookups through a [services.NAME]")
        }
        None if at.route.as_ref().is_some_and(|route| route.to_string() == "TCP /*") => {
            Skip::inapplicable("the application uses no service with a `tcp://` upstream")
        }
        Some(role) if only_role => absence(role.absence(), baseline),
        _ => Skip::inapplicable(match nearest(at, baseline) {
            Some(point) => format!("the baseline has no point {at}; the nearest is {point}"),
            None => format!("the baseline has no point {at}"),
        }),
    }
}

/// No config gives an application a socket, so this comes before any advice on calls and effects.
fn unused_transport(kind: Kind, baseline: &History) -> Option<&'static str> {
    let lacks = |is_one: fn(&Point) -> bool| !baseline.points().any(is_one);
    match kind {
        Kind::ExpireSocket => lacks(|point| Kind::ExpireSocket.obstacle(point).is_none())
            .then_some("the application asks for no response on a WebSocket"),
        Kind::DropVoice | Kind::ExpireVoice | Kind::DropSideband | Kind::DropSpeech | Kind::TalkOver => {
            lacks(|point| point.has(Trait::Voice)).then_some("the application opens no voice session")
        }
        _ => None,
    }
}

/// The skip for a reason from [`in_config`], which may be that the application has nothing to configure.
pub fn lacking(reason: &str, baseline: &History) -> Skip {
    let is_absence = [Role::Approval, Role::Effect].iter().any(|role| role.absence() == reason);
    if is_absence { absence(reason, baseline) } else { Skip::for_config(reason) }
}

/// The lack of a point is one of config only where the baseline shows that the application has the means for it.
fn absence(reason: &str, baseline: &History) -> Skip {
    let is = |roles: &[Role]| roles.iter().any(|role| role.absence() == reason);
    // A task may only answer or read, so a call or an effect in any task is enough.
    let tasks = || baseline.header.config.tasks.values();
    let has_tools = || {
        baseline.entries.iter().any(|entry| match &entry.what {
            EntryKind::Request(request) => {
                request.model.as_ref().is_some_and(|model| !model.tools.is_empty())
            }
            _ => false,
        })
    };
    let needs_config = is(&[Role::Answer])
        || (is(&[Role::Effect]) && has_tools() && tasks().all(|task| task.effects.is_empty()))
        || (is(&[Role::Call, Role::Result])
            && has_tools()
            && tasks().flat_map(|task| task.moves()).all(|step| step.call.is_none()));
    Skip { reason: reason.to_owned(), needs_config }
}

/// The baseline's point whose name is most like the route, event or webhook in `at`.
fn nearest<'a>(at: &At, baseline: &'a History) -> Option<&'a Point> {
    let wanted = at.route.as_ref().map(ToString::to_string).or(at.event.clone()).or(at.webhook.clone())?;
    let likeness = |point: &&Point| {
        let of = |name: &str| strsim::normalized_damerau_levenshtein(&wanted, name);
        of(&point.name).max(of(point.short_name()))
    };
    baseline.points().reduce(|best, point| if likeness(&point) > likeness(&best) { point } else { best })
}
