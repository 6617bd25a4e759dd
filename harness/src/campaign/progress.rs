//! Progress on standard error: a bar on a terminal, and a line for each run elsewhere.

use std::collections::BTreeSet;
use std::io::Write;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use indicatif::{HumanDuration, ProgressBar, ProgressStyle};
use reports::{RunReport, printable};

/// Before this, the first runs to end say little about the rest.
const SHORTEST_SAMPLE: Duration = Duration::from_secs(2);

pub struct Progress {
    bar: ProgressBar,
    said: Mutex<BTreeSet<String>>,
}

impl Progress {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{bar:30} {pos}/{len} runs{prefix}  {wide_msg}");
        Self {
            bar: ProgressBar::new(0).with_style(style.expect("the template is valid")),
            said: Mutex::default(),
        }
    }

    pub fn expect(&self, runs: usize) {
        self.bar.inc_length(runs as u64);
    }

    pub fn advance(&self, run: &RunReport) {
        self.bar.inc(1);
        let done = self.bar.position();
        let all = self.bar.length().unwrap_or(0).max(done);
        let estimate = match self.bar.elapsed() {
            spent if spent < SHORTEST_SAMPLE || done == all => String::new(),
            spent => {
                format!(", about {:#} left", HumanDuration(spent.mul_f64((all - done) as f64 / done as f64)))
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
