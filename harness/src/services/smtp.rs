//! Starts a mail service, which saves each message in a record store and delivers none.

use std::sync::Arc;

use boundary::{Backend, BackendError, HttpReply, HttpRequest, ServiceEndpoint, listen_smtp, smtp_reply};
use futures_util::future::BoxFuture;
use scenarios::config::BuiltIn;

use super::record_store::RecordStore;
use super::{Running, Start, StartError};

const COLLECTION: &str = "messages";

struct Mailbox(Arc<RecordStore>);

impl Backend for Mailbox {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn idempotency(&self) -> Option<&str> {
        None
    }

    fn apply<'a>(&'a self, request: &'a HttpRequest) -> BoxFuture<'a, Result<HttpReply, BackendError>> {
        self.0.save(COLLECTION, request);
        Box::pin(std::future::ready(Ok(smtp_reply(200, "250", "2.0.0 Queued"))))
    }
}

pub(super) fn start(start: &Start<'_>) -> Result<Running, StartError> {
    let (runtime, is_tls) = (start.provider.runtime(), start.service.kind == Some(BuiltIn::Smtps));
    let store = Arc::new(RecordStore::new(start));
    let mailbox = Arc::new(Mailbox(store.clone()));
    let observed = ServiceEndpoint::observed(runtime, mailbox.clone(), start.service, start.provider.clone());
    let observed = listen_smtp(runtime, observed, is_tls)?;
    let direct = listen_smtp(runtime, ServiceEndpoint::unobserved(mailbox), is_tls)?;
    let list = boundary::listen(runtime, ServiceEndpoint::unobserved(store), 0, None)?;
    let scheme = if is_tls { "smtps" } else { "smtp" };
    Ok(Running {
        observed: format!("{scheme}://{}", observed.address()),
        direct: format!("{scheme}://{}", direct.address()),
        upstream: Some(format!("{}/{COLLECTION}", list.url())),
        _parts: Box::new((observed, direct, list)),
    })
}
