//! Starts a proxy to the user's own PostgreSQL.

use std::io;
use std::net::SocketAddr;

use boundary::Listener;
use boundary::postgres::{Address, listen};
use scenarios::config::is_loopback;
use url::Url;

use super::isolate::Isolated;
use super::{Running, Start, StartError};
use crate::database;

const DEFAULT_PORT: u16 = 5432;
/// The parameters by which drivers ask for encryption, which the proxy declines.
const ENCRYPTION: [&str; 8] =
    ["ssl", "sslmode", "sslnegotiation", "sslrootcert", "sslcert", "sslkey", "channel_binding", "gssencmode"];

pub(super) async fn start(start: &Start<'_>) -> Result<Running, StartError> {
    let upstream = start.values.fill(start.service.upstream.as_deref().unwrap_or_default());
    let configured = Url::parse(&upstream).map_err(io::Error::other)?;
    if needs_encryption(&configured) {
        return Err(io::Error::other(
            "its URL asks for TLS, and faultdrill speaks to PostgreSQL without it; use a tunnel on loopback, or remove that parameter",
        )
        .into());
    }
    let isolated = match start.service.isolate {
        true => Some(Isolated::create(&configured).await?),
        false => None,
    };
    let own = isolated.as_ref().map_or(&configured, |isolated| &isolated.url);
    let listener = observe(start, &configured, own)?;
    Ok(Running {
        observed: through(own, listener.address()).into(),
        direct: own.to_string(),
        upstream: None,
        _parts: Box::new((listener, isolated)),
    })
}

/// An application that takes only the host and the port still names the `configured` database.
fn observe(start: &Start<'_>, configured: &Url, own: &Url) -> io::Result<Listener> {
    let database = |url| {
        let settings = database::settings(url).map_err(io::Error::other)?;
        io::Result::Ok(settings.get_dbname().unwrap_or_default().to_owned())
    };
    let address = Address {
        host: own.host_str().unwrap_or_default().trim_matches(['[', ']']).to_owned(),
        port: own.port().unwrap_or(DEFAULT_PORT),
        redirect: (database(configured)?, database(own)?),
    };
    listen(start.provider.runtime(), start.name, start.service, address, start.provider.clone())
}

/// Whether traffic that the URL wants encrypted would leave this machine in plain text.
fn needs_encryption(url: &Url) -> bool {
    let is_optional = |value: &str| ["disable", "allow", "prefer", "false", "0"].contains(&value);
    !is_loopback(url)
        && url.query_pairs().any(|(name, value)| ENCRYPTION.contains(&&*name) && !is_optional(&value))
}

/// `url` with the proxy's address, and with no demand for encryption.
fn through(url: &Url, proxy: SocketAddr) -> Url {
    let pairs =
        url.query().unwrap_or_default().split('&').filter_map(|pair| match pair.split('=').next()? {
            "sslmode" => Some("sslmode=disable"),
            name => (!ENCRYPTION.contains(&name)).then_some(pair),
        });
    let query = Vec::from_iter(pairs).join("&");
    let mut url = url.clone();
    url.set_ip_host(proxy.ip()).and_then(|()| url.set_port(Some(proxy.port()))).expect("the URL has a host");
    url.set_query(Some(&*query).filter(|query| !query.is_empty()));
    url
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_applications_url_differs_only_in_its_address_and_encryption() {
        let url = "postgresql+asyncpg://a:p%40w@localhost/shop?sslmode=require&options=-c%20x%3D1&ssl=true";
        let url = Url::parse(url).unwrap();
        let proxied = through(&url, "127.0.0.1:7".parse().unwrap());
        assert_eq!(
            proxied.as_str(),
            "postgresql+asyncpg://a:p%40w@127.0.0.1:7/shop?sslmode=disable&options=-c%20x%3D1"
        );
        assert!(!needs_encryption(&url));
        let remote =
            |query| needs_encryption(&Url::parse(&format!("postgresql://db.invalid/shop?{query}")).unwrap());
        assert!(remote("sslmode=verify-full") && !remote("sslmode=prefer"));
    }
}
