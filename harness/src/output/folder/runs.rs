//! The folders under `runs/`: their names, their files, and which of those are ours.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use scenarios::history::{EntryKind, History};
use scenarios::scenario::Scenario;
use sha2::{Digest, Sha256};

use super::{not_ours, remove_if_there};

pub const HISTORY: &str = "history.jsonl";
const SCENARIO: &str = "scenario.toml";
const OUTPUT: &str = "output.txt";
/// The history identifies the other files as ours, so it is written first and removed last.
const FILES: [&str; 3] = [HISTORY, SCENARIO, OUTPUT];

/// `saved` is the history as it is to be stored.
pub fn save(folder: &Path, scenario: &Scenario, history: &History, saved: &[u8]) -> Result<()> {
    make(folder)?;
    fs::write(folder.join(HISTORY), saved)
        .and_then(|()| fs::write(folder.join(SCENARIO), scenario.to_toml()))
        .and_then(|()| fs::write(folder.join(OUTPUT), transcript(history)))
        .with_context(|| format!("cannot write to {}", folder.display()))
}

pub fn copy(from: &Path, to: &Path) -> Result<()> {
    make(to)?;
    let mut files = FILES.into_iter().filter(|file| from.join(file).is_file());
    files
        .try_for_each(|file| fs::copy(from.join(file), to.join(file)).map(drop))
        .with_context(|| format!("cannot copy {} to {}", from.display(), to.display()))
}

/// Creates a run's folder. Fails if it holds a user's file with the name of one of ours.
fn make(folder: &Path) -> Result<()> {
    if folder.exists() && !holds_history(folder) {
        let mut paths = FILES.iter().map(|file| folder.join(file));
        if let Some(taken) = paths.find(|path| path.symlink_metadata().is_ok()) {
            return Err(not_ours(&taken));
        }
    }
    fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))
}

/// Removes our files from every run's folder, and the folders that this leaves empty.
pub fn clear(runs: &Path) -> io::Result<()> {
    for task in folders_in(runs) {
        for run in folders_in(&task).filter(|run| holds_history(run)) {
            FILES.iter().rev().try_for_each(|file| remove_if_there(&run.join(file)))?;
            fs::remove_dir(run).and_then(|()| fs::remove_dir(&task)).ok();
        }
    }
    Ok(())
}

pub fn folders_in(path: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = path.read_dir().into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|entry| entry.path())
}

/// The first bytes of a file, as text. None if it is missing or no plain file.
pub fn first_bytes(path: &Path) -> Option<String> {
    let mut start = Vec::new();
    path.symlink_metadata().ok().filter(fs::Metadata::is_file)?;
    File::open(path).ok()?.take(64).read_to_end(&mut start).ok()?;
    Some(String::from_utf8_lossy(&start).into_owned())
}

fn holds_history(run: &Path) -> bool {
    first_bytes(&run.join(HISTORY)).is_some_and(|start| match start.is_empty() {
        // What a full disk or a kill leaves.
        true => !run.join(SCENARIO).exists() && !run.join(OUTPUT).exists(),
        false => start.starts_with(r#"{"version":"#) && start.contains(r#","task":"#),
    })
}

/// The application's output, action by action.
fn transcript(history: &History) -> String {
    let mut text = String::new();
    for entry in &history.entries {
        let EntryKind::Outcome { evidence, .. } = &entry.what else { continue };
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
