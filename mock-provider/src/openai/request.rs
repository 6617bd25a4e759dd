//! What all of OpenAI's requests have in common: the base path, the key and a JSON body.

use boundary::HttpRequest;
use serde::Deserialize;

use super::error::ApiError;
pub(crate) use crate::json::unchecked_body;
use crate::json::{Field, JsonType};
use crate::protocol::{Routed, Routes, find_route, segments};

/// A route's point has this base at every address of the route, so a scenario fits them all.
pub(crate) const BASE: &str = "/v1";
pub(crate) const UNPARSED_BODY: &str = "We could not parse the JSON body of your request.";

/// The body of a route that reads none of its members.
#[derive(Default, Deserialize)]
pub(crate) struct AnyObject {}

impl JsonType for AnyObject {}

/// The route of a request at OpenAI's own address.
pub(super) fn route<'a, R: Copy>(routes: &Routes<R>, request: &'a HttpRequest) -> Option<Routed<'a, R>> {
    let mut path = segments(request.path());
    path.next().filter(|first| *first == &BASE[1..])?;
    find_route(routes, request, path)
}

pub(crate) fn has_bearer_key(request: &HttpRequest) -> bool {
    request.header("authorization").is_some_and(|value| value.len() > "Bearer ".len())
}

/// The body of a request that has a key.
pub(crate) fn checked_body<T: JsonType>(request: &HttpRequest) -> Result<T, ApiError> {
    if !has_bearer_key(request) && request.header("api-key").is_none() {
        return Err(ApiError::refused(401, "Missing bearer or basic authentication in header"));
    }
    Field::from_body(&request.body).into_value().ok_or_else(|| ApiError::refused(400, UNPARSED_BODY))
}
