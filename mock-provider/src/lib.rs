//! A stateful mock of managed-agent APIs, with faults under control, for a Rust test suite.
//!
//! [`Mock`] is all that this crate promises. The items that its documentation hides are there for
//! faultdrill's own crates, and may change in any release.

mod context;
mod form;
mod json;
mod mcp;
mod mock;
mod model;
mod protocol;
mod provider;
mod saved;
mod server;
mod store;
mod task;
mod turn;
mod vendor;
mod voice;
mod webhook;

macro_rules! vendors {
    ($($module:ident::$vendor:ident,)*) => {
        $(mod $module;)*
        const VENDORS: &[&dyn vendor::Vendor] = &[$(&$module::$vendor,)*];
    };
}

// The first one also answers the paths that none of them owns.
vendors! {
    openai::OpenAi,
    azure::Azure,
    anthropic::Anthropic,
    gemini::Gemini,
}

pub use mock::Mock;
#[doc(hidden)]
pub use {
    mcp::{McpCall, McpError, McpOutput, McpRequest, McpResult, McpTool},
    mock::{Unservable, refuse_unservable},
    model::example_of,
    openai::Order,
    provider::Provider,
    saved::{Choice, Documents, Saved, SavedRequest, SavedTurn, TranscriptError, count_values},
    server::{Callouts, McpEndpoint, ProviderServer, base_url, variables, withheld_variables},
    task::{Task, Wake, WakeReason},
    vendor::{AppSetup, Precedence, Variable},
    voice::Line,
};
