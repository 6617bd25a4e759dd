//! Requests, replies and stream events as plain data.

use std::sync::OnceLock;

use bytes::Bytes;
use http::header::{CONTENT_TYPE, HeaderName, HeaderValue};
use http::{HeaderMap, Method};
use scenarios::history::{EventText, Seq};
use scenarios::script::plain;
use serde::Serialize;
use serde_json::{Value, json};

use crate::transport::{Framing, Relay};

/// A request, read to its end.
#[derive(Debug, Clone, Default)]
pub struct HttpRequest {
    pub method: Method,
    /// The path and the query.
    pub target: String,
    pub headers: HeaderMap,
    /// Decompressed.
    pub body: Bytes,
    /// As received, for forwarding.
    pub body_as_sent: Bytes,
    /// For a message on a WebSocket, the request that opened it, whose target and headers this has.
    pub socket: Option<Seq>,
    /// Present where the endpoint streams what another server sends.
    pub(crate) relay: Option<Relay>,
    json: OnceLock<Value>,
}

impl HttpRequest {
    pub fn new(method: Method, target: impl Into<String>, headers: HeaderMap, body: Bytes) -> Self {
        let body_as_sent = body.clone();
        Self {
            method,
            target: target.into(),
            headers,
            body,
            body_as_sent,
            socket: None,
            relay: None,
            json: OnceLock::new(),
        }
    }

    /// A message on the WebSocket that this request, recorded at `socket`, has opened.
    pub fn message(&self, socket: Seq, body: Bytes) -> Self {
        let method = Method::from_bytes(b"WS").expect("the method is a token");
        Self { socket: Some(socket), ..Self::new(method, &self.target, self.headers.clone(), body) }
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

    pub fn wants_websocket(&self) -> bool {
        self.header("upgrade").is_some_and(|to| to.eq_ignore_ascii_case("websocket"))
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

/// A whole reply, or the head of a stream.
#[derive(Debug, Clone, Default)]
pub struct HttpReply {
    pub status: u16,
    /// For the history, where the protocol is not HTTP: its own word for the reply.
    pub code: Option<Box<str>>,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// For the history: the new sessions and conversations whose ids are in the body.
    pub conversations: Vec<String>,
    /// For the history: the model's messages and calls' arguments in the body.
    pub texts: Vec<String>,
    /// For the history: the body says that the request was not applied, whatever the status.
    pub rejected: bool,
    /// For the history: the cause of this refusal passes, whatever the status.
    pub temporary: bool,
    /// For the history, in place of a body that nobody would read, such as audio.
    pub summary: Option<Box<str>>,
}

impl HttpReply {
    pub fn empty(status: u16) -> Self {
        Self { status, ..Self::default() }
    }

    pub fn bytes(status: u16, content_type: &'static str, body: impl Into<Bytes>) -> Self {
        let mut reply = Self { status, body: body.into(), ..Self::default() };
        reply.headers.insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
        reply
    }

    pub fn json(status: u16, body: &impl Serialize) -> Self {
        Self::bytes(status, "application/json", to_json_buffer(body))
    }

    /// Server-sent events that are all known at once. They are no fault points of their own.
    pub fn events(frames: impl Iterator<Item = Frame>) -> Self {
        let mut body = Vec::new();
        frames.for_each(|frame| Framing::Sse.write(&frame, &mut body));
        Self::bytes(200, Framing::Sse.content_type(), body)
    }

    #[must_use]
    pub fn summarized(self, summary: String) -> Self {
        Self { summary: Some(summary.into()), ..self }
    }

    /// What the history keeps of the body. Of one that is `cut`, the application got half.
    pub fn recorded(&self, cut: bool) -> &[u8] {
        let sent = &self.body[..self.body.len() / if cut { 2 } else { 1 }];
        self.summary.as_deref().map_or(sent, str::as_bytes)
    }

    pub fn set_static_headers(&mut self, headers: &[(&'static str, &'static str)]) {
        let header = |&(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value));
        self.headers.reserve(headers.len());
        for (name, value) in headers.iter().map(header) {
            self.headers.insert(name, value);
        }
    }

    pub fn set_header(&mut self, name: &'static str, value: impl ToString) {
        if let Ok(value) = HeaderValue::try_from(value.to_string()) {
            self.headers.insert(HeaderName::from_static(name), value);
        }
    }

    #[must_use]
    pub fn with_header(mut self, name: &'static str, value: impl ToString) -> Self {
        self.set_header(name, value);
        self
    }
}

/// One event of a stream, before its transport frames it.
#[derive(Debug, Clone, Default)]
pub struct Frame {
    /// The event's name, if the protocol sends one beside the data.
    pub name: Option<&'static str>,
    /// One line.
    pub data: String,
    /// For the history: the model's text in the data.
    pub text: Option<EventText>,
    /// For the history, in place of data that holds audio.
    pub summary: Option<Box<str>>,
}

impl Frame {
    pub fn json(name: Option<&'static str>, data: &impl Serialize) -> Self {
        Self {
            name,
            data: String::from_utf8(to_json_buffer(data)).expect("JSON is UTF-8"),
            ..Self::default()
        }
    }
}

/// An error that does not come from applying a request. Each endpoint words it in its own envelope.
#[derive(Debug, Clone, Copy)]
pub enum ReplyError<'a> {
    /// An `error` fault, with the code that it names.
    Injected { status: u16, code: Option<&'a str> },
    /// faultdrill itself refuses the request, so repeating it is of no use.
    Refused { status: u16, code: &'a str, message: &'a str },
}

impl<'a> ReplyError<'a> {
    pub(crate) fn refused(status: u16, message: &'a str) -> Self {
        Self::Refused { status, code: "refused_by_faultdrill", message }
    }
}

pub fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("a reply has only string keys")
}

/// For what is sent and then dropped. Most replies and events fit, so the buffer seldom has to grow.
fn to_json_buffer(value: &impl Serialize) -> Vec<u8> {
    let mut buffer = Vec::with_capacity(2048);
    serde_json::to_writer(&mut buffer, value).expect("a reply has only string keys");
    buffer
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_read_from_a_header_a_json_body_or_a_form() {
        let key = |place, body: &'static str| {
            let headers =
                HeaderMap::from_iter([(HeaderName::from_static("key"), HeaderValue::from_static("h"))]);
            HttpRequest::new(Method::POST, "/", headers, body.into())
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
