//! `explore`: runs walks until the budget is spent, and saves each failure as a scenario file.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures_util::{StreamExt, TryStreamExt, stream};
use reports::{Report, Verdict};
use scenarios::history::History;
use scenarios::scenario::Scenario;

use super::{Campaign, shrink};
use crate::output::judge;
use crate::plan::PlannedRun;
use crate::plan::schedule::{self, SearchSpace, Step, WALK_LENGTH};

/// Exploring ends with whichever is spent first. Shrinking is not charged to either.
pub struct Budget {
    pub runs: Option<usize>,
    pub time: Option<Duration>,
}

impl Campaign {
    pub async fn explore(self, budget: Budget) -> Result<Report> {
        let end = budget.time.map(|time| Instant::now() + time);
        let has_time = || end.is_none_or(|end| Instant::now() < end);
        let passed = self.baselines().await?;
        let spaces: Vec<SearchSpace> = passed
            .iter()
            .filter_map(|(subject, baseline)| SearchSpace::new(subject, baseline, self.seed))
            .collect();
        let most = if spaces.is_empty() { 0 } else { budget.runs.unwrap_or(usize::MAX) };
        let length = |walk: usize| WALK_LENGTH.min(most - walk * WALK_LENGTH);
        let walks =
            || (0..most.div_ceil(WALK_LENGTH)).filter(|walk| self.shard_plan.has("walk", *walk as u32));
        match end {
            Some(end) => self.pool.progress.expect_end(end),
            None => self
                .pool
                .progress
                .expect(walks().map(length).sum::<usize>() * self.shard_plan.repeats as usize),
        }
        self.warm_up(most).await;
        let continues = |_: &usize| has_time() && !(end.is_some() && self.pool.interrupted.is_cancelled());
        // Those with the fewest faults come first.
        let files: BTreeSet<(usize, PathBuf)> = stream::iter(walks().take_while(continues))
            .map(|number| self.walk(&spaces, number, length(number), has_time))
            .buffer_unordered(self.pool.jobs(&self.subjects))
            .try_filter_map(async |failure| {
                failure.map(|scenario| Ok((scenario.faults.len(), self.save(&scenario)?))).transpose()
            })
            .try_collect()
            .await?;
        let report = self.conclude()?;
        if !files.is_empty() {
            let lines: String = files
                .iter()
                .map(|(_, file)| format!("  {}\n", reports::printable(&file.to_string_lossy())))
                .collect();
            crate::output::print(&format!(
                "\nTo have `faultdrill run` try these from now on, copy them into scenarios/ beside the config:\n{lines}"
            ))?;
        }
        Ok(report)
    }

    /// Tasks take turns. A walk ends at its first violation, which it returns shrunk.
    async fn walk(
        &self,
        spaces: &[SearchSpace],
        number: usize,
        length: usize,
        has_time: impl Fn() -> bool,
    ) -> Result<Option<Scenario>> {
        let space = &spaces[number % spaces.len()];
        let (mut walk, mut failure, mut made) = (space.walk(number / spaces.len()), None, 0);
        while made < length && failure.is_none() && has_time() {
            let Some(steps) = walk.propose() else { break };
            let place = number * WALK_LENGTH + made + 1;
            let (name, origin) = (format!("schedule.{place}"), self.shard_plan.origin.clone());
            let repeat = (self.shard_plan.repeats > 1).then_some(1);
            let mut planned = PlannedRun { name, place, origin, repeat, ..space.planned(&steps) };
            let Some(mut history) = self.pool.attempt(&planned).await? else {
                self.pool.add_unfinished(length - made);
                return Ok(None);
            };
            let report = judge(&history, "");
            if let Some(check) = shrink::first_violation(&report) {
                (planned, history) = self.minimal(space, check, &steps, planned, history).await?;
                failure = Some(planned.scenario.clone());
            } else {
                walk.observe(&steps, &history, report.verdict == Verdict::Recovered);
            }
            self.pool.keep(planned.clone(), history).await?;
            for repeat in (2..=self.shard_plan.repeats).map(Some) {
                self.pool.make(PlannedRun { repeat, ..planned.clone() }).await?;
            }
            made += 1;
        }
        self.pool.progress.expect_fewer((length - made) * self.shard_plan.repeats as usize);
        Ok(failure)
    }

    /// Shrinks a failure to a scenario, and runs that again. If it does not fail again, the original schedule
    /// is returned.
    async fn minimal(
        &self,
        space: &SearchSpace,
        check: &str,
        steps: &[Step],
        found: PlannedRun,
        history: History,
    ) -> Result<(PlannedRun, History)> {
        let fewest = shrink::shrink(&self.pool, space, check, steps, &history).await?;
        let PlannedRun { mut scenario, point, .. } = space.planned(&fewest);
        scenario.faults.iter_mut().for_each(|fault| fault.optional = false);
        scenario.name = schedule::name(check, &scenario);
        let shrunk = PlannedRun { scenario, point, ..found.clone() };
        let again =
            self.pool.attempt(&shrunk).await?.filter(|again| judge(again, "").verdict == Verdict::Violated);
        Ok(again.map_or((found, history), |again| (shrunk, again)))
    }

    /// Files are named after their content. One that is there already stays, with any edits of the user's.
    fn save(&self, scenario: &Scenario) -> Result<PathBuf> {
        let folder = self.out.path().join("scenarios");
        let name = if scenario.name == schedule::UNSHRUNK {
            schedule::name("flaky", scenario)
        } else {
            scenario.name.clone()
        };
        let file = folder.join(format!("{name}.toml"));
        let written = std::fs::create_dir_all(&folder).and_then(|()| {
            match file.metadata().is_ok_and(|there| there.len() > 0) {
                true => Ok(()),
                false => std::fs::write(&file, scenario.to_toml()),
            }
        });
        written.with_context(|| format!("cannot write {}", file.display())).map(|()| file)
    }
}
