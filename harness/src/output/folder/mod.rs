//! The output folder. Only files that faultdrill wrote are ever removed or replaced in it.

mod checksums;
mod index;
mod runs;

use std::fs::{self, File, TryLockError};
use std::io::{self, BufRead, BufReader, Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use parking_lot::Mutex;
use reports::render::{RenderInput, sheet, terminal};
use reports::{Report, ReportContext, RunReport, Scope};
use scenarios::history::History;
use scenarios::scenario::Scenario;

use super::github;
use super::panic_guard::{judge, with_panic_guard};
use super::terminal::{is_verbose, print};
use checksums::PendingFile;
pub use index::{FailedRun, Index};
pub use runs::{HISTORY, folder_name, folders_in};

const LOCK: &str = ".faultdrill.lock";

pub struct OutFolder {
    path: PathBuf,
    inputs: Mutex<ReportInputs>,
    _lock: File,
}

/// What the reports need of the runs so far.
struct ReportInputs {
    context: ReportContext,
    /// Each run's part of the HTML report, in an unnamed temporary file.
    sheets: File,
}

impl OutFolder {
    /// Locks the folder, and clears the last command's results so that none is mistaken for new.
    pub fn open(path: &Path) -> Result<Self> {
        let folder = Self::reopen(path)?;
        Index::remove(path)?;
        runs::clear(&path.join("runs"))
            .with_context(|| format!("cannot clear the output folder {}", path.display()))?;
        Ok(folder)
    }

    /// Locks the folder, to write new reports of the runs that it holds.
    pub fn reopen(path: &Path) -> Result<Self> {
        let context = || format!("cannot use {} as the output folder", path.display());
        fs::create_dir_all(path).with_context(context)?;
        let lock = File::options().create(true).append(true).open(path.join(LOCK)).with_context(context)?;
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            bail!("another faultdrill is writing to {}; give this one its own --out", path.display());
        }
        checksums::remove_reports(path)?;
        let inputs = ReportInputs {
            context: ReportContext::default(),
            sheets: tempfile::tempfile_in(path).with_context(context)?,
        };
        Ok(Self { path: path.to_owned(), inputs: Mutex::new(inputs), _lock: lock })
    }

    /// Removes the last command's reports and keeps its runs. A command does this before it reads its input,
    /// so that an early failure leaves no stale report.
    pub fn remove_reports(path: &Path) -> Result<()> {
        if checksums::is_in(path) {
            Self::reopen(path)?;
        }
        Ok(())
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Saves a run's history, then judges it.
    pub fn keep(&self, dir: &str, scenario: &Scenario, history: &History) -> Result<RunReport> {
        let saved = history.to_jsonl().into_bytes();
        runs::save(&self.path.join(dir), scenario, history, &saved)?;
        let report = RunReport { digest: reports::digest(&saved), ..judge(history, dir) };
        self.include(history, &saved, &report)?;
        Ok(report)
    }

    /// Copies the run that another output folder has at `from`.
    pub fn copy_run(&self, from: &Path, dir: &str) -> Result<()> {
        runs::copy(from, &self.path.join(dir))
    }

    /// Takes from a history all that the reports need, so that it can be dropped.
    pub fn include(&self, history: &History, saved: &[u8], run: &RunReport) -> Result<()> {
        let (sheet, mut inputs) =
            (with_panic_guard(history, |history| sheet(history, saved, run)), self.inputs.lock());
        inputs.context.note(history);
        inputs
            .sheets
            .write_all(sheet.as_bytes())
            .with_context(|| format!("cannot write to {}", self.path.display()))
    }

    /// Ends a command that made `runs`: writes their reports and shows the result.
    pub fn conclude(
        &self,
        scope: Scope,
        runs: Vec<RunReport>,
        failed_before: Vec<FailedRun>,
    ) -> Result<Report> {
        self.write_index(&Index { failed_before, ..Index::of(&scope, &runs) })?;
        let report = self.report(scope, runs, Vec::new());
        self.publish(&report)?;
        Ok(report)
    }

    /// `gaps` are the reasons why the record is incomplete.
    pub fn report(&self, scope: Scope, runs: Vec<RunReport>, gaps: Vec<String>) -> Report {
        let mut context = self.inputs.lock().context.clone();
        gaps.into_iter().for_each(|gap| context.add_gap(gap));
        Report::new(scope, context, runs)
    }

    pub fn write_index(&self, index: &Index) -> Result<()> {
        PendingFile::write(Index::path(&self.path), |out| Ok(serde_json::to_writer_pretty(out, index)?))?
            .commit()
    }

    pub fn publish(&self, report: &Report) -> Result<()> {
        let inputs = self.inputs.lock();
        let sheets = || {
            (&inputs.sheets).rewind()?;
            Ok(Box::new(BufReader::new(&inputs.sheets)) as Box<dyn BufRead>)
        };
        checksums::publish(&self.path, &RenderInput { report, out: &self.path, sheets: &sheets })?;
        github::announce(report, &self.path)?;
        print(&terminal::render(report, &self.path, is_verbose()))
    }
}

fn not_ours(path: &Path) -> anyhow::Error {
    anyhow!(
        "{} is in the way, and faultdrill did not write it or it has been changed since; move it, or name another folder with --out",
        path.display()
    )
}

pub fn is_out_folder(path: &Path) -> bool {
    path.join(LOCK).exists()
}

fn remove_if_there(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        result => result,
    }
}
