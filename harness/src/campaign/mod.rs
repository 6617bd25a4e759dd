//! Many runs: each task's baseline, then what is planned from it, and one report of them all.

mod admission;
mod explore;
mod pool;
mod progress;
mod share;
mod shrink;

use std::sync::Arc;

use anyhow::Result;
use reports::{Extent, Report, Require, RunReport, Verdict};
use scenarios::history::{Command, History};
use scenarios::scenario::Scenario;

use crate::app::warm::Warmth;
use crate::cli::DrillArgs;
use crate::out_folder::OutFolder;
use crate::plan::{self, Planned};
use crate::project::Project;
pub use explore::Budget;
use pool::Pool;
pub use pool::interruption;
use share::Share;

/// One task of one application.
#[derive(Clone)]
pub struct Subject {
    pub project: Arc<Project>,
    pub task: String,
}

impl Subject {
    /// The tasks of `project` that were asked for, or all of them.
    pub fn all(project: Project, wanted: &[String]) -> Result<Vec<Self>> {
        let project = Arc::new(project);
        Ok(project.tasks(wanted)?.into_iter().map(|task| Self { project: project.clone(), task }).collect())
    }
}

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
        let (mut runs, passed) = self.baselines().await?;
        let mut planned = Vec::new();
        for (subject, baseline) in passed {
            planned.extend(
                plan(&subject, &baseline).into_iter().zip(1..).map(|(run, place)| Planned { place, ..run }),
            );
        }
        let planned = interleaved(planned);
        self.warm_up(self.share.count(&planned)).await;
        runs.extend(self.make(planned, |report, _| report).await?);
        self.conclude(runs)
    }

    /// Makes one run with no baseline before it, lets `remark` speak of it, and concludes.
    pub async fn once(self, planned: Planned, remark: impl Fn(&History) -> Result<()>) -> Result<Report> {
        self.pool.progress.finish();
        let made = self.pool.make(Planned { origin: self.share.origin.clone(), ..planned }).await?;
        made.iter().try_for_each(|(_, history)| remark(history))?;
        self.conclude(made.into_iter().map(|(report, _)| report).collect())
    }

    /// Between the baselines and the `runs` that follow them.
    async fn warm_up(&self, runs: usize) {
        if let Some(warmth) = self.warmth.as_ref().filter(|_| runs >= WORTH_WARMING) {
            self.pool.interrupted.run_until_cancelled(warmth.learn()).await;
        }
    }

    /// The baselines' reports, and the history of each subject whose baseline always passed.
    async fn baselines(&self) -> Result<(Vec<RunReport>, Vec<(Subject, History)>)> {
        let plan = self.subjects.iter().cloned().map(Planned::baseline).collect();
        let first = |report: &RunReport| report.repeat.is_none_or(|repeat| repeat == 1);
        let made = self.make(plan, |report, history| (first(&report).then_some(history), report)).await?;
        let (histories, reports): (Vec<_>, Vec<RunReport>) = made.into_iter().unzip();
        let passed = |subject: &Subject| {
            let history = histories.iter().flatten().find(|history| history.header.task == subject.task)?;
            let mut own = reports.iter().filter(|report| report.task == subject.task);
            own.all(|report| report.verdict == Verdict::Recovered).then(|| (subject.clone(), history.clone()))
        };
        let passed = self.subjects.iter().filter_map(passed).collect();
        Ok((reports, passed))
    }

    /// Makes our share of `plan`. Of each run, only what `retain` returns stays in memory.
    async fn make<T>(&self, plan: Vec<Planned>, retain: impl Fn(RunReport, History) -> T) -> Result<Vec<T>> {
        let count = self.share.count(&plan);
        self.pool.progress.expect(count);
        let jobs = if count > 1 { self.pool.jobs(&self.subjects) } else { 1 };
        let make = async |planned| {
            Ok(self.pool.make(planned).await?.map(|(report, history)| retain(report, history)))
        };
        Pool::side_by_side(jobs, self.share.of(plan), make).await
    }

    /// Writes the reports and shows the result.
    fn conclude(&self, mut runs: Vec<RunReport>) -> Result<Report> {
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
