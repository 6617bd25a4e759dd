//! Google's Gemini API.

use boundary::{HttpReply, ReplyError};
use http::Extensions;
use scenarios::config::OtherVendor;
use serde_json::json;

use crate::protocol::Protocol;
use crate::vendor::Vendor;

pub(crate) struct Gemini;

impl Vendor for Gemini {
    fn other(&self) -> Option<OtherVendor> {
        Some(OtherVendor::Gemini)
    }

    fn hosts(&self) -> &'static [&'static str] {
        &["generativelanguage.googleapis.com"]
    }

    fn protocols(&self, _: &mut Extensions) -> Vec<Box<dyn Protocol>> {
        vec![]
    }

    fn error_reply(&self, error: &ReplyError<'_>) -> HttpReply {
        let (ReplyError::Injected { status, .. } | ReplyError::Refused { status, .. }) = *error;
        HttpReply::json(status, &json!({"error": {"code": status}}))
    }
}
