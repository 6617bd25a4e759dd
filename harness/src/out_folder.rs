//! The output folder. Only files that faultdrill wrote are ever removed from it.

use std::fs::{self, File, TryLockError};
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use reports::Report;
use reports::render::FORMATS;
use scenarios::history::{Happening, History};
use scenarios::scenario::Scenario;
use sha2::{Digest, Sha256};

pub const HISTORY: &str = "history.jsonl";
const SCENARIO: &str = "scenario.toml";
const OUTPUT: &str = "output.txt";
const LOCK: &str = ".faultdrill.lock";

pub struct OutFolder {
    path: PathBuf,
    _lock: File,
}

impl OutFolder {
    /// Takes the folder for this command, and clears the last one's results so that none is
    /// mistaken for new.
    pub fn open(path: &Path) -> Result<Self> {
        let context = || format!("cannot use {} as the output folder", path.display());
        fs::create_dir_all(path).with_context(context)?;
        let lock = File::create(path.join(LOCK)).with_context(context)?;
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            bail!("another faultdrill is writing to {}; give this one its own --out", path.display());
        }
        let folder = Self { path: path.to_owned(), _lock: lock };
        folder.clear().with_context(context)?;
        Ok(folder)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    fn clear(&self) -> io::Result<()> {
        FORMATS.iter().try_for_each(|format| remove_if_there(&self.path.join(format.file)))?;
        for task in folders_in(&self.path.join("runs")) {
            for run in folders_in(&task).filter(|run| holds_history(run)) {
                [OUTPUT, SCENARIO, HISTORY].iter().try_for_each(|file| remove_if_there(&run.join(file)))?;
                fs::remove_dir(run).ok();
            }
            fs::remove_dir(task).ok();
        }
        Ok(())
    }

    pub fn save_run(&self, dir: &str, scenario: &Scenario, history: &History) -> Result<()> {
        let folder = self.path.join(dir);
        let save = || -> io::Result<()> {
            fs::create_dir_all(&folder)?;
            let mut file = BufWriter::new(File::create(folder.join(HISTORY))?);
            history.write(&mut file)?;
            file.flush()?;
            fs::write(folder.join(SCENARIO), scenario.to_toml())?;
            fs::write(folder.join(OUTPUT), transcript(history))
        };
        save().with_context(|| format!("cannot write to {}", folder.display()))
    }

    /// Each file appears whole or not at all.
    pub fn write_reports(&self, report: &Report) -> Result<()> {
        for format in FORMATS {
            let (path, draft) =
                (self.path.join(format.file), self.path.join(format!(".{}.part", format.file)));
            fs::write(&draft, (format.render)(report))
                .and_then(|()| fs::rename(&draft, &path))
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(())
    }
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

fn folders_in(path: &Path) -> impl Iterator<Item = PathBuf> + use<> {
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
