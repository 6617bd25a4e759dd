//! A session's sandbox: files that die with their compute, and published copies that outlive it.

use boundary::Recorder;
use bytes::Bytes;
use indexmap::IndexMap;
use scenarios::history::{EntryKind, FileChange};

/// A script that writes here has its files published by every vendor.
pub(crate) const OUTPUTS: &str = "/workspace/outputs/";

#[derive(Default)]
pub(crate) struct Sandbox {
    pub files: IndexMap<String, Bytes>,
    /// How often the compute has been replaced.
    pub resets: u32,
    /// The `drop-artifact` fault: the next publication leaves the files out.
    pub withholds: bool,
    /// The newest published content of each path.
    published: IndexMap<String, Bytes>,
}

impl Sandbox {
    /// Replaces the compute of `session`, which loses the live files.
    pub fn replace(&mut self, session: &str, recorder: &mut Recorder) {
        self.resets += 1;
        for (path, _) in self.files.drain(..) {
            recorder.record(EntryKind::File {
                conversation: session.to_owned(),
                path,
                change: FileChange::Lost,
            });
        }
    }

    /// Publishes the files in `folders` that are new or have changed, and returns them.
    pub fn publish(
        &mut self,
        folders: &[&str],
        session: &str,
        recorder: &mut Recorder,
    ) -> Vec<(String, Bytes)> {
        let withholds = std::mem::take(&mut self.withholds);
        let change = if withholds { FileChange::Withheld } else { FileChange::Published };
        let mut published = Vec::new();
        for (path, content) in &self.files {
            if folders.iter().any(|folder| path.starts_with(folder))
                && self.published.get(path) != Some(content)
            {
                recorder.record(EntryKind::File {
                    conversation: session.to_owned(),
                    path: path.clone(),
                    change,
                });
                published.extend((!withholds).then(|| (path.clone(), content.clone())));
            }
        }
        self.published.extend(published.iter().cloned());
        published
    }

    /// Whether the work of writing `path` survives, live or as a published copy.
    pub fn holds(&self, path: &str) -> bool {
        self.files.contains_key(path) || self.published.contains_key(path)
    }
}
