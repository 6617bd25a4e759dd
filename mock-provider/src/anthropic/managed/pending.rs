//! The events of a session that are decided and have not happened yet.

use scenarios::history::TurnStatus;

use super::call::OpenCall;
use crate::model::Delta;

pub(super) const RUNNING: &str = "session.status_running";
pub(super) const IDLE: &str = "session.status_idle";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum StopReason {
    EndTurn,
    RequiresAction,
    RetriesExhausted,
}

/// Numbers are places among the session's threads. The first is the primary one.
pub(super) enum PendingEvent {
    /// The queued input with this id is processed.
    Input {
        name: &'static str,
        id: String,
    },
    Running,
    Rescheduled,
    Usage,
    Idle(StopReason),
    ThreadRunning(usize),
    ThreadIdle(usize, StopReason),
    /// The model takes seconds in production, so what follows waits for the application to watch.
    AwaitWatcher,
    RequestStart,
    /// `follows_answer` makes it the answer's second point, where no preview has a halfway one.
    RequestEnd {
        failed: bool,
        follows_answer: bool,
    },
    /// `last` is the turn's answer.
    PreviewStart {
        id: String,
        last: bool,
    },
    PreviewDelta {
        id: String,
        delta: Delta,
        last: bool,
    },
    Message {
        thread: usize,
        id: String,
        text: String,
        last: bool,
        is_previewed: bool,
    },
    ToolUse(OpenCall),
    /// A result that the service gives.
    ToolResult {
        open: OpenCall,
        output: String,
        failed: bool,
    },
    ThreadCreated(usize),
    Delegated(usize),
    Reported(usize),
    Error {
        kind: String,
        is_retrying: bool,
    },
    /// The turn's open calls and subagents are closed, and then it ends.
    Abort(TurnStatus),
    TurnEnded(TurnStatus),
}

impl PendingEvent {
    /// The type of its event, on whichever thread that is.
    pub fn kind(&self) -> Option<&'static str> {
        Some(match self {
            Self::AwaitWatcher | Self::Abort(_) | Self::TurnEnded(_) => return None,
            Self::Input { name, .. } => name,
            Self::Running => RUNNING,
            Self::Rescheduled => "session.status_rescheduled",
            Self::Usage => "session.usage",
            Self::Idle(_) => IDLE,
            Self::ThreadRunning(_) => "session.thread_status_running",
            Self::ThreadIdle(..) => "session.thread_status_idle",
            Self::RequestStart => "span.model_request_start",
            Self::RequestEnd { .. } => "span.model_request_end",
            Self::PreviewStart { .. } => "event_start",
            Self::PreviewDelta { .. } => "event_delta",
            Self::Message { .. } => "agent.message",
            Self::ToolUse(open) => open.kind.use_event(),
            Self::ToolResult { open, .. } => open.kind.result_event().0,
            Self::ThreadCreated(_) => "session.thread_created",
            Self::Delegated(_) => "agent.thread_message_sent",
            Self::Reported(_) => "agent.thread_message_received",
            Self::Error { .. } => "session.error",
        })
    }

    /// The subagent whose own log gets it.
    pub fn subagent(&self) -> Option<usize> {
        match self {
            Self::ThreadRunning(thread) | Self::ThreadIdle(thread, _) | Self::Message { thread, .. } => {
                Some(*thread)
            }
            Self::ToolUse(open) | Self::ToolResult { open, .. } => Some(open.thread),
            _ => None,
        }
        .filter(|thread| *thread > 0)
    }

    pub fn is_on_main_stream(&self) -> bool {
        match self {
            Self::Message { thread, .. } => *thread == 0,
            Self::ToolUse(open) | Self::ToolResult { open, .. } => open.is_on_main_stream(),
            _ => true,
        }
    }

    pub fn is_preview(&self) -> bool {
        matches!(self, Self::PreviewStart { .. } | Self::PreviewDelta { .. })
    }

    /// Whether it still happens when the turn ends early.
    pub fn survives_end(&self) -> bool {
        matches!(self, Self::Input { .. } | Self::Running | Self::ThreadRunning(0) | Self::ToolResult { .. })
    }

    /// Whether it is part of telling the application which calls wait.
    pub fn asks_for_action(&self) -> bool {
        matches!(
            self,
            Self::ThreadIdle(_, StopReason::RequiresAction)
                | Self::Usage
                | Self::Idle(StopReason::RequiresAction)
        )
    }
}
