//! The loopback proxy through which services answer their `hosts`.

use std::io;
use std::sync::Arc;

use boundary::{Endpoint, FaultLayer, Listener, TlsProxy};
use mock_provider::ProviderServer;
use scenarios::config::Config;
use scenarios::placeholders::Placeholders;

use super::{ServiceError, Start};
use crate::app::trust::PROXY;

/// Where some service has `hosts`, these take the place of the provider's own proxy.
#[derive(Default)]
pub(super) struct Hosts {
    pub observed: HostProxy,
    /// For probes and set-up, which may use the application's own client.
    pub direct: HostProxy,
}

#[derive(Default)]
pub(super) struct HostProxy(Option<(TlsProxy<FaultLayer>, Listener)>);

impl Hosts {
    pub fn start(config: &Config, provider: &ProviderServer) -> Result<Self, ServiceError> {
        let Some((name, _)) = config.services.iter().find(|(_, service)| !service.hosts.is_empty()) else {
            return Ok(Self::default());
        };
        let hosts: Vec<String> = config.services.values().flat_map(|service| service.hosts.clone()).collect();
        let start = || {
            let layer = provider.layer().ok_or(io::ErrorKind::NotConnected)?;
            let proxy = TlsProxy::new(&config.provider.intercept, &hosts)?;
            layer.listen(0, Some(proxy.clone())).map(|listener| HostProxy(Some((proxy, listener))))
        };
        let failed = |cause: io::Error| ServiceError { name: name.clone(), cause: cause.into() };
        Ok(Self { observed: start().map_err(failed)?, direct: start().map_err(failed)? })
    }

    /// Serves each of a service's two endpoints on a port of its own, and under the service's `hosts`.
    pub fn listen(
        &self,
        start: &Start<'_>,
        observed: Arc<dyn Endpoint>,
        direct: Arc<dyn Endpoint>,
    ) -> io::Result<(Listener, Listener)> {
        Ok((self.observed.listen(start, observed)?, self.direct.listen(start, direct)?))
    }
}

impl HostProxy {
    fn listen(&self, start: &Start<'_>, endpoint: Arc<dyn Endpoint>) -> io::Result<Listener> {
        let layer = FaultLayer::new(start.provider.runtime(), endpoint);
        if let Some((proxy, _)) = &self.0 {
            start.service.hosts.iter().for_each(|host| proxy.route(host, layer.clone()));
        }
        layer.listen(0, None)
    }

    /// `values` with this as their `{provider.proxy}`.
    pub fn add_to(&self, values: Placeholders) -> Placeholders {
        self.0.iter().fold(values, |values, (_, listener)| values.with(PROXY, listener.url()))
    }
}
