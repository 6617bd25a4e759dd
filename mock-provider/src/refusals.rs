//! The error bodies that Responses, Conversations and Chat Completions share.

use serde_json::Value;

use crate::http_message::{Answer, Incoming, Refusal};

pub(crate) fn refusal(status: u16, code: Option<&str>, param: Option<&str>, message: &str) -> Refusal {
    Box::new(Answer::error(status, "invalid_request_error", code, param, message))
}

pub(crate) fn invalid(param: &str, message: &str) -> Refusal {
    refusal(400, None, Some(param), message)
}

pub(crate) fn missing(param: &str) -> Refusal {
    let message = format!("Missing required parameter: '{param}'.");
    refusal(400, Some("missing_required_parameter"), Some(param), &message)
}

pub(crate) fn wrong_type(param: &str, expected: &str) -> Refusal {
    let message = format!("Invalid type for '{param}': expected {expected}.");
    refusal(400, Some("invalid_type"), Some(param), &message)
}

pub(crate) fn wrong_value(param: &str, value: &str, expected: &str) -> Refusal {
    let message = format!("Invalid '{param}': '{value}'. Expected {expected}.");
    refusal(400, Some("invalid_value"), Some(param), &message)
}

/// The string at `key`. `place` gives what the errors put before `key`.
pub(crate) fn required<'a>(
    object: &'a Value,
    key: &str,
    place: impl FnOnce() -> String,
) -> Result<&'a str, Refusal> {
    match &object[key] {
        Value::String(text) => Ok(text),
        Value::Null => Err(missing(&(place() + key))),
        _ => Err(wrong_type(&(place() + key), "a string")),
    }
}

/// Refuses each of `keys` that is set to something for which `fits` does not hold.
pub(crate) fn expect(
    body: &Value,
    keys: &[&str],
    fits: fn(&Value) -> bool,
    expected: &str,
) -> Result<(), Refusal> {
    let mut members = body.as_object().into_iter().flatten();
    let misfit =
        members.find(|(key, value)| keys.contains(&key.as_str()) && !value.is_null() && !fits(value));
    misfit.map_or(Ok(()), |(key, _)| Err(wrong_type(key, expected)))
}

pub(crate) fn check_request(request: &Incoming) -> Result<(), Refusal> {
    if !request.has_bearer_key() && request.header("api-key").is_none() {
        return Err(refusal(401, None, None, "Missing bearer or basic authentication in header"));
    }
    match request.json().is_object() {
        true => Ok(()),
        false => Err(refusal(400, None, None, "We could not parse the JSON body of your request.")),
    }
}
