//! `{name}` in a config's strings. Text in braces that names nothing stays as it is.

use std::collections::BTreeMap;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Placeholders(BTreeMap<String, String>);

impl Placeholders {
    pub fn set(&mut self, name: impl Into<String>, value: impl Into<String>) {
        self.0.insert(name.into(), value.into());
    }

    #[must_use]
    pub fn with(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.set(name, value);
        self
    }

    /// These values and `others`, which win.
    #[must_use]
    pub fn and(mut self, others: &Self) -> Self {
        self.0.extend(others.0.clone());
        self
    }

    /// These values, and an empty one for each of `names` that has none.
    #[must_use]
    pub fn or_empty<'a>(&self, names: impl Iterator<Item = &'a String>) -> Self {
        names.fold(Self::default(), |empty, name| empty.with(name, "")).and(self)
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub fn all(&self) -> impl Iterator<Item = &str> {
        self.0.values().map(String::as_str)
    }

    /// Fills in one pass, so that braces inside a value stay text.
    pub fn fill(&self, text: &str) -> String {
        replace(text, |name, _| self.get(name).map(str::to_owned))
    }

    /// Fills a URL, in which a value stays one piece of text. One at the very start is the address itself.
    pub fn fill_url(&self, url: &str) -> String {
        const IN_QUERY: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
        const IN_PATH: &AsciiSet = &IN_QUERY.remove(b'/');
        replace(url, |name, before| {
            let (value, reserved) = (self.get(name)?, if before.contains('?') { IN_QUERY } else { IN_PATH });
            Some(if before.is_empty() {
                value.to_owned()
            } else {
                utf8_percent_encode(value, reserved).to_string()
            })
        })
    }

    pub fn fill_json(&self, value: &Value) -> Value {
        match value {
            Value::String(text) => self.fill(text).into(),
            Value::Array(items) => items.iter().map(|item| self.fill_json(item)).collect(),
            Value::Object(fields) => {
                fields.iter().map(|(key, field)| (self.fill(key), self.fill_json(field))).collect()
            }
            other => other.clone(),
        }
    }
}

/// Each `{name}` in `text`, with the position of its opening brace.
fn find(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.match_indices('{').filter_map(|(open, _)| {
        let rest = &text[open + 1..];
        let end = rest.find(|c: char| !c.is_alphanumeric() && !"_-.".contains(c))?;
        let named = rest.starts_with(|c: char| c.is_alphabetic() || c == '_');
        (named && rest[end..].starts_with('}')).then(|| (open, &rest[..end]))
    })
}

/// Everything in `text` that is spelled like a placeholder.
pub fn names(text: &str) -> impl Iterator<Item = &str> {
    find(text).map(|(_, name)| name)
}

/// Replaces each placeholder for which `value`, given the name and the text before it, has one.
pub(crate) fn replace(text: &str, value: impl Fn(&str, &str) -> Option<String>) -> String {
    let (mut filled, mut copied) = (String::new(), 0);
    for (open, name) in find(text) {
        if let Some(value) = value(name, &text[..open]) {
            filled.push_str(&text[copied..open]);
            filled.push_str(&value);
            copied = open + name.len() + 2;
        }
    }
    filled + &text[copied..]
}
