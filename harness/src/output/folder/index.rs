//! `runs/index.json`: which runs a command left, and their digests. Only a command that reaches its
//! end writes it, and judging a folder again never changes it.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result};
use indexmap::IndexMap;
use reports::{Require, RunReport, Scope, Selection};
use scenarios::history::Origin;
use scenarios::{FORMAT_VERSION, limits, text_file, version};
use serde::{Deserialize, Serialize};

use super::{not_ours, remove_if_there, runs};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Index {
    pub version: u32,
    pub origin: Origin,
    /// Which shards of the plan are here; more than one after a merge.
    pub shards: Vec<u32>,
    pub seed: u64,
    pub require: Vec<Require>,
    pub unfinished: usize,
    pub selection: Selection,
    /// What was wrong with the folders from which this one was merged.
    pub gaps: Vec<String>,
    /// Each run's folder and the digest of its history, in the report's order.
    pub histories: IndexMap<String, String>,
    /// The runs that had failed earlier, and that this command did not make again.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failed_before: Vec<FailedRun>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct FailedRun {
    pub task: String,
    pub scenario: String,
    pub point: String,
}

impl Index {
    pub fn path(folder: &Path) -> PathBuf {
        folder.join("runs/index.json")
    }

    pub fn of(scope: &Scope, runs: &[RunReport]) -> Self {
        Self {
            version: FORMAT_VERSION,
            origin: scope.origin.clone(),
            shards: scope.origin.shard.iter().map(|shard| shard.index).collect(),
            seed: scope.seed,
            require: scope.require.clone(),
            unfinished: scope.unfinished,
            selection: scope.selection.clone(),
            gaps: Vec::new(),
            histories: runs.iter().map(|run| (run.dir.clone(), run.digest.clone())).collect(),
            failed_before: Vec::new(),
        }
    }

    /// Fails if another file has its name.
    pub(super) fn remove(folder: &Path) -> Result<()> {
        let path = Self::path(folder);
        let is_ours = |start: String| start.contains(r#""version": "#) && start.contains(r#""origin": "#);
        if path.symlink_metadata().is_ok() && !runs::first_bytes(&path).is_some_and(is_ours) {
            return Err(not_ours(&path));
        }
        remove_if_there(&path).with_context(|| format!("cannot remove the earlier {}", path.display()))
    }

    pub fn read(folder: &Path) -> Result<Option<Self>> {
        let path = Self::path(folder);
        let context = || format!("cannot read {}", path.display());
        let text = match text_file::read(&path, limits::SAVED_FILE) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            text => text.with_context(context)?,
        };
        version::from_json("index", &text).map(Some).map_err(Error::msg).with_context(context)
    }
}
