//! From a history to findings, a verdict and reports. No network and no processes.
//!
//! This crate is an internal part of faultdrill. The report formats are stable; these items are not.

mod baseline;
mod cause;
pub mod checks;
mod coverage;
mod digest;
mod flaky;
mod gate;
mod narrate;
pub mod render;
mod report;
mod run;
#[cfg(test)]
mod sketch;
#[cfg(test)]
mod tests;
mod verdict;

pub use baseline::facts as baseline_facts;
pub use cause::Cause;
pub use coverage::Coverage;
pub use digest::digest;
pub use flaky::Flaky;
pub use gate::{Gate, Outcome, Require};
pub use narrate::{narrate, printable};
pub use report::{Finding, Line, Report, RunReport};
pub use verdict::{Verdict, judge};
