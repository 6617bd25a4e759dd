//! Anthropic's error envelope.

use boundary::{Handled, HttpReply, ReplyError};
use serde_json::json;

use crate::json::FieldError;

#[derive(Debug, Clone)]
pub(super) struct ApiError {
    pub status: u16,
    pub message: String,
}

impl ApiError {
    pub fn new(status: u16, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(400, message)
    }

    pub fn not_found(message: impl Into<String>) -> Self {
        Self::new(404, message)
    }

    fn kind(&self) -> &'static str {
        match self.status {
            401 => "authentication_error",
            402 => "billing_error",
            403 => "permission_error",
            404 => "not_found_error",
            409 => "conflict_error",
            413 => "request_too_large",
            429 => "rate_limit_error",
            504 => "timeout_error",
            529 => "overloaded_error",
            500.. => "api_error",
            _ => "invalid_request_error",
        }
    }

    pub fn reply(&self) -> HttpReply {
        let body = json!({"type": "error", "error": {"type": self.kind(), "message": self.message}});
        HttpReply::json(self.status, &body)
    }
}

pub(super) fn error_reply(error: &ReplyError<'_>) -> HttpReply {
    match *error {
        ReplyError::Injected { status, .. } => ApiError::new(status, "The request failed.").reply(),
        ReplyError::Refused { status, message, .. } => {
            ApiError::new(status, message).reply().with_header("x-should-retry", false)
        }
    }
}

impl From<FieldError> for ApiError {
    fn from(error: FieldError) -> Self {
        Self::invalid(match error {
            FieldError::Missing(place) => format!("{place}: Field required"),
            FieldError::WrongType(place, expected) => format!("{place}: Input should be {expected}"),
        })
    }
}

impl From<ApiError> for Handled {
    fn from(error: ApiError) -> Self {
        Self::Now(error.reply())
    }
}
