//! A stateful mock of managed-agent APIs, with faults under control, for a Rust test suite.
//!
//! [`Mock`] is all that this crate promises. The items that its documentation hides are there for
//! faultdrill's own crates, and may change in any release.

mod agents;
mod chat;
mod drill;
mod foundry;
mod generation;
mod http_message;
mod ids;
mod injector;
mod mcp;
mod mock;
mod model;
mod paging;
mod protocol;
mod provider;
mod recent;
mod refusals;
mod responses;
mod sandbox;
mod stage;
mod stateless;
mod wire;

pub use mock::Mock;
#[doc(hidden)]
pub use {
    agents::Order,
    drill::{Backend, Director, Drill},
    http_message::{Answer, Exchange, Incoming},
    injector::points_of,
    mcp::{McpCall, McpRequest, McpResult},
    mock::refuse_unservable,
    model::example_of,
    protocol::{Handled, Label},
    provider::Provider,
    stage::{Ending, Output, Wake},
    wire::{Listener, authority_certificate},
};
