//! Files that the model writes inside a request, with no item that shows it.

use std::collections::HashMap;

use bytes::Bytes;
use indexmap::IndexMap;

use super::recent::Recent;

pub(crate) struct File {
    pub content: Bytes,
    pub modified: u64,
    /// The path as the script spells it, if the model wrote the file.
    pub written_as: Option<String>,
}

/// By [`relative_path`].
pub(crate) type Files = IndexMap<String, File>;

#[derive(Default)]
pub(crate) struct Workspaces {
    /// By the id of the session that holds them. Its protocol adds and removes them.
    pub files: HashMap<String, Files>,
    /// The paths that were written, by the id of the output item that came next.
    writes: Recent<Vec<String>>,
}

/// `path` with no slash at either end, and no empty or `.` segment.
pub(crate) fn relative_path(path: &str) -> String {
    path.split('/').filter(|part| !["", "."].contains(part)).collect::<Vec<_>>().join("/")
}

impl Workspaces {
    /// Returns false if the workspace is gone.
    pub fn write(&mut self, workspace: &str, path: &str, text: String, now: u64) -> bool {
        let file = File { content: text.into(), modified: now, written_as: Some(path.to_owned()) };
        self.files.get_mut(workspace).map(|files| files.insert(relative_path(path), file)).is_some()
    }

    /// What the model remembers having written just before the item `id`, whether or not it is still there.
    pub fn written_before(&self, id: &str) -> &[String] {
        self.writes.get(id).map_or(&[], Vec::as_slice)
    }

    pub fn remember_writes(&mut self, before: &str, paths: Vec<String>) {
        if !paths.is_empty() {
            self.writes.insert(before.to_owned(), paths);
        }
    }

    pub fn age(&mut self) {
        self.writes.age();
    }
}
