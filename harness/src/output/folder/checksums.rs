//! Writes and removes the reports in an output folder, with checksums that show which files are ours.
//!
//! A `report.md` or `junit.xml` may be the user's, or ours with their edits in it. So a file is replaced only
//! while it matches its recorded checksum.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use reports::render::{FORMATS, RenderInput};
use sha2::{Digest, Sha256};

use super::{not_ours, remove_if_there};

/// In the format of `sha256sum`. It is not hidden, since CI systems leave hidden files out of artifacts.
const CHECKSUMS: &str = "runs/faultdrill.sha256";

pub fn is_in(folder: &Path) -> bool {
    folder.join(CHECKSUMS).exists()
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
pub fn remove_reports(folder: &Path) -> Result<()> {
    let checksums = fs::read_to_string(folder.join(CHECKSUMS)).unwrap_or_default();
    for format in FORMATS {
        let path = folder.join(format.file);
        let is_ours = path.is_file() && line(&path, format.file).is_ok_and(|line| checksums.contains(&line));
        let removed = remove_if_there(&PendingFile::path(&path))
            .and_then(|()| if is_ours { fs::remove_file(&path) } else { Ok(()) });
        removed.with_context(|| format!("cannot remove the earlier {}", path.display()))?;
    }
    check_names_are_free(folder)
}

fn check_names_are_free(folder: &Path) -> Result<()> {
    let mut paths = FORMATS.iter().map(|format| folder.join(format.file));
    paths.find(|path| path.symlink_metadata().is_ok()).map_or(Ok(()), |taken| Err(not_ours(&taken)))
}

/// No report appears until all have been written.
pub fn publish(folder: &Path, material: &RenderInput<'_>) -> Result<()> {
    let (mut pending_files, mut checksums) = (Vec::new(), String::new());
    for format in FORMATS {
        let pending = PendingFile::write(folder.join(format.file), |out| (format.render)(material, out))?;
        checksums += &line(&PendingFile::path(&pending.0), format.file)?;
        pending_files.push(pending);
    }
    check_names_are_free(folder)?;
    PendingFile::write(folder.join(CHECKSUMS), |out| out.write_all(checksums.as_bytes()))?.commit()?;
    pending_files.into_iter().try_for_each(PendingFile::commit)
}

/// A file that is written beside its path and then renamed, so that it appears whole or not at all.
pub struct PendingFile(PathBuf);

impl PendingFile {
    fn path(file: &Path) -> PathBuf {
        file.with_file_name(format!(".faultdrill.{}.part", file.file_name().unwrap_or_default().display()))
    }

    pub fn write(file: PathBuf, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<Self> {
        let (path, pending) = (Self::path(&file), Self(file));
        let write = || {
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            remove_if_there(&path)?;
            let mut out = BufWriter::new(File::create_new(&path)?);
            fill(&mut out).and_then(|()| out.flush())
        };
        write().with_context(|| pending.failure())?;
        Ok(pending)
    }

    pub fn commit(self) -> Result<()> {
        fs::rename(Self::path(&self.0), &self.0).with_context(|| self.failure())
    }

    fn failure(&self) -> String {
        format!("cannot write {}", self.0.display())
    }
}

impl Drop for PendingFile {
    fn drop(&mut self) {
        fs::remove_file(Self::path(&self.0)).ok();
    }
}
