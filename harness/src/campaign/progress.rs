//! Progress on standard error: a bar on a terminal, and a line for each run elsewhere.

use std::collections::BTreeSet;
use std::io::Write;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{HumanDuration, ProgressBar, ProgressStyle};
use reports::{RunReport, printable};

/// Before this, the first runs to end say little about the rest.
const SHORTEST_SAMPLE: Duration = Duration::from_secs(2);

pub struct Progress {
    bar: ProgressBar,
    /// When the runs end, if the clock decides that and not their number.
    end: OnceLock<Instant>,
    said: Mutex<BTreeSet<String>>,
}

impl Progress {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{bar:30} {pos}/{len} runs{prefix}  {wide_msg}");
        Self {
            bar: ProgressBar::new(0).with_style(style.expect("the template is valid")),
            end: OnceLock::new(),
            said: Mutex::default(),
        }
    }

    pub fn expect(&self, runs: usize) {
        self.bar.inc_length(runs as u64);
    }

    /// For runs that turned out not to be needed.
    pub fn expect_fewer(&self, runs: usize) {
        self.bar.dec_length(runs as u64);
    }

    pub fn expect_end(&self, end: Instant) {
        self.end.set(end).ok();
    }

    pub fn advance(&self, run: &RunReport) {
        if self.bar.is_finished() {
            return;
        }
        self.bar.inc(1);
        let (done, spent) = (self.bar.position(), self.bar.elapsed());
        let pace = spent.as_secs_f64() / done as f64;
        let to_go = match self.end.get() {
            Some(end) => (end.saturating_duration_since(Instant::now()).as_secs_f64() / pace) as u64,
            None => self.bar.length().unwrap_or(0).saturating_sub(done),
        };
        let all = done + to_go;
        let estimate = match spent < SHORTEST_SAMPLE || to_go == 0 {
            true => String::new(),
            false => {
                format!(", about {:#} left", HumanDuration(Duration::from_secs_f64(pace * to_go as f64)))
            }
        };
        let line = format!("{:<13} {}: {}", run.verdict.to_string(), run.task, run.title());
        if self.bar.is_hidden() {
            return write(&format!("[{done}/{all}{estimate}] {line}"));
        }
        self.bar.set_length(all);
        self.bar.set_prefix(estimate);
        self.bar.set_message(printable(&line));
    }

    /// Says `line`, unless it has been said before.
    pub fn say(&self, line: &str) {
        if self.said.lock().unwrap_or_else(PoisonError::into_inner).insert(line.to_owned()) {
            self.bar.suspend(|| write(line));
        }
    }

    pub fn finish(&self) {
        self.bar.finish_and_clear();
    }
}

/// Progress is not worth failing for.
fn write(line: &str) {
    std::io::stderr().write_all(format!("{}\n", printable(line)).as_bytes()).ok();
}
