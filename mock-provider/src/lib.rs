//! A stateful mock of managed-agent APIs, with faults under control.
//!
//! [`Provider`] is a state machine without I/O. [`Drill`] puts one behind real sockets, together
//! with any [`Backend`] that should share its faults and its history.
//!
//! A Rust test suite needs only [`Mock`]. The other items are internal to faultdrill, and not stable.

mod agents;
mod chat;
mod drill;
mod fault_layer;
mod foundry;
mod generation;
mod http_message;
mod ids;
mod injector;
mod mcp;
mod mock;
mod model;
mod paging;
mod provider;
mod recent;
mod refusals;
mod responses;
mod sandbox;
mod stage;
mod webhooks;
mod wire;

pub use agents::Order;
pub use drill::{Director, Drill};
pub use fault_layer::{Backend, Label};
pub use http_message::{Answer, Exchange, Incoming};
pub use injector::points_of;
pub use mcp::{McpCall, McpRequest, McpResult};
pub use mock::{Mock, refuse_unservable};
pub use model::example_of;
pub use provider::{Handled, Provider};
pub use stage::{Ending, Output, Wake};
pub use wire::{Listener, authority_certificate};
