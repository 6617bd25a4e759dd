//! The Files API: what applications upload, and what sessions put out.

use boundary::{HttpReply, HttpRequest};
use bytes::Bytes;
use serde_json::{Value, json};

use super::paging::RESOURCES;
use super::routes::FileRoute;
use super::wire::{Result, new_id, not_found, time};
use crate::anthropic::error::ApiError;
use crate::context::Context;
use crate::form::Form;
use crate::store::OUTPUTS;

pub(super) const OUTPUT_FOLDERS: [&str; 2] = ["/mnt/session/outputs/", OUTPUTS];

pub(super) struct File {
    object: Value,
    content: Bytes,
}

impl File {
    pub fn output(path: &str, content: Bytes, session: &str, context: &mut Context<'_>) -> Self {
        let name = OUTPUT_FOLDERS.iter().find_map(|folder| path.strip_prefix(folder)).unwrap_or(path);
        Self::new(name, content, Some(session), context)
    }

    fn new(filename: &str, content: Bytes, session: Option<&str>, context: &mut Context<'_>) -> Self {
        let mime_type = match filename.rsplit('.').next() {
            Some("txt") => "text/plain",
            Some("md") => "text/markdown",
            Some("csv") => "text/csv",
            Some("json") => "application/json",
            Some("pdf") => "application/pdf",
            _ => "application/octet-stream",
        };
        let object = json!({
            "id": new_id("file_", context.ids), "type": "file", "filename": filename, "mime_type": mime_type,
            "size_bytes": content.len(), "created_at": time(context.now), "downloadable": session.is_some(),
            "scope": session.map(|id| json!({"type": "session", "id": id})),
        });
        Self { object, content }
    }
}

/// `lists` are the uploads, and then each session's outputs.
pub(super) fn serve(
    route: FileRoute,
    ids: &[&str],
    mut lists: Vec<&mut Vec<File>>,
    request: &HttpRequest,
    context: &mut Context<'_>,
) -> Result<HttpReply> {
    let all = || lists.iter().flat_map(|list| list.iter());
    let named = || all().find(|file| file.object["id"] == ids[0]).ok_or_else(|| not_found("File", ids[0]));
    Ok(match route {
        FileRoute::Upload => {
            let form =
                Form::parse(request).ok_or_else(|| ApiError::invalid("The body is no multipart form."))?;
            let (filename, content) = form.file("file")?;
            let file = File::new(filename, content, None, context);
            let reply = HttpReply::json(200, &file.object);
            lists[0].push(file);
            reply
        }
        FileRoute::List => {
            let scope = request.param("scope_id");
            let wanted = |file: &Value| scope.as_deref().is_none_or(|scope| file["scope"]["id"] == scope);
            let mut objects = Vec::from_iter(all().map(|file| &file.object));
            objects.sort_by_key(|object| object["id"].as_str());
            RESOURCES.page(objects.into_iter(), wanted, request)?.reply()
        }
        FileRoute::Read => HttpReply::json(200, &named()?.object),
        FileRoute::Download => match named()? {
            file if file.object["downloadable"] == true => {
                HttpReply::bytes(200, "application/octet-stream", file.content.clone())
            }
            _ => return Err(ApiError::invalid(format!("File {} is not downloadable.", ids[0]))),
        },
        FileRoute::Delete => {
            named()?;
            lists.iter_mut().for_each(|list| list.retain(|file| file.object["id"] != ids[0]));
            HttpReply::json(200, &json!({"id": ids[0], "type": "file_deleted"}))
        }
    })
}
