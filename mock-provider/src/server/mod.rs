//! The provider as an endpoint, with the sockets, timers and outgoing calls that its state machine lacks.

mod cors;
mod endpoint;
mod mcp;
mod tasks;
mod webhooks;

pub use endpoint::ProviderServer;
pub use mcp::McpEndpoint;
use scenarios::config::OtherVendor;
pub use tasks::Callouts;

use crate::VENDORS;
pub use crate::openai::base_url;
use crate::vendor::{AppSetup, Variable, Vendor};

/// Many applications choose a vendor by which key they find, so the others count only where they are `named`.
fn in_use(named: &[OtherVendor]) -> impl Iterator<Item = &'static dyn Vendor> {
    VENDORS.iter().copied().filter(|vendor| vendor.other().is_none_or(|other| named.contains(&other)))
}

/// The vendors' variables for an application.
pub fn variables(setup: &AppSetup<'_>) -> Vec<Variable> {
    in_use(setup.vendors).flat_map(|vendor| vendor.variables(setup)).collect()
}

/// The variables with which an SDK could reach a real vendor.
pub fn withheld_variables(named: &[OtherVendor]) -> impl Iterator<Item = &'static str> {
    in_use(named).flat_map(|vendor| vendor.withheld_variables()).copied()
}
