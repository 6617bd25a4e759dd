//! OpenAI: the Agents API, Responses with Conversations, Chat Completions, the voice protocols and the side routes.

mod agents;
mod audio;
pub(crate) mod chat;
pub(crate) mod content;
mod deleted;
pub(crate) mod error;
pub(crate) mod failure;
pub(crate) mod headers;
mod ids;
mod live;
pub(crate) mod models;
pub(crate) mod paging;
mod realtime;
pub(crate) mod request;
pub(crate) mod responses;
pub(crate) mod side;
mod socket;
mod tools;
pub(crate) mod transcript;
mod voice_item;
mod webhooks;

pub use agents::Order;
use boundary::{HttpReply, ReplyError};
use http::Extensions;
pub(crate) use ids::item_id;

use crate::protocol::{Protocol, segments};
use crate::store::Ids;
use crate::vendor::{AppSetup, Precedence, Variable, Vendor};

pub(crate) struct OpenAi;

/// What `OPENAI_BASE_URL` is for a mock at `origin`.
pub fn base_url(origin: &str) -> String {
    [origin, request::BASE].concat()
}

impl Vendor for OpenAi {
    fn owns(&self, path: &str) -> bool {
        segments(path).next() == Some(&request::BASE[1..])
    }

    fn protocols(&self, shared: &mut Extensions) -> Vec<Box<dyn Protocol>> {
        vec![
            Box::new(responses::Responses::shared(shared)),
            Box::new(chat::Chat::default()),
            Box::new(agents::Agents::default()),
            Box::new(live::Live::default()),
            Box::new(realtime::Realtime::default()),
            Box::new(models::Models),
            Box::new(side::SideRoutes),
        ]
    }

    fn error_reply(&self, error: &ReplyError<'_>) -> HttpReply {
        failure::error_reply(error)
    }

    fn finish_reply(&self, reply: &mut HttpReply, path: &str, ids: &mut Ids) {
        headers::add_common(reply, path, ids);
        headers::add_own(reply);
    }

    fn variables(&self, setup: &AppSetup<'_>) -> Vec<Variable> {
        let variables = [
            ("OPENAI_BASE_URL", base_url(setup.origin)),
            // LangChain prefers this name.
            ("OPENAI_API_BASE", base_url(setup.origin)),
            ("OPENAI_API_KEY", "sk-faultdrill-dummy-key".to_owned()),
            ("CODEX_API_KEY", "sk-faultdrill-dummy-executor-key".to_owned()),
            // Both Agents SDKs upload traces to a fixed address, whatever the base URL.
            ("OPENAI_AGENTS_DISABLE_TRACING", "1".to_owned()),
        ];
        let secret = setup.webhook_secret.map(|secret| ("OPENAI_WEBHOOK_SECRET", secret.to_owned()));
        variables.into_iter().chain(secret).map(|(name, value)| Precedence::Always.set(name, value)).collect()
    }

    fn withheld_variables(&self) -> &'static [&'static str] {
        &["OPENAI_BASE_URL", "OPENAI_API_BASE", "OPENAI_WEBSOCKET_BASE_URL"]
    }
}
