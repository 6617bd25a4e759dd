//! The output folder. Only files that faultdrill wrote are ever removed from it.

use std::fs::{self, File, TryLockError};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, bail};
use reports::render::{FORMATS, Material, sheet, terminal};
use reports::{Basis, Extent, Report, RunReport};
use scenarios::history::{Happening, History};
use scenarios::scenario::Scenario;
use sha2::{Digest, Sha256};

use crate::saved::index::Index;

pub const HISTORY: &str = "history.jsonl";
const SCENARIO: &str = "scenario.toml";
const OUTPUT: &str = "output.txt";
pub const LOCK: &str = ".faultdrill.lock";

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
        folder.clear().with_context(|| format!("cannot clear the output folder {}", path.display()))?;
        Ok(folder)
    }

    /// Takes the folder to write new reports of the runs that it has.
    pub fn reopen(path: &Path) -> Result<Self> {
        let context = || format!("cannot use {} as the output folder", path.display());
        fs::create_dir_all(path).with_context(context)?;
        let lock = File::create(path.join(LOCK)).with_context(context)?;
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            bail!("another faultdrill is writing to {}; give this one its own --out", path.display());
        }
        let gathered =
            Gathered { basis: Basis::default(), sheets: tempfile::tempfile_in(path).with_context(context)? };
        Ok(Self { path: path.to_owned(), gathered: Mutex::new(gathered), _lock: lock })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    fn clear(&self) -> io::Result<()> {
        FORMATS.iter().try_for_each(|format| remove_if_there(&self.path.join(format.file)))?;
        remove_if_there(&Index::path(&self.path))?;
        for task in folders_in(&self.path.join("runs")) {
            for run in folders_in(&task).filter(|run| holds_history(run)) {
                [OUTPUT, SCENARIO, HISTORY].iter().try_for_each(|file| remove_if_there(&run.join(file)))?;
                fs::remove_dir(run).ok();
            }
            fs::remove_dir(task).ok();
        }
        Ok(())
    }

    /// Record, then judge.
    pub fn keep(&self, dir: &str, scenario: &Scenario, history: &History) -> Result<RunReport> {
        let (folder, mut saved) = (self.path.join(dir), Vec::new());
        let mut save = || -> io::Result<()> {
            history.write(&mut saved)?;
            fs::create_dir_all(&folder)?;
            fs::write(folder.join(HISTORY), &saved)?;
            fs::write(folder.join(SCENARIO), scenario.to_toml())?;
            fs::write(folder.join(OUTPUT), transcript(history))
        };
        save().with_context(|| format!("cannot write to {}", folder.display()))?;
        let report = RunReport { digest: reports::digest(&saved), ..reports::judge(history, dir) };
        self.include(history, &saved, &report)?;
        Ok(report)
    }

    /// Copies the run that another output folder has at `from`.
    pub fn copy_run(&self, from: &Path, dir: &str) -> Result<()> {
        let folder = self.path.join(dir);
        let mut files = [HISTORY, SCENARIO, OUTPUT].into_iter().filter(|file| from.join(file).is_file());
        fs::create_dir_all(&folder)
            .and_then(|()| files.try_for_each(|file| fs::copy(from.join(file), folder.join(file)).map(drop)))
            .with_context(|| format!("cannot copy {} to {}", from.display(), folder.display()))
    }

    /// Takes from a history all that the reports need, so that it can be dropped.
    pub fn include(&self, history: &History, saved: &[u8], run: &RunReport) -> Result<()> {
        let (sheet, mut gathered) = (sheet(history, saved, run), self.gathered());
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
        write_whole(&Index::path(&self.path), |out| Ok(serde_json::to_writer_pretty(out, index)?))
    }

    pub fn publish(&self, report: &Report) -> Result<()> {
        let gathered = self.gathered();
        let sheets = || {
            (&gathered.sheets).rewind()?;
            Ok(Box::new(BufReader::new(&gathered.sheets)) as Box<dyn BufRead>)
        };
        let material = Material { report, out: &self.path, sheets: &sheets };
        for format in FORMATS {
            write_whole(&self.path.join(format.file), |out| (format.render)(&material, out))?;
        }
        crate::github::announce(report, &self.path)?;
        crate::commands::print(&terminal::render(report, &self.path))
    }
}

/// The file appears whole or not at all.
fn write_whole(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let draft = path.with_added_extension("part");
    let write = || {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        let mut file = BufWriter::new(File::create(&draft)?);
        fill(&mut file).and_then(|()| file.flush()).and_then(|()| fs::rename(&draft, path))
    };
    write()
        .inspect_err(|_| drop(fs::remove_file(&draft)))
        .with_context(|| format!("cannot write {}", path.display()))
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

pub fn folders_in(path: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = path.read_dir().into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|entry| entry.path())
}

fn holds_history(run: &Path) -> bool {
    let mut start = [0; 24];
    let read = File::open(run.join(HISTORY)).and_then(|mut file| file.read_exact(&mut start));
    read.is_ok()
        && start.starts_with(br#"{"version":"#)
        && String::from_utf8_lossy(&start).contains(r#","task":"#)
}

/// The application's output, action by action.
fn transcript(history: &History) -> String {
    let mut text = String::new();
    for entry in &history.entries {
        let Happening::Outcome { evidence, .. } = &entry.what else { continue };
        text += &format!("=== #{}: {}\n", entry.seq, evidence.ending());
        for (name, output) in
            [("stdout", &evidence.stdout), ("stderr", &evidence.stderr), ("log", &evidence.log)]
        {
            if !output.is_empty() {
                text += &format!("--- {name}\n{}\n", output.trim_end_matches('\n'));
            }
        }
    }
    text
}

/// `name` as one safe part of a path. Names that had to change get a digest, so none collide,
/// even where the file system ignores case.
pub fn folder_name(name: &str) -> String {
    let keep = |c: char| if c.is_alphanumeric() || c == '-' || c == '_' { c } else { '_' };
    let safe: String = name.to_lowercase().chars().map(keep).take(48).collect();
    if safe == name && !name.is_empty() {
        return safe;
    }
    let digest: String = Sha256::digest(name).iter().take(4).map(|byte| format!("{byte:02x}")).collect();
    format!("{safe}~{digest}")
}
