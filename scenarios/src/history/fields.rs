//! The values in a request, decoded.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::values::is_default;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Fields {
    /// The path's segments.
    #[serde(skip_serializing_if = "is_default")]
    pub path: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub query: Vec<(String, String)>,
    /// JSON as it is, and anything else as text.
    #[serde(skip_serializing_if = "is_default")]
    pub content: Value,
}

impl Fields {
    /// `target` is an HTTP request's path and query.
    pub fn decode(target: &str, body: &str) -> Self {
        let decode = |text: &str| {
            percent_encoding::percent_decode_str(&text.replace('+', " ")).decode_utf8_lossy().into_owned()
        };
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let pairs = query.split('&').filter(|pair| !pair.is_empty());
        let pairs = pairs.map(|pair| pair.split_once('=').unwrap_or((pair, "")));
        Self {
            path: path.split('/').filter(|segment| !segment.is_empty()).map(decode).collect(),
            query: pairs.map(|(name, value)| (decode(name), decode(value))).collect(),
            content: match body {
                "" => Value::Null,
                body => serde_json::from_str(body).unwrap_or_else(|_| body.into()),
            },
        }
    }

    /// For finding a value anywhere in them.
    pub fn searchable(&self) -> crate::script::Content {
        let query = self.query.iter().map(|(name, value)| format!("{name}={value}"));
        let target = format!("{}?{}", self.path.join("/"), query.collect::<Vec<_>>().join("&"));
        let content = Some(&self.content).filter(|content| !content.is_null()).map(crate::script::plain);
        crate::script::Content::new(&target, &content.unwrap_or_default())
    }
}
