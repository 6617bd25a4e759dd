//! What a service's requests and replies mean, by its config.

use scenarios::claim::{Evidence, Matcher};
use scenarios::config::Service;
use scenarios::history::{Fields, RemoteCall, leaves};
use scenarios::placeholders::Placeholders;
use scenarios::values::Read;
use serde_json::Value;

use super::rpc;
use crate::message::HttpRequest;

pub(super) struct Rules {
    reads: Vec<Read>,
    rejected: Vec<Matcher>,
}

impl Rules {
    pub fn of(service: &Service) -> Self {
        Self { reads: service.reads.to_vec(), rejected: service.rejected.to_vec() }
    }

    pub fn calls(&self, request: &HttpRequest) -> Vec<RemoteCall> {
        let mut calls = rpc::calls(request.json());
        for call in &mut calls {
            call.reads |=
                self.reads.iter().any(|read| matches!(read, Read::Operation(name) if call.is_named(name)));
        }
        calls
    }

    /// Whether the request changes nothing, whatever its method. `line` is its method and path.
    pub fn is_read(&self, request: &HttpRequest, line: &str, calls: &[RemoteCall]) -> bool {
        let has = |(name, wanted): &(String, String)| {
            let values = Fields::decode(&request.target, &String::from_utf8_lossy(&request.body)).values();
            let is_it = |place: &str| place.strip_prefix(['?', '/']) == Some(name);
            values.iter().any(|(place, value)| {
                is_it(place) && (wanted.is_empty() || value.eq_ignore_ascii_case(wanted))
            })
        };
        let covers = |read: &Read| matches!(read, Read::Route(route, needs) if route.matches(line) && needs.iter().all(has));
        self.reads.iter().any(covers) || (!calls.is_empty() && calls.iter().all(|call| call.reads))
    }

    pub fn has_rejections(&self) -> bool {
        !self.rejected.is_empty()
    }

    pub fn rejects(&self, status: u16, body: &str) -> bool {
        self.has_rejections() && {
            let evidence = Evidence { status: Some(status), stdout: body.to_owned(), ..Evidence::default() };
            self.rejected.iter().any(|matcher| matcher.holds(&evidence, &Placeholders::default()))
        }
    }

    /// With no `rejected`, the matcher for a reply that looks like a refusal. What it echoes does not count.
    pub fn doubt(&self, request: &Value, reply: &Value) -> Option<String> {
        let matcher = |(pointer, value): (String, String)| {
            let parts: Vec<&str> = pointer.split('/').skip(1).collect();
            let equals = match (parts.as_slice(), value.as_str()) {
                _ if request.pointer(&pointer).is_some() => return None,
                (["ok" | "success"] | ["result", "ok" | "success"], "false") => ", equals = false".to_owned(),
                (["result", "isError"], "true") => ", equals = true".to_owned(),
                (["status"], "failed" | "error" | "declined" | "rejected") => {
                    format!(", equals = \"{value}\"")
                }
                (["error"], "null" | "false" | "" | "0") => return None,
                (["error", ..], _) => return Some("{ json = \"/error\" }".to_owned()),
                (["errors", "0", ..], _) => return Some("{ json = \"/errors/0\" }".to_owned()),
                (["data", field, list @ ("userErrors" | "errors"), "0", ..], _) => {
                    return Some(format!("{{ json = \"/data/{field}/{list}/0\" }}"));
                }
                _ => return None,
            };
            Some(format!("{{ json = \"{pointer}\"{equals} }}"))
        };
        self.rejected.is_empty().then(|| leaves(reply).into_iter().find_map(matcher))?
    }
}
