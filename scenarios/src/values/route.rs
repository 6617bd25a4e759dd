use std::fmt;

use serde::{Deserialize, Serialize};

use super::{MASK, ValueError};

/// `TCP` is for the operations of a `tcp://` service, and `WS` for a message on a WebSocket, by its type.
const METHODS: [&str; 9] = ["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS", "TCP", "WS"];

/// A method and a path, in which `*` stands for one segment: `POST /orders/*/refunds`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Route {
    pub method: String,
    pub path: String,
}

impl Route {
    /// Whether `line`, such as `POST /orders/7/refunds`, is on this route.
    pub fn matches(&self, line: &str) -> bool {
        let Some((method, path)) = line.split_once(' ') else { return false };
        let (mut wanted, mut actual) = (segments(&self.path), segments(path));
        method == self.method
            && wanted.all(|want| actual.next().is_some_and(|have| fits(want, have)))
            && actual.next().is_none()
    }
}

/// The one guess at whether a segment of a path that no protocol knows is an id.
pub fn is_id(segment: &str) -> bool {
    let is_version = segment.strip_prefix('v').is_some_and(|rest| rest.len() < 3);
    segment.len() >= 24 || (segment.contains(|c: char| c.is_ascii_digit()) && !is_version)
}

/// A route with `*` for each segment that may be an id, which differs from run to run.
pub fn without_ids(route: &str) -> String {
    let Some((method, path)) = route.split_once(" /").filter(|(method, _)| *method != "WS") else {
        return route.to_owned();
    };
    let parts: Vec<&str> = path.split('/').map(|part| if is_id(part) { "*" } else { part }).collect();
    format!("{method} /{}", parts.join("/"))
}

fn segments(path: &str) -> impl Iterator<Item = &str> {
    path.split('?').next().unwrap_or_default().split('/').filter(|segment| !segment.is_empty())
}

fn fits(wanted: &str, actual: &str) -> bool {
    // `{id}` is how API references write it.
    // A route taken from a history has a mask where its path held a secret.
    wanted == "*"
        || (wanted.starts_with('{') && wanted.ends_with('}'))
        || wanted.contains(MASK)
        || wanted == actual
        || wanted == percent_encoding::percent_decode_str(actual).decode_utf8_lossy()
}

impl TryFrom<String> for Route {
    type Error = ValueError;

    fn try_from(text: String) -> Result<Self, ValueError> {
        let (method, path) = text.trim().split_once(char::is_whitespace).unwrap_or_default();
        let (method, path) = (method.to_uppercase(), path.trim().to_owned());
        if !METHODS.contains(&method.as_str()) || !path.starts_with('/') {
            return Err(ValueError::Route(text));
        }
        if path.contains('?') {
            return Err(ValueError::RouteWithQuery(text));
        }
        Ok(Self { method, path })
    }
}

impl From<Route> for String {
    fn from(route: Route) -> String {
        route.to_string()
    }
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.method, self.path)
    }
}
