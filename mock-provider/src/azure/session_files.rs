//! The routes to a hosted session's `$HOME`, which outlives its compute.

use boundary::{HttpReply, HttpRequest};
use indexmap::IndexMap;
use serde::Serialize;

use super::error::{conflict, unknown_cursor};
use crate::openai::error::ApiError;
use crate::openai::paging::{Limits, Page};
use crate::store::{File, Files, relative_path};

const LARGEST_UPLOAD: usize = 50 * 1024 * 1024;

#[derive(Serialize)]
struct Uploaded {
    path: Option<String>,
    bytes_written: usize,
}

#[derive(Serialize)]
struct Listing<'a> {
    object: &'static str,
    first_id: Option<String>,
    last_id: Option<String>,
    has_more: bool,
    entries: Vec<ListedFile<'a>>,
    path: &'a str,
}

#[derive(Serialize)]
struct ListedFile<'a> {
    name: &'a str,
    size: usize,
    is_directory: bool,
    modified_time: u64,
}

fn path_of(request: &HttpRequest) -> Result<String, ApiError> {
    let path = relative_path(&request.param("path").ok_or_else(|| ApiError::missing("path"))?);
    match path.split('/').any(|part| part == "..") {
        true => Err(ApiError::invalid("path", "The path leaves the session's home directory.")),
        false => Ok(path),
    }
}

/// What follows `folder` in `path`, if it lies inside.
fn inside<'a>(folder: &str, path: &'a str) -> Option<&'a str> {
    if folder.is_empty() { Some(path) } else { path.strip_prefix(folder)?.strip_prefix('/') }
}

fn not_found(path: &str) -> ApiError {
    ApiError::refused(404, format!("'{path}' is not in the session.")).code("not_found").param("path")
}

pub(super) fn upload(files: &mut Files, request: &HttpRequest, now: u64) -> Result<HttpReply, ApiError> {
    let path = path_of(request)?;
    if request.body.len() > LARGEST_UPLOAD {
        return Err(ApiError::refused(413, "The file is over 50 MB.").code("payload_too_large"));
    }
    let clashes = |other: &String| inside(&path, other).or(inside(other, &path)).is_some();
    if path.is_empty() || files.keys().any(clashes) {
        return Err(conflict("conflict", "The path names a directory, or leads through a file."));
    }
    files.insert(path, File { content: request.body.clone(), modified: now, written_as: None });
    Ok(HttpReply::json(201, &Uploaded { path: request.param("path"), bytes_written: request.body.len() }))
}

pub(super) fn download(files: &Files, request: &HttpRequest) -> Result<HttpReply, ApiError> {
    let path = path_of(request)?;
    let file = files.get(&path).ok_or_else(|| not_found(&path))?;
    Ok(HttpReply::bytes(200, "application/octet-stream", file.content.clone()))
}

pub(super) fn list(files: &Files, request: &HttpRequest) -> Result<HttpReply, ApiError> {
    let folder = request.param("path").map_or(Ok(String::new()), |_| path_of(request))?;
    let mut entries = IndexMap::new();
    for (below, file) in files.iter().filter_map(|(path, file)| Some((inside(&folder, path)?, file))) {
        let (name, is_directory) = below.split_once('/').map_or((below, false), |(name, _)| (name, true));
        let size = if is_directory { 0 } else { file.content.len() };
        entries.insert(name, ListedFile { name, size, is_directory, modified_time: file.modified });
    }
    if entries.is_empty() && !folder.is_empty() {
        return Err(not_found(&folder));
    }
    let page = Page::of(request, Limits::Strict, entries.into_values().collect(), |file| file.name);
    let Page { object, data, first_id, last_id, has_more } =
        page.map_err(|error| error.refusal(unknown_cursor))?;
    Ok(HttpReply::json(200, &Listing { object, first_id, last_id, has_more, entries: data, path: &folder }))
}

pub(super) fn delete(files: &mut Files, request: &HttpRequest) -> Result<HttpReply, ApiError> {
    let path = path_of(request)?;
    if files.shift_remove(&path).is_none() {
        if !files.keys().any(|other| inside(&path, other).is_some()) {
            return Err(not_found(&path));
        }
        if !request.param("recursive").is_some_and(|flag| flag.eq_ignore_ascii_case("true")) {
            return Err(conflict("conflict", "The directory is not empty."));
        }
        files.retain(|other, _| inside(&path, other).is_none());
    }
    Ok(HttpReply::empty(204))
}
