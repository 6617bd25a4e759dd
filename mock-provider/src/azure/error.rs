//! Azure's refusals. Those of its services are in OpenAI's envelope, and those of its gateway are not.

use boundary::HttpReply;
use serde::Serialize;

use crate::openai::error::ApiError;

#[derive(Serialize)]
struct GatewayError<'a> {
    error: GatewayDetail<'a>,
}

#[derive(Serialize)]
struct GatewayDetail<'a> {
    code: String,
    message: &'a str,
}

pub(super) fn gateway_refusal(status: u16, message: &str) -> HttpReply {
    HttpReply::json(status, &GatewayError { error: GatewayDetail { code: status.to_string(), message } })
}

pub(super) fn conflict(code: &str, message: impl Into<String>) -> ApiError {
    ApiError::new(409, "conflict", message).code(code)
}

pub(super) fn unknown_cursor(id: &str) -> ApiError {
    ApiError::refused(404, format!("'{id}' not found.")).code("not_found")
}
