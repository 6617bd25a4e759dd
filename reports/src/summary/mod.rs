//! From the verdicts of all runs to one report and its gate.

pub(crate) mod allowances;
pub(crate) mod blind_spots;
pub(crate) mod cause;
pub(crate) mod comparison;
pub(crate) mod context;
pub(crate) mod coverage;
pub(crate) mod flaky;
pub(crate) mod gate;
pub(crate) mod problems;
pub(crate) mod report;
pub(crate) mod untested;
pub(crate) mod worksheet;
