//! Many runs: each task's baseline, then what is planned from it, and one report of them all.

mod admission;
mod explore;
mod ledger;
mod pool;
mod progress;
mod share;
mod shrink;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::{Context, Result};
use futures_util::{StreamExt, TryStreamExt, stream};
use reports::{Extent, Report, Require, RunReport, Verdict};
use scenarios::history::{Command, History};
use scenarios::scenario::Scenario;

use crate::app::warm::Warmth;
use crate::cli::DrillArgs;
use crate::out_folder::OutFolder;
use crate::plan::{self, Planned};
use crate::project::Subject;
pub use explore::Budget;
use pool::Pool;
use share::Share;

/// With fewer runs to come, preloading more costs as much as it saves.
const WORTH_WARMING: usize = 3;

pub struct Campaign {
    subjects: Vec<Subject>,
    out: Arc<OutFolder>,
    pool: Pool,
    share: Share,
    seed: u64,
    require: Vec<Require>,
    warmth: Option<Warmth>,
}

impl Campaign {
    /// `asked` is whatever decides the plan besides the config and `args`; shards must agree on it.
    pub async fn new(
        command: Command,
        args: &DrillArgs,
        subjects: Vec<Subject>,
        asked: &str,
    ) -> Result<Self> {
        let out = Arc::new(OutFolder::open(&args.out)?);
        // Short enough to type, and exact as a number in any JSON reader. Shards cannot agree on chance.
        let seed = args.seed.or(args.shard.map(|_| 0)).unwrap_or_else(|| rand::random::<u32>().into());
        let pool = Pool::new(args.jobs, seed, out.clone())?;
        let warmth = match subjects.first() {
            Some(first) => pool.interrupted.run_until_cancelled(Warmth::prepare(first.project.clone())).await,
            None => None,
        };
        let (share, require) = (
            Share::new(command, args, &subjects, asked),
            args.require.iter().copied().map(Require::from).collect(),
        );
        Ok(Self { subjects, out, pool, share, seed, require, warmth })
    }

    /// Makes the runs of `scenarios`, writes the reports and shows the result.
    pub async fn of_scenarios(
        args: &DrillArgs,
        subjects: Vec<Subject>,
        scenarios: &[Scenario],
    ) -> Result<Report> {
        let asked: String = scenarios.iter().map(|each| each.name.clone() + &each.to_toml()).collect();
        let campaign = Self::new(Command::Run, args, subjects, &asked).await?;
        campaign.run(|subject, baseline| plan::catalogue(subject, baseline, scenarios)).await
    }

    /// Makes the baselines and the runs that `plan` derives from each that passes, then concludes.
    pub async fn run(self, plan: impl Fn(&Subject, &History) -> Vec<Planned>) -> Result<Report> {
        let mut planned = Vec::new();
        for (subject, baseline) in self.baselines().await? {
            planned.extend(
                plan(&subject, &baseline).into_iter().zip(1..).map(|(run, place)| Planned { place, ..run }),
            );
        }
        let planned = interleaved(planned);
        self.warm_up(self.share.count(&planned)).await;
        self.make(planned, |_, _| ()).await?;
        self.conclude()
    }

    /// Makes one run with no baseline before it, lets `remark` speak of it, and concludes.
    pub async fn once(self, planned: Planned, remark: impl Fn(&History) -> Result<()>) -> Result<Report> {
        self.pool.progress.finish();
        let made = self.pool.make(Planned { origin: self.share.origin.clone(), ..planned }).await?;
        made.iter().try_for_each(|(_, history)| remark(history))?;
        self.conclude()
    }

    /// Between the baselines and the `runs` that follow them.
    async fn warm_up(&self, runs: usize) {
        if let Some(warmth) = self.warmth.as_ref().filter(|_| runs >= WORTH_WARMING) {
            self.pool.interrupted.run_until_cancelled(warmth.learn()).await;
        }
    }

    /// Makes the baselines, and returns the history of each subject whose baseline always passed.
    async fn baselines(&self) -> Result<Vec<(Subject, History)>> {
        let plan = self.subjects.iter().cloned().map(Planned::baseline).collect();
        let (mut histories, mut failed) = (HashMap::new(), HashSet::new());
        let note = |report: RunReport, history| {
            if report.verdict != Verdict::Recovered {
                failed.insert(report.task);
            } else if report.repeat.is_none_or(|repeat| repeat == 1) {
                histories.insert(report.task, history);
            }
        };
        self.make(plan, note).await?;
        let passed = self.subjects.iter().filter(|subject| !failed.contains(&subject.task));
        Ok(passed.filter_map(|subject| Some((subject.clone(), histories.remove(&subject.task)?))).collect())
    }

    /// Makes our share of `plan`, and shows each run to `note` as it ends.
    async fn make(&self, plan: Vec<Planned>, mut note: impl FnMut(RunReport, History)) -> Result<()> {
        let count = self.share.count(&plan);
        self.pool.progress.expect(count);
        let jobs = if count > 1 { self.pool.jobs(&self.subjects) } else { 1 };
        let mut ended =
            stream::iter(self.share.of(plan)).map(|run| self.pool.make(run)).buffer_unordered(jobs);
        while let Some(made) = ended.try_next().await? {
            made.into_iter().for_each(|(report, history)| note(report, history));
        }
        Ok(())
    }

    /// Writes the reports and shows the result.
    fn conclude(&self) -> Result<Report> {
        let mut runs = self.pool.ledger.read().context("cannot read the finished runs back")?;
        let task = |run: &RunReport| self.subjects.iter().position(|subject| subject.task == run.task);
        runs.sort_by_key(|run| (task(run), run.place, run.repeat));
        self.pool.progress.finish();
        let (origin, require) = (self.share.origin.clone(), self.require.clone());
        self.out
            .conclude(Extent { origin, seed: self.seed, require, unfinished: self.pool.unfinished() }, runs)
    }
}

/// A stall lasts as long as the application's patience. Such runs had better not come last, nor all
/// at once, which would leave the cores idle, so they are spread over the first half of the plan.
fn interleaved(plan: Vec<Planned>) -> Vec<Planned> {
    let (waiting, working): (Vec<_>, Vec<_>) = plan.into_iter().partition(Planned::waits);
    let spread = |runs: Vec<Planned>, part: f64| {
        let step = part / runs.len() as f64;
        runs.into_iter().enumerate().map(move |(index, run)| (index as f64 * step, run))
    };
    let mut all: Vec<_> = spread(waiting, 0.5).chain(spread(working, 1.0)).collect();
    all.sort_by(|a, b| a.0.total_cmp(&b.0));
    all.into_iter().map(|(_, run)| run).collect()
}
