//! Microsoft Foundry and Azure OpenAI: their addresses for OpenAI's protocols, and hosted agents.

mod address;
mod agents;
mod error;
mod gateway;
mod identity;
mod invocations;
mod session;
mod session_files;
mod sessions;
mod token;
mod variables;

use boundary::{HttpReply, HttpRequest, ReplyError};
use http::Extensions;

use crate::openai::responses::Responses;
use crate::openai::{OpenAi, headers};
use crate::protocol::{Protocol, segments};
use crate::store::Ids;
use crate::vendor::{AppSetup, Variable, Vendor};

pub(crate) struct Azure;

impl Vendor for Azure {
    fn owns(&self, path: &str) -> bool {
        address::Address::parse(path).is_some() || token::is_token_path(path)
    }

    fn protocols(&self, shared: &mut Extensions) -> Vec<Box<dyn Protocol>> {
        vec![Box::new(gateway::Gateway::new(Responses::shared(shared)))]
    }

    /// Azure's services use OpenAI's envelope.
    fn error_reply(&self, error: &ReplyError<'_>) -> HttpReply {
        OpenAi.error_reply(error)
    }

    fn finish_reply(&self, reply: &mut HttpReply, path: &str, ids: &mut Ids) {
        headers::add_common(reply, path, ids);
    }

    fn bypass(&self, request: &HttpRequest) -> Option<HttpReply> {
        if token::is_token_path(request.path()) {
            return Some(token::token_reply(request));
        }
        // A client such as Codex falls back to HTTP at once on this status, and retries on any other.
        (request.wants_websocket() && segments(request.path()).last() == Some("responses")).then(|| {
            let message =
                "faultdrill does not model WebSockets at Azure's addresses; send the request over HTTP";
            OpenAi.error_reply(&ReplyError::Refused { status: 426, code: "websocket_not_supported", message })
        })
    }

    fn variables(&self, setup: &AppSetup<'_>) -> Vec<Variable> {
        variables::variables(setup.origin, setup.scratch)
    }

    fn withheld_variables(&self) -> &'static [&'static str] {
        variables::WITHHELD
    }
}
