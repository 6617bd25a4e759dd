//! faultdrill's own connections to a user's PostgreSQL server.

use tokio_postgres::{Client, Config, NoTls};
use url::Url;

/// A failure in the server's own words, with its SQLSTATE.
#[derive(Debug, thiserror::Error)]
#[error("{}", describe(.0))]
pub struct DatabaseError(#[from] pub tokio_postgres::Error);

fn describe(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), std::error::Error::source(error)) {
        (Some(refusal), _) => format!("{} (SQLSTATE {})", refusal.message(), refusal.code().code()),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}

/// The settings in `url`, without those that only the application's driver knows.
pub fn settings(url: &Url) -> Result<Config, DatabaseError> {
    let shared: Vec<_> = url.query().unwrap_or_default().split('&').filter(is_shared).collect();
    let address = &url[url::Position::BeforeUsername..url::Position::AfterPath];
    let mut config: Config = format!("postgresql://{address}?{}", shared.join("&")).parse()?;
    if let (None, Ok(password)) = (config.get_password(), std::env::var("PGPASSWORD")) {
        config.password(password);
    }
    Ok(config)
}

fn is_shared(parameter: &&str) -> bool {
    ["user=", "password=", "options="].iter().any(|name| parameter.starts_with(name))
}

/// The connection closes when the client is dropped.
pub async fn connect(settings: &Config) -> Result<Client, DatabaseError> {
    let (client, connection) = settings.connect(NoTls).await?;
    tokio::spawn(connection);
    Ok(client)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_driver_and_its_own_parameters_are_left_out() {
        let url = "postgresql+asyncpg://a%40b:p%2Fw@127.0.0.1:6543/my%20shop?ssl=off&options=-c%20a%3Db";
        let config = settings(&url.parse().unwrap()).unwrap();
        assert_eq!((config.get_user(), config.get_password()), (Some("a@b"), Some(&b"p/w"[..])));
        assert_eq!((config.get_dbname(), config.get_options()), (Some("my shop"), Some("-c a=b")));
        assert_eq!(config.get_ports(), [6543]);
    }
}
