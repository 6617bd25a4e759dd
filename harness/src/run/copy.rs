//! `[app] copy`: a run's own copy of the config's folder.

use std::os::unix::fs::symlink;
use std::path::Path;
use std::{fs, io};

use crate::out_folder::is_out_folder;

/// Installed packages and build output are large and only read, so they are shared.
fn is_shared(folder: &Path) -> bool {
    folder.ends_with("node_modules")
        || ["pyvenv.cfg", "CACHEDIR.TAG"].iter().any(|sign| folder.join(sign).exists())
}

fn is_left_out(folder: &Path) -> bool {
    folder.ends_with(".git") || is_out_folder(folder)
}

/// `never` is the folder that holds the copy, which may lie inside `from`.
pub fn copy_folder(from: &Path, to: &Path, never: &Path) -> io::Result<()> {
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
        } else if kind.is_dir() && source != never && !is_left_out(&source) {
            match is_shared(&source) {
                true => symlink(source, target)?,
                false => copy_folder(&source, &target, never)?,
            }
        }
    }
    Ok(())
}
