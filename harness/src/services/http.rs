//! Starts an HTTP service: the record store, stubs, or a proxy to the user's own.

use std::sync::Arc;

use boundary::timing::START_TIMEOUT;
use boundary::{Backend, ServiceEndpoint};

use super::record_store::RecordStore;
use super::stubs::Stubs;
use super::{Proxy, Running, Start, StartError};
use crate::app::warm::Warm;
use crate::app::{Deadline, environment, free_port, wait_until_listening};
use crate::process::Process;
use crate::process::fork::Program;

pub(super) async fn start(start: &Start<'_>) -> Result<Running, StartError> {
    let Start { name, service, values, provider, .. } = *start;
    let runtime = provider.runtime();
    let (own_url, process) = launch(start).await?.unzip();
    let upstream = service.upstream.as_ref().map(|upstream| values.fill(upstream)).or(own_url);
    let (name, idempotency) = (name.to_owned(), service.idempotency.clone());
    let backend: Arc<dyn Backend> = match upstream.clone() {
        Some(upstream) => Arc::new(Proxy { name, idempotency, upstream }),
        None if service.stubs.is_empty() => Arc::new(RecordStore::new(start)),
        None => Arc::new(Stubs::new(start)),
    };
    let observed = ServiceEndpoint::observed(runtime, backend.clone(), service, provider.clone());
    let (observed, direct) = start.hosts.listen(start, observed, ServiceEndpoint::unobserved(backend))?;
    Ok(Running {
        observed: observed.url(),
        direct: direct.url(),
        upstream,
        _parts: Box::new((observed, direct, process)),
    })
}

/// Starts the user's own service, if it has a command, and returns its URL.
async fn launch(start: &Start<'_>) -> Result<Option<(String, Process)>, StartError> {
    let Start { service, config, folder, values, provider, processes, .. } = *start;
    let Some(operation) = service.start.as_ref().and_then(|start| start.0.first()) else {
        return Ok(None);
    };
    let port = free_port().map_err(StartError::NoPort)?;
    let values = values.clone().with("port", port.to_string());
    let command: Vec<String> = operation.command.iter().map(|word| values.fill(word)).collect();
    let environment = &environment::for_child(&config.app, &service.env, &values);
    let mut process = processes.spawn(Program { command: &command, folder, environment }, &Warm)?;
    let deadline = Deadline::new(START_TIMEOUT, provider.runtime());
    wait_until_listening(processes, &mut process, port, None, deadline).await?;
    Ok(Some((format!("http://127.0.0.1:{port}"), process)))
}
