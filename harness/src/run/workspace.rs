//! A run's folders: its `{state}` and, with `[app] copy`, its own copy of the config's folder.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::error::RunError;
use crate::output::folder::is_out_folder;
use crate::process::scratch::{self, Folder};
use crate::project::Project;

/// Dropping it removes the temporary folders.
pub struct Workspace {
    /// Where commands run.
    pub folder: PathBuf,
    pub state: Folder,
    _copy: Option<Folder>,
}

impl Workspace {
    pub fn create(project: &Project) -> Result<Self, RunError> {
        let state = Folder::new()?;
        if !project.config.app.copy {
            return Ok(Self { folder: project.folder.clone(), state, _copy: None });
        }
        let (copy, scratch) = (Folder::new()?, scratch::root()?);
        let folder = copy.path().join(project.folder.file_name().unwrap_or("app".as_ref()));
        crate::clock::blocking(|| copy_folder(&project.folder, &folder, scratch))
            .map_err(|error| RunError::Copy { folder: project.folder.clone(), error })?;
        Ok(Self { folder, state, _copy: Some(copy) })
    }
}

/// Installed packages and build output are large and only read, so they are shared.
fn is_shared(folder: &Path) -> bool {
    folder.ends_with("node_modules")
        || ["pyvenv.cfg", "CACHEDIR.TAG"].iter().any(|marker| folder.join(marker).exists())
}

fn is_left_out(folder: &Path) -> bool {
    folder.ends_with(".git") || is_out_folder(folder)
}

/// Whether each run gets its own copy of this folder, under `[app] copy`.
pub fn is_copied(folder: &Path) -> bool {
    !is_shared(folder) && !is_left_out(folder)
}

/// `excluded` is the folder that holds the copy, which may lie inside `from`.
fn copy_folder(from: &Path, to: &Path, excluded: &Path) -> io::Result<()> {
    fs::create_dir(to)?;
    for entry in from.read_dir()? {
        let entry = entry?;
        let (source, target, kind) = (entry.path(), to.join(entry.file_name()), entry.file_type()?);
        if kind.is_symlink() {
            // A link that leaves the folder must still lead to the same place.
            let link = fs::read_link(&source)?;
            symlink(if link.starts_with("..") { from.join(link) } else { link }, target)?;
        } else if kind.is_file() {
            fs::copy(source, target)?;
        } else if kind.is_dir() && source != excluded && !is_left_out(&source) {
            match is_shared(&source) {
                true => symlink(source, target)?,
                false => copy_folder(&source, &target, excluded)?,
            }
        }
    }
    Ok(())
}
