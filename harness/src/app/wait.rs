//! Bounded waits for the application.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use boundary::timing::{MAX_CPU_WAIT_FACTOR, MIN_DEADLINE_EXTENSION};
use boundary::{InjectedWaits, Runtime, clock};
use scenarios::history::{Entry, EntryKind, Wait};

use crate::process::{ProcessSet, lag};

/// Waits until `processes` are idle, and records it if they do not get there in time.
pub async fn wait_until_idle(processes: &ProcessSet, runtime: &Runtime) {
    if processes.wait_until_idle().await.is_err() {
        runtime.gave_up(Wait::Idle);
    }
}

/// Kills `processes`, and records it if they do not disappear in time.
pub async fn kill_processes(processes: &ProcessSet, runtime: &Runtime) {
    if processes.kill().await.is_err() {
        runtime.gave_up(Wait::Exit);
    }
}

/// A time limit that does not count injected waits, a model's loop, our own lag, or waits for a core.
pub struct Deadline {
    began: Instant,
    length: Duration,
    /// A shorter length, which counts from the clock's latest jump.
    unskipped: Option<Duration>,
    /// It also passes once the clock is known to be blocked.
    needs_jumps: bool,
    was_cut_short: AtomicBool,
    runtime: Runtime,
    injected: fn(&InjectedWaits) -> Duration,
    /// The time that the processes had waited for a core before it began, where that does not extend it.
    earlier_cpu_wait: Duration,
    /// The injected waits and lag that had accumulated before it began.
    our_delay_at_start: Duration,
    entries_at_start: usize,
}

impl Deadline {
    pub fn new(length: Duration, runtime: &Runtime) -> Self {
        Self::leaving_out(InjectedWaits::total, length, runtime)
    }

    /// The limit of an open injected wait, which that wait must not extend.
    pub fn of_injected_wait(length: Duration, runtime: &Runtime, process_sets: &[&ProcessSet]) -> Self {
        Self {
            earlier_cpu_wait: cpu_wait(process_sets),
            ..Self::leaving_out(InjectedWaits::closed, length, runtime)
        }
    }

    fn leaving_out(injected: fn(&InjectedWaits) -> Duration, length: Duration, runtime: &Runtime) -> Self {
        Self {
            began: clock::now(),
            length,
            unskipped: None,
            needs_jumps: false,
            was_cut_short: AtomicBool::new(false),
            runtime: runtime.clone(),
            injected,
            earlier_cpu_wait: Duration::ZERO,
            our_delay_at_start: injected(runtime.injected_waits()) + lag::total(),
            entries_at_start: runtime.with(|state| state.recorder.entries().len()),
        }
    }

    /// Extends it to `length`, if there is one, for as long as the clock keeps jumping.
    pub fn skipping_to(self, length: Option<Duration>) -> Self {
        Self { length: length.unwrap_or(self.length), unskipped: length.map(|_| self.length), ..self }
    }

    /// For a wait that is worth nothing unless it can be skipped.
    pub fn needing_jumps(self, needs_jumps: bool) -> Self {
        Self { needs_jumps: needs_jumps && self.unskipped.is_some(), ..self }
    }

    /// Whether it passed before its extended length, since the clock did not jump.
    pub fn was_cut_short(&self) -> bool {
        self.was_cut_short.load(Ordering::SeqCst)
    }

    /// The least time that is left.
    pub fn remaining(&self) -> Duration {
        self.began + self.length - clock::now()
    }

    pub fn is_extended(&self) -> bool {
        self.unskipped.is_some()
    }

    /// Completes once the deadline has passed.
    pub async fn passed(&self, process_sets: &[&ProcessSet]) {
        tokio::select! {
            biased;
            () = self.runs_out(process_sets) => return,
            () = self.clock_stands_still(process_sets) => {}
            () = clock::blocked(), if self.needs_jumps => {}
        }
        self.was_cut_short.store(true, Ordering::SeqCst);
    }

    async fn clock_stands_still(&self, process_sets: &[&ProcessSet]) {
        let Some(length) = self.unskipped else { return std::future::pending().await };
        let since = || clock::last_jump().into_iter().fold(self.began, Instant::max);
        loop {
            let began = since();
            clock::sleep(began + length - clock::now()).await;
            if since() == began {
                lag::catch_up().await;
                clock::sleep(self.excused(length, process_sets)).await;
            }
            if since() == began {
                return;
            }
        }
    }

    async fn runs_out(&self, process_sets: &[&ProcessSet]) {
        let mut end = self.began + self.length;
        loop {
            clock::sleep_exactly_until(end).await;
            lag::catch_up().await;
            match self.began + self.length + self.excused(self.length, process_sets) {
                later if later > end + MIN_DEADLINE_EXTENSION => end = later,
                _ => return,
            }
        }
    }

    fn excused(&self, length: Duration, process_sets: &[&ProcessSet]) -> Duration {
        // Cap the CPU-wait allowance, or a busy loop would never time out.
        let cpu_wait = cpu_wait(process_sets).saturating_sub(self.earlier_cpu_wait);
        (self.injected)(self.runtime.injected_waits()) + lag::total() - self.our_delay_at_start
            + self.runtime.with(|state| {
                time_in_loop(state.recorder.entries().get(self.entries_at_start..).unwrap_or_default())
            })
            + cpu_wait.min(length * MAX_CPU_WAIT_FACTOR)
    }
}

/// How fast an application goes round says nothing about whether it hangs, and the loop ends by itself.
fn time_in_loop(entries: &[Entry]) -> Duration {
    let mut repeats =
        entries.iter().filter(|entry| matches!(&entry.what, EntryKind::Call(call) if call.looped));
    let (first, last) = (repeats.next(), repeats.next_back());
    Duration::from_millis(first.zip(last).map_or(0, |(first, last)| last.ms - first.ms))
}

fn cpu_wait(process_sets: &[&ProcessSet]) -> Duration {
    process_sets.iter().map(|set| set.cpu_wait()).max().unwrap_or_default()
}
