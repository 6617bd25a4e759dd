//! Reading the truth that passes through none of our sockets: `count` probes and artifact files.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use scenarios::claim::Evidence;
use scenarios::history::{Delivery, EntryKind};
use scenarios::script::Script;
use serde_json::Value;

use super::rig::Rig;

/// Changes whenever a file is written or replaced.
type Stamp = (u64, i64, i64);

fn stamp(path: &Path) -> Option<Stamp> {
    path.metadata().ok().map(|file| (file.ino(), file.ctime(), file.ctime_nsec()))
}

/// Files that stood at an artifact's `to` before the run. They are the user's, so they stay, but
/// an earlier run's receipt must not pass for this one's.
pub struct Leftovers(HashMap<PathBuf, Stamp>);

impl Leftovers {
    pub fn find(script: &Script, folder: &Path) -> Self {
        let artifacts = script.tasks.values().flat_map(|task| task.artifacts.values());
        let paths = artifacts.filter_map(|artifact| Some(folder.join(artifact.to.as_ref()?)));
        Self(paths.filter_map(|path| stamp(&path).map(|stamp| (path, stamp))).collect())
    }

    fn delivery(&self, path: &Path, written: &str) -> Delivery {
        match self.0.get(path).copied() == stamp(path) {
            true => Delivery::Missing,
            false => delivery(path, written),
        }
    }
}

/// Whether the file at `path` holds what the model has `written`. One of another size is not read.
pub fn delivery(path: &Path, written: &str) -> Delivery {
    let Some(file) = path.metadata().ok().filter(|file| file.is_file()) else { return Delivery::Missing };
    let same = file.len() == written.len() as u64
        && std::fs::read(path).is_ok_and(|bytes| bytes == written.as_bytes());
    if same { Delivery::Whole } else { Delivery::Different }
}

impl Rig {
    pub async fn probe(&self) -> Result<(), String> {
        for (task_name, task) in &self.script.tasks {
            for (name, artifact) in &task.artifacts {
                let Some(to) = &artifact.to else { continue };
                // Filled again, since the path may hold something that was captured.
                let path = self.folder.join(self.values().fill(to));
                let delivery =
                    self.leftovers.delivery(&path, task.written(&artifact.from).unwrap_or_default());
                self.drill.record(EntryKind::Artifact {
                    task: task_name.clone(),
                    name: name.clone(),
                    delivery,
                });
            }
        }
        self.count_effects().await
    }

    pub async fn count_effects(&self) -> Result<(), String> {
        for expected in self.script.effects().collect::<Vec<_>>() {
            let Some(count) = &expected.effect.count else { continue };
            let name = format!("the `count` of effect `{}`", expected.id);
            let evidence =
                self.chore(&name, count, self.requests.get_index_of(expected.task_name).unwrap_or(0)).await?;
            let value = number(&evidence, expected.effect.json.as_deref()).ok_or_else(|| {
                let output: String = evidence.stdout.trim().chars().take(200).collect();
                format!("{name} gave no whole number but `{output}`; print only the number, or pick it out with `json`")
            })?;
            self.drill.record(EntryKind::Count { effect: expected.id, value });
        }
        Ok(())
    }
}

/// A list counts as its length, so that `json = "/data"` counts records.
fn number(evidence: &Evidence, pointer: Option<&str>) -> Option<i64> {
    let Some(pointer) = pointer else { return evidence.stdout.trim().parse().ok() };
    match evidence.documents().iter().find_map(|document| document.pointer(pointer))? {
        Value::Array(records) => i64::try_from(records.len()).ok(),
        Value::String(text) => text.trim().parse().ok(),
        other => other.as_i64(),
    }
}
