//! `runs/index.json`: which runs a command left, and their digests. Only a command that reaches its
//! end writes it, and judging a folder again never changes it.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use indexmap::IndexMap;
use reports::{Extent, Require, RunReport};
use scenarios::FORMAT_VERSION;
use scenarios::history::Origin;
use serde::{Deserialize, Serialize};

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
    /// What was wrong with the folders from which this one was merged.
    pub gaps: Vec<String>,
    /// Each run's folder and the digest of its history, in the report's order.
    pub histories: IndexMap<String, String>,
}

impl Index {
    pub fn path(folder: &Path) -> PathBuf {
        folder.join("runs/index.json")
    }

    pub fn of(extent: &Extent, runs: &[RunReport]) -> Self {
        Self {
            version: FORMAT_VERSION,
            origin: extent.origin.clone(),
            shards: extent.origin.shard.iter().map(|shard| shard.index).collect(),
            seed: extent.seed,
            require: extent.require.clone(),
            unfinished: extent.unfinished,
            gaps: Vec::new(),
            histories: runs.iter().map(|run| (run.dir.clone(), run.digest.clone())).collect(),
        }
    }

    pub fn read(folder: &Path) -> Result<Option<Self>> {
        let path = Self::path(folder);
        let context = || format!("cannot read {}", path.display());
        let index: Self = match std::fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            bytes => serde_json::from_slice(&bytes.with_context(context)?).with_context(context)?,
        };
        if index.version != FORMAT_VERSION {
            bail!(
                "{} has format version {}; judge it with the faultdrill that made it",
                path.display(),
                index.version
            );
        }
        Ok(Some(index))
    }
}
