//! A throwaway certificate authority. Its key exists only in this process's memory.

use std::io;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, SystemTime};

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};
use rustls::ServerConfig;
use rustls::pki_types::PrivatePkcs8KeyDer;
use tokio_rustls::TlsAcceptor;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

static AUTHORITY: LazyLock<Result<CertifiedIssuer<'static, KeyPair>, rcgen::Error>> = LazyLock::new(|| {
    let mut params = parameters("faultdrill throwaway authority", Vec::new())?;
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    CertifiedIssuer::self_signed(params, KeyPair::generate()?)
});

fn authority() -> io::Result<&'static CertifiedIssuer<'static, KeyPair>> {
    AUTHORITY.as_ref().map_err(|error| io::Error::other(error.to_string()))
}

fn parameters(name: &str, hosts: Vec<String>) -> Result<CertificateParams, rcgen::Error> {
    let mut params = CertificateParams::new(hosts)?;
    params.distinguished_name.push(DnType::CommonName, name);
    params.not_before = (SystemTime::now() - DAY).into();
    params.not_after = (SystemTime::now() + 30 * DAY).into();
    Ok(params)
}

/// The authority's certificate in PEM, for the processes that are to trust it.
pub fn authority_certificate() -> io::Result<String> {
    Ok(authority()?.pem())
}

/// Speaks TLS as loopback, and as each of `hosts`. `protocols` are those for ALPN.
pub(crate) fn acceptor(hosts: &[String], protocols: &[&str]) -> io::Result<TlsAcceptor> {
    let names = ["127.0.0.1", "localhost"].map(str::to_owned).into_iter().chain(hosts.iter().cloned());
    let mut params = parameters("faultdrill", names.collect()).map_err(io::Error::other)?;
    // Python 3.13 and newer insist on this extension.
    params.use_authority_key_identifier_extension = true;
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    let key = KeyPair::generate().map_err(io::Error::other)?;
    let certificate = params.signed_by(&key, authority()?).map_err(io::Error::other)?;
    #[expect(deprecated, reason = "the other backend adds minutes of C to the build, for test traffic")]
    let backend = rustls::crypto::ring::default_provider();
    let mut config = ServerConfig::builder_with_provider(Arc::new(backend))
        .with_safe_default_protocol_versions()
        .map_err(io::Error::other)?
        .with_no_client_auth()
        .with_single_cert(vec![certificate.into()], PrivatePkcs8KeyDer::from(key.serialize_der()).into())
        .map_err(io::Error::other)?;
    config.alpn_protocols = protocols.iter().map(|name| name.as_bytes().to_vec()).collect();
    Ok(Arc::new(config).into())
}
