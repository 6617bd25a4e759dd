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
    /// The URL of the user's own service, already running: `http://`, `https://`, `postgresql://` or `tcp://`.
    #[serde(skip_serializing_if = "is_default")]
    pub upstream: Option<String>,
    /// Allows an `upstream` that is not on this machine.
    #[serde(skip_serializing_if = "is_default")]
    pub allow_remote: bool,
    /// Gives each run a PostgreSQL database made from the upstream's, which is itself never written.
    #[serde(skip_serializing_if = "is_default")]
    pub isolate: bool,
    /// A built-in service other than the record store.
    #[serde(skip_serializing_if = "is_default")]
    pub kind: Option<BuiltIn>,
    /// The program by which the application starts its own MCP server, and after a launcher such as `npx`, the
    /// arguments that tell the server from its other uses.
    #[serde(skip_serializing_if = "is_default")]
    pub stdio: Option<String>,
    /// Host names that the application has fixed. The service answers them through the loopback proxy.
    #[serde(skip_serializing_if = "is_default")]
    pub hosts: Vec<String>,
    /// Fields that are added to each record that the record store returns.
    #[serde(skip_serializing_if = "is_default")]
    pub reply: serde_json::Map<String, serde_json::Value>,
    /// A command that starts the user's own service on `{port}`, once for each run.
    #[serde(skip_serializing_if = "is_default")]
    pub start: Option<Action>,
    /// Added to the environment of `start`.
    #[serde(skip_serializing_if = "is_default")]
    pub env: IndexMap<String, String>,
    /// Canned replies. The first that fits answers, and the record store takes the effects that have none.
    #[serde(skip_serializing_if = "is_default")]
    pub stubs: Vec<Stub>,
    /// What the service deduplicates writes on: a header, or a JSON Pointer to a field of the body.
    #[serde(skip_serializing_if = "is_default")]
    pub idempotency: Option<String>,
    /// The routes or operation names that change nothing, although their method is a write's. At a database, the tables that get no faults.
    #[serde(skip_serializing_if = "is_default")]
    pub reads: OneOrMany<Read>,
    /// A 2xx reply that means "not done".
    #[serde(skip_serializing_if = "is_default")]
    pub rejected: OneOrMany<Matcher>,
}

/// A built-in service other than the record store.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum BuiltIn {
    /// A mail server that accepts every message and delivers none.
    Smtp,
    /// The same, for a client that begins with TLS, as on port 465.
    Smtps,
}

/// What the application speaks to a service.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ServiceProtocol {
    Http,
    Postgres,
    Tcp,
    Smtp,
    /// MCP, on the standard streams of a child process.
    Stdio,
}

impl Service {
    /// The words of `stdio`.
    pub fn stdio_words(&self) -> Vec<String> {
        self.stdio.as_deref().and_then(shlex::split).unwrap_or_default()
    }

    pub fn protocol(&self) -> ServiceProtocol {
        let scheme = self.upstream.as_ref().and_then(|url| url.split_once("://")).map(|(scheme, _)| scheme);
        // SQLAlchemy names its driver in the scheme, as in `postgresql+asyncpg`.
        match scheme.and_then(|scheme| scheme.split('+').next()) {
            Some("postgres" | "postgresql") => ServiceProtocol::Postgres,
            Some("tcp") => ServiceProtocol::Tcp,
            _ if matches!(self.kind, Some(BuiltIn::Smtp | BuiltIn::Smtps)) => ServiceProtocol::Smtp,
            _ if self.stdio.is_some() => ServiceProtocol::Stdio,
            _ => ServiceProtocol::Http,
        }
    }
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
    validate_source(service)?;
    if service.stdio.is_some() {
        super::stdio::validate(service)?;
    }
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
    let is_usable = |url: &Url| match service.protocol() {
        ServiceProtocol::Postgres => url.host().is_some(),
        ServiceProtocol::Tcp => url.port().is_some(),
        _ => ["http", "https"].contains(&url.scheme()),
    };
    let Some(url) = Url::parse(upstream).ok().filter(is_usable) else {
        let help = "write \"http://127.0.0.1:8080\", \"postgresql://user@127.0.0.1:5432/name\" or \"tcp://127.0.0.1:6379\"";
        return Err(Mistake::new(&["upstream"], "not the URL of a service", help));
    };
    if service.protocol() == ServiceProtocol::Postgres {
        validate_database_url(&url)?;
    }
    require(
        is_loopback(&url) || service.allow_remote,
        &["upstream"],
        "this upstream is not on this machine, and drills repeat writes on purpose",
        "if it is a test system, add `allow_remote = true`",
    )
}

fn validate_database_url(url: &Url) -> Checked {
    require(
        url.path().len() > 1,
        &["upstream"],
        "the URL names no database",
        "add its name, as in \"/shop\"",
    )?;
    // A driver prefers these to the rest of the URL, so it would go past the proxy and the run's own database.
    let overrides = ["host", "hostaddr", "port", "dbname", "database", "service"];
    let Some((name, _)) = url.query_pairs().find(|(name, _)| overrides.contains(&&**name)) else {
        return Ok(());
    };
    let help =
        "write the address and the database before the `?`, as in \"postgresql://user@127.0.0.1:5432/shop\"";
    Err(Mistake::new(&["upstream"], format!("the parameter `{name}` would lead past faultdrill"), help))
}

/// A service has one source, and only the keys that have a meaning for it.
fn validate_source(service: &Service) -> Checked {
    let sources = [
        ("start", service.start.is_some()),
        ("upstream", service.upstream.is_some()),
        ("stdio", service.stdio.is_some()),
        ("kind", service.kind.is_some()),
        ("stubs", !service.stubs.is_empty()),
    ];
    let set: Vec<&str> = sources.iter().filter(|(_, is_set)| *is_set).map(|(key, _)| *key).collect();
    if let [first, second, ..] = set[..] {
        let help = format!("keep either `{first}` or `{second}`");
        return Err(Mistake::new(&[first], "a service has one source", help));
    }
    let protocol = service.protocol();
    let (is_http, is_stdio) = (protocol == ServiceProtocol::Http, protocol == ServiceProtocol::Stdio);
    let is_plain = matches!(protocol, ServiceProtocol::Smtp | ServiceProtocol::Tcp);
    let keys = [
        ("idempotency", service.idempotency.is_some(), !is_plain, "a service that can deduplicate"),
        ("reads", !service.reads.is_empty(), !is_plain, "a service with routes or operations"),
        ("isolate", service.isolate, protocol == ServiceProtocol::Postgres, "a `postgresql://` upstream"),
        ("hosts", !service.hosts.is_empty(), is_http, "an HTTP service"),
        ("reply", !service.reply.is_empty(), matches!(set[..], [] | ["stubs"]), "the record store"),
        ("rejected", !service.rejected.is_empty(), is_http || is_stdio, "an HTTP service or an MCP server"),
    ];
    keys.into_iter().try_for_each(|(key, is_set, applies, owner)| {
        require(!is_set || applies, &[key], &format!("`{key}` is only for {owner}"), "remove it")
    })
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
        Some(Host::Domain(name)) => {
            // Only under the web's own schemes does the parser tell an address from a name.
            name == "localhost" || name.parse().is_ok_and(|address: std::net::Ipv4Addr| address.is_loopback())
        }
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}
