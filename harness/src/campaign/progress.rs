//! Progress on standard error: a bar on a terminal, and a line for each run elsewhere.

use std::io::Write;

use indicatif::{ProgressBar, ProgressStyle};
use reports::{RunReport, Verdict, printable};

use crate::plan::Planned;

pub struct Progress(ProgressBar);

impl Progress {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{bar:30} {pos}/{len} runs, about {eta} left  {wide_msg}");
        Self(ProgressBar::new(0).with_style(style.expect("the template is valid")))
    }

    /// `serial` is why the runs must go one at a time, if they must.
    pub fn add(&self, plan: &[Planned], serial: Option<String>) {
        self.0.inc_length(plan.iter().filter(|planned| planned.skipped.is_none()).count() as u64);
        if let Some(reason) = serial.filter(|_| plan.iter().any(|planned| planned.baseline.is_some())) {
            self.0.suspend(|| say(&format!("Runs go one at a time, because {reason}.")));
        }
    }

    pub fn advance(&self, run: &RunReport) {
        if run.verdict == Verdict::Skipped && run.millis == 0 {
            return;
        }
        self.0.inc(1);
        let line = format!("{:<13} {}: {}", run.verdict.to_string(), run.task, run.title());
        match self.0.is_hidden() {
            true => say(&format!("[{}/{}] {line}", self.0.position(), self.0.length().unwrap_or(0))),
            false => self.0.set_message(printable(&line)),
        }
    }

    pub fn finish(&self) {
        self.0.finish_and_clear();
    }
}

/// Progress is not worth failing for.
fn say(line: &str) {
    writeln!(std::io::stderr(), "{}", printable(line)).ok();
}
