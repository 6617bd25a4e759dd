//! Collects what a run was made with: version, platform, command line, config and commit.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use parking_lot::Mutex;
use scenarios::history::{Git, Provenance};

use crate::output::folder::is_out_folder;
use crate::project::Project;

static START_TIME: LazyLock<String> = LazyLock::new(|| format!("{:.0}", jiff::Timestamp::now()));

/// Read once, before the first run, since an application may change its own folder.
static REPOSITORIES: Mutex<BTreeMap<PathBuf, Option<Git>>> = Mutex::new(BTreeMap::new());

pub fn of(project: &Project) -> Provenance {
    let arguments = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
    let mut repositories = REPOSITORIES.lock();
    Provenance {
        faultdrill: env!("CARGO_PKG_VERSION").to_owned(),
        platform: format!("{} {}", std::env::consts::OS, std::env::consts::ARCH),
        command_line: std::iter::once("faultdrill".to_owned()).chain(arguments).collect(),
        began: START_TIME.clone(),
        config_file: project.file.as_ref().map(|file| file.to_string_lossy().into_owned()),
        config_digest: reports::digest(&serde_json::to_vec(&project.config).unwrap_or_default()),
        git: repositories
            .entry(project.folder.clone())
            .or_insert_with(|| repository(&project.folder))
            .clone(),
    }
}

fn repository(folder: &Path) -> Option<Git> {
    let head = git(folder, &["rev-parse", "--show-toplevel", "HEAD"])?;
    let (root, commit) = head.trim_end().rsplit_once('\n')?;
    let status = git(folder, &["status", "--porcelain", "-z", "--untracked-files=all"])?;
    // Our own results are no change to the application.
    let is_ours = |line: &str| {
        line.strip_prefix("?? ").is_some_and(|path| {
            Path::new(path)
                .ancestors()
                .skip(1)
                .any(|above| !above.as_os_str().is_empty() && is_out_folder(&Path::new(root).join(above)))
        })
    };
    Some(Git { commit: commit.to_owned(), dirty: !status.split_terminator('\0').all(is_ours) })
}

fn git(folder: &Path, arguments: &[&str]) -> Option<String> {
    let mut command = Command::new("git");
    command.arg("--no-optional-locks").args(arguments).current_dir(folder).stdin(Stdio::null());
    let output = command.output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).into_owned())
}
