//! The Agents API's error bodies. Applications match on these messages.

use serde_json::Value;

use crate::http_message::{Answer, Refusal};
use crate::paging::PageError;

fn refusal(status: u16, code: &str, param: Option<&str>, message: &str) -> Refusal {
    Box::new(Answer::error(status, code, Some(code), param, message))
}

pub(super) fn invalid(param: Option<&str>, message: &str) -> Refusal {
    refusal(400, "invalid_request_error", param, message)
}

pub(super) fn missing(param: &str) -> Refusal {
    invalid(Some(param), &format!("Missing required parameter: '{param}'."))
}

pub(super) fn wrong_type(param: &str, expected: &str) -> Refusal {
    invalid(Some(param), &format!("Invalid type for '{param}': expected {expected}."))
}

pub(super) fn wrong_value(param: &str, value: &str) -> Refusal {
    invalid(Some(param), &format!("Invalid value for '{param}': '{value}'."))
}

pub(super) fn conflict(message: &str) -> Refusal {
    refusal(409, "conflict_error", None, message)
}

pub(super) fn not_found(id: &str) -> Refusal {
    refusal(404, "not_found_error", None, &format!("No managed agent resource found: {id}"))
}

pub(super) fn artifact_not_found(id: &str) -> Refusal {
    refusal(404, "not_found_error", None, &format!("Session artifact {id} was not found"))
}

pub(super) fn bad_page(error: PageError) -> Refusal {
    match error {
        PageError::Limit => invalid(Some("limit"), "limit must be between 1 and 100"),
        PageError::Order => invalid(Some("order"), "order must be 'asc' or 'desc'"),
        PageError::Cursor(id) => not_found(&id),
    }
}

/// The string at `key`, which the errors call `prefix` and then `key`.
pub(super) fn required<'a>(object: &'a Value, prefix: &str, key: &str) -> Result<&'a str, Refusal> {
    match &object[key] {
        Value::String(text) => Ok(text),
        Value::Null => Err(missing(&format!("{prefix}{key}"))),
        _ => Err(wrong_type(&format!("{prefix}{key}"), "a string")),
    }
}

pub(super) fn only_known(object: &Value, prefix: &str, known: &[&str]) -> Result<(), Refusal> {
    let mut keys = object.as_object().into_iter().flat_map(|fields| fields.keys());
    keys.find(|key| !known.contains(&key.as_str())).map_or(Ok(()), |key| {
        let param = format!("{prefix}{key}");
        Err(invalid(Some(&param), &format!("Unknown parameter: '{param}'.")))
    })
}
