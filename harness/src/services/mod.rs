//! The systems that the application's tools talk to, behind the same faults as the provider.

mod form;
mod hosts;
mod http;
mod isolate;
mod listing;
mod postgres;
mod proxy;
mod record_store;
mod smtp;
mod stdio;
mod stubs;
mod tcp;

use std::collections::HashMap;
use std::io;
use std::path::Path;
use std::sync::Arc;

use indexmap::IndexMap;
pub use isolate::dropping_databases;
use mock_provider::ProviderServer;
pub use proxy::Proxy;
use scenarios::config::{Config, Service, ServiceProtocol};
use scenarios::placeholders::Placeholders;
pub use stdio::shim;
use url::Url;

use self::hosts::Hosts;
use crate::app::ListenError;
use crate::app::environment::SHIM_FOLDERS;
use crate::process::{ProcessSet, SpawnError};

#[derive(Debug, thiserror::Error)]
#[error("service `{name}` did not start: {cause}")]
pub struct ServiceError {
    name: String,
    cause: StartError,
}

#[derive(Debug, thiserror::Error)]
enum StartError {
    #[error("no port is free: {0}")]
    NoPort(io::Error),
    #[error(transparent)]
    Serve(#[from] io::Error),
    #[error(transparent)]
    Spawn(#[from] SpawnError),
    #[error(transparent)]
    Listen(#[from] ListenError),
    #[error(transparent)]
    Isolate(#[from] isolate::IsolateError),
}

/// One service to start, and the run that it is for.
struct Start<'a> {
    name: &'a str,
    service: &'a Service,
    config: &'a Config,
    folder: &'a Path,
    /// With the services that are declared above it.
    values: &'a Placeholders,
    provider: &'a Arc<ProviderServer>,
    processes: &'a ProcessSet,
    hosts: &'a Hosts,
}

/// A service that has started.
struct Running {
    /// The URL for the application. What it sends there is recorded, and faults apply to it.
    observed: String,
    /// The URL for probes and set-up.
    direct: String,
    /// The URL of the user's own HTTP service, or of a mail service's messages.
    upstream: Option<String>,
    /// Its listeners and servers, which stop when they are dropped.
    _parts: Box<dyn Send + Sync>,
}

/// The services of one run. Dropping this stops them.
pub struct Services {
    running: IndexMap<String, Running>,
    /// For the application's `PATH`. A shim leaves other uses of its program to the ones after it.
    shim_folders: Vec<String>,
    processes: ProcessSet,
    hosts: Hosts,
}

impl Services {
    pub async fn start(
        config: &Config,
        folder: &Path,
        values: &Placeholders,
        provider: &Arc<ProviderServer>,
    ) -> Result<Self, ServiceError> {
        let (hosts, processes) = (Hosts::start(config, provider)?, ProcessSet::new());
        let mut services = Self { running: IndexMap::new(), shim_folders: Vec::new(), processes, hosts };
        for (name, service) in &config.services {
            let (values, processes) = (&services.for_app(values.clone()), &services.processes);
            let start =
                Start { name, service, config, folder, values, provider, processes, hosts: &services.hosts };
            let running = match service.protocol() {
                ServiceProtocol::Stdio => stdio::start(&start),
                ServiceProtocol::Postgres => postgres::start(&start).await,
                ServiceProtocol::Smtp => smtp::start(&start),
                ServiceProtocol::Tcp => tcp::start(&start),
                ServiceProtocol::Http => http::start(&start).await,
            };
            let running = running.map_err(|cause| ServiceError { name: name.clone(), cause })?;
            if let (Some(_), Some((folder, _))) = (&service.stdio, running.observed.rsplit_once('/')) {
                services.shim_folders.insert(0, folder.to_owned());
            }
            services.running.insert(name.clone(), running);
        }
        Ok(services)
    }

    /// `values` with each `{services.NAME}` as the application gets it.
    pub fn for_app(&self, values: Placeholders) -> Placeholders {
        let values = self.with_shims(values, self.shim_folders.join(":"));
        let values = self.hosts.observed.add_to(self.with_mailboxes(values));
        self.running.iter().fold(values, |values, (name, running)| with_url(values, name, &running.observed))
    }

    /// The same for probes and set-up, whose requests get no faults and are not recorded.
    pub fn for_probes(&self, values: Placeholders) -> Placeholders {
        let values = self.with_shims(values, String::new());
        let values = self.hosts.direct.add_to(self.with_mailboxes(values));
        self.running.iter().fold(values, |values, (name, running)| with_url(values, name, &running.direct))
    }

    fn with_shims(&self, values: Placeholders, folders: String) -> Placeholders {
        if self.shim_folders.is_empty() { values } else { values.with(SHIM_FOLDERS, folders) }
    }

    fn with_mailboxes(&self, mut values: Placeholders) -> Placeholders {
        for (name, running) in self.running.iter().filter(|(_, running)| running.direct.starts_with("smtp")) {
            running.upstream.iter().for_each(|list| values.set(format!("services.{name}.messages"), list));
        }
        values
    }

    /// The URL of each PostgreSQL service, for SQL actions.
    pub fn databases(&self, config: &Config) -> HashMap<String, Url> {
        let own = self
            .running
            .iter()
            .filter(|(name, _)| config.services[*name].protocol() == ServiceProtocol::Postgres);
        own.filter_map(|(name, running)| Some((name.clone(), running.direct.parse().ok()?))).collect()
    }

    /// Rewrites a service's `url` to bypass the fault layer. Any other is returned unchanged.
    pub fn unobserved(&self, url: &str) -> String {
        let direct = self.running.values().find_map(|Running { observed, direct, upstream, .. }| {
            let rest = url.strip_prefix(observed).filter(|rest| !rest.starts_with(char::is_numeric))?;
            // The service's own address saves a hop.
            Some(upstream.as_ref().map_or(direct.as_str(), |own| own.trim_end_matches('/')).to_owned() + rest)
        });
        direct.unwrap_or_else(|| url.to_owned())
    }

    pub async fn stop(&self) {
        // The run is over, so nothing that follows depends on how soon they disappear.
        self.processes.kill().await.ok();
    }
}

fn with_url(mut values: Placeholders, service: &str, url: &str) -> Placeholders {
    if let Ok(parsed) = Url::parse(url)
        && let (Some(host), Some(port)) = (parsed.host_str(), parsed.port())
    {
        values.set(format!("services.{service}.host"), host);
        values.set(format!("services.{service}.port"), port.to_string());
    }
    values.with(format!("services.{service}"), url)
}
