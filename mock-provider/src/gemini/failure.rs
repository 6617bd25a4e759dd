//! How injected errors and failed turns are worded. Scenarios use OpenAI's codes, or Google's own names.

use boundary::ReplyError;
use serde_json::json;

use super::error::{ApiError, code_of};

const SERVICE: &str = "generativelanguage.googleapis.com";
/// The finish reasons that `fail-turn` takes as its `code`.
const FINISH_REASONS: [&str; 12] = [
    "SAFETY",
    "RECITATION",
    "LANGUAGE",
    "OTHER",
    "BLOCKLIST",
    "PROHIBITED_CONTENT",
    "SPII",
    "MALFORMED_FUNCTION_CALL",
    "MALFORMED_RESPONSE",
    "UNEXPECTED_TOOL_CALL",
    "TOO_MANY_TOOL_CALLS",
    "MISSING_THOUGHT_SIGNATURE",
];

/// The finish reason of a turn that failed with `code`, if it ends with one and not with an error.
pub(super) fn finish_reason(code: Option<&str>) -> Option<&'static str> {
    FINISH_REASONS.into_iter().find(|reason| Some(*reason) == code)
}

pub(super) fn turn_error(code: Option<&str>) -> ApiError {
    let status = match code.unwrap_or_default() {
        "context_length_exceeded" => 400,
        "rate_limit_exceeded" | "insufficient_quota" => 429,
        "server_is_overloaded" => 503,
        name => code_of(name).unwrap_or(500),
    };
    injected(status, code)
}

pub(super) fn error_of(error: &ReplyError<'_>) -> ApiError {
    match *error {
        ReplyError::Injected { status, code } => injected(status, code),
        ReplyError::Refused { status, code, message } => with_reason(ApiError::new(status, message), code),
    }
}

fn injected(status: u16, code: Option<&str>) -> ApiError {
    match code {
        // The service has no 401 for a key.
        Some("invalid_api_key") => with_reason(
            ApiError::invalid("API key not valid. Please pass a valid API key."),
            "API_KEY_INVALID",
        ),
        Some("context_length_exceeded") => {
            ApiError::new(status, "The input token count exceeds the maximum number of tokens allowed.")
        }
        // Only the quota's name tells one that is used up from a rate limit.
        Some("insufficient_quota") => over_quota(status, "GenerateRequestsPerDayPerProjectPerModel"),
        Some(name) if code_of(name).is_some() => usual(status).status(name),
        Some(reason) => with_reason(usual(status), reason),
        None => usual(status),
    }
}

fn usual(status: u16) -> ApiError {
    let message = match status {
        401 => "Request had invalid authentication credentials.",
        403 => "The caller does not have permission",
        404 => "Requested entity was not found.",
        409 => "The operation was aborted.",
        429 => return over_quota(status, "GenerateRequestsPerMinutePerProjectPerModel"),
        503 => "The model is overloaded. Please try again later.",
        504 => "Deadline expired before operation could complete.",
        500.. => "Internal error encountered.",
        _ => "Request contains an invalid argument.",
    };
    ApiError::new(status, message)
}

fn over_quota(status: u16, quota: &str) -> ApiError {
    let violation = json!({"quotaMetric": format!("{SERVICE}/generate_content_requests"), "quotaId": quota});
    ApiError::new(status, "You exceeded your current quota, please check your plan and billing details.")
        .detail("QuotaFailure", json!({"violations": [violation]}))
}

fn with_reason(error: ApiError, reason: &str) -> ApiError {
    error.detail("ErrorInfo", json!({"reason": reason, "domain": "googleapis.com"}))
}
