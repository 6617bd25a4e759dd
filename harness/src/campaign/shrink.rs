//! Removes from a failing schedule every fault that the failure does not need.

use std::collections::HashSet;

use anyhow::Result;
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;
use reports::RunReport;
use reports::checks::Severity;
use scenarios::history::History;

use super::pool::Pool;
use crate::output::judge;
use crate::plan::schedule::{self, SearchSpace, Step};

/// Runs can take seconds, and a failure that is nearly minimal is still of use.
const MAX_TRIALS: usize = 24;

struct Shrinker<'a> {
    pool: &'a Pool,
    space: &'a SearchSpace,
    /// The check that has to go on failing, or shrinking would drift to another bug.
    check: &'a str,
    /// The schedules that have been run.
    tried: HashSet<String>,
}

pub fn first_violation(report: &RunReport) -> Option<&str> {
    report.with_severity(Severity::Violation).next().map(|finding| finding.check.as_str())
}

/// The fewest of the steps that still fail `check`. `history` is that of their run.
pub async fn shrink(
    pool: &Pool,
    space: &SearchSpace,
    check: &str,
    steps: &[Step],
    history: &History,
) -> Result<Vec<Step>> {
    let mut shrinker = Shrinker { pool, space, check, tried: HashSet::new() };
    let mut best = schedule::fired(steps, history);
    while let Some(smaller) = shrinker.pass(&best).await? {
        best = smaller;
    }
    Ok(best)
}

impl Shrinker<'_> {
    /// The first subset of `steps` that still fails, if any does.
    async fn pass(&mut self, steps: &[Step]) -> Result<Option<Vec<Step>>> {
        // Faults are only removed, never simplified: a different fault could expose a different bug.
        let everything = vec![proptest::bool::weighted(1.0); steps.len()];
        let Ok(mut kept) = everything.new_tree(&mut TestRunner::deterministic()) else { return Ok(None) };
        while kept.simplify() {
            let (stays, gap) = (kept.current(), kept.current().iter().take_while(|stays| **stays).count());
            let part: Vec<Step> =
                steps.iter().zip(stays).filter(|(_, stays)| *stays).map(|(step, _)| step.clone()).collect();
            for candidate in renumberings(part, gap) {
                if let Some(smaller) = self.still_fails(&candidate).await? {
                    return Ok(Some(smaller));
                }
            }
            kept.complicate();
        }
        for candidate in without_openings(steps) {
            if let Some(smaller) = self.still_fails(&candidate).await? {
                return Ok(Some(smaller));
            }
        }
        Ok(None)
    }

    /// Those of `steps` that fired, if their run fails the same check.
    async fn still_fails(&mut self, steps: &[Step]) -> Result<Option<Vec<Step>>> {
        let mut planned = self.space.planned(steps);
        planned.scenario.faults.iter_mut().for_each(|fault| fault.optional = true);
        if steps.is_empty()
            || self.tried.len() >= MAX_TRIALS
            || !self.tried.insert(planned.scenario.to_toml())
        {
            return Ok(None);
        }
        let Some(history) = self.pool.attempt(&planned).await? else { return Ok(None) };
        let report = judge(&history, "");
        let fails = report.with_severity(Severity::Violation).any(|finding| finding.check == self.check);
        Ok(Some(schedule::fired(steps, &history)).filter(|fired| fails && !fired.is_empty()))
    }
}

/// Removing a fault also removes the retries that it caused, so a later fault's `nth` may be one too high.
/// Returns `steps` unchanged, with every `nth` from `gap` on lowered, and with each lowered alone.
fn renumberings(steps: Vec<Step>, gap: usize) -> Vec<Vec<Step>> {
    let movable: Vec<usize> =
        (gap..steps.len()).filter(|index| steps[*index].fault.at.nth > Some(1)).collect();
    let moved = |which: &[usize]| {
        let mut steps = steps.clone();
        which
            .iter()
            .for_each(|index| steps[*index].fault.at.nth = steps[*index].fault.at.nth.map(|nth| nth - 1));
        steps
    };
    [moved(&[]), moved(&movable)].into_iter().chain(movable.iter().map(|index| moved(&[*index]))).collect()
}

/// The first few faults may only have made the application start over. Returns each tail of `steps`, aimed at
/// the application's first try.
fn without_openings(steps: &[Step]) -> impl Iterator<Item = Vec<Step>> {
    (2..steps.len().saturating_sub(1)).map(|opening| {
        let mut rest = steps[opening..].to_vec();
        rest.iter_mut().for_each(|step| step.fault.at.nth = step.fault.at.nth.map(|_| 1));
        rest
    })
}
