//! Starts an HTTP service: the record store, stubs, or a proxy to the user's own.

use std::sync::Arc;

use boundary::timing::START_TIMEOUT;
use boundary::{Backend, ServiceEndpoint};

use super::record_store::RecordStore;
use super::{Proxy, Running, Start, StartError, stubs};
use crate::app::warm::Warm;
use crate::app::{Deadline, environment, free_port, wait_until_listening};
use crate::process::Process;
use crate::process::fork::Program;

pub(super) async fn start(start: &Start<'_>) -> Result<Running, StartError> {
    let Start { name, service, values, provider, .. } = *start;
    let runtime = provider.runtime();
    let (own_url, process) = launch(start).await?.unzip();
    let stubs = match service.stubs.is_empty() {
        true => None,
        false => Some(stubs::serve(name, &service.stubs, values, runtime).await),
    };
    let upstream = service.upstream.as_ref().map(|upstream| values.fill(upstream));
    let upstream = upstream.or(own_url).or(stubs.as_ref().map(wiremock::MockServer::uri));
    let (name, idempotency) = (name.to_owned(), service.idempotency.clone());
    let backend: Arc<dyn Backend> = match upstream.clone() {
        Some(upstream) => Arc::new(Proxy { name, idempotency, upstream }),
        None => Arc::new(RecordStore::new(name, idempotency, runtime.clone())),
    };
    let listen = |endpoint| boundary::listen(runtime, endpoint, 0, None);
    let observed = listen(ServiceEndpoint::observed(runtime, backend.clone(), service, provider.clone()))?;
    let direct = listen(ServiceEndpoint::unobserved(runtime, backend))?;
    Ok(Running {
        observed: observed.url(),
        direct: direct.url(),
        upstream,
        _parts: Box::new((observed, direct, stubs, process)),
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
