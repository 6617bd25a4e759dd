//! Work that the state machines leave to the layer with sockets and a clock, and what wakes them after it.

use std::time::Duration;

use boundary::DueFault;
use scenarios::history::Seq;

use crate::mcp::{McpRequest, McpResult};
use crate::webhook::Webhook;

#[derive(Debug, Clone, PartialEq)]
pub struct Wake {
    /// The session or response that waits.
    pub id: String,
    pub reason: WakeReason,
}

#[derive(Debug, Clone, PartialEq)]
pub enum WakeReason {
    /// The application is watching the turn, which was held for the `round`th time.
    Watched {
        round: u32,
    },
    /// Nobody came to watch it in time.
    HoldExpired {
        round: u32,
    },
    /// What the turn was paused for is over.
    Resume,
    McpAnswered(McpResult),
    /// A timer of the protocol's own.
    Timer,
}

impl Wake {
    pub(crate) fn new(id: &str, reason: WakeReason) -> Self {
        Self { id: id.to_owned(), reason }
    }
}

pub enum Task {
    After(Duration, Wake),
    /// Wakes if one of these streams has its next frame read, and is still open that much later.
    WhenRead(Vec<Seq>, Duration, Wake),
    /// Wakes once the application has reacted to all that it was sent, webhooks included.
    WhenQuiet(Wake),
    /// Wakes once the harness has performed these faults.
    Perform(Vec<DueFault>, Wake),
    Webhook(Webhook),
    /// For the session or response with this id.
    Mcp(Box<McpRequest>, String),
}
