use scenarios::history::TurnStatus;

use crate::model::Delta;

/// An event of a generation that is decided and has not happened yet. Those about an item mean the open one.
pub(crate) enum PendingEvent {
    Created,
    Queued,
    InProgress,
    ItemAdded,
    PartAdded,
    Delta(Delta),
    TextDone,
    PartDone,
    Compacting,
    McpStarted,
    /// The provider sends its request to the server, which no event shows.
    McpRequested,
    McpEnded,
    ItemDone,
    /// Comes before the end of a failed turn.
    Error,
    Ended(TurnStatus),
}
