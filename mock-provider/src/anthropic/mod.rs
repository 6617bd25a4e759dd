//! Anthropic: Messages and Managed Agents.

mod error;
mod managed;
mod messages;
mod models;
mod request;
mod variables;

use boundary::{HttpReply, ReplyError};
use http::Extensions;
use scenarios::config::OtherVendor;

use crate::protocol::Protocol;
use crate::store::Ids;
use crate::vendor::{AppSetup, Variable, Vendor};

pub(crate) struct Anthropic;

impl Vendor for Anthropic {
    fn other(&self) -> Option<OtherVendor> {
        Some(OtherVendor::Anthropic)
    }

    fn hosts(&self) -> &'static [&'static str] {
        &["api.anthropic.com"]
    }

    fn protocols(&self, _: &mut Extensions) -> Vec<Box<dyn Protocol>> {
        vec![Box::new(messages::Messages::default()), Box::new(managed::ManagedAgents::default())]
    }

    fn error_reply(&self, error: &ReplyError<'_>) -> HttpReply {
        error::error_reply(error)
    }

    fn finish_reply(&self, reply: &mut HttpReply, _: &str, ids: &mut Ids) {
        reply.set_header("request-id", ids.generate("req_", 24));
    }

    fn variables(&self, setup: &AppSetup<'_>) -> Vec<Variable> {
        variables::variables(setup)
    }

    fn withheld_variables(&self) -> &'static [&'static str] {
        variables::WITHHELD
    }
}
