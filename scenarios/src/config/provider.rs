//! `[provider]`: how the mock is reached, and what it plays beyond the model.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Host;

use crate::placeholders::Placeholders;
use crate::source::{Checked, require};
use crate::values::is_default;

/// How the mock is reached, and what it plays beyond the model.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Provider {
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
            let is_plain = host.split('.').all(|label| {
                !label.is_empty() && label.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
            });
            require(
                is_plain && matches!(Host::parse(host), Ok(Host::Domain(name)) if name != "localhost"),
                &["intercept", &index.to_string()],
                "not the name of a remote host",
                "write the name alone, with no scheme, port, path or `*`",
            )?;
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

impl Agent {
    /// The reply is filled when it is sent.
    #[must_use]
    pub fn filled(&self, values: &Placeholders) -> Self {
        let mcp = self.mcp.iter().map(|(label, url)| (label.clone(), values.fill(url)));
        Self { mcp: mcp.collect(), ..self.clone() }
    }
}
