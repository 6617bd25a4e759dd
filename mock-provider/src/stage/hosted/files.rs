//! A hosted session's `$HOME`, which outlives its compute.

use bytes::Bytes;
use indexmap::IndexMap;
use serde_json::{Value, json};

use super::{conflict, page};
use crate::http_message::{Answer, Incoming, Refusal};
use crate::refusals::{invalid, missing, refusal};

const LARGEST_UPLOAD: usize = 50 * 1024 * 1024;

struct File {
    content: Bytes,
    modified: u64,
    /// The path as the script spells it, if the agent wrote the file.
    written_as: Option<String>,
}

/// By path, with no slash at either end.
#[derive(Default)]
pub(crate) struct Home(IndexMap<String, File>);

fn relative(path: &str) -> String {
    path.split('/').filter(|part| !["", "."].contains(part)).collect::<Vec<_>>().join("/")
}

fn path_of(request: &Incoming) -> Result<String, Refusal> {
    let path = relative(&request.param("path").ok_or_else(|| missing("path"))?);
    match path.split('/').any(|part| part == "..") {
        true => Err(invalid("path", "The path leaves the session's home directory.")),
        false => Ok(path),
    }
}

/// What follows `folder` in `path`, if it lies inside.
fn inside<'a>(folder: &str, path: &'a str) -> Option<&'a str> {
    if folder.is_empty() { Some(path) } else { path.strip_prefix(folder)?.strip_prefix('/') }
}

fn not_found(path: &str) -> Refusal {
    refusal(404, Some("not_found"), Some("path"), &format!("'{path}' is not in the session."))
}

impl Home {
    pub fn write(&mut self, path: &str, text: String, now: u64) {
        let file = File { content: text.into(), modified: now, written_as: Some(path.to_owned()) };
        self.0.insert(relative(path), file);
    }

    pub fn holds(&self, path: &str) -> bool {
        self.0.contains_key(path)
    }

    pub fn uploads(&self) -> impl Iterator<Item = String> {
        self.0.iter().filter(|(_, file)| file.written_as.is_none()).map(|(path, _)| path.clone())
    }

    /// Each file, under the name by which the history knows it.
    pub fn paths(&self) -> Vec<String> {
        self.0.iter().map(|(path, file)| file.written_as.as_ref().unwrap_or(path).clone()).collect()
    }

    pub fn upload(&mut self, request: &Incoming, now: u64) -> Result<Answer, Refusal> {
        let path = path_of(request)?;
        if request.body.len() > LARGEST_UPLOAD {
            return Err(refusal(413, Some("payload_too_large"), None, "The file is over 50 MB."));
        }
        let clashes = |other: &String| inside(&path, other).or(inside(other, &path)).is_some();
        if path.is_empty() || self.0.keys().any(clashes) {
            return Err(conflict("conflict", "The path names a directory, or leads through a file."));
        }
        let reply = json!({"path": request.param("path"), "bytes_written": request.body.len()});
        self.0.insert(path, File { content: request.body.clone(), modified: now, written_as: None });
        Ok(Answer::json(201, &reply))
    }

    pub fn download(&self, request: &Incoming) -> Result<Answer, Refusal> {
        let path = path_of(request)?;
        let file = self.0.get(&path).ok_or_else(|| not_found(&path))?;
        Ok(Answer::bytes(200, "application/octet-stream", file.content.clone()))
    }

    pub fn list(&self, request: &Incoming) -> Result<Answer, Refusal> {
        let folder = request.param("path").map_or(Ok(String::new()), |_| path_of(request))?;
        let mut entries = IndexMap::<&str, Value>::new();
        for (below, file) in self.0.iter().filter_map(|(path, file)| Some((inside(&folder, path)?, file))) {
            let (name, is_folder) = below.split_once('/').map_or((below, false), |(name, _)| (name, true));
            let size = if is_folder { 0 } else { file.content.len() };
            entries.insert(
                name,
                json!({"name": name, "size": size, "is_directory": is_folder, "modified_time": file.modified}),
            );
        }
        if entries.is_empty() && !folder.is_empty() {
            return Err(not_found(&folder));
        }
        let mut page = page(request, entries.into_values().collect(), "name", "entries")?;
        page["path"] = folder.into();
        Ok(Answer::json(200, &page))
    }

    pub fn delete(&mut self, request: &Incoming) -> Result<Answer, Refusal> {
        let path = path_of(request)?;
        if self.0.shift_remove(&path).is_none() {
            if !self.0.keys().any(|other| inside(&path, other).is_some()) {
                return Err(not_found(&path));
            }
            if !request.param("recursive").is_some_and(|flag| flag.eq_ignore_ascii_case("true")) {
                return Err(conflict("conflict", "The directory is not empty."));
            }
            self.0.retain(|other, _| inside(&path, other).is_none());
        }
        Ok(Answer::empty(204))
    }
}
