//! From a history to findings, a verdict and reports. No network and no processes.
//!
//! This crate is an internal part of faultdrill. The report formats are stable; its Rust items are
//! hidden, and may change in any release.

#[doc(hidden)]
pub mod checks;
mod digest;
mod narrate;
mod query;
#[doc(hidden)]
pub mod render;
mod schemas;
mod summary;
#[cfg(test)]
mod tests;
mod text;
mod verdict;

#[doc(hidden)]
pub use {
    checks::leaks,
    digest::digest,
    narrate::{narrate, narrate_alone},
    query::{baseline_facts, controls_needed, follow_up_reaches_model, leaves_behind, seen_alone},
    schemas::schemas,
    summary::allowances::unallowed_violations,
    summary::comparison::Comparison,
    summary::context::{ReportContext, Scope, Selection},
    summary::gate::{Outcome, Require},
    summary::report::Report,
    text::printable,
    verdict::{Finding, RunReport, Verdict, judge, missed_its_point},
};
