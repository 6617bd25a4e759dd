//! The environment variables that make a child trust the mock's certificate authority and use its proxy.

use std::io;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use scenarios::config::Config;
use scenarios::placeholders::Placeholders;

use super::vendors;
use crate::process::scratch;

const BUNDLE: &str = "provider.ca";
pub const PROXY: &str = "provider.proxy";

/// OpenSSL and Go; requests and azure-core; curl; Node; the AWS SDKs.
const BUNDLE_VARIABLES: [&str; 5] =
    ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "AWS_CA_BUNDLE"];
const PROXY_VARIABLES: [&str; 4] = ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"];
/// The proxy opens no connection, so all that is on this machine has to bypass it.
const LOOPBACK: &str = "127.0.0.1,localhost,::1,0.0.0.0";
const JVM_OPTIONS: &str = "JAVA_TOOL_OPTIONS";
const KEY_STORE_EXTENSION: &str = "jks";
const SYSTEM_BUNDLES: [&str; 3] =
    ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"];

#[derive(Debug, Clone, thiserror::Error)]
#[error("cannot save the authority's certificate: {0}")]
pub struct TrustError(Arc<io::Error>);

/// Most of the variables replace what a child trusts, so the file also holds what it trusted before.
fn write_bundle() -> io::Result<String> {
    let read = |path: &str| std::fs::read_to_string(path).ok();
    let inherited = |name: &&str| read(&std::env::var(name).ok()?);
    let usual = inherited(&BUNDLE_VARIABLES[0]).or_else(|| SYSTEM_BUNDLES.into_iter().find_map(read));
    let mut parts = vec![boundary::authority_certificate()?];
    for part in usual.into_iter().chain(BUNDLE_VARIABLES[1..].iter().filter_map(inherited)) {
        if !parts.contains(&part) {
            parts.push(part);
        }
    }
    let path = scratch::root().map_err(io::Error::other)?.join("ca.pem");
    let bundle = parts.join("\n");
    std::fs::write(&path, &bundle)?;
    std::fs::write(path.with_extension(KEY_STORE_EXTENSION), java_key_store(&bundle))?;
    Ok(path.to_string_lossy().into_owned())
}

/// The JVM reads no PEM, so it gets the same certificates as a JKS file.
fn java_key_store(bundle: &str) -> Vec<u8> {
    const MAGIC: u32 = 0xfeed_feed;
    const VERSION: u32 = 2;
    const TRUSTED_CERTIFICATE: u32 = 2;
    let certificates: Vec<_> = CertificateDer::pem_slice_iter(bundle.as_bytes()).flatten().collect();
    let text = |text: &str| [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat();
    let mut store = [MAGIC, VERSION, certificates.len() as u32].map(u32::to_be_bytes).concat();
    for (alias, certificate) in certificates.iter().enumerate() {
        let (created, length) = (0_u64.to_be_bytes(), (certificate.len() as u32).to_be_bytes());
        let (kind, alias) = (TRUSTED_CERTIFICATE.to_be_bytes(), text(&alias.to_string()));
        store.extend([&kind[..], &alias, &created, &text("X.509"), &length, certificate].concat());
    }
    // The digest, which is checked only against a password.
    store.extend([0; 20]);
    store
}

/// What is the same for every run: the named vendors, and `{provider.ca}` if the config calls for it.
pub fn shared_values(config: &Config) -> Result<Placeholders, TrustError> {
    static PATH: OnceLock<Result<String, TrustError>> = OnceLock::new();
    let write = || write_bundle().map_err(|error| TrustError(error.into()));
    let values = vendors::choice(&config.provider);
    Ok(if config.has_authority() { values.with(BUNDLE, PATH.get_or_init(write).clone()?) } else { values })
}

/// All the placeholders of a provider that listens at the `http` address `url`.
pub fn values(config: &Config, url: &str) -> Result<Placeholders, TrustError> {
    let settings = &config.provider;
    let origin = if settings.tls { url.replacen("http:", "https:", 1) } else { url.to_owned() };
    let values = shared_values(config)?.and(&vendors::addresses(&origin));
    Ok(if settings.intercept.is_empty() { values } else { values.with(PROXY, url) })
}

pub fn variables(values: &Placeholders) -> Vec<(&'static str, String)> {
    let mut variables = Vec::new();
    for (placeholder, names) in [(BUNDLE, &BUNDLE_VARIABLES[..]), (PROXY, &PROXY_VARIABLES)] {
        let value = values.get(placeholder).into_iter();
        variables.extend(value.flat_map(|value| names.iter().map(|name| (*name, value.to_owned()))));
    }
    if values.get(PROXY).is_some() {
        // Node's `fetch` ignores the proxy variables without this one.
        variables.push(("NODE_USE_ENV_PROXY", "1".to_owned()));
        variables.extend(["NO_PROXY", "no_proxy"].map(|name| (name, LOOPBACK.to_owned())));
    }
    variables
}

/// The JVM reads none of those variables. Of two options the later wins, so an inherited trust store does.
pub fn for_jvm(values: &Placeholders) -> Option<(&'static str, String)> {
    let store = Path::new(values.get(BUNDLE)?).with_extension(KEY_STORE_EXTENSION);
    let mut options = vec![format!("-Djavax.net.ssl.trustStore=\"{}\"", store.display())];
    options.extend(std::env::var(JVM_OPTIONS));
    // An inherited proxy would send requests past the mock.
    if let Some((_, port)) = values.get(PROXY).and_then(|url| url.rsplit_once(':')) {
        options.extend(
            ["http", "https"].map(|of| format!("-D{of}.proxyHost=127.0.0.1 -D{of}.proxyPort={port}")),
        );
    }
    Some((JVM_OPTIONS, options.join(" ")))
}
