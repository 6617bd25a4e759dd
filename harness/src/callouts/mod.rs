//! The requests that the provider itself makes: webhooks, and calls to MCP servers.

pub mod mcp;
pub mod webhook;

use mock_provider::Drill;
use scenarios::config::{Config, is_loopback};
use scenarios::history::{Happening, Notice};
use url::Url;

/// Whether the provider may call `url`. A refusal is noted for the user.
pub fn permit(url: &str, config: &Config, drill: &Drill) -> Result<(), String> {
    let text = match Url::parse(url) {
        Ok(url) if config.provider.allow_remote || is_loopback(&url) => return Ok(()),
        Ok(url) => format!(
            "the provider did not call {}, which is not on this machine; give the application a local address, \
             or if it is a test system add `allow_remote = true` under [provider]",
            url.host_str().unwrap_or(url.scheme())
        ),
        Err(error) => format!("the provider cannot call `{url}`: {error}"),
    };
    drill.record(Happening::Notice { about: Notice::Mishap, text: text.clone() });
    Err(text)
}
