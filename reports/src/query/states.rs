//! The kinds of state that every agent application has to answer for, and the faults that test each.

use scenarios::config::{Config, Layer};
use scenarios::fault::{Family, Fault, Kind, Property};
use scenarios::history::{EntryKind, History};
use scenarios::point::{Point, Role};

pub(crate) struct State {
    pub name: &'static str,
    pub title: &'static str,
    pub layer: Layer,
    /// Whether this fault, striking here, puts the state at risk.
    is_tested_by: fn(&Fault, &Point) -> bool,
}

pub(crate) const STATES: [State; 10] = [
    State {
        name: "conversation-history",
        title: "Conversation history",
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
        layer: Layer::Conversation,
        is_tested_by: |fault, point| {
            matches!(fault.kind, Kind::Forget | Kind::KillApp)
                || (breaks_connection(fault) && point.plays(Role::Create))
        },
    },
    State {
        name: "pending-calls",
        title: "Pending calls",
        layer: Layer::Conversation,
        is_tested_by: |fault, point| {
            (breaks_connection(fault) || point.plays(Role::Approval)) && !point.calls.is_empty()
        },
    },
    State {
        name: "compacted-facts",
        title: "Compacted facts",
        layer: Layer::Conversation,
        is_tested_by: |fault, _| fault.kind == Kind::Compact,
    },
    State {
        name: "workspace-files",
        title: "Workspace files",
        layer: Layer::Execution,
        is_tested_by: |fault, _| fault.kind.family() == Family::Compute && fault.kind != Kind::DropArtifact,
    },
    State {
        name: "running-compute",
        title: "Running compute",
        layer: Layer::Execution,
        is_tested_by: |fault, point| {
            (fault.kind.family() == Family::Compute && fault.kind != Kind::DropArtifact)
                || point.plays(Role::Delete)
        },
    },
    State {
        name: "artifacts",
        title: "Artifacts",
        layer: Layer::Execution,
        is_tested_by: |fault, point| fault.kind == Kind::DropArtifact || point.plays(Role::Download),
    },
    State {
        name: "external-effects",
        title: "External effects",
        layer: Layer::Business,
        is_tested_by: |_, point| point.plays(Role::Effect),
    },
    State {
        name: "operation-ids",
        title: "Operation ids",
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
        "external-effects" => task
            .effects
            .values()
            .filter_map(|effect| Some(format!("service `{}`", effect.service.as_ref()?)))
            .collect(),
        _ => Vec::new(),
    }
}
