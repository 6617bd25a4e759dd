//! Requests and replies as plain data.

use std::sync::OnceLock;

use bytes::Bytes;
use http::header::{CONTENT_TYPE, HeaderName, HeaderValue};
use http::{HeaderMap, Method};
use scenarios::history::Seq;
use scenarios::point::Point;
use scenarios::script::plain;
use serde_json::{Value, json};

/// A request, read to its end.
#[derive(Debug, Default)]
pub struct Incoming {
    pub method: Method,
    /// The path and the query.
    pub target: String,
    pub headers: HeaderMap,
    /// Decompressed.
    pub body: Bytes,
    /// As `headers` describe it, for passing on.
    pub body_as_sent: Bytes,
    /// The Foundry agent that it was addressed to, once it has been rewritten.
    pub(crate) agent: Option<String>,
    json: OnceLock<Value>,
}

impl Incoming {
    pub fn new(method: Method, target: impl Into<String>, headers: HeaderMap, body: Bytes) -> Self {
        let body_as_sent = body.clone();
        Self {
            method,
            target: target.into(),
            headers,
            body,
            body_as_sent,
            agent: None,
            json: OnceLock::new(),
        }
    }

    pub fn path(&self) -> &str {
        self.target.split('?').next().unwrap_or_default()
    }

    pub fn segments(&self) -> Vec<&str> {
        self.path().split('/').filter(|segment| !segment.is_empty()).collect()
    }

    pub fn query(&self) -> impl Iterator<Item = (String, String)> {
        let query = self.target.split_once('?').map_or("", |(_, query)| query);
        form_urlencoded::parse(query.as_bytes()).into_owned()
    }

    pub fn param(&self, name: &str) -> Option<String> {
        self.query().find_map(|(key, value)| (key == name).then_some(value))
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub(crate) fn has_bearer_key(&self) -> bool {
        self.header("authorization").is_some_and(|value| value.len() > "Bearer ".len())
    }

    /// Its key for a service whose `idempotency` is `place`: a header, or a JSON Pointer into the body.
    pub fn idempotency_key(&self, place: &str) -> Option<String> {
        let key = match place.strip_prefix('/') {
            None => self.header(place).map(str::to_owned),
            Some(_) if !self.json().is_null() => {
                self.json().pointer(place).filter(|key| !key.is_null()).map(plain)
            }
            Some(field) => {
                let mut form = form_urlencoded::parse(&self.body);
                form.find(|(name, _)| name == field).map(|(_, key)| key.into_owned())
            }
        };
        key.filter(|key| !key.is_empty())
    }

    /// The body as JSON: an empty object if there is none, and null if it does not parse.
    pub fn json(&self) -> &Value {
        self.json.get_or_init(|| match self.body.is_empty() {
            true => json!({}),
            false => serde_json::from_slice(&self.body).unwrap_or_default(),
        })
    }
}

/// A request that has been labelled and recorded, on its way to being applied.
#[derive(Debug)]
pub struct Exchange {
    pub seq: Seq,
    pub request: Incoming,
    pub point: Point,
    pub side: bool,
    /// The reply will not reach the application.
    pub deaf: bool,
    /// The turn must run before the reply is sent.
    pub hurried: bool,
    /// The fault's choice of what survives if this request's connection ends early.
    pub keeps: Option<scenarios::fault::Keeps>,
    /// The faults that strike it, for those that a protocol performs.
    pub struck: Vec<scenarios::fault::Kind>,
}

impl Exchange {
    pub(crate) fn with_request(&self, request: Incoming) -> Self {
        Self { request, point: self.point.clone(), struck: self.struck.clone(), ..*self }
    }
}

/// A whole reply.
#[derive(Debug, Clone, Default)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Answer {
    pub fn empty(status: u16) -> Self {
        Self { status, ..Self::default() }
    }

    pub fn bytes(status: u16, content_type: &'static str, body: impl Into<Bytes>) -> Self {
        let mut answer = Self { status, body: body.into(), ..Self::default() };
        answer.headers.insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
        answer
    }

    pub fn json(status: u16, body: &Value) -> Self {
        Self::bytes(status, "application/json", body.to_string())
    }

    /// An error in OpenAI's envelope.
    pub fn error(status: u16, kind: &str, code: Option<&str>, param: Option<&str>, message: &str) -> Self {
        Self::json(
            status,
            &json!({"error": {"message": message, "type": kind, "param": param, "code": code}}),
        )
    }

    #[must_use]
    pub fn with_header(mut self, name: &'static str, value: impl ToString) -> Self {
        if let Ok(value) = HeaderValue::try_from(value.to_string()) {
            self.headers.insert(HeaderName::from_static(name), value);
        }
        self
    }
}

/// A refusal, boxed so that results stay small.
pub(crate) type Refusal = Box<Answer>;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_read_from_a_header_a_json_body_or_a_form() {
        let key = |place, body: &'static str| {
            let headers =
                HeaderMap::from_iter([(HeaderName::from_static("key"), HeaderValue::from_static("h"))]);
            Incoming::new(Method::POST, "/", headers, body.into())
                .idempotency_key(place)
                .unwrap_or("none".into())
        };
        assert_eq!(
            [key("Key", ""), key("/a/b", r#"{"a": {"b": 7}}"#), key("/id", "n=1&id=a+b")],
            ["h", "7", "a b"]
        );
        for body in ["", r#"{"id": null}"#, r#"{"id": ""}"#, "id=", "other=1"] {
            assert_eq!(key("/id", body), "none", "{body}");
        }
    }
}
