//! The values in a request, decoded.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Payload;
use crate::script::{Content, percent_decoded, plain};
use crate::values::is_default;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Fields {
    /// The path's segments.
    #[serde(skip_serializing_if = "is_default")]
    pub path: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub query: Vec<(String, String)>,
    /// Content that is JSON, as compact text, without the sender's choice of escapes and spacing.
    #[serde(skip_serializing_if = "is_default")]
    pub json: Payload,
    /// Any other content, such as a form.
    #[serde(skip_serializing_if = "is_default")]
    pub text: Payload,
}

impl Fields {
    /// `target` is an HTTP request's path and query.
    pub fn decode(target: &str, body: &str) -> Self {
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let pairs = query.split('&').filter(|pair| !pair.is_empty());
        let pairs = pairs.map(|pair| pair.split_once('=').unwrap_or((pair, "")));
        let (json, text) = match serde_json::from_str::<Value>(body) {
            Ok(json) => (json.to_string(), ""),
            Err(_) => (String::new(), body),
        };
        Self {
            path: path.split('/').filter(|segment| !segment.is_empty()).map(percent_decoded).collect(),
            query: pairs.map(|(name, value)| (percent_decoded(name), percent_decoded(value))).collect(),
            json: Payload::new(json.as_bytes()),
            text: Payload::new(text.as_bytes()),
        }
    }

    /// For finding a value anywhere in them.
    pub fn searchable(&self) -> Content {
        let query: Vec<String> = self.query.iter().map(|(name, value)| format!("{name}={value}")).collect();
        Content::decoded(format!("/{}?{}\n{}", self.path.join("/"), query.join("&"), self.content()))
    }

    /// Each value with its place: `path/N` for a segment, `?NAME` for a parameter, a JSON Pointer for a
    /// field of the body or the form, and `body` for content that has no fields.
    pub fn values(&self) -> Vec<(String, String)> {
        let path = self.path.iter().enumerate().map(|(index, part)| (format!("path/{index}"), part.clone()));
        let query = self.query.iter().map(|(name, value)| (format!("?{name}"), value.clone()));
        let mut values: Vec<_> = path.chain(query).collect();
        let is_form = self.text.contains('=') && !self.text.trim_end().contains([' ', '\n', '<']);
        if let Ok(json) = serde_json::from_str::<Value>(&self.json) {
            values.extend(leaves(&json));
        } else if is_form {
            // `metadata[order]` is /metadata/order.
            let pointer = |name: &str| format!("/{}", name.replace('[', "/").replace(']', ""));
            let fields = url::form_urlencoded::parse(self.text.trim_end().as_bytes());
            values.extend(fields.map(|(name, value)| (pointer(&name), value.into_owned())));
        } else if !self.text.is_empty() {
            values.push(("body".to_owned(), self.text.to_string()));
        }
        values
    }

    /// The content alone. A form is given both as it was sent and decoded.
    pub(super) fn content(&self) -> String {
        match &*self.text {
            "" => self.json.to_string(),
            text => format!("{text}\n{}", percent_decoded(text)),
        }
    }

    /// Whether `text` is any part of the path or the query.
    pub fn in_address(&self, text: &str) -> bool {
        let query = self.query.iter().flat_map(|(name, value)| [name, value]);
        self.path.iter().chain(query).any(|part| part.contains(text))
    }

    /// Whether `text` is any part of the content.
    pub fn in_content(&self, text: &str) -> bool {
        self.json.contains(text) || self.text.contains(text)
    }
}

/// Each string, number, boolean and null in `json`, with its JSON Pointer.
pub fn leaves(json: &Value) -> Vec<(String, String)> {
    fn gather(value: &Value, pointer: String, found: &mut Vec<(String, String)>) {
        match value {
            Value::Array(items) => {
                items
                    .iter()
                    .enumerate()
                    .for_each(|(index, item)| gather(item, format!("{pointer}/{index}"), found));
            }
            Value::Object(fields) => fields.iter().for_each(|(name, field)| {
                gather(field, format!("{pointer}/{}", name.replace('~', "~0").replace('/', "~1")), found);
            }),
            leaf => found.push((pointer, plain(leaf))),
        }
    }
    let mut found = Vec::new();
    gather(json, String::new(), &mut found);
    found
}
