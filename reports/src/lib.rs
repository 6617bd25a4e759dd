//! From a history to findings, a verdict and reports. No network and no processes.
//!
//! This crate is an internal part of faultdrill. The report formats are stable; its Rust items are
//! hidden, and may change in any release.

mod allowances;
mod basis;
mod cause;
#[doc(hidden)]
pub mod checks;
mod comparison;
mod coverage;
mod diagnosis;
mod digest;
mod exchange;
mod flaky;
mod gate;
mod limits;
mod narrate;
#[doc(hidden)]
pub mod render;
mod report;
mod run;
mod run_report;
mod schemas;
#[cfg(test)]
mod sketch;
#[cfg(test)]
mod tests;
mod text;
mod truths;
mod verdict;
mod worksheet;

#[doc(hidden)]
pub use {
    basis::{Basis, Extent},
    checks::leaks,
    comparison::Comparison,
    digest::digest,
    gate::{Outcome, Require},
    narrate::{narrate, narrate_alone},
    report::Report,
    run::{baseline_facts, leaves_behind},
    run_report::{Finding, RunReport, Verdict},
    schemas::schemas,
    text::printable,
    verdict::judge,
};
