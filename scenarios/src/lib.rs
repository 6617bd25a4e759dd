//! The vocabulary that every part of faultdrill shares: a scenario as planned (config, task,
//! fault, point) and as it played out (history).
//!
//! This crate is an internal part of faultdrill. The file formats are stable; these items are not.

pub mod catalogue;
pub mod claim;
pub mod config;
pub mod fault;
pub mod history;
pub mod placeholders;
pub mod point;
pub mod scenario;
mod schema;
pub mod script;
pub mod secrets;
pub mod source;
pub mod values;

/// The version of the config, scenario, history and report formats.
pub const FORMAT_VERSION: u32 = 1;
