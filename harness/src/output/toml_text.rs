//! TOML written a line at a time, so that any line can be a comment.

use serde_json::Value;

/// Enough of a description to recognise a tool by.
const REMARK_CHARACTERS: usize = 100;

/// `value` on one line. TOML has no null, so a null is left out.
pub fn inline(value: &Value) -> String {
    let join = |parts: Vec<String>| parts.join(", ");
    match value {
        Value::Array(items) => {
            format!("[{}]", join(items.iter().filter(|item| !item.is_null()).map(inline).collect()))
        }
        Value::Object(fields) => {
            let set = fields.iter().filter(|(_, field)| !field.is_null());
            let fields =
                join(set.map(|(name, field)| format!("{} = {}", key(name), inline(field))).collect());
            if fields.is_empty() { "{}".to_owned() } else { format!("{{ {fields} }}") }
        }
        // A pattern is easier to read without a second level of escapes.
        Value::String(text)
            if text.contains('\\') && !text.contains(|c: char| c == '\'' || c.is_control()) =>
        {
            format!("'{text}'")
        }
        // TOML accepts JSON's escapes, and also requires DEL to be escaped.
        other => other.to_string().replace('\u{7f}', "\\u007F"),
    }
}

pub fn string(text: &str) -> String {
    inline(&text.into())
}

pub fn key(name: &str) -> String {
    let is_bare = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
    if is_bare { name.to_owned() } else { string(name) }
}

/// The first line of an application's text, made safe for a TOML comment.
pub fn remark(text: &str) -> String {
    reports::printable(text.trim().lines().next().unwrap_or_default())
        .chars()
        .take(REMARK_CHARACTERS)
        .collect()
}
