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
    /// `last` is the turn's answer.
    MessageAdded {
        last: bool,
    },
    PartAdded,
    Delta {
        delta: Delta,
        last: bool,
    },
    TextDone,
    PartDone,
    MessageDone,
    CallAdded(Call),
    McpCallAdded(Call),
    RequiresAction,
    CommandAdded {
        path: String,
    },
    CommandOutput {
        path: String,
        text: String,
    },
    CommandDone {
        path: String,
    },
    Subagent(usize, SubagentStep),
    /// One step of a subagent's own, which no event shows.
    SubagentWorks(usize),
    /// A subagent's terminal event, which only a fault puts on the root's stream.
    SubagentEnded(usize),
    /// A subagent beyond the cap.
    SpawnRefused,
    /// The end of whichever item is open.
    OpenItemDone,
    ItemDone(usize),
    Error(usize),
    TurnEnded(usize, TurnStatus),
    Idle,
    /// An `idle` that ends no turn.
    IdleWithoutTurn,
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
            Self::Subagent(_, SubagentStep::Opened { .. }) => "agent.session.subagent.created",
            Self::Subagent(_, SubagentStep::Closed) => "agent.session.subagent.closed",
            Self::Subagent(..)
            | Self::InputAdded(_)
            | Self::MessageAdded { .. }
            | Self::CallAdded(_)
            | Self::McpCallAdded(_)
            | Self::SpawnRefused
            | Self::CommandAdded { .. } => events::ITEM_ADDED,
            Self::PartAdded => "agent.session.turn.content_part.added",
            Self::Delta { .. } => "agent.session.turn.output_text.delta",
            Self::TextDone => "agent.session.turn.output_text.done",
            Self::PartDone => "agent.session.turn.content_part.done",
            Self::CommandOutput { .. } => "agent.output.command_execution_output.delta",
            Self::OpenItemDone | Self::MessageDone | Self::CommandDone { .. } | Self::ItemDone(_) => {
                events::ITEM_DONE
            }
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
