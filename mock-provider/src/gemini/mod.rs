//! Google's Gemini API: `generateContent` and its stream, token counts and the list of models.

mod api;
mod contents;
mod error;
mod failure;
mod history;
mod models;
mod pairing;
mod proto_json;
mod request;
mod response;
mod routes;
mod signature;
mod tools;
mod variables;

use boundary::{HttpReply, ReplyError};
use http::Extensions;
use scenarios::config::OtherVendor;

use crate::protocol::Protocol;
use crate::store::Ids;
use crate::vendor::{AppSetup, Variable, Vendor};

pub(crate) struct Gemini;

impl Vendor for Gemini {
    fn other(&self) -> Option<OtherVendor> {
        Some(OtherVendor::Gemini)
    }

    fn hosts(&self) -> &'static [&'static str] {
        &["generativelanguage.googleapis.com"]
    }

    fn protocols(&self, _: &mut Extensions) -> Vec<Box<dyn Protocol>> {
        vec![Box::new(api::GeminiApi::default())]
    }

    fn error_reply(&self, error: &ReplyError<'_>) -> HttpReply {
        failure::error_of(error).reply()
    }

    fn finish_reply(&self, reply: &mut HttpReply, _: &str, _: &mut Ids) {
        error::add_retry_info(reply);
    }

    fn variables(&self, setup: &AppSetup<'_>) -> Vec<Variable> {
        variables::variables(setup)
    }

    fn withheld_variables(&self) -> &'static [&'static str] {
        variables::WITHHELD
    }
}
