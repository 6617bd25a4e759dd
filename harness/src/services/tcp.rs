//! Starts the proxy to a `tcp://` service.

use super::{Running, Start, StartError};

pub(super) fn start(start: &Start<'_>) -> Result<Running, StartError> {
    let direct = start.service.upstream.clone().unwrap_or_default();
    let address = direct.split('/').nth(2).and_then(|authority| authority.rsplit('@').next());
    let address = address.unwrap_or_default().to_owned();
    let listener = boundary::listen_tcp(start.provider.runtime(), start.name, address)?;
    Ok(Running {
        observed: format!("tcp://{}", listener.address()),
        direct,
        upstream: None,
        _parts: Box::new(listener),
    })
}
