//! Makes planned runs side by side, until they are done or the user interrupts.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
use futures_util::{StreamExt, TryStreamExt};
use reports::RunReport;
use scenarios::history::History;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use super::Subject;
use super::admission::Admission;
use super::progress::Progress;
use crate::app::warm;
use crate::out_folder::OutFolder;
use crate::plan::Planned;

pub struct Pool {
    admission: Admission,
    seed: u64,
    out: Arc<OutFolder>,
    pub progress: Progress,
    pub interrupted: CancellationToken,
    unfinished: AtomicUsize,
}

impl Pool {
    pub fn new(jobs: Option<NonZeroUsize>, seed: u64, out: Arc<OutFolder>) -> Result<Self> {
        let (admission, progress) = (Admission::new(jobs), Progress::new());
        Ok(Self {
            admission,
            seed,
            out,
            progress,
            interrupted: interruption()?,
            unfinished: AtomicUsize::new(0),
        })
    }

    /// How many planned runs an interruption has cost.
    pub fn unfinished(&self) -> usize {
        self.unfinished.load(Ordering::Relaxed)
    }

    pub fn give_up(&self, runs: usize) {
        self.unfinished.fetch_add(runs, Ordering::Relaxed);
    }

    /// How many runs of these subjects may go at once.
    pub fn jobs(&self, subjects: &[Subject]) -> usize {
        let shared = subjects.iter().find_map(|subject| subject.project.config.shared_state());
        let Some(reason) = shared.filter(|_| self.admission.jobs > 1) else { return self.admission.jobs };
        self.progress.say(&format!("Runs go one at a time, because {reason}."));
        1
    }

    /// Does `work` on each item, `jobs` at once. The results come in the order in which they end.
    pub async fn side_by_side<I, T>(
        jobs: usize,
        items: impl IntoIterator<Item = I>,
        work: impl AsyncFn(I) -> Result<Option<T>>,
    ) -> Result<Vec<T>> {
        let ended = futures_util::stream::iter(items).map(|item| work(item)).buffer_unordered(jobs);
        ended.try_filter_map(async |done| Ok(done)).try_collect().await
    }

    /// Makes a run and keeps it. None if it was interrupted.
    pub async fn make(&self, planned: Planned) -> Result<Option<(RunReport, History)>> {
        let Some(history) = self.attempt(&planned).await? else {
            self.give_up(1);
            return Ok(None);
        };
        Ok(Some(self.keep(planned, history).await?))
    }

    /// Makes a run, and leaves no trace of it. None if it was interrupted.
    pub async fn attempt(&self, planned: &Planned) -> Result<Option<History>> {
        let admitted = async { if planned.skipped.is_none() { self.admission.admit().await } else { None } };
        let Some(_seat) = self.interrupted.run_until_cancelled(admitted).await else { return Ok(None) };
        let span = tracing::info_span!("run", dir = planned.dir());
        let mut task =
            AbortOnDropHandle::new(tokio::spawn(play(planned.clone(), self.seed).instrument(span)));
        let history = self.interrupted.run_until_cancelled(&mut task).await;
        if history.is_none() {
            task.abort();
            task.await.ok();
        }
        warm::news().iter().for_each(|line| self.progress.say(line));
        Ok(history.transpose()?)
    }

    /// Record, then judge. In a task of its own, so that it holds up no other run.
    pub async fn keep(&self, planned: Planned, history: History) -> Result<(RunReport, History)> {
        let (out, was_made) = (self.out.clone(), planned.skipped.is_none());
        let keep =
            async move { anyhow::Ok((out.keep(&planned.dir(), &planned.scenario, &history)?, history)) };
        let (report, history) = tokio::spawn(keep).await??;
        tracing::info!(dir = report.dir, verdict = %report.verdict, millis = report.millis);
        if was_made {
            self.progress.advance(&report);
        }
        Ok((report, history))
    }
}

async fn play(planned: Planned, seed: u64) -> History {
    let was_warm = warm::is_on();
    let history = crate::run::run(&planned, seed).await;
    match was_warm && !warm::is_on() {
        true => crate::run::run(&planned, seed).await,
        false => history,
    }
}

/// Cancelled by Ctrl-C, or by whatever else asks us to end.
pub fn interruption() -> Result<CancellationToken> {
    let interrupted = CancellationToken::new();
    for kind in [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()] {
        let (mut signals, interrupted) = (signal(kind)?, interrupted.clone());
        tokio::spawn(async move {
            signals.recv().await;
            interrupted.cancel();
        });
    }
    Ok(interrupted)
}
