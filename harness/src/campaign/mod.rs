//! Many runs: each task's baseline, then what is planned from it, and one report of them all.

mod admission;
mod explore;
mod failed;
mod order;
mod pool;
mod progress;
mod report_spool;
mod shard;
mod shrink;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::{Context, Result};
use futures_util::{StreamExt, TryStreamExt, stream};
use reports::{Report, Require, RunReport, Scope, Verdict};
use scenarios::history::{Command, History};
use scenarios::scenario::Scenario;

use crate::app::warm::WarmStarts;
use crate::cli::{DrillArgs, EditLoopArgs};
use crate::output::folder::OutFolder;
use crate::plan::{self, PlannedRun};
use crate::project::Subject;
pub use explore::Budget;
pub use failed::FailedRuns;
use pool::Pool;
use shard::ShardPlan;

/// With fewer runs to come, preloading more costs as much as it saves.
const MIN_RUNS_TO_PRELOAD: usize = 3;

pub struct Campaign {
    subjects: Vec<Subject>,
    out: Arc<OutFolder>,
    pool: Pool,
    shard_plan: ShardPlan,
    seed: u64,
    require: Vec<Require>,
    /// The scenarios that the command was asked for.
    asked: Vec<Scenario>,
    /// These stay on the list for `--failed`, unless they are made.
    failed_before: FailedRuns,
    warm_starts: Option<WarmStarts>,
}

impl Campaign {
    /// `plan_inputs` is whatever decides the plan besides the config and `args`; shards must agree on it.
    pub async fn new(
        command: Command,
        args: &DrillArgs,
        subjects: Vec<Subject>,
        plan_inputs: &str,
    ) -> Result<Self> {
        let out = Arc::new(OutFolder::open(&args.out)?);
        // A random seed is short enough to type, and exact in any JSON reader. Shards must share one, so they
        // default to 0.
        let seed = args.seed.or(args.shard.map(|_| 0)).unwrap_or_else(|| rand::random::<u32>().into());
        let pool = Pool::new(args.jobs, seed, out.clone())?;
        let warm_starts = match subjects.first() {
            Some(first) => {
                pool.interrupted.run_until_cancelled(WarmStarts::prepare(first.project.clone())).await
            }
            None => None,
        };
        let (shard_plan, require) = (
            ShardPlan::new(command, args, &subjects, plan_inputs),
            args.require.iter().copied().map(Require::from).collect(),
        );
        Ok(Self {
            subjects,
            out,
            pool,
            shard_plan,
            seed,
            require,
            asked: Vec::new(),
            failed_before: FailedRuns::default(),
            warm_starts,
        })
    }

    pub fn narrowed(mut self, failed_before: FailedRuns, args: &EditLoopArgs) -> Self {
        if failed_before.are_asked_for {
            self.subjects.retain(|subject| failed_before.has_task(&subject.task));
            self.pool.progress.print_once(
                "Only the runs that failed last time are made, so a pass says nothing of the others.",
            );
        }
        (self.failed_before, self.pool.fails_fast) = (failed_before, args.fail_fast);
        self
    }

    pub async fn of_scenarios(
        args: &DrillArgs,
        subjects: Vec<Subject>,
        scenarios: &[Scenario],
    ) -> Result<Self> {
        let plan_inputs: String = scenarios.iter().map(|each| each.name.clone() + &each.to_toml()).collect();
        Ok(Self { asked: scenarios.to_vec(), ..Self::new(Command::Run, args, subjects, &plan_inputs).await? })
    }

    /// Makes the runs of the scenarios that it was asked for.
    pub async fn run_scenarios(self) -> Result<Report> {
        let scenarios = self.asked.clone();
        self.run(|subject, baseline| plan::catalogue(subject, baseline, &scenarios)).await
    }

    /// Makes the baselines and the runs that `plan` derives from each that passes, then concludes.
    pub async fn run(self, plan: impl Fn(&Subject, &History) -> Vec<PlannedRun>) -> Result<Report> {
        let mut planned = Vec::new();
        for (subject, baseline) in self.baselines().await? {
            planned.extend(
                plan(&subject, &baseline)
                    .into_iter()
                    .zip(1..)
                    .map(|(run, place)| PlannedRun { place, ..run }),
            );
        }
        let planned = order::ordered(match self.failed_before.are_asked_for {
            true => self.failed_before.select(planned),
            false => planned,
        });
        self.warm_up(self.shard_plan.count(&planned)).await;
        self.make(planned, |_, _| ()).await?;
        self.conclude()
    }

    /// Makes one run with no baseline before it, passes its history to `on_history`, and concludes.
    pub async fn once(
        self,
        planned: PlannedRun,
        on_history: impl Fn(&History) -> Result<()>,
    ) -> Result<Report> {
        self.pool.progress.finish();
        let made = self.pool.make(PlannedRun { origin: self.shard_plan.origin.clone(), ..planned }).await?;
        made.iter().try_for_each(|(_, history)| on_history(history))?;
        self.conclude()
    }

    /// Preloads the modules that the baselines used, if enough `runs` follow.
    async fn warm_up(&self, runs: usize) {
        if let Some(warm_starts) = self.warm_starts.as_ref().filter(|_| runs >= MIN_RUNS_TO_PRELOAD) {
            self.pool.interrupted.run_until_cancelled(warm_starts.preload_used_modules()).await;
        }
    }

    /// Makes the baselines, and returns the history of each subject whose baseline always passed.
    async fn baselines(&self) -> Result<Vec<(Subject, History)>> {
        let plan = self.subjects.iter().cloned().map(PlannedRun::baseline).collect();
        let (mut histories, mut failed) = (HashMap::new(), HashSet::new());
        let on_run = |report: RunReport, history| {
            if report.verdict != Verdict::Recovered {
                failed.insert(report.task);
            } else if report.repeat.is_none_or(|repeat| repeat == 1) {
                histories.insert(report.task, history);
            }
        };
        self.make(plan, on_run).await?;
        let passed = self.subjects.iter().filter(|subject| !failed.contains(&subject.task));
        Ok(passed.filter_map(|subject| Some((subject.clone(), histories.remove(&subject.task)?))).collect())
    }

    /// Makes this shard's part of `plan`, and passes each run to `on_run` as it ends.
    async fn make(&self, plan: Vec<PlannedRun>, mut on_run: impl FnMut(RunReport, History)) -> Result<()> {
        let count = self.shard_plan.count(&plan);
        self.pool.progress.expect(count);
        let jobs = if count > 1 { self.pool.jobs(&self.subjects) } else { 1 };
        let mut ended =
            stream::iter(self.shard_plan.of(plan)).map(|run| self.pool.make(run)).buffer_unordered(jobs);
        while let Some(made) = ended.try_next().await? {
            made.into_iter().for_each(|(report, history)| on_run(report, history));
        }
        Ok(())
    }

    /// Writes the reports and shows the result.
    fn conclude(&self) -> Result<Report> {
        let mut runs = self.pool.reports.read().context("cannot read the finished runs back")?;
        let task = |run: &RunReport| self.subjects.iter().position(|subject| subject.task == run.task);
        runs.sort_by_key(|run| (task(run), run.place, run.repeat));
        self.pool.progress.finish();
        let (origin, require) = (self.shard_plan.origin.clone(), self.require.clone());
        let selection =
            self.subjects.first().map(|first| first.project.selection(&self.asked)).unwrap_or_default();
        let unfinished = self.pool.unfinished();
        let unmade = self.failed_before.not_among(&runs, unfinished > 0);
        self.out.conclude(Scope { origin, seed: self.seed, require, unfinished, selection }, runs, unmade)
    }
}
