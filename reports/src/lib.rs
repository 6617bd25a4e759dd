//! From a history to findings, a verdict and reports. No network and no processes.
//!
//! This crate is an internal part of faultdrill. The report formats are stable; these items are not.

mod allowances;
mod baseline;
mod basis;
mod cause;
pub mod checks;
mod comparison;
mod coverage;
mod diagnosis;
mod digest;
mod exchange;
mod flaky;
mod gate;
mod leftovers;
mod limits;
mod misfit;
mod narrate;
pub mod render;
mod report;
mod run;
mod schemas;
#[cfg(test)]
mod sketch;
#[cfg(test)]
mod tests;
mod text;
mod truths;
mod verdict;
mod worksheet;

pub use baseline::facts as baseline_facts;
pub use basis::{Basis, Extent};
pub use cause::Cause;
pub use comparison::Comparison;
pub use coverage::Coverage;
pub use digest::digest;
pub use flaky::Flaky;
pub use gate::{Gate, Outcome, Require};
pub use leftovers::leaves_behind;
pub use narrate::{narrate, narrate_alone};
pub use report::{Finding, Line, Report, RunReport};
pub use schemas::schemas;
pub use text::printable;
pub use verdict::{Verdict, judge};
