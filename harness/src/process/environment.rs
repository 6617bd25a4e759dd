//! A child's environment variables, and finding its program on their `PATH`.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access};

/// Of two entries with one name, the later wins.
pub type Environment = Vec<(OsString, OsString)>;

pub fn value_of<'a>(environment: &'a Environment, name: &str) -> Option<&'a OsStr> {
    environment.iter().rfind(|(each, _)| each == name).map(|(_, value)| value.as_os_str())
}

/// The file that a child in `folder` would run for `program`.
pub fn locate(program: &str, folder: &Path, environment: &Environment) -> Option<PathBuf> {
    if program.contains('/') {
        return Some(folder.join(program));
    }
    let mut paths =
        std::env::split_paths(value_of(environment, "PATH")?).map(|place| folder.join(place).join(program));
    paths.find(|path| access(path, AccessFlags::X_OK).is_ok() && path.is_file())
}
