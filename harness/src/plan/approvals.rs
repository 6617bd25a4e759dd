//! Where the faults around an approval or a changed fact strike, and what a config must have for them.

use scenarios::config::{Config, Task};
use scenarios::fault::{Fault, Kind};
use scenarios::history::History;
use scenarios::point::{Point, Role};

use crate::project::Subject;

/// A role alone would also select the calls that `meanwhile` has nothing to do with.
pub fn narrow(fault: &mut Fault, subject: &Subject) {
    let (task, at) = (&subject.project.config.tasks[&subject.task], &mut fault.at);
    let is_at_a_call = at.role.iter().any(|role| [Role::Call, Role::Approval].contains(role));
    if fault.kind == Kind::Meanwhile && at.call.is_none() && is_at_a_call {
        at.call = task.tool_after_meanwhile().map(str::to_owned);
    }
}

/// A second copy of an approval is sent only at the writes of effects with `needs_approval`.
pub fn is_worth_a_run(fault: &Fault, point: &Point, baseline: &History) -> bool {
    let task = &baseline.header.config.tasks[&baseline.header.task];
    fault.kind != Kind::Approve
        || !point.plays(Role::Effect)
        || task.approved_effects().any(|(name, _)| point.effects.contains(name))
}

/// Whether [`missing`] says all that `fault` needs.
pub fn concern(fault: &Fault) -> bool {
    match fault.kind {
        Kind::Decline | Kind::Approve | Kind::Meanwhile => true,
        Kind::KillApp => *fault.at.role == [Role::Approval],
        Kind::Error => *fault.at.role == [Role::Approved],
        _ => false,
    }
}

pub fn missing(fault: &Fault, subject: &Subject) -> Option<&'static str> {
    let config = &subject.project.config;
    lack(fault, config, &config.tasks[&subject.task])
}

/// With no point, the config is still the likeliest reason.
pub fn no_point(fault: &Fault, baseline: &History) -> Option<&'static str> {
    let header = &baseline.header;
    let is_by_role = !fault.at.role.is_empty() && fault.kind != Kind::KillApp;
    lack(fault, &header.config, &header.config.tasks[&header.task]).filter(|_| concern(fault) && is_by_role)
}

fn lack(fault: &Fault, config: &Config, task: &Task) -> Option<&'static str> {
    let app = &config.app;
    let needs = |has: bool, missing| (!has).then_some(missing);
    let approves = needs(app.approve.is_some(), Role::Approval.absence()).or(needs(
        task.approved_effects().next().is_some(),
        "no effect needs an approval; give one `needs_approval = true`",
    ));
    match fault.kind {
        // A changed fact matters only to an effect, so that comes first.
        Kind::Meanwhile if task.meanwhile.is_none() && task.effects.is_empty() => {
            Some(Role::Effect.absence())
        }
        Kind::Meanwhile => {
            needs(task.meanwhile.is_some(), "only you know what could change; give the task a `meanwhile`")
        }
        Kind::Decline => approves.or(needs(
            app.decline.is_some(),
            "only you know how an approver says no; add `decline` to [app]",
        )),
        Kind::Approve => approves.or_else(|| unentitled(fault.user.as_ref()?, config)),
        Kind::Error => approves.or(needs(
            app.approval_attempts() > 1,
            "the approval would not be sent again; raise `attempts` in [app]",
        )),
        _ => None,
    }
}

/// What it takes for the application to know that `user` may not approve.
fn unentitled(user: &str, config: &Config) -> Option<&'static str> {
    let app = &config.app;
    let Some(approver) = &app.approver else {
        return Some("only you know who may approve; add `approver` to [app]");
    };
    let steps = || app.approve.iter().flat_map(|approve| &approve.0);
    let borrows_sign_in = app.run.0.iter().flat_map(|step| step.capture.keys()).any(|name| {
        steps().flat_map(|step| step.headers.values()).any(|value| value.contains(&format!("{{{name}}}")))
            && !steps().any(|step| step.capture.contains_key(name))
    });
    if user == approver || config.users.len() < 2 {
        Some("everyone may approve; add a user who is not the `approver` under [users]")
    } else if !app.names_the_approver() {
        Some("the application cannot tell who approves; pass {user} to `approve`")
    } else if borrows_sign_in && config.users.get_index_of(approver) == Some(0) {
        Some("another user would send the approver's own header; sign in as {user} within `approve`")
    } else {
        None
    }
}
