//! Reads the state that passes through none of our sockets: `count` probes, invariants and artifact files.

use std::collections::{BTreeMap, HashMap};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use boundary::Runtime;
use parking_lot::Mutex;
use scenarios::claim::Evidence;
use scenarios::config::Config;
use scenarios::history::{Delivery, EntryKind, Notice};
use scenarios::script::Script;
use serde_json::Value;
use tokio_postgres::error::SqlState;

use super::error::RunError;
use super::script::RunScript;
use super::support::SupportActions;

/// Changes whenever a file is written or replaced.
type FileVersion = (u64, i64, i64);

fn file_version(path: &Path) -> Option<FileVersion> {
    path.metadata().ok().map(|file| (file.ino(), file.ctime(), file.ctime_nsec()))
}

/// Files that existed at an artifact's `to` before the run. They are the user's, so they stay, but they must
/// not be taken for this run's output.
struct StaleFiles(HashMap<PathBuf, FileVersion>);

impl StaleFiles {
    fn find(script: &Script, folder: &Path) -> Self {
        let artifacts = script.tasks.values().flat_map(|task| task.artifacts.values());
        let paths = artifacts.filter_map(|artifact| Some(folder.join(artifact.to.as_ref()?)));
        Self(paths.filter_map(|path| file_version(&path).map(|file_version| (path, file_version))).collect())
    }

    fn delivery(&self, path: &Path, written: &str) -> Delivery {
        match self.0.get(path).copied() == file_version(path) {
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

pub(super) struct Probes {
    runtime: Runtime,
    script: Arc<RunScript>,
    actions: Arc<SupportActions>,
    /// Where an artifact's relative path starts.
    folder: PathBuf,
    stale_files: StaleFiles,
    /// The probes whose latest reading was not taken, each with the placeholder that it lacked.
    unread: Mutex<BTreeMap<String, String>>,
}

impl Probes {
    pub fn new(
        runtime: Runtime,
        script: Arc<RunScript>,
        actions: Arc<SupportActions>,
        folder: &Path,
    ) -> Self {
        let stale_files = StaleFiles::find(&script.model, folder);
        Self { runtime, script, actions, folder: folder.to_owned(), stale_files, unread: Mutex::default() }
    }

    /// Records the state of every artifact and the count of every effect.
    pub async fn record_all(&self) -> Result<(), RunError> {
        for (task_name, task) in &self.script.model.tasks {
            for (name, artifact) in &task.artifacts {
                let Some(to) = &artifact.to else { continue };
                // Filled again, since the path may hold something that was captured.
                let path = self.folder.join(self.script.values().fill(to));
                let delivery =
                    self.stale_files.delivery(&path, task.written(&artifact.from).unwrap_or_default());
                self.runtime.record(EntryKind::Artifact {
                    task: task_name.clone(),
                    name: name.clone(),
                    delivery,
                });
            }
        }
        self.count_effects().await
    }

    pub async fn check_invariants(&self, config: &Config) -> Result<(), RunError> {
        for (invariant, declared) in &config.invariants {
            let name = format!("the `check` of invariant `{invariant}`");
            let evidence = self.actions.attempt(&name, &declared.check, 0).await?;
            if let Some(placeholder) = evidence.unfilled {
                self.unread.lock().insert(name, placeholder);
                continue;
            }
            self.unread.lock().remove(&name);
            // A check that did not end by itself has said nothing, and nor has SQL that failed.
            let is_sql = declared.check.ends_with_sql();
            let evidence = if evidence.interrupted.is_some() || is_sql {
                SupportActions::require_success(&name, evidence)?
            } else {
                evidence
            };
            let printed = evidence.outputs().concat();
            let (holds, output) = match is_sql {
                true if printed.is_empty() => (true, "no row".to_owned()),
                true => (false, printed),
                false if printed.trim().is_empty() => (evidence.succeeded(), evidence.ending()),
                false => (evidence.succeeded(), printed),
            };
            self.runtime.record(EntryKind::Invariant { name: invariant.clone(), holds, output });
        }
        Ok(())
    }

    /// A run whose last probes were not taken has shown nothing of them.
    pub fn note_unread(&self) {
        for (name, placeholder) in self.unread.lock().iter() {
            let text = format!("{name} needs {{{placeholder}}}, which nothing captured in this run");
            self.runtime.record(EntryKind::Notice { about: Notice::Unplayable, text });
        }
    }

    pub async fn count_effects(&self) -> Result<(), RunError> {
        for expected in self.script.model.effects().collect::<Vec<_>>() {
            let Some(count) = &expected.effect.count else { continue };
            let name = format!("the `count` of effect `{}`", expected.id);
            let task = self.script.requests.get_index_of(expected.task_name).unwrap_or(0);
            let evidence = self.actions.attempt(&name, count, task).await?;
            if let Some(placeholder) = &evidence.unfilled {
                // Before its id exists, there is nothing to count.
                if self.unread.lock().insert(name, placeholder.clone()).is_none() {
                    self.runtime.record(EntryKind::Count { effect: expected.id, value: 0 });
                }
                continue;
            }
            self.unread.lock().remove(&name);
            // The application may not have made its table yet.
            if expected.effect.table.is_some() && evidence.stderr.contains(SqlState::UNDEFINED_TABLE.code()) {
                self.runtime.record(EntryKind::Count { effect: expected.id, value: 0 });
                continue;
            }
            let evidence = SupportActions::require_success(&name, evidence)?;
            let value = number(&evidence, expected.effect.json.as_deref()).ok_or_else(|| {
                let output: String = evidence.stdout.trim().chars().take(200).collect();
                RunError::CountNotANumber { name, output }
            })?;
            self.runtime.record(EntryKind::Count { effect: expected.id, value });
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
