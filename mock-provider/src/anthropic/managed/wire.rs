//! The small shapes that several of the API's objects share.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::anthropic::error::ApiError;
use crate::json::FieldError;
use crate::store::Ids;

pub(super) type Result<T> = std::result::Result<T, ApiError>;

/// Of fixed length, so that times compare as text too.
pub(super) fn time(unix: Duration) -> String {
    format!("{:.6}", Timestamp::UNIX_EPOCH + unix)
}

pub(super) fn new_id(prefix: &str, ids: &mut Ids) -> String {
    ids.ascending(prefix, 24)
}

pub(super) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The member `name` of the object at `place`, which is empty or ends with a dot.
pub(super) fn required<'a>(object: &'a Value, place: &str, name: &str) -> Result<&'a str> {
    match &object[name] {
        Value::String(text) if !text.is_empty() => Ok(text),
        Value::Null | Value::String(_) => Err(FieldError::Missing([place, name].concat()).into()),
        _ => Err(FieldError::WrongType([place, name].concat(), "a string").into()),
    }
}

/// The same for a list of objects, which may be absent.
pub(super) fn objects<'a>(object: &'a Value, place: &str, name: &str) -> Result<&'a [Value]> {
    match &object[name] {
        Value::Null => Ok(&[]),
        Value::Array(items) if items.iter().all(Value::is_object) => Ok(items),
        _ => Err(FieldError::WrongType([place, name].concat(), "a list of objects").into()),
    }
}

/// `defaults`, with the members of `given` that are not null.
pub(super) fn with_defaults(given: &Value, mut defaults: Value) -> Value {
    for (name, member) in given.as_object().into_iter().flatten().filter(|(_, member)| !member.is_null()) {
        defaults[name] = member.clone();
    }
    defaults
}

/// Copies those of the members `names` that `given` has.
pub(super) fn copy_members(object: &mut Value, given: &Value, names: &[&str]) {
    for name in names {
        given.get(name).into_iter().for_each(|member| object[name] = member.clone());
    }
}

/// A null removes its key.
pub(super) fn patch_metadata(object: &mut Value, given: &Value) -> Result<()> {
    let mut metadata = object["metadata"].as_object().cloned().unwrap_or_default();
    for (key, value) in given["metadata"].as_object().into_iter().flatten() {
        match value {
            Value::Null => _ = metadata.shift_remove(key),
            Value::String(_) => _ = metadata.insert(key.clone(), value.clone()),
            _ => return Err(FieldError::WrongType(format!("metadata.{key}"), "a string").into()),
        }
    }
    object["metadata"] = metadata.into();
    Ok(())
}

pub(super) fn text_blocks(text: &str) -> Value {
    json!([{"type": "text", "text": text}])
}

/// The text of a list of content blocks.
pub(super) fn joined(content: &Value) -> String {
    Vec::from_iter(list(content).iter().filter_map(|block| block["text"].as_str())).join("\n")
}

pub(super) fn not_found(kind: &str, id: &str) -> ApiError {
    ApiError::not_found(format!("{kind} not found: {id}"))
}
