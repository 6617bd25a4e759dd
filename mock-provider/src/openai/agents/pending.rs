//! The events of a session that are decided and have not happened yet.

use scenarios::history::{Call, TurnStatus};

use super::compute::ComputeStatus;
use super::events;
use crate::model::Delta;

/// Numbers are indexes among the session's turns, items or subagents.
pub(super) enum PendingEvent {
    Created,
    Environment(ComputeStatus),
    ComputeRequested,
    TurnCreated(usize),
    InputAdded(usize),
    InProgress,
    TurnInProgress(usize),
    Output(OutputEvent),
    McpCallAdded(Call),
    RequiresAction,
    CommandOutput {
        path: String,
        text: String,
    },
    /// One step of a subagent's own, which no event shows.
    SubagentWorks(usize),
    /// A subagent's terminal event, which only a fault puts on the root's stream.
    SubagentEnded(usize),
    ItemDone(usize),
    Error(usize),
    TurnEnded(usize, TurnStatus),
    Idle,
    /// An `idle` that ends no turn.
    IdleWithoutTurn,
}

/// The model's output that needs nothing from outside the provider.
pub(super) enum OutputEvent {
    /// `last` is the turn's answer.
    MessageAdded {
        last: bool,
    },
    Text(TextStep),
    MessageDone,
    CallAdded(Call),
    CommandAdded {
        path: String,
    },
    CommandDone {
        path: String,
    },
    Subagent(usize, SubagentStep),
    /// A subagent beyond the cap.
    SpawnRefused,
    /// The end of whichever item is open.
    OpenItemDone,
}

pub(super) enum TextStep {
    PartAdded,
    Delta { delta: Delta, last: bool },
    TextDone,
    PartDone,
}

/// What the root's stream shows of a subagent, in the order in which it happens.
#[derive(Clone, Copy)]
pub(super) enum SubagentStep {
    Create,
    /// The real service announces a subagent twice, the second time with its instructions.
    Opened {
        with_instructions: bool,
    },
    Wait,
    Report,
    Close,
    Closed,
}

impl PendingEvent {
    /// Absent if it is no fault point.
    pub fn name(&self) -> Option<&'static str> {
        Some(match self {
            Self::SubagentWorks(_) | Self::SubagentEnded(_) => return None,
            Self::Created => events::CREATED,
            Self::Environment(status) => events::environment_changed(*status),
            Self::TurnCreated(_) => "agent.session.turn.created",
            Self::InProgress => events::IN_PROGRESS,
            Self::TurnInProgress(_) => "agent.session.turn.in_progress",
            Self::Output(event) => event.name(),
            Self::InputAdded(_) | Self::McpCallAdded(_) => events::ITEM_ADDED,
            Self::CommandOutput { .. } => "agent.output.command_execution_output.delta",
            Self::ItemDone(_) => events::ITEM_DONE,
            Self::ComputeRequested | Self::RequiresAction => events::REQUIRES_ACTION,
            Self::Error(_) => "error",
            Self::TurnEnded(_, status) => events::turn_ended(*status),
            Self::Idle | Self::IdleWithoutTurn => events::IDLE,
        })
    }

    /// Whether the event is still sent when `turn` ends early.
    pub fn survives_end_of(&self, turn: usize) -> bool {
        match self {
            Self::Created
            | Self::Environment(_)
            | Self::TurnCreated(_)
            | Self::InputAdded(_)
            | Self::ItemDone(_)
            | Self::IdleWithoutTurn
            | Self::Idle => true,
            Self::Error(other) | Self::TurnEnded(other, _) => *other != turn,
            _ => false,
        }
    }
}

impl OutputEvent {
    fn name(&self) -> &'static str {
        match self {
            Self::Subagent(_, SubagentStep::Opened { .. }) => "agent.session.subagent.created",
            Self::Subagent(_, SubagentStep::Closed) => "agent.session.subagent.closed",
            Self::Subagent(..)
            | Self::MessageAdded { .. }
            | Self::CallAdded(_)
            | Self::SpawnRefused
            | Self::CommandAdded { .. } => events::ITEM_ADDED,
            Self::Text(TextStep::PartAdded) => "agent.session.turn.content_part.added",
            Self::Text(TextStep::Delta { .. }) => "agent.session.turn.output_text.delta",
            Self::Text(TextStep::TextDone) => "agent.session.turn.output_text.done",
            Self::Text(TextStep::PartDone) => "agent.session.turn.content_part.done",
            Self::OpenItemDone | Self::MessageDone | Self::CommandDone { .. } => events::ITEM_DONE,
        }
    }
}

impl From<OutputEvent> for PendingEvent {
    fn from(event: OutputEvent) -> Self {
        Self::Output(event)
    }
}
