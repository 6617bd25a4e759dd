//! Many runs: each task's baseline, then what is planned from it, and one report of them all.

mod pool;
mod progress;

use std::sync::Arc;

use anyhow::Result;
use reports::{Report, Require, Verdict};
use scenarios::history::Origin;
use scenarios::scenario::Scenario;

use crate::cli::DrillArgs;
use crate::out_folder::OutFolder;
use crate::plan::{self, Planned};
use crate::project::Project;
use pool::Pool;

/// One task of one application.
#[derive(Clone)]
pub struct Subject {
    pub project: Arc<Project>,
    pub task: String,
}

pub struct Campaign {
    out: Arc<OutFolder>,
    pool: Pool,
    seed: u64,
    require: Option<Require>,
}

impl Campaign {
    pub fn new(args: &DrillArgs) -> Result<Self> {
        let out = Arc::new(OutFolder::open(&args.out)?);
        // Short enough to type, and exact as a number in any JSON reader.
        let seed = args.seed.unwrap_or_else(|| rand::random::<u32>().into());
        let pool = Pool::new(args.jobs, seed, out.clone())?;
        Ok(Self { out, pool, seed, require: args.require.map(|_| Require::Recovered) })
    }

    pub fn was_interrupted(&self) -> bool {
        self.pool.unfinished() > 0
    }

    /// Makes the runs, writes the reports and shows the result.
    pub async fn run(&self, subjects: Vec<Subject>, scenarios: &[Scenario]) -> Result<Report> {
        let baselines = self.pool.run(subjects.iter().cloned().map(Planned::baseline).collect()).await?;
        let mut planned = Vec::new();
        for (subject, baseline) in subjects.iter().zip(&baselines) {
            let passed = baseline.as_ref().filter(|done| done.report.verdict == Verdict::Recovered);
            if let Some(history) = passed.and_then(|done| done.baseline.as_ref()) {
                planned.extend(plan::catalogue(subject, history, scenarios));
            }
        }
        let faulted = self.pool.run(planned).await?;
        let mut runs: Vec<_> =
            baselines.into_iter().chain(faulted).flatten().map(|done| done.report).collect();
        runs.sort_by_key(|run| subjects.iter().position(|subject| subject.task == run.task));
        let report = Report::new(Origin::default(), self.seed, self.require, runs, self.pool.unfinished());
        self.pool.finish();
        self.out.write_reports(&report)?;
        crate::commands::print(&reports::render::terminal::render(&report, self.out.path()))?;
        Ok(report)
    }
}
