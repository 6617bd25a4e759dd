//! What all of Anthropic's requests have in common: the base path, the key and a JSON body.

use boundary::HttpRequest;

use super::error::ApiError;
use crate::json::{Field, JsonType};
use crate::protocol::{Routed, Routes, find_route, segments};

/// A route's point has this base, with or without the version in its address.
pub(super) const BASE: &str = "/anthropic/v1";

/// Clients differ in whether the base URL holds the version, so it is optional.
pub(super) fn route<'a, R: Copy>(routes: &Routes<R>, request: &'a HttpRequest) -> Option<Routed<'a, R>> {
    find_route(routes, request, segments(request.path()).skip(1).skip_while(|segment| *segment == "v1"))
}

pub(super) fn check_key(request: &HttpRequest) -> Result<(), ApiError> {
    let has_key = request.header("x-api-key").is_some_and(|key| !key.is_empty())
        || request.header("authorization").is_some_and(|value| value.len() > "Bearer ".len());
    if has_key { Ok(()) } else { Err(ApiError::new(401, "x-api-key header is required")) }
}

/// The body of a request that has a key.
pub(super) fn checked_body<T: JsonType>(request: &HttpRequest) -> Result<T, ApiError> {
    check_key(request)?;
    let body = Field::from_body(&request.body).into_value();
    body.ok_or_else(|| ApiError::invalid("The request body is not valid JSON"))
}
