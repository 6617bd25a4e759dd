//! The one temporary folder of a command. The guardian removes it, however the command ends.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::{fs, io};

use super::guardian::{self, GuardianError};
use super::{limits, mark};

/// It is `Clone` because every call of [`root`] reports the first call's failure.
#[derive(Debug, Clone, thiserror::Error)]
pub enum ScratchError {
    #[error("{0}")]
    Guardian(Arc<GuardianError>),
    #[error("cannot write to the temporary folder {}: {}; {}", std::env::temp_dir().display(), .0, remedy(.0))]
    Unwritable(Arc<io::Error>),
}

pub fn of(command: u64) -> PathBuf {
    let temporary = std::env::temp_dir();
    // Children run in another folder than ours.
    std::path::absolute(&temporary).unwrap_or(temporary).join(format!("faultdrill-{:x}", command >> 24))
}

/// Creates the folder on the first call.
pub fn root() -> Result<&'static Path, ScratchError> {
    static ROOT: OnceLock<Result<PathBuf, ScratchError>> = OnceLock::new();
    let make = || {
        guardian::ensure_started().map_err(|error| ScratchError::Guardian(error.into()))?;
        let root = of(*mark::COMMAND);
        fs::create_dir(&root).map_err(unwritable)?;
        Ok(root)
    };
    ROOT.get_or_init(make).as_deref().map_err(Clone::clone)
}

/// Fails if an application could not save a file there.
pub fn check_writable() -> Result<(), ScratchError> {
    let written = tempfile::tempfile_in(root()?).and_then(|mut file| io::Write::write_all(&mut file, b"?"));
    written.map_err(unwritable)
}

fn unwritable(error: io::Error) -> ScratchError {
    ScratchError::Unwritable(error.into())
}

fn remedy(error: &io::Error) -> &'static str {
    limits::remedy(error).unwrap_or("set TMPDIR to a folder that can be written")
}

/// A new folder, which is removed when this is dropped.
pub struct Folder(PathBuf);

impl Folder {
    pub fn new() -> Result<Self, ScratchError> {
        static MADE: AtomicU64 = AtomicU64::new(0);
        let path = root()?.join(MADE.fetch_add(1, Ordering::Relaxed).to_string());
        fs::create_dir_all(&path).map_err(unwritable)?;
        Ok(Self(path))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        remove(&self.0);
    }
}

/// Returns whether it is gone. Links are removed, and never followed.
pub fn remove(folder: &Path) -> bool {
    let is_gone = || fs::remove_dir_all(folder).is_ok() || folder.symlink_metadata().is_err();
    is_gone() || {
        make_writable(folder);
        is_gone()
    }
}

/// Package managers, for one, leave folders that are read-only.
fn make_writable(folder: &Path) {
    let mut pending = vec![folder.to_owned()];
    while let Some(path) = pending.pop() {
        if path.symlink_metadata().is_ok_and(|entry| entry.is_dir()) {
            fs::set_permissions(&path, PermissionsExt::from_mode(0o700)).ok();
            pending.extend(path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()));
        }
    }
}
