//! One run of the model for one request, as in Responses, Chat Completions and Invocations.
//!
//! A [`Generation`] plans the output, labels its points and performs the faults. A protocol's
//! [`EventFormat`] only names and writes the events.

mod call_kind;
mod citation;
mod event;
mod foreground;
mod format;
mod hosted;
mod input;
mod item;
mod mcp;
mod planning;
mod sandbox;
mod state;

pub(crate) use call_kind::CallKind;
pub(crate) use citation::{Citation, Source};
pub(crate) use event::PendingEvent;
pub(crate) use foreground::{Foreground, ForegroundFormat};
pub(crate) use format::{EventFormat, run};
pub(crate) use hosted::{HostedItem, HostedJob, HostedKind};
pub(crate) use input::{Function, ModelInput, ToolChoice, ToolKind};
pub(crate) use item::{IdKind, ItemKind, ItemStatus, NewId, OutputItem};
pub(crate) use mcp::{McpItem, McpJob, McpRecord, McpState};
pub(crate) use planning::Reasoning;
pub(crate) use sandbox::{Sandbox, written_by};
pub(crate) use state::{BYTES_PER_TOKEN, Failure, Generation, Mode, estimated_tokens};
