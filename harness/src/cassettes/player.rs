//! Sends a cassette's requests to a mock in this process.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use boundary::{Listener, Runtime};
use http::Method;
use mock_provider::{Callouts, ProviderServer};
use scenarios::script::Script;

use super::body::Message;
use super::file::Exchange;
use super::mcp::RecordedServers;
use super::reply::Reply;
use super::vendor::Vendor;
use crate::http_client;

const REPLY_TIMEOUT: Duration = Duration::from_secs(60);
/// The recorded headers that can change a reply. Credentials, lengths and encodings are our own.
const SENT_HEADERS: [&str; 7] = [
    "accept",
    "anthropic-beta",
    "anthropic-version",
    "content-type",
    "foundry-features",
    "idempotency-key",
    "openai-beta",
];

pub struct Player {
    provider: Arc<ProviderServer>,
    listener: Listener,
    /// The provider holds it weakly.
    _servers: Arc<dyn Callouts>,
}

impl Player {
    pub fn start(replies: &[Reply]) -> Result<Self> {
        let provider = ProviderServer::new(&Runtime::new(Vec::new()), Script::default(), 0);
        let servers: Arc<dyn Callouts> = Arc::new(RecordedServers::new(replies));
        provider.set_callouts(Arc::downgrade(&servers), false);
        let listener = provider.listen(&Default::default(), 0)?;
        Ok(Self { provider, listener, _servers: servers })
    }

    /// The mock's status and reply. `later` begins with the recorded reply, and goes on with the later ones.
    pub async fn send(
        &self,
        exchange: &Exchange,
        later: &[Reply],
        vendor: &mut dyn Vendor,
    ) -> Result<(u16, Reply)> {
        let (mut json, runs_model) = (exchange.request.json(), vendor.runs_model(&exchange.url));
        if runs_model && exchange.method == Method::POST {
            self.provider.set_script(vendor.script(&json, later));
        }
        vendor.rewrite(&mut json);
        let body = if json.is_null() { exchange.request.body.clone() } else { json.to_string().into_bytes() };
        // Only the path and the query are the cassette's, and the client follows no redirect.
        let origin = self.listener.url();
        let url = vendor.other().map_or(origin.clone(), |other| other.base_url(&origin))
            + &vendor.target(&exchange.url);
        let request = http_client::for_url(&url)?.request(exchange.method.clone(), url);
        let recorded =
            || exchange.request.headers.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let lacking =
            vendor.required_headers().iter().filter(|(name, _)| recorded().all(|(has, _)| has != *name));
        let headers = recorded().filter(|(name, _)| SENT_HEADERS.contains(name)).chain(lacking.copied());
        let request = headers.fold(request, |request, (name, value)| request.header(name, value));
        let failed = |error| anyhow!("the mock did not answer: {}", http_client::describe(&error));
        let response = request
            .bearer_auth("faultdrill")
            .body(body)
            .timeout(REPLY_TIMEOUT)
            .send()
            .await
            .map_err(failed)?;
        let headers = response.headers().iter();
        let headers =
            headers.filter_map(|(name, value)| Some((name.to_string(), value.to_str().ok()?.to_owned())));
        let (status, mut message) =
            (response.status().as_u16(), Message { headers: headers.collect(), body: Vec::new() });
        if runs_model || !message.is_stream() {
            message.body = response.bytes().await.map_err(failed)?.into();
        }
        let ours = vendor.read(&message);
        vendor.learn(&later[0], &ours);
        Ok((status, ours))
    }
}
