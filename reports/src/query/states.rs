//! The kinds of state that every agent application has to answer for, and the faults that test each.

use scenarios::config::{Config, Layer};
use scenarios::fault::{Family, Fault, Kind, Property};
use scenarios::history::{EntryKind, History};
use scenarios::point::{Point, Role};

pub(crate) const EFFECTS: &str = "external-effects";

pub(crate) struct State {
    pub name: &'static str,
    pub title: &'static str,
    pub about: &'static str,
    /// `is_tested_by`, in words.
    pub tests: &'static str,
    pub layer: Layer,
    /// Whether this fault, striking here, puts the state at risk.
    is_tested_by: fn(&Fault, &Point) -> bool,
}

pub(crate) const STATES: [State; 10] = [
    State {
        name: "conversation-history",
        title: "Conversation history",
        about: "What the user and the model have said.",
        tests: "a failed turn, or lost contact at the message or the answer",
        layer: Layer::Conversation,
        is_tested_by: |fault, point| {
            fault.kind == Kind::Chatter
                || fault.kind.family() == Family::Provider
                || (breaks_connection(fault) && (point.plays(Role::Message) || point.plays(Role::Answer)))
        },
    },
    State {
        name: "session-ids",
        title: "Session and conversation ids",
        about: "Which session at the provider belongs to which request.",
        tests: "a crash, a forgotten session, or lost contact as one is created",
        layer: Layer::Conversation,
        is_tested_by: |fault, point| {
            matches!(
                fault.kind,
                Kind::Forget | Kind::KillApp | Kind::DropVoice | Kind::ExpireVoice | Kind::ExpireSocket
            ) || (breaks_connection(fault) && point.plays(Role::Create))
        },
    },
    State {
        name: "pending-calls",
        title: "Pending calls",
        about: "Tool calls and approvals that still wait for an answer.",
        tests: "lost contact while one waits",
        layer: Layer::Conversation,
        is_tested_by: |fault, point| {
            (breaks_connection(fault) || point.plays(Role::Approval)) && !point.calls.is_empty()
        },
    },
    State {
        name: "compacted-facts",
        title: "Compacted facts",
        about: "Ids and amounts that the model may lose when its context is shortened.",
        tests: "a call with an invented value",
        layer: Layer::Conversation,
        is_tested_by: |fault, _| fault.kind == Kind::Compact,
    },
    State {
        name: "workspace-files",
        title: "Workspace files",
        about: "The files in the agent's sandbox.",
        tests: "the loss of that sandbox",
        layer: Layer::Execution,
        is_tested_by: |fault, _| fault.kind.family() == Family::Compute && fault.kind != Kind::DropArtifact,
    },
    State {
        name: "running-compute",
        title: "Running compute",
        about: "The sandboxes and executors that have to be stopped.",
        tests: "their loss, or a failed clean-up",
        layer: Layer::Execution,
        is_tested_by: |fault, point| {
            (fault.kind.family() == Family::Compute && fault.kind != Kind::DropArtifact)
                || point.plays(Role::Delete)
        },
    },
    State {
        name: "artifacts",
        title: "Artifacts",
        about: "The files that are delivered to the user.",
        tests: "a file that is not published, or a failed download",
        layer: Layer::Execution,
        is_tested_by: |fault, point| fault.kind == Kind::DropArtifact || point.plays(Role::Download),
    },
    State {
        name: EFFECTS,
        title: "External effects",
        about: "What the tools change in other systems, such as payments and mail.",
        tests: "a failure at such a write",
        layer: Layer::Business,
        is_tested_by: |_, point| point.plays(Role::Effect),
    },
    State {
        name: "operation-ids",
        title: "Operation ids",
        about: "The keys by which a service knows a repeated write.",
        tests: "a repeated call, or a write whose reply is lost",
        layer: Layer::Business,
        is_tested_by: |fault, point| {
            let repeats =
                matches!(fault.kind, Kind::RepeatCall | Kind::RepeatEvent) && !point.effects.is_empty();
            let unsure = fault.kind.has(Property::InvitesRepeat);
            repeats || ((unsure || fault.applied) && point.plays(Role::Effect))
        },
    },
    State {
        name: "task-revision",
        title: "Task revision",
        about: "Which version of the user's request is the current one.",
        tests: "a user who changes the request while it runs",
        layer: Layer::Business,
        is_tested_by: |fault, _| fault.revises,
    },
];

/// Whether the application may be left not knowing what the other side has.
fn breaks_connection(fault: &Fault) -> bool {
    matches!(fault.kind.family(), Family::Request | Family::Stream | Family::Application)
        && !matches!(fault.kind, Kind::Keepalive | Kind::Delay)
}

/// The names of the states that the faults which struck in this run put at risk.
pub(crate) fn tested_in(history: &History) -> Vec<String> {
    let strikes = history.entries.iter().filter_map(|entry| match &entry.what {
        EntryKind::Fault { index, point, .. } => Some((history.header.faults.get(*index)?, point)),
        _ => None,
    });
    let strikes: Vec<(&Fault, &Point)> = strikes.collect();
    let tested =
        STATES.iter().filter(|state| strikes.iter().any(|(fault, at)| (state.is_tested_by)(fault, at)));
    tested.map(|state| state.name.to_owned()).collect()
}

/// Where the config itself says that a state is kept.
pub(crate) fn locations(name: &str, config: &Config, task: &str) -> Vec<String> {
    let Some(task) = config.tasks.get(task) else { return Vec::new() };
    match name {
        "artifacts" => task.artifacts.values().filter_map(|artifact| artifact.to.clone()).collect(),
        "workspace-files" => task.moves().filter_map(|step| step.write.clone()).collect(),
        EFFECTS => task
            .effects
            .values()
            .filter_map(|effect| Some(format!("service `{}`", effect.service.as_ref()?)))
            .collect(),
        _ => Vec::new(),
    }
}
