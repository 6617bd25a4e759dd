use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::{Host, Url};

use super::Action;
use crate::claim::Matcher;
use crate::source::{Checked, Mistake, require};
use crate::values::{OneOrMany, Read, Route, is_default};

/// A system that the application's tools talk to. With no source named, it is the record store.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Service {
    /// The URL of the user's own service, already running.
    #[serde(skip_serializing_if = "is_default")]
    pub upstream: Option<String>,
    /// Allows an `upstream` that is not on this machine.
    #[serde(skip_serializing_if = "is_default")]
    pub allow_remote: bool,
    /// A command that starts the user's own service on `{port}`, once for each run.
    #[serde(skip_serializing_if = "is_default")]
    pub start: Option<Action>,
    /// Added to the environment of `start`.
    #[serde(skip_serializing_if = "is_default")]
    pub env: IndexMap<String, String>,
    /// Canned replies, for a service that is only read. The first that fits answers.
    #[serde(skip_serializing_if = "is_default")]
    pub stubs: Vec<Stub>,
    /// What the service deduplicates writes on: a header, or a JSON Pointer to a field of the body.
    #[serde(skip_serializing_if = "is_default")]
    pub idempotency: Option<String>,
    /// The routes or operation names that change nothing, although their method is a write's.
    #[serde(skip_serializing_if = "is_default")]
    pub reads: OneOrMany<Read>,
    /// A 2xx reply that means "not done".
    #[serde(skip_serializing_if = "is_default")]
    pub rejected: OneOrMany<Matcher>,
}

/// One canned reply.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Stub {
    /// The requests that it answers.
    pub route: Route,
    /// Parameters that the request's query must have.
    #[serde(default, skip_serializing_if = "is_default")]
    pub query: IndexMap<String, String>,
    /// The reply's status; 200 unless set.
    #[serde(default, skip_serializing_if = "is_default")]
    pub status: Option<u16>,
    /// The reply's body, as JSON.
    #[serde(default, skip_serializing_if = "is_default")]
    pub json: Option<serde_json::Value>,
    /// The reply's body, as plain text.
    #[serde(default, skip_serializing_if = "is_default")]
    pub text: Option<String>,
}

pub(super) fn validate(service: &Service) -> Checked {
    require(
        [service.upstream.is_some(), service.start.is_some(), !service.stubs.is_empty()]
            .iter()
            .filter(|set| **set)
            .count()
            < 2,
        &[if service.start.is_some() { "start" } else { "upstream" }],
        "a service has one source",
        "keep one of `upstream`, `start` and `stubs`",
    )?;
    for (index, entry) in service.stubs.iter().enumerate() {
        stub(entry).map_err(|mistake| mistake.under(&["stubs", &index.to_string()]))?;
    }
    if let Some(start) = &service.start {
        start.require_one_command()?;
        require(
            start.mentions("port") || super::app::mentions(&service.env, "port"),
            &["start"],
            "the service is not told its port",
            "pass \"{port}\" as an argument, or in this table's `env`",
        )?;
    }
    if let Some(place) = &service.idempotency {
        let is_name =
            !place.is_empty() && place.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_');
        require(
            is_name || place.starts_with('/'),
            &["idempotency"],
            "not a header name",
            "write, say, \"Idempotency-Key\", or \"/operation_id\" for a field of the body",
        )?;
    }
    for (index, matcher) in service.rejected.iter().enumerate() {
        let reads_a_reply = matcher.exit.is_empty() && matcher.log.is_none();
        let help = "match it with `status`, `output` or `json`";
        require(reads_a_reply, &[], "a reply has no `exit` and no `log`", help)
            .and_then(|()| matcher.validate())
            .map_err(|mistake| mistake.under(&["rejected", &index.to_string()]))?;
    }
    let Some(upstream) = &service.upstream else { return Ok(()) };
    let url = Url::parse(upstream).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    let Some(url) = url else {
        return Err(Mistake::new(&["upstream"], "not an HTTP URL", "write \"http://127.0.0.1:8080\""));
    };
    require(
        is_loopback(&url) || service.allow_remote,
        &["upstream"],
        "this upstream is not on this machine, and drills repeat writes on purpose",
        "if it is a test system, add `allow_remote = true`",
    )
}

fn stub(stub: &Stub) -> Checked {
    require(
        stub.json.is_none() || stub.text.is_none(),
        &["text"],
        "a reply has one body",
        "keep either `json` or `text`",
    )?;
    require(
        stub.status.is_none_or(|status| (200..600).contains(&status)),
        &["status"],
        "not the status of a reply",
        "write a number from 200 to 599",
    )
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}
