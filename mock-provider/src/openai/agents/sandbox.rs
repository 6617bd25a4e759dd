//! A hosted sandbox: files that die with their compute, and published copies that outlive it.

use bytes::Bytes;
use indexmap::IndexMap;

const PUBLISHED_FOLDER: &str = "/workspace/outputs/";

#[derive(Default)]
pub(super) struct Sandbox {
    pub files: IndexMap<String, Bytes>,
    /// How often the compute has been replaced.
    pub resets: u32,
    /// The newest published content of each path.
    published: IndexMap<String, Bytes>,
}

impl Sandbox {
    /// Replaces the compute, and returns the paths that were lost with it.
    pub fn replace(&mut self) -> Vec<String> {
        self.resets += 1;
        self.files.drain(..).map(|(path, _)| path).collect()
    }

    /// The outputs that are new or have changed since they were last published.
    pub fn unpublished(&self) -> Vec<(String, Bytes)> {
        let due = |(path, content): &(&String, &Bytes)| {
            path.starts_with(PUBLISHED_FOLDER) && self.published.get(*path) != Some(content)
        };
        self.files.iter().filter(due).map(|(path, content)| (path.clone(), content.clone())).collect()
    }

    pub fn mark_published(&mut self, path: String, content: Bytes) {
        self.published.insert(path, content);
    }

    /// Whether the work of writing `path` survives, live or as a published copy.
    pub fn holds(&self, path: &str) -> bool {
        self.files.contains_key(path) || self.published.contains_key(path)
    }
}
