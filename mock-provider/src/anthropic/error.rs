//! Anthropic's error envelope, and how injected errors and failed turns are worded.

use boundary::timing::DEFAULT_RETRY_AFTER;
use boundary::{Handled, HttpReply, ReplyError};
use serde_json::{Value, json};

use crate::json::FieldError;

const SPEND_LIMIT: &str = "enforced_spend_limit_reached";
const OVERLOADED: u16 = 529;

/// Each status with its type, and the message of an injected error.
const KINDS: [(u16, &str, &str); 11] = [
    (400, "invalid_request_error", "The request was refused."),
    (401, "authentication_error", "invalid x-api-key"),
    (402, "billing_error", "Your credit balance is too low to access the Anthropic API."),
    (403, "permission_error", "Your API key does not have permission to use the specified resource."),
    (404, "not_found_error", "Not found"),
    (409, "conflict_error", "The request conflicts with the current state of the resource."),
    (413, "request_too_large", "Request exceeds the maximum size"),
    (429, "rate_limit_error", "This request would exceed your organization's rate limit."),
    (500, "api_error", "Internal server error"),
    (504, "timeout_error", "Request timed out"),
    (OVERLOADED, "overloaded_error", "Overloaded"),
];

/// The type and the usual message of `status`, or else of the first status of its class.
fn kind_of(status: u16) -> (&'static str, &'static str) {
    let find = |wanted: u16| KINDS.iter().find(|(status, ..)| *status == wanted);
    let (_, kind, message) = find(status).or_else(|| find(status / 100 * 100)).unwrap_or(&KINDS[0]);
    (kind, message)
}

#[derive(Debug, Clone)]
pub(super) struct ApiError {
    pub status: u16,
    pub message: String,
    /// It becomes `details.error_code`.
    code: Option<String>,
}

impl ApiError {
    pub fn new(status: u16, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), code: None }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(400, message)
    }

    pub fn not_found(message: impl Into<String>) -> Self {
        Self::new(404, message)
    }

    #[must_use]
    pub fn code(self, code: &str) -> Self {
        Self { code: Some(code.to_owned()), ..self }
    }

    /// The error of a fault. Scenarios fit every vendor, so `code` may be one of OpenAI's.
    pub fn of_fault(status: Option<u16>, code: Option<&str>) -> Self {
        let usual = |default: u16| {
            let status = status.unwrap_or(default);
            Self::new(status, kind_of(status).1)
        };
        let worded = |default: u16, message: &str| Self::new(status.unwrap_or(default), message);
        match code {
            None | Some("server_is_overloaded") => usual(OVERLOADED),
            Some("server_error") => usual(500),
            Some("invalid_api_key") => usual(401),
            Some("rate_limit_exceeded") => usual(429),
            Some("context_length_exceeded") => {
                worded(400, "prompt is too long: 1000001 tokens > 1000000 maximum")
            }
            Some("insufficient_quota" | SPEND_LIMIT) => {
                worded(429, "You have reached your API usage limits.").code(SPEND_LIMIT)
            }
            Some(code) => match KINDS.iter().find(|(_, kind, _)| *kind == code) {
                Some((status, ..)) => usual(*status),
                None => usual(500).code(code),
            },
        }
    }

    /// It is the same as a reply and as an event of a stream.
    pub fn body(&self) -> Value {
        let mut error = json!({"type": kind_of(self.status).0, "message": self.message});
        if let Some(code) = &self.code {
            error["details"] = json!({"error_code": code});
        }
        json!({"type": "error", "error": error})
    }

    pub fn reply(&self) -> HttpReply {
        let reply = HttpReply::json(self.status, &self.body());
        // Claude Code retries even a 401 unless it is told not to.
        let is_final = !matches!(self.status, 408 | 409 | 429 | 500..);
        if is_final { reply.with_header("x-should-retry", false) } else { reply }
    }

    /// The short wait replaces the SDKs' slower back-off.
    pub fn reply_with_retry_hint(&self) -> HttpReply {
        // Clients tell a spend limit from a rate limit by its having no hint.
        if self.code.as_deref() == Some(SPEND_LIMIT) {
            return self.reply();
        }
        let reply = self.reply().with_header("retry-after-ms", DEFAULT_RETRY_AFTER.as_millis());
        if self.status == 429 { reply.with_header("retry-after", 1) } else { reply }
    }
}

pub(super) fn error_reply(error: &ReplyError<'_>) -> HttpReply {
    match *error {
        ReplyError::Injected { status, code } => {
            ApiError::of_fault(Some(status), code).reply_with_retry_hint()
        }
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
