//! `[provider]`: how the mock is reached, and what it plays beyond the model. Also the hosts of its proxy.

use std::collections::HashMap;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Host;

use super::{Config, ServiceProtocol};
use crate::placeholders::Placeholders;
use crate::source::{Checked, Mistake, require};
use crate::values::is_default;

/// How the mock is reached, and what it plays beyond the model.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Provider {
    /// The vendors besides OpenAI and Azure whose SDKs the environment points at the mock.
    #[serde(skip_serializing_if = "is_default")]
    pub vendors: Vec<OtherVendor>,
    /// Set in the trials of `init`: the other vendors' SDKs are pointed at the mock too, and get no key.
    #[serde(skip)]
    pub redirects_all: bool,
    /// Lets it call MCP servers and webhook receivers that are not on this machine.
    #[serde(skip_serializing_if = "is_default")]
    pub allow_remote: bool,
    /// Serves HTTPS, under an authority that only the application trusts.
    #[serde(skip_serializing_if = "is_default")]
    pub tls: bool,
    /// The hosts that a loopback proxy answers as the provider. It refuses all others.
    #[serde(skip_serializing_if = "is_default")]
    pub intercept: Vec<String>,
    /// The agent that it plays on Foundry.
    #[serde(skip_serializing_if = "is_default")]
    pub agent: Agent,
}

/// A vendor that is served under its own path prefix.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum OtherVendor {
    Anthropic,
    Gemini,
}

impl OtherVendor {
    pub const ALL: [Self; 2] = [Self::Anthropic, Self::Gemini];

    /// Its name in a config, which is also its prefix.
    pub fn name(self) -> &'static str {
        match self {
            Self::Anthropic => "anthropic",
            Self::Gemini => "gemini",
        }
    }

    /// What host names, variables and error messages call it, in lower case.
    pub fn words(self) -> &'static [&'static str] {
        match self {
            Self::Anthropic => &["anthropic", "claude"],
            Self::Gemini => &["gemini", "genai", "generativelanguage"],
        }
    }

    /// Its Python SDK, as `warm` would name it.
    pub fn python_module(self) -> &'static str {
        match self {
            Self::Anthropic => "anthropic",
            Self::Gemini => "google.genai",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|vendor| vendor.name() == name)
    }

    /// The one that a request to the provider is addressed to.
    pub fn of_target(target: &str) -> Option<Self> {
        Self::named(target.split('/').nth(1)?)
    }

    /// Its address, with no version, on a mock at `origin`.
    pub fn base_url(self, origin: &str) -> String {
        format!("{origin}/{}", self.name())
    }
}

/// What an agent on Foundry has in its own definition or code, which no request shows.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Agent {
    /// The URL of each MCP server that it calls, by label.
    #[serde(skip_serializing_if = "is_default")]
    pub mcp: IndexMap<String, String>,
    /// Where it keeps the earlier invocations of a session; `process` unless set.
    #[serde(skip_serializing_if = "is_default")]
    pub memory: Memory,
    /// The body of its reply to an invocation, with `{answer}`, `{session}` and `{invocation}`.
    #[serde(skip_serializing_if = "is_default")]
    pub reply: Option<Value>,
}

/// Where a hosted agent keeps the earlier invocations of a session.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Memory {
    /// In its process, so they go with the compute.
    #[default]
    Process,
    /// In `$HOME`, so they go with the session.
    Home,
    /// Nowhere, so each invocation stands alone.
    None,
}

impl Provider {
    /// Whether any connection to it may be TLS.
    pub fn has_authority(&self) -> bool {
        self.tls || !self.intercept.is_empty()
    }

    pub(super) fn validate(&self) -> Checked {
        for (index, host) in self.intercept.iter().enumerate() {
            validate_host(host, &["intercept", &index.to_string()])?;
        }
        for (label, url) in &self.agent.mcp {
            let is_url = ["{", "http://", "https://"].iter().any(|start| url.starts_with(start));
            require(is_url, &["agent", "mcp", label], "not a URL", "write, say, \"{services.NAME}/mcp\"")?;
        }
        require(
            self.agent.reply.as_ref().is_none_or(|reply| reply.to_string().contains("{answer}")),
            &["agent", "reply"],
            "the reply has no place for the model's answer",
            "put \"{answer}\" in it",
        )
    }
}

fn validate_host(host: &str, path: &[&str]) -> Checked {
    let is_label =
        |label: &str| !label.is_empty() && label.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    require(
        host.split('.').all(is_label)
            && matches!(Host::parse(host), Ok(Host::Domain(name)) if name != "localhost"),
        path,
        "not the name of a remote host",
        "write the name alone, with no scheme, port, path or `*`",
    )
}

impl Config {
    /// Whether the application gets a proxy.
    pub fn has_proxy(&self) -> bool {
        !self.provider.intercept.is_empty() || self.services.values().any(|service| !service.hosts.is_empty())
    }

    /// Whether the application has to trust the certificate authority.
    pub fn has_authority(&self) -> bool {
        let has_mail = self.services.values().any(|service| service.protocol() == ServiceProtocol::Smtp);
        self.provider.tls || self.has_proxy() || has_mail
    }

    /// The proxy can hand a host's requests only to one endpoint.
    pub(super) fn validate_hosts(&self) -> Checked {
        let intercepted = self.provider.intercept.iter();
        let mut places: HashMap<String, String> =
            intercepted.map(|host| (host.to_lowercase(), "[provider] intercept".to_owned())).collect();
        for (name, service) in &self.services {
            for (index, host) in service.hosts.iter().enumerate() {
                let path = ["services", name, "hosts", &index.to_string()];
                validate_host(host, &path)?;
                if let Some(place) = places.insert(host.to_lowercase(), format!("[services.{name}] hosts")) {
                    let message = format!("this host is already in {place}");
                    return Err(Mistake::new(&path, message, "keep it in one place"));
                }
            }
        }
        Ok(())
    }
}

impl Agent {
    /// The reply is filled when it is sent.
    #[must_use]
    pub fn filled(&self, values: &Placeholders) -> Self {
        let mcp = self.mcp.iter().map(|(label, url)| (label.clone(), values.fill(url)));
        Self { mcp: mcp.collect(), ..self.clone() }
    }
}
