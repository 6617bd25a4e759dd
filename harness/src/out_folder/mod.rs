//! The output folder. Only files that faultdrill wrote are ever removed or replaced in it.

mod index;
mod ledger;
mod runs;

use std::fs::{self, File, TryLockError};
use std::io::{self, BufRead, BufReader, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, anyhow, bail};
use reports::render::{Material, sheet, terminal};
use reports::{Basis, Extent, Report, RunReport};
use scenarios::history::History;
use scenarios::scenario::Scenario;

use crate::run::trouble::{examined, judge};
pub use index::Index;
use ledger::Draft;
pub use runs::{HISTORY, folder_name, folders_in};

const LOCK: &str = ".faultdrill.lock";

pub struct OutFolder {
    path: PathBuf,
    gathered: Mutex<Gathered>,
    _lock: File,
}

/// What the reports need of the runs so far.
struct Gathered {
    basis: Basis,
    /// The page's part for each run, in a file that has no name.
    sheets: File,
}

impl OutFolder {
    /// Takes the folder for this command, and clears the last one's results so that none is
    /// mistaken for new.
    pub fn open(path: &Path) -> Result<Self> {
        let folder = Self::reopen(path)?;
        Index::remove(path)?;
        runs::clear(&path.join("runs"))
            .with_context(|| format!("cannot clear the output folder {}", path.display()))?;
        Ok(folder)
    }

    /// Takes the folder to write new reports of the runs that it has.
    pub fn reopen(path: &Path) -> Result<Self> {
        let context = || format!("cannot use {} as the output folder", path.display());
        fs::create_dir_all(path).with_context(context)?;
        let lock = File::options().create(true).append(true).open(path.join(LOCK)).with_context(context)?;
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            bail!("another faultdrill is writing to {}; give this one its own --out", path.display());
        }
        ledger::withdraw(path)?;
        let gathered =
            Gathered { basis: Basis::default(), sheets: tempfile::tempfile_in(path).with_context(context)? };
        Ok(Self { path: path.to_owned(), gathered: Mutex::new(gathered), _lock: lock })
    }

    /// Removes the last command's reports and keeps its runs. A command does this before it reads its
    /// input, so that one that gets no further leaves no report to be taken for its own.
    pub fn withdraw_reports(path: &Path) -> Result<()> {
        if ledger::is_in(path) {
            Self::reopen(path)?;
        }
        Ok(())
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Record, then judge.
    pub fn keep(&self, dir: &str, scenario: &Scenario, history: &History) -> Result<RunReport> {
        let mut saved = Vec::new();
        history.write(&mut saved)?;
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
        let (sheet, mut gathered) =
            (examined(history, |history| sheet(history, saved, run)), self.gathered());
        gathered.basis.note(history);
        gathered
            .sheets
            .write_all(sheet.as_bytes())
            .with_context(|| format!("cannot write to {}", self.path.display()))
    }

    fn gathered(&self) -> MutexGuard<'_, Gathered> {
        self.gathered.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Ends a command that made `runs`: writes their reports and shows the result.
    pub fn conclude(&self, extent: Extent, runs: Vec<RunReport>) -> Result<Report> {
        self.write_index(&Index::of(&extent, &runs))?;
        let report = self.report(extent, runs, Vec::new());
        self.publish(&report)?;
        Ok(report)
    }

    /// `gaps` are the reasons why the record is not whole.
    pub fn report(&self, extent: Extent, runs: Vec<RunReport>, gaps: Vec<String>) -> Report {
        let mut basis = self.gathered().basis.clone();
        gaps.into_iter().for_each(|gap| basis.add_gap(gap));
        Report::new(extent, basis, runs)
    }

    pub fn write_index(&self, index: &Index) -> Result<()> {
        Draft::write(Index::path(&self.path), |out| Ok(serde_json::to_writer_pretty(out, index)?))?.commit()
    }

    pub fn publish(&self, report: &Report) -> Result<()> {
        let gathered = self.gathered();
        let sheets = || {
            (&gathered.sheets).rewind()?;
            Ok(Box::new(BufReader::new(&gathered.sheets)) as Box<dyn BufRead>)
        };
        ledger::publish(&self.path, &Material { report, out: &self.path, sheets: &sheets })?;
        crate::github::announce(report, &self.path)?;
        crate::output::print(&terminal::render(report, &self.path))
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
