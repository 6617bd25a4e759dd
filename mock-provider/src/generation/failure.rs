//! How a failed generation is worded, by its code.

use std::time::Duration;

use super::quoted;
use crate::http_message::Answer;

/// Removes the SDKs' default back-off after an injected status that names no wait of its own.
pub(crate) const QUICK_RETRY: Duration = Duration::from_millis(10);
/// The code of a turn that lost its conversation to another.
pub(crate) const LOCKED: &str = "conversation_locked";
const LOCKED_MESSAGE: &str =
    "Another process is currently operating on this conversation. Please retry in a few seconds.";

/// The message that goes with the code of a failed turn.
pub(crate) fn failure_message(code: &str) -> &'static str {
    match code {
        LOCKED => LOCKED_MESSAGE,
        "rate_limit_exceeded" => "Rate limit reached. Please try again later.",
        "context_length_exceeded" => "Your input exceeds the context window of this model.",
        "insufficient_quota" => "You exceeded your current quota.",
        _ => "The server had an error while processing your request.",
    }
}

/// The `error` object of a failure, as error events and error replies carry it.
pub(crate) fn failure_json(code: &str) -> String {
    let (kind, param) = match code {
        LOCKED => ("invalid_request_error", "\"conversation\""),
        "context_length_exceeded" => ("invalid_request_error", "\"input\""),
        "rate_limit_exceeded" => ("rate_limit_error", "null"),
        "insufficient_quota" => (code, "null"),
        _ => ("server_error", "null"),
    };
    let (message, code) = (failure_message(code), quoted(code));
    format!(r#"{{"type":"{kind}","code":{code},"message":"{message}","param":{param}}}"#)
}

/// A failure as the reply to a request that has no other way to tell of it.
pub(crate) fn failure_reply(code: &str) -> Answer {
    let status = match code {
        LOCKED | "context_length_exceeded" => 400,
        "rate_limit_exceeded" | "insufficient_quota" => 429,
        _ => 500,
    };
    let body = format!(r#"{{"error":{}}}"#, failure_json(code));
    Answer::bytes(status, "application/json", body)
}
