//! A database for one run, made from the user's.
//!
//! Its name ends in a digest of the rest, by which a later drill knows that we made it. A connection bears
//! that name from before it is made until it is dropped, so one with no such connection is a leftover.

use std::sync::{LazyLock, OnceLock};

use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio_postgres::Client;
use tokio_postgres::error::SqlState;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use url::Url;

use crate::database::{self, DatabaseError};

const PREFIX: &str = "faultdrill_";

/// One task for each database, which outlives a run that is interrupted.
static OWNERS: LazyLock<TaskTracker> = LazyLock::new(TaskTracker::new);
/// The command's runtime. A run may have one of its own, which ends with it.
static COMMAND_RUNTIME: OnceLock<Handle> = OnceLock::new();
static ENDING: LazyLock<CancellationToken> = LazyLock::new(CancellationToken::new);

#[derive(Debug, thiserror::Error)]
#[error("cannot make a database from its upstream: {0}{hint}", hint = hint(.0))]
pub struct IsolateError(#[from] DatabaseError);

fn hint(error: &DatabaseError) -> &'static str {
    match error.0.code() {
        Some(&SqlState::OBJECT_IN_USE) => {
            "; close the other connections to it, or copy it with `createdb -T`"
        }
        Some(&SqlState::INSUFFICIENT_PRIVILEGE) => "; the URL's user must own it and have CREATEDB",
        Some(&SqlState::INVALID_CATALOG_NAME) => {
            "; create it, and load the schema and the rows that tasks need"
        }
        Some(_) => "",
        None => "; check that the server is running, and put the password in the URL or in PGPASSWORD",
    }
}

/// Dropping this drops the database.
pub struct Isolated {
    pub url: Url,
    _in_use: oneshot::Sender<()>,
}

impl Isolated {
    pub async fn create(upstream: &Url) -> Result<Self, IsolateError> {
        let (name, mut settings) =
            (signed(&format!("{:016x}", rand::random::<u64>())), database::settings(upstream)?);
        let template = settings.get_dbname().unwrap_or_default().to_owned();
        // A connection to the template would keep other runs from copying it.
        settings
            .dbname(if template == "postgres" { "template1" } else { "postgres" })
            .application_name(&name);
        let mut url = upstream.clone();
        url.set_path(&name);
        let ((report, created), (in_use, released)) = (oneshot::channel(), oneshot::channel());
        COMMAND_RUNTIME.get_or_init(Handle::current).spawn(OWNERS.track_future(async move {
            let create = async {
                let client = database::connect(&settings).await?;
                drop_leftovers(&client).await?;
                let template = template.replace('"', "\"\"");
                client.batch_execute(&format!("CREATE DATABASE {name} TEMPLATE \"{template}\"")).await?;
                Ok::<_, DatabaseError>(client)
            };
            match create.await {
                Err(error) => _ = report.send(Err(error)),
                Ok(client) => {
                    report.send(Ok(())).ok();
                    ENDING.run_until_cancelled(released).await;
                    drop_database(&client, &name).await;
                }
            }
        }));
        created.await.expect("the task reports before it ends")?;
        Ok(Self { url, _in_use: in_use })
    }
}

/// Performs `command`, and then drops every database that it has made.
pub async fn dropping_databases<T>(command: impl Future<Output = T>) -> T {
    COMMAND_RUNTIME.get_or_init(Handle::current);
    let result = command.await;
    ENDING.cancel();
    OWNERS.close();
    OWNERS.wait().await;
    result
}

fn signed(id: &str) -> String {
    let digest = reports::digest(format!("{PREFIX}{id}").as_bytes());
    format!("{PREFIX}{id}_{}", &digest[digest.len() - 16..])
}

fn is_ours(name: &str) -> bool {
    let id = name.strip_prefix(PREFIX).and_then(|rest| rest.split_once('_'));
    id.is_some_and(|(id, _)| id.bytes().all(|byte| byte.is_ascii_hexdigit()) && signed(id) == name)
}

/// Drops what a killed drill has left, unless somebody is looking at it.
async fn drop_leftovers(client: &Client) -> Result<(), DatabaseError> {
    let unused = "SELECT datname::text FROM pg_database d WHERE pg_get_userbyid(datdba) = current_user \
        AND NOT EXISTS (SELECT FROM pg_stat_activity a WHERE d.datname IN (a.application_name, a.datname))";
    for row in client.query(unused, &[]).await?.iter().filter(|row| is_ours(row.get(0))) {
        drop_database(client, row.get(0)).await;
    }
    Ok(())
}

async fn drop_database(client: &Client, name: &str) {
    if let Err(error) = client.batch_execute(&format!("DROP DATABASE IF EXISTS {name} WITH (FORCE)")).await {
        tracing::warn!("cannot drop the database {name}, so the next drill will: {}", DatabaseError(error));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_name_with_its_digest_is_ours() {
        let own = signed("00000000000000ab");
        assert!(is_ours(&own) && own.len() < 64);
        for other in
            ["faultdrill_test", "faultdrill_00000000000000ab_0123456789abcdef", &format!("{own}_copy")]
        {
            assert!(!is_ours(other), "{other}");
        }
    }
}
