//! Makes planned runs in parallel, until they are done or the user interrupts.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result};
use reports::{RunReport, Verdict};
use scenarios::history::History;
use tokio::sync::RwLock;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use super::admission::Admission;
use super::progress::ProgressDisplay;
use super::report_spool::ReportSpool;
use crate::app::warm;
use crate::output::folder::OutFolder;
use crate::plan::PlannedRun;
use crate::process::signals::interruption;
use crate::project::Subject;
use crate::run::ControlRuns;

pub struct Pool {
    admission: Admission,
    /// Each run holds it for reading, and one that is to be made alone for writing.
    alone: RwLock<()>,
    controls: Arc<ControlRuns>,
    seed: u64,
    out: Arc<OutFolder>,
    pub reports: ReportSpool,
    pub progress: ProgressDisplay,
    pub interrupted: CancellationToken,
    /// The first violation interrupts.
    pub fails_fast: bool,
    unfinished: AtomicUsize,
}

impl Pool {
    pub fn new(jobs: Option<NonZeroUsize>, seed: u64, out: Arc<OutFolder>) -> Result<Self> {
        let (admission, progress) = (Admission::new(jobs), ProgressDisplay::new());
        Ok(Self {
            admission,
            alone: RwLock::new(()),
            controls: Arc::default(),
            seed,
            reports: ReportSpool::new(out.path()).with_context(|| cannot_write(&out))?,
            out,
            progress,
            interrupted: interruption()?,
            fails_fast: false,
            unfinished: AtomicUsize::new(0),
        })
    }

    /// How many planned runs were not made because of an interruption.
    pub fn unfinished(&self) -> usize {
        self.unfinished.load(Ordering::Relaxed)
    }

    pub fn add_unfinished(&self, runs: usize) {
        self.unfinished.fetch_add(runs, Ordering::Relaxed);
    }

    /// How many runs of these subjects may go at once.
    pub fn jobs(&self, subjects: &[Subject]) -> usize {
        let shared = subjects.iter().find_map(|subject| subject.project.config.shared_state());
        let Some(reason) = shared.filter(|_| self.admission.jobs > 1) else { return self.admission.jobs };
        self.progress.print_once(&format!("Runs go one at a time, because {reason}."));
        1
    }

    /// Makes a run and saves it. None if it was interrupted.
    pub async fn make(&self, planned: PlannedRun) -> Result<Option<(RunReport, History)>> {
        let Some(history) = self.attempt(&planned).await? else {
            self.add_unfinished(1);
            return Ok(None);
        };
        let project = planned.subject.project.clone();
        let (report, history) = self.keep(planned, history).await?;
        if report.verdict == Verdict::Violated {
            let violations = reports::unallowed_violations(&report, &project.config);
            violations.iter().for_each(|violation| self.progress.show_problem(violation, &report));
            if self.fails_fast && !violations.is_empty() {
                self.progress.print_once("Stopping at the first violation.");
                self.interrupted.cancel();
            }
        }
        Ok(Some((report, history)))
    }

    /// Makes a run without saving it. None if it was interrupted.
    pub async fn attempt(&self, planned: &PlannedRun) -> Result<Option<History>> {
        let admitted = async {
            let shared = self.alone.read().await;
            (shared, if planned.skipped.is_none() { self.admission.admit().await } else { None })
        };
        let Some(admitted) = self.interrupted.run_until_cancelled(admitted).await else { return Ok(None) };
        let history = self.run(planned).await?;
        drop(admitted);
        // Under load, an application may take another path and miss the fault's point.
        if planned.observer.is_some() || !history.as_ref().is_some_and(reports::missed_its_point) {
            return Ok(history);
        }
        let Some(_alone) = self.interrupted.run_until_cancelled(self.alone.write()).await else {
            return Ok(None);
        };
        self.run(planned).await
    }

    async fn run(&self, planned: &PlannedRun) -> Result<Option<History>> {
        let span = tracing::info_span!("run", dir = planned.dir());
        let mut task = AbortOnDropHandle::new(tokio::spawn(
            run_with_controls(planned.clone(), self.seed, self.controls.clone()).instrument(span),
        ));
        let history = self.interrupted.run_until_cancelled(&mut task).await;
        if history.is_none() {
            task.abort();
            task.await.ok();
        }
        warm::take_notices().iter().for_each(|line| self.progress.print_once(line));
        Ok(history.transpose()?)
    }

    /// Saves and judges a run, in a task of its own so that it delays no other run.
    pub async fn keep(&self, planned: PlannedRun, history: History) -> Result<(RunReport, History)> {
        let (out, was_made) = (self.out.clone(), planned.skipped.is_none());
        let keep =
            async move { anyhow::Ok((out.keep(&planned.dir(), &planned.scenario, &history)?, history)) };
        let (report, history) = tokio::spawn(keep).await??;
        self.reports.add(&report).with_context(|| cannot_write(&self.out))?;
        tracing::info!(dir = report.dir, verdict = %report.verdict, millis = report.millis);
        if was_made {
            self.progress.advance(&report);
        }
        Ok((report, history))
    }
}

fn cannot_write(out: &OutFolder) -> String {
    format!("cannot write to {}", out.path().display())
}

async fn run_with_controls(planned: PlannedRun, seed: u64, controls: Arc<ControlRuns>) -> History {
    let was_warm = warm::is_on();
    let mut history = crate::run::run(&planned, seed).await;
    if was_warm && !warm::is_on() {
        history = crate::run::run(&planned, seed).await;
    }
    controls.complete(&mut history, &planned, seed).await;
    history
}
