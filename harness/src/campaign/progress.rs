//! Progress on standard error: a bar on a terminal, and an occasional line elsewhere.

use std::collections::BTreeSet;
use std::io::Write;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use indicatif::{HumanDuration, ProgressBar, ProgressStyle};
use parking_lot::Mutex;
use reports::{Finding, RunReport, printable};

/// Before this, the first runs to end say little about the rest.
const MIN_TIME_FOR_ESTIMATE: Duration = Duration::from_secs(2);
/// Often enough to show a CI job that the command is alive, and seldom enough to leave its log readable.
const LINE_INTERVAL: Duration = Duration::from_secs(15);
/// These show at once that runs are being made.
const FIRST_LINES: u64 = 3;

pub struct ProgressDisplay {
    bar: ProgressBar,
    /// The end time, if a time budget decides it.
    end: OnceLock<Instant>,
    printed: Mutex<BTreeSet<String>>,
    /// When the last line was written in place of the bar.
    last_line: Mutex<Option<Instant>>,
}

impl ProgressDisplay {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{bar:30} {pos}/{len} runs{prefix}  {wide_msg}");
        Self {
            bar: ProgressBar::new(0).with_style(style.expect("the template is valid")),
            end: OnceLock::new(),
            printed: Mutex::default(),
            last_line: Mutex::default(),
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
        let estimate = match spent < MIN_TIME_FOR_ESTIMATE || to_go == 0 {
            true => String::new(),
            false => {
                format!(", about {:#} left", HumanDuration(Duration::from_secs_f64(pace * to_go as f64)))
            }
        };
        let line = format!("{:<13} {}: {}", run.verdict.to_string(), run.task, run.title());
        if self.bar.is_hidden() {
            let mut last_line = self.last_line.lock();
            if done <= FIRST_LINES || last_line.is_none_or(|last| last.elapsed() >= LINE_INTERVAL) {
                *last_line = Some(Instant::now());
                write(&format!("[{done}/{all}{estimate}] {line}"));
            }
            return;
        }
        self.bar.set_length(all);
        self.bar.set_prefix(estimate);
        self.bar.set_message(printable(&line));
    }

    /// Shows each kind of harm when it is first found, so that the user need not wait for the report.
    pub fn show_problem(&self, violation: &Finding, run: &RunReport) {
        let harm = format!("{} ({})", violation.summary.as_deref().unwrap_or_default(), violation.check);
        if !self.bar.is_finished() && self.printed.lock().insert(harm.clone()) {
            self.bar.suspend(|| write(&format!("Found in {}, {}: {harm}", run.task, run.title())));
        }
    }

    pub fn print_once(&self, line: &str) {
        if self.printed.lock().insert(line.to_owned()) {
            self.bar.suspend(|| write(line));
        }
    }

    pub fn finish(&self) {
        self.bar.finish_and_clear();
    }
}

/// A failure to show progress is ignored.
fn write(line: &str) {
    std::io::stderr().write_all(format!("{}\n", printable(line)).as_bytes()).ok();
}
