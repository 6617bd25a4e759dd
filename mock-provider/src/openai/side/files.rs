//! The routes under `/files`.

use boundary::HttpReply;
use bytes::Bytes;
use scenarios::history::EntryKind;
use scenarios::limits::BODIES;
use serde::Serialize;

use super::list::{PageSize, page};
use super::request::{Answer, SideRequest, one_of, within};
use crate::context::Context;
use crate::form::describe_bytes;
use crate::json::Field;
use crate::openai::OpenAi;
use crate::openai::deleted::Deleted;
use crate::openai::error::ApiError;
use crate::store::{FILE_PREFIX, FileSettings, SECONDS_PER_DAY, StoredFile};
use crate::vendor::Vendor;

const PURPOSES: [&str; 6] = ["assistants", "batch", "fine-tune", "vision", "user_data", "evals"];
const LONGEST_LIFE: u64 = 30 * SECONDS_PER_DAY;

#[derive(Serialize)]
#[serde(tag = "object", rename = "file")]
pub(super) struct FileObject<'a> {
    id: &'a str,
    bytes: usize,
    created_at: u64,
    expires_at: Option<u64>,
    filename: &'a str,
    purpose: &'a str,
    status: &'static str,
    status_details: (),
}

impl<'a> From<&'a StoredFile> for FileObject<'a> {
    fn from(file: &'a StoredFile) -> Self {
        Self {
            id: &file.id,
            bytes: file.content.len(),
            created_at: file.created_at,
            expires_at: file.expires_at(),
            filename: &file.settings.filename,
            purpose: &file.settings.purpose,
            status: "processed",
            status_details: (),
        }
    }
}

pub(super) fn settings(
    filename: &str,
    purpose: Option<&str>,
    seconds: &Field<u64>,
) -> Result<FileSettings, ApiError> {
    let purpose = one_of("purpose", Some(purpose.ok_or_else(|| ApiError::missing("purpose"))?), &PURPOSES)?;
    let lifetime = within("expires_after.seconds", seconds, 3600..=LONGEST_LIFE)?;
    Ok(FileSettings {
        filename: filename.to_owned(),
        purpose: purpose.to_owned(),
        lifetime: lifetime.or((purpose == "batch").then_some(LONGEST_LIFE)),
    })
}

pub(super) fn unknown_file(id: &str) -> ApiError {
    ApiError::refused(404, format!("No such File object: {id}")).param("id")
}

/// Refuses what is beyond faultdrill's limits. The application is not to blame, so the run proves nothing.
pub(super) fn over_limit(text: String, context: &mut Context<'_>) -> ApiError {
    context.record(EntryKind::Trouble { text: text.clone() });
    ApiError::refused(413, text).code("refused_by_faultdrill")
}

pub(super) fn check_room(content: &Bytes, context: &mut Context<'_>) -> Result<(), ApiError> {
    if context.files.bytes() + context.containers.bytes() + content.len() <= BODIES.bytes() {
        return Ok(());
    }
    let text = format!(
        "the stored files are over faultdrill's limit of {BODIES}; upload smaller ones, or delete some"
    );
    Err(over_limit(text, context))
}

pub(super) fn new_file(settings: FileSettings, content: Bytes, context: &mut Context<'_>) -> StoredFile {
    StoredFile {
        id: context.ids.ascending(FILE_PREFIX, 22),
        settings,
        content,
        created_at: context.unix_time,
    }
}

/// The history keeps a text, and only the size and digest of anything else.
pub(super) fn download(content: &Bytes) -> HttpReply {
    let reply = HttpReply::bytes(200, "application/octet-stream", content.clone());
    if str::from_utf8(content).is_ok() { reply } else { reply.summarized(describe_bytes(content)) }
}

fn find<'a>(request: &SideRequest<'_>, context: &'a Context<'_>) -> Result<&'a StoredFile, ApiError> {
    context.files.get(request.ids[0], context.unix_time).ok_or_else(|| unknown_file(request.ids[0]))
}

pub(super) fn create(request: &SideRequest<'_>, context: &mut Context<'_>) -> Answer {
    let form = request.form()?;
    let (filename, content) = form.file("file")?;
    let settings = settings(filename, form.text("purpose"), &form.number("expires_after[seconds]"))?;
    check_room(&content, context)?;
    let file = new_file(settings, content, context);
    let reply = HttpReply::json(200, &FileObject::from(&file));
    context.files.insert(file);
    Ok(reply)
}

pub(super) fn list(request: &SideRequest<'_>, context: &mut Context<'_>) -> Answer {
    let wanted = request.http.param("purpose");
    let files = context.files.all(context.unix_time).map(FileObject::from);
    let files = files.filter(|file| wanted.as_ref().is_none_or(|purpose| purpose == file.purpose));
    page(request.http, PageSize(10_000, 10_000), files, |file| file.id)
}

pub(super) fn get(request: &SideRequest<'_>, context: &mut Context<'_>) -> Answer {
    Ok(HttpReply::json(200, &FileObject::from(find(request, context)?)))
}

pub(super) fn content(request: &SideRequest<'_>, context: &mut Context<'_>) -> Answer {
    let file = find(request, context)?;
    match file.settings.purpose.as_str() {
        // No source shows whether other vendors refuse these.
        purpose @ ("assistants" | "user_data") if OpenAi.owns(request.http.path()) => {
            Err(ApiError::refused(400, format!("Not allowed to download files of purpose: {purpose}")))
        }
        _ => Ok(download(&file.content)),
    }
}

pub(super) fn delete(request: &SideRequest<'_>, context: &mut Context<'_>) -> Answer {
    find(request, context)?;
    context.files.remove(request.ids[0]);
    Ok(Deleted::reply(request.ids[0], "file"))
}
