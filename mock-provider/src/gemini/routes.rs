//! The addresses. The path, and not the body, names the model and asks for a stream.

use boundary::HttpRequest;
use scenarios::point::{Point, Trait};

use crate::protocol::{Routes, find_route, segments};

const VERSIONS: [&str; 3] = ["v1", "v1beta", "v1alpha"];
/// A route's point has this base under every version, so a scenario fits them all.
const BASE: &str = "/gemini/v1";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Route {
    Generate,
    Stream,
    CountTokens,
    ListModels,
    GetModel,
}

/// A method after a colon is matched as a segment of its own.
const ROUTES: &Routes<Route> = &[
    ("POST", "models/*/generateContent", Route::Generate),
    ("POST", "models/*/streamGenerateContent", Route::Stream),
    ("POST", "models/*/countTokens", Route::CountTokens),
    ("GET", "models", Route::ListModels),
    ("GET", "models/*", Route::GetModel),
];

pub(super) struct Address<'a> {
    pub route: Route,
    /// Empty for the list.
    pub model: &'a str,
    pub point: Point,
    /// Without `alt=sse`, a stream is one JSON array.
    pub is_sse: bool,
}

pub(super) fn address(request: &HttpRequest) -> Option<Address<'_>> {
    let mut path = segments(request.path()).skip(1).peekable();
    // LiteLLM takes its base URL to end with the version.
    path.next_if(|first| VERSIONS.contains(first));
    let routed = find_route(ROUTES, request, path.flat_map(|segment| segment.split(':')))?;
    let mut point = routed.point(BASE).with(Trait::Body, true);
    point.name = point.name.replace("*/", "*:");
    let is_sse = routed.route == Route::Stream && request.param("alt").is_some_and(|alt| alt == "sse");
    Some(Address { route: routed.route, model: routed.ids.first().unwrap_or(&""), point, is_sse })
}
