//! The routes under `/containers`.

use boundary::HttpReply;
use serde::{Deserialize, Serialize};

use super::files::{check_room, download, unknown_file};
use super::list::{USUAL_PAGE, page};
use super::request::{Answer, SideRequest, strings};
use crate::context::Context;
use crate::form::Form;
use crate::json::{Field, JsonType};
use crate::openai::deleted::Deleted;
use crate::openai::error::ApiError;
use crate::store::{Container, ContainerError, ContainerFile};

#[derive(Default, Deserialize)]
#[serde(default)]
struct NewContainer {
    name: Field<String>,
    file_ids: Field<Vec<Field<String>>>,
    expires_after: Field<NewExpiry>,
    memory_limit: Field<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NewExpiry {
    minutes: Field<u64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NewFile {
    file_id: Field<String>,
}

impl JsonType for NewContainer {}
impl JsonType for NewExpiry {}
impl JsonType for NewFile {}

#[derive(Serialize)]
#[serde(tag = "object", rename = "container")]
struct ContainerObject<'a> {
    id: &'a str,
    name: &'a str,
    status: &'static str,
    created_at: u64,
    last_active_at: u64,
    expires_after: Expiry,
    memory_limit: &'a str,
}

#[derive(Serialize)]
#[serde(tag = "anchor", rename = "last_active_at")]
struct Expiry {
    minutes: u64,
}

#[derive(Serialize)]
#[serde(tag = "object", rename = "container.file")]
struct FileObject<'a> {
    id: &'a str,
    container_id: &'a str,
    path: &'a str,
    bytes: usize,
    source: &'static str,
    created_at: u64,
}

fn object(container: &Container) -> ContainerObject<'_> {
    ContainerObject {
        id: &container.id,
        name: &container.name,
        status: if container.is_expired() { "expired" } else { "running" },
        created_at: container.created_at,
        last_active_at: container.last_active_at,
        expires_after: Expiry { minutes: container.idle_minutes },
        memory_limit: container.memory_limit.as_deref().unwrap_or("1g"),
    }
}

fn file_object<'a>(container_id: &'a str, file: &'a ContainerFile) -> FileObject<'a> {
    FileObject {
        id: &file.id,
        container_id,
        path: &file.path,
        bytes: file.content.len(),
        source: if file.written_as.is_some() { "assistant" } else { "user" },
        created_at: file.created_at,
    }
}

/// For a response that uses the container.
pub(crate) fn container_refusal(id: &str, error: ContainerError) -> ApiError {
    match error {
        ContainerError::Unknown => ApiError::refused(404, format!("Container with id '{id}' not found.")),
        ContainerError::Expired => ApiError::refused(400, "Container is expired."),
    }
}

/// On these routes an expired container is 404 too.
fn not_found(id: &str) -> impl Fn(ContainerError) -> ApiError {
    move |error| ApiError { status: 404, ..container_refusal(id, error) }
}

fn open<'a>(request: &SideRequest<'_>, context: &'a mut Context<'_>) -> Result<&'a mut Container, ApiError> {
    context.open_container(request.ids[0]).map_err(not_found(request.ids[0]))
}

fn find_file<'a>(
    request: &SideRequest<'_>,
    context: &'a mut Context<'_>,
) -> Result<&'a ContainerFile, ApiError> {
    let (container, file) = (request.ids[0], request.ids[1]);
    let unknown = || ApiError::refused(404, format!("File {file} not found on container {container}."));
    open(request, context)?.files.get(file).ok_or_else(unknown)
}

pub(super) fn create(request: &SideRequest<'_>, context: &mut Context<'_>) -> Answer {
    let body: NewContainer = request.json()?;
    let minutes = body.expires_after.member(|expiry| &expiry.minutes).optional("expires_after.minutes")?;
    let (name, file_ids) = (body.name.required("name")?, strings("file_ids", &body.file_ids)?);
    let container = context.create_container(name, &file_ids).map_err(unknown_file)?;
    container.idle_minutes = minutes.copied().unwrap_or(container.idle_minutes);
    container.memory_limit = body.memory_limit.get().cloned();
    Ok(HttpReply::json(200, &object(container)))
}

pub(super) fn list(request: &SideRequest<'_>, context: &mut Context<'_>) -> Answer {
    context.containers.update_for_time(context.unix_time, context.recorder);
    let wanted = request.http.param("name");
    let containers =
        context.containers.all().filter(|each| wanted.as_ref().is_none_or(|name| *name == each.name));
    page(request.http, USUAL_PAGE, containers.map(object), |container| container.id)
}

/// An expired container can still be read.
pub(super) fn get(request: &SideRequest<'_>, context: &mut Context<'_>) -> Answer {
    let id = request.ids[0];
    context.open_container(id).ok();
    let container = context.containers.get(id).ok_or(ContainerError::Unknown).map_err(not_found(id))?;
    Ok(HttpReply::json(200, &object(container)))
}

pub(super) fn delete(request: &SideRequest<'_>, context: &mut Context<'_>) -> Answer {
    let id = request.ids[0];
    context.containers.remove(id).ok_or(ContainerError::Unknown).map_err(not_found(id))?;
    Ok(Deleted::reply(id, "container.deleted"))
}

/// The body is a form with a `file` or a `file_id`, or JSON with a `file_id`.
pub(super) fn add_file(request: &SideRequest<'_>, context: &mut Context<'_>) -> Answer {
    let (id, now, form) = (request.ids[0], context.unix_time, Form::parse(request.http));
    let file_id = match &form {
        Some(form) => form.text("file_id").map(str::to_owned),
        None => request.json::<NewFile>()?.file_id.optional("file_id")?.cloned(),
    };
    let (filename, content) = match (file_id, &form) {
        (Some(file_id), _) => {
            let file = context.referenced_file(&file_id).ok_or_else(|| unknown_file(&file_id))?;
            (file.settings.filename.clone(), file.content.clone())
        }
        (None, Some(form)) => form.file("file").map(|(name, content)| (name.to_owned(), content))?,
        (None, None) => return Err(ApiError::missing("file")),
    };
    check_room(&content, context)?;
    let container = context.containers.open(id, now, context.recorder).map_err(not_found(id))?;
    Ok(HttpReply::json(200, &file_object(id, container.upload(&filename, content, now, context.ids))))
}

pub(super) fn list_files(request: &SideRequest<'_>, context: &mut Context<'_>) -> Answer {
    let files = open(request, context)?.files.values().map(|file| file_object(request.ids[0], file));
    page(request.http, USUAL_PAGE, files, |file| file.id)
}

pub(super) fn get_file(request: &SideRequest<'_>, context: &mut Context<'_>) -> Answer {
    Ok(HttpReply::json(200, &file_object(request.ids[0], find_file(request, context)?)))
}

pub(super) fn file_content(request: &SideRequest<'_>, context: &mut Context<'_>) -> Answer {
    Ok(download(&find_file(request, context)?.content))
}

pub(super) fn delete_file(request: &SideRequest<'_>, context: &mut Context<'_>) -> Answer {
    find_file(request, context)?;
    open(request, context)?.files.shift_remove(request.ids[1]);
    Ok(Deleted::reply(request.ids[1], "container.file.deleted"))
}
