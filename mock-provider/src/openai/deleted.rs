use boundary::HttpReply;
use serde::Serialize;

/// The reply to a delete.
#[derive(Serialize)]
pub(super) struct Deleted<'a> {
    id: &'a str,
    object: &'static str,
    deleted: bool,
}

impl<'a> Deleted<'a> {
    pub fn reply(id: &'a str, object: &'static str) -> HttpReply {
        HttpReply::json(200, &Self { id, object, deleted: true })
    }
}
