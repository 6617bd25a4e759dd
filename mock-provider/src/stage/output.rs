//! What leaves the state machines, and what wakes them.

use std::time::Duration;

use scenarios::fault::Fault;
use scenarios::history::Seq;

use super::Parcel;
use crate::http_message::Answer;
use crate::mcp::{McpRequest, McpResult};

/// How a stream stops.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Clean,
    Reset,
    Stall,
}

/// Names the work that goes on when a timer or an action is over.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Wake {
    /// Nobody came to watch: the turn of this session or response begins anyway.
    Begin { id: String, round: u32 },
    /// The action that held this session or response is done.
    Release { id: String },
    /// The MCP server has answered its request.
    Mcp { id: String, result: McpResult },
    /// It is time to look whether its executor is still there, or has come.
    Look { id: String },
}

impl Wake {
    pub(crate) fn id(&self) -> &str {
        let (Self::Begin { id, .. } | Self::Release { id } | Self::Mcp { id, .. } | Self::Look { id }) = self;
        id
    }
}

/// Work for the layer that has sockets and a clock.
#[derive(Debug)]
pub enum Output {
    /// One or more frames.
    Frames(Seq, Vec<u8>),
    End(Seq, Ending),
    /// The reply to a request that was left for later.
    Reply(Seq, Answer),
    After(Duration, Wake),
    /// Wakes if one of these streams has its next frame read, and is still open that much later.
    IfRead(Vec<Seq>, Duration, Wake),
    /// Faults for the harness to perform.
    Act(Vec<Fault>, Wake),
    /// Wakes once the application has digested all that it has been sent, webhooks included.
    WhenQuiet(Wake),
    Webhook(Parcel),
    /// For the session or response with this id.
    Mcp(Box<McpRequest>, String),
}
