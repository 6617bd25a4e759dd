//! One run of the model for one request, as in Responses, Chat Completions and Invocations.
//!
//! A [`Generation`] plans the output, labels its points and performs the faults. A protocol's
//! [`EventFormat`] only names and writes the events.

mod event;
mod foreground;
mod format;
mod input;
mod item;
mod mcp;
mod planning;
mod state;

pub(crate) use event::PendingEvent;
pub(crate) use foreground::{Foreground, ForegroundFormat};
pub(crate) use format::{EventFormat, run};
pub(crate) use input::{Function, ModelInput, ToolChoice};
pub(crate) use item::{IdKind, ItemKind, ItemStatus, OutputItem};
pub(crate) use mcp::{McpItem, McpJob, McpRecord, McpState};
pub(crate) use state::{BYTES_PER_TOKEN, Generation, Mode};
