//! The totals of a replay.

use std::collections::BTreeMap;
use std::fmt;

use reports::{Outcome, printable};

#[derive(Default)]
pub struct Tally {
    pub cassettes: usize,
    pub other_files: usize,
    pub(super) statuses: Count,
    pub(super) streams: Count,
}

#[derive(Default)]
pub(super) struct Count {
    by_vendor: BTreeMap<&'static str, Share>,
    left_out: BTreeMap<String, usize>,
}

#[derive(Default)]
struct Share {
    compared: usize,
    same: usize,
}

impl Count {
    /// Returns `same`.
    pub fn count(&mut self, vendor: &'static str, same: bool) -> bool {
        let share = self.by_vendor.entry(vendor).or_default();
        share.compared += 1;
        share.same += usize::from(same);
        same
    }

    fn total(&self) -> Share {
        let sum = |of: fn(&Share) -> usize| self.by_vendor.values().map(of).sum();
        Share { compared: sum(|share| share.compared), same: sum(|share| share.same) }
    }

    pub fn leave_out(&mut self, reason: impl Into<String>) {
        *self.left_out.entry(reason.into()).or_default() += 1;
    }
}

impl Tally {
    pub fn outcome(&self) -> Outcome {
        match [self.statuses.total(), self.streams.total()].iter().all(|share| share.same == share.compared) {
            _ if self.statuses.by_vendor.is_empty() => Outcome::Unproven,
            true => Outcome::Passed,
            false => Outcome::Failed,
        }
    }
}

impl fmt::Display for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {}", self.same, self.compared)?;
        // Rounded down, so that one difference never shows as 100%.
        if let Some(tenths) = (self.same * 1000).checked_div(self.compared) {
            write!(f, " ({}.{}%)", tenths / 10, tenths % 10)?;
        }
        Ok(())
    }
}

impl fmt::Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.total())?;
        for (vendor, share) in self.by_vendor.iter().filter(|_| self.by_vendor.len() > 1) {
            write!(f, "\n  {vendor}: {share}")?;
        }
        self.left_out
            .iter()
            .try_for_each(|(reason, count)| write!(f, "\n  {count} left out: {}", printable(reason)))
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Cassettes: {}", self.cassettes)?;
        if self.other_files > 0 {
            writeln!(f, "  {} left out: the YAML has no `interactions`", self.other_files)?;
        }
        writeln!(f, "Exchanges on modelled routes with the recorded status: {}", self.statuses)?;
        writeln!(f, "Comparable streams with the recorded event order: {}", self.streams)
    }
}
