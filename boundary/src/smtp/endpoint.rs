//! A mail as an operation behind the fault layer, and errors as SMTP words them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::future::BoxFuture;
use scenarios::point::Trait;

use crate::endpoint::{Applied, Endpoint};
use crate::exchange::{Description, Exchange};
use crate::message::{HttpReply, HttpRequest, ReplyError};
use crate::state::State;

/// The `code` of a reply in whose place the connection closes.
pub(super) const NO_REPLY: &str = "nothing";

/// For one message. `service` knows the effects, and saves the message.
pub(super) struct MailEndpoint {
    service: Arc<dyn Endpoint>,
    is_applied: AtomicBool,
}

impl MailEndpoint {
    pub fn new(service: &Arc<dyn Endpoint>) -> Arc<Self> {
        Arc::new(Self { service: service.clone(), is_applied: AtomicBool::new(false) })
    }
}

/// `status` is the HTTP status of the same meaning.
pub fn smtp_reply(status: u16, code: &str, text: &str) -> HttpReply {
    HttpReply { status, code: Some(code.into()), body: text.to_owned().into(), ..HttpReply::default() }
}

impl Endpoint for MailEndpoint {
    fn describe(&self, request: &HttpRequest, state: &mut State) -> Description {
        let mut description = self.service.describe(request, state);
        // A client reads only the code, so half a reply is as good as the whole.
        description.point.traits.retain(|fact| *fact != Trait::Body);
        description
    }

    fn apply<'a>(&'a self, exchange: &'a Exchange, state: &mut State) -> Applied<'a> {
        self.is_applied.store(true, Ordering::SeqCst);
        self.service.apply(exchange, state)
    }

    fn bypass<'a>(&'a self, request: &'a HttpRequest) -> Option<BoxFuture<'a, Option<HttpReply>>> {
        self.service.bypass(request)
    }

    fn error_reply(&self, _: &str, error: &ReplyError<'_>) -> HttpReply {
        let (ReplyError::Injected { status, .. } | ReplyError::Refused { status, .. }) = *error;
        // In SMTP every error means that the message was not taken, so none may follow one that was.
        if self.is_applied.load(Ordering::SeqCst) {
            return smtp_reply(status.max(500), NO_REPLY, "the connection closes");
        }
        let (status, code, text) = match status {
            429 => (status, "450", "4.7.0 Too many messages, try again later"),
            408 | 409 | 500.. => (status, "451", "4.3.0 Temporary failure, try again later"),
            _ => (403, "554", "5.7.1 Message refused"),
        };
        HttpReply { rejected: true, ..smtp_reply(status, code, text) }
    }
}
