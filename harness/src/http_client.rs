//! The HTTP client for all of faultdrill's requests: no proxy, no redirects, no hidden retries.

use std::sync::LazyLock;

use reqwest::{Client, ClientBuilder};

fn builder() -> ClientBuilder {
    #[expect(deprecated, reason = "the other backend adds minutes of C to the build, for test traffic")]
    let provider = rustls::crypto::ring::default_provider();
    provider.install_default().ok();
    // A pooled connection could belong to a server that has since been killed.
    Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none()).pool_max_idle_per_host(0)
}

/// The client could not be built, as when the system's certificates do not load.
#[derive(Debug, thiserror::Error)]
#[error("{}", describe(.0))]
pub struct ClientError(&'static reqwest::Error);

/// Loading the system's certificates is slow, so only a URL that needs them pays for it.
pub fn for_url(url: &str) -> Result<&'static Client, ClientError> {
    static PLAIN: LazyLock<reqwest::Result<Client>> = LazyLock::new(|| builder().tls_certs_only([]).build());
    static SECURE: LazyLock<reqwest::Result<Client>> = LazyLock::new(|| builder().build());
    let client = if url.starts_with("https:") { &*SECURE } else { &*PLAIN };
    client.as_ref().map_err(ClientError)
}

/// The innermost cause, which is the one that says what happened.
pub fn describe(error: &reqwest::Error) -> String {
    let innermost =
        std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source()).last();
    innermost.map(ToString::to_string).unwrap_or_default()
}
