//! The systems that the application's tools talk to, behind the same faults as the provider.

mod proxy;
mod record_store;
mod stubs;

use std::path::Path;
use std::sync::Arc;

use mock_provider::{Backend, Drill, Listener};
use scenarios::config::{Config, Service};
use scenarios::placeholders::Placeholders;

use crate::app::{Deadline, Family, LONGEST_START, Process, environment, free_port, wait_until_listening};
pub use proxy::Proxy;
use record_store::RecordStore;

/// The services of one run. Dropping this stops them.
pub struct Services {
    /// For each service: its name, the application's way in, and the way in for probes.
    doors: Vec<(String, Listener, Listener)>,
    family: Family,
    processes: Vec<Process>,
    canned: Vec<wiremock::MockServer>,
}

impl Services {
    pub async fn start(
        config: &Config,
        folder: &Path,
        values: &Placeholders,
        drill: &Drill,
    ) -> Result<Self, String> {
        let mut services =
            Self { doors: Vec::new(), family: Family::new(), processes: Vec::new(), canned: Vec::new() };
        for (name, service) in &config.services {
            let failed = |cause: String| format!("service `{name}` did not start: {cause}");
            let upstream = match &service.upstream {
                Some(upstream) => Some(values.fill(upstream)),
                None if !service.stubs.is_empty() => {
                    services.canned.push(stubs::serve(name, &service.stubs, values, drill).await);
                    services.canned.last().map(wiremock::MockServer::uri)
                }
                None => services.launch(service, config, folder, values, drill).await.map_err(failed)?,
            };
            let (own_name, idempotency) = (name.clone(), service.idempotency.clone());
            let backend: Arc<dyn Backend> = match upstream {
                Some(upstream) => Arc::new(Proxy { name: own_name, idempotency, upstream }),
                None => Arc::new(RecordStore::new(own_name, idempotency)),
            };
            let observed = drill.serve_backend(backend.clone()).map_err(|error| failed(error.to_string()))?;
            let direct = drill.serve_unobserved(backend).map_err(|error| failed(error.to_string()))?;
            services.doors.push((name.clone(), observed, direct));
        }
        Ok(services)
    }

    /// Starts the user's own service, if it has a command, and returns its URL.
    async fn launch(
        &mut self,
        service: &Service,
        config: &Config,
        folder: &Path,
        values: &Placeholders,
        drill: &Drill,
    ) -> Result<Option<String>, String> {
        let Some(operation) = service.start.as_ref().and_then(|start| start.0.first()) else {
            return Ok(None);
        };
        let port = free_port().map_err(|error| format!("no port is free: {error}"))?;
        let values = self.for_app(values.clone()).with("port", port.to_string());
        let command: Vec<String> = operation.command.iter().map(|word| values.fill(word)).collect();
        let mut process = self.family.spawn(
            &command,
            folder,
            &environment::for_child(&config.app, &service.env, &values),
        )?;
        wait_until_listening(&self.family, &mut process, (port, None), Deadline::new(LONGEST_START, drill))
            .await?;
        self.processes.push(process);
        Ok(Some(format!("http://127.0.0.1:{port}")))
    }

    /// `values` with each `{services.NAME}` as the application gets it.
    pub fn for_app(&self, values: Placeholders) -> Placeholders {
        self.doors.iter().fold(values, |values, (name, observed, _)| {
            values.with(format!("services.{name}"), observed.url())
        })
    }

    /// The same for probes and set-up, whose requests suffer no fault and are not the application's.
    pub fn for_probes(&self, values: Placeholders) -> Placeholders {
        self.doors
            .iter()
            .fold(values, |values, (name, _, direct)| values.with(format!("services.{name}"), direct.url()))
    }

    /// `url`, leading past the fault layer if it is a service's.
    pub fn unobserved(&self, url: &str) -> String {
        let direct = self.doors.iter().find_map(|(_, observed, direct)| {
            let rest =
                url.strip_prefix(&observed.url()).filter(|rest| !rest.starts_with(char::is_numeric))?;
            Some(direct.url() + rest)
        });
        direct.unwrap_or_else(|| url.to_owned())
    }

    pub async fn stop(&self) {
        self.family.kill().await;
    }
}
