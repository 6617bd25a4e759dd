//! Under GitHub Actions, a report is also the job's summary and its annotations.

use std::fs::OpenOptions;
use std::io::Write;
use std::path::Path;

use anyhow::Result;
use reports::Report;
use reports::render::{annotations, markdown};

use super::terminal::print;

pub fn announce(report: &Report, out: &Path) -> Result<()> {
    if std::env::var_os("GITHUB_ACTIONS").is_none_or(|value| value != "true") {
        return Ok(());
    }
    if let Some(path) = std::env::var_os("GITHUB_STEP_SUMMARY") {
        let summary = OpenOptions::new().create(true).append(true).open(path);
        // A failure to write the summary must not change the exit code.
        if let Err(error) = summary.and_then(|mut file| writeln!(file, "{}", markdown::document(report, out)))
        {
            tracing::warn!(%error, "cannot write to GITHUB_STEP_SUMMARY");
        }
    }
    print(&annotations::render(report))
}
