//! The reports in an output folder, and the proof that we wrote them.
//!
//! A `report.md` or `junit.xml` may be the user's, or ours with their edits in it. So a file is
//! replaced only while it has the digest that the ledger holds for it.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use reports::render::{FORMATS, Material};
use sha2::{Digest, Sha256};

use super::{not_ours, remove_if_there};

/// As `sha256sum` writes them. It is not hidden, since CI systems leave such files out of artifacts.
const LEDGER: &str = "runs/faultdrill.sha256";

pub fn is_in(folder: &Path) -> bool {
    folder.join(LEDGER).exists()
}

fn line(file: &Path, name: &str) -> io::Result<String> {
    let (mut file, mut digest, mut buffer) = (File::open(file)?, Sha256::new(), vec![0; 64 * 1024]);
    while let length @ 1.. = file.read(&mut buffer)? {
        digest.update(&buffer[..length]);
    }
    let digest: String = digest.finalize().iter().map(|byte| format!("{byte:02x}")).collect();
    Ok(format!("{digest}  {name}\n"))
}

/// Removes the reports that we wrote, and fails if another file has the name of one.
pub fn withdraw(folder: &Path) -> Result<()> {
    let ledger = fs::read_to_string(folder.join(LEDGER)).unwrap_or_default();
    for format in FORMATS {
        let path = folder.join(format.file);
        let is_ours = path.is_file() && line(&path, format.file).is_ok_and(|line| ledger.contains(&line));
        let removed = remove_if_there(&Draft::path(&path))
            .and_then(|()| if is_ours { fs::remove_file(&path) } else { Ok(()) });
        removed.with_context(|| format!("cannot remove the earlier {}", path.display()))?;
    }
    check_room(folder)
}

fn check_room(folder: &Path) -> Result<()> {
    let mut paths = FORMATS.iter().map(|format| folder.join(format.file));
    paths.find(|path| path.symlink_metadata().is_ok()).map_or(Ok(()), |taken| Err(not_ours(&taken)))
}

/// No report appears until all have been written.
pub fn publish(folder: &Path, material: &Material<'_>) -> Result<()> {
    let (mut drafts, mut ledger) = (Vec::new(), String::new());
    for format in FORMATS {
        let draft = Draft::write(folder.join(format.file), |out| (format.render)(material, out))?;
        ledger += &line(&Draft::path(&draft.0), format.file)?;
        drafts.push(draft);
    }
    check_room(folder)?;
    Draft::write(folder.join(LEDGER), |out| out.write_all(ledger.as_bytes()))?.commit()?;
    drafts.into_iter().try_for_each(Draft::commit)
}

/// The file that is to stand at this path, written beside it so that it appears whole or not at all.
pub struct Draft(PathBuf);

impl Draft {
    fn path(file: &Path) -> PathBuf {
        file.with_file_name(format!(".faultdrill.{}.part", file.file_name().unwrap_or_default().display()))
    }

    pub fn write(file: PathBuf, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<Self> {
        let (path, draft) = (Self::path(&file), Self(file));
        let write = || {
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            remove_if_there(&path)?;
            let mut out = BufWriter::new(File::create_new(&path)?);
            fill(&mut out).and_then(|()| out.flush())
        };
        write().with_context(|| draft.failure())?;
        Ok(draft)
    }

    pub fn commit(self) -> Result<()> {
        fs::rename(Self::path(&self.0), &self.0).with_context(|| self.failure())
    }

    fn failure(&self) -> String {
        format!("cannot write {}", self.0.display())
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        fs::remove_file(Self::path(&self.0)).ok();
    }
}
