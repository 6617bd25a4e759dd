//! Makes planned runs side by side. Runs mostly wait, so more are admitted than there are cores,
//! but only while a core is free: a starved application would look like one that hangs.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::Result;
use reports::RunReport;
use scenarios::history::History;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::progress::Progress;
use crate::app::load;
use crate::out_folder::OutFolder;
use crate::plan::Planned;

/// How often a waiting run looks for a free core.
const ADMISSION_TICK: Duration = Duration::from_millis(15);

pub struct Done {
    pub report: RunReport,
    /// Only a baseline's history is kept in memory, to plan from.
    pub baseline: Option<History>,
}

pub struct Pool {
    cores: usize,
    jobs: usize,
    seed: u64,
    out: Arc<OutFolder>,
    progress: Progress,
    interrupted: CancellationToken,
    unfinished: AtomicUsize,
}

impl Pool {
    pub fn new(jobs: Option<NonZeroUsize>, seed: u64, out: Arc<OutFolder>) -> Result<Self> {
        let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let jobs = jobs.map_or(cores * if load::IS_VISIBLE { 8 } else { 2 }, NonZeroUsize::get);
        let interrupted = CancellationToken::new();
        for kind in [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()] {
            let (mut signals, interrupted) = (signal(kind)?, interrupted.clone());
            tokio::spawn(async move {
                signals.recv().await;
                interrupted.cancel();
            });
        }
        Ok(Self {
            cores,
            jobs,
            seed,
            out,
            progress: Progress::new(),
            interrupted,
            unfinished: AtomicUsize::new(0),
        })
    }

    /// How many planned runs an interruption has cost.
    pub fn unfinished(&self) -> usize {
        self.unfinished.load(Ordering::Relaxed)
    }

    pub fn finish(&self) {
        self.progress.finish();
    }

    /// The results in the plan's order, with none for a run that was interrupted.
    pub async fn run(&self, plan: Vec<Planned>) -> Result<Vec<Option<Done>>> {
        let shared = plan.iter().find_map(|planned| planned.subject.project.config.shared_state());
        let jobs = if shared.is_some() { 1 } else { self.jobs };
        self.progress.add(&plan, shared.filter(|_| self.jobs > 1));
        let mut results: Vec<Option<Done>> = plan.iter().map(|_| None).collect();
        let mut waiting = plan.into_iter().enumerate().peekable();
        let mut running = JoinSet::new();
        while !self.interrupted.is_cancelled() && (waiting.peek().is_some() || !running.is_empty()) {
            let room = running.len() < jobs && waiting.peek().is_some();
            let mut admit = room && running.len() < self.cores;
            if !admit {
                tokio::select! {
                    Some(finished) = running.join_next() => {
                        let (place, done): (usize, Result<Done>) = finished?;
                        self.progress.advance(&results[place].insert(done?).report);
                    }
                    () = tokio::time::sleep(ADMISSION_TICK), if room => admit = load::busy_programs() <= self.cores,
                    () = self.interrupted.cancelled() => {}
                }
            }
            if let Some((place, planned)) = waiting.next_if(|_| admit) {
                let span = tracing::info_span!("run", dir = planned.dir());
                let made = make(planned, self.seed, self.out.clone());
                running.spawn(async move { (place, made.await) }.instrument(span));
            }
        }
        running.shutdown().await;
        self.unfinished.fetch_add(results.iter().filter(|done| done.is_none()).count(), Ordering::Relaxed);
        Ok(results)
    }
}

/// Record, then judge.
async fn make(planned: Planned, seed: u64, out: Arc<OutFolder>) -> Result<Done> {
    let history = crate::run::run(&planned, seed).await;
    out.save_run(&planned.dir(), &planned.scenario, &history)?;
    let report = reports::judge(&history, &planned.dir());
    tracing::info!(verdict = %report.verdict, millis = report.millis);
    Ok(Done { baseline: report.is_baseline().then_some(history), report })
}
