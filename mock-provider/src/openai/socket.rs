//! What OpenAI's three WebSocket protocols have in common: the handshake, the messages' envelope and errors.

use std::cell::Cell;

use boundary::{Description, Exchange, Frame, Framing, Handled, HttpReply, HttpRequest};
use scenarios::history::Access;
use scenarios::point::{Point, Role, Trait};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::error::ApiError;
use super::request::{has_bearer_key, unchecked_body};
use crate::context::Context;
use crate::json::{Field, JsonType};
use crate::store::Ids;

/// A browser cannot set a header, so it offers its key as a subprotocol with this prefix.
const KEY_PROTOCOL: &str = "openai-insecure-api-key.";
/// A longer type is none that a protocol knows, and is cut in the history.
const LONGEST_TYPE: usize = 80;

/// The members that any message may have.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Envelope {
    #[serde(rename = "type")]
    kind: Field<String>,
    pub event_id: Field<String>,
}

impl JsonType for Envelope {}

impl Envelope {
    pub fn of(message: &HttpRequest) -> Self {
        unchecked_body(message)
    }

    pub fn kind(&self) -> &str {
        let kind = self.kind.text().unwrap_or_default();
        &kind[..kind.floor_char_boundary(LONGEST_TYPE)]
    }

    /// The description of a message that is no fault point.
    pub fn describe(&self) -> Description {
        let point = Point::request(format!("WS /{}", self.kind())).with(Trait::Socket, true);
        Description { side: true, message: self.kind().to_owned(), ..Description::new(point) }
    }

    /// The refusal of a message whose type the protocol does not have.
    pub fn unknown(&self) -> ApiError {
        match self.kind.get() {
            Some(_) => ApiError::wrong_value("type", self.kind(), "the type of a client event"),
            None => ApiError::invalid("type", "The event is not a JSON object with a 'type'.")
                .code("invalid_event"),
        }
    }
}

pub(super) fn describe_upgrade(point: Point) -> Description {
    Description { access: Some(Access::Read), ..Description::new(point.role(Role::Socket)) }
}

/// The key of a request for a socket, wherever it has one.
pub(super) fn key_of(request: &HttpRequest) -> Option<&str> {
    let offered = || {
        request
            .header("sec-websocket-protocol")?
            .split(',')
            .find_map(|each| each.trim().strip_prefix(KEY_PROTOCOL))
    };
    let bearer = request.header("authorization").filter(|_| has_bearer_key(request));
    bearer.map(|value| value.trim_start_matches("Bearer ")).or(request.header("api-key")).or_else(offered)
}

/// Opens the WebSocket that `exchange` asks for.
pub(super) fn open(exchange: &Exchange, context: &mut Context<'_>) -> Result<Handled, ApiError> {
    let request = &exchange.request;
    if request.header("sec-websocket-key").is_none() || request.header("sec-websocket-version") != Some("13")
    {
        return Err(ApiError::refused(
            400,
            "The WebSocket handshake needs a Sec-WebSocket-Key and version 13.",
        ));
    }
    key_of(request)
        .ok_or_else(|| ApiError::refused(401, "Missing bearer or basic authentication in header"))?;
    context.replies.open_stream(exchange, Framing::WebSocket);
    Ok(Handled::Stream(101, Framing::WebSocket))
}

/// What a message gets that has been applied.
pub(super) fn accepted() -> Handled {
    Handled::Now(HttpReply::empty(200))
}

/// The members of the `error` in a refusal's body.
pub(super) fn error_members(refusal: &HttpReply) -> Map<String, Value> {
    let mut body: Value = serde_json::from_slice(&refusal.body).unwrap_or_default();
    body["error"].as_object_mut().map(std::mem::take).unwrap_or_default()
}

/// Sets the members of `changes` in `settings`, and keeps those that it leaves out at any depth.
pub(super) fn merge(settings: &mut Value, changes: &Value) {
    match (settings, changes) {
        (Value::Object(own), Value::Object(changes))
            if changes.get("type").is_none_or(|kind| own.get("type").is_none_or(|own| own == kind)) =>
        {
            for (name, change) in changes {
                merge(own.entry(name).or_insert(Value::Null), change);
            }
        }
        (settings, changes) => *settings = changes.clone(),
    }
}

/// An event of a voice session.
pub(super) fn event(kind: &'static str, id: String, members: Value) -> Frame {
    let mut event = json!({ "type": kind, "event_id": id });
    merge(&mut event, &members);
    Frame::json(Some(kind), &event)
}

/// Numbers the events of one turn, which has no access to the run's ids as it writes them.
pub(super) struct EventIds(String, Cell<usize>);

impl EventIds {
    pub fn new(ids: &mut Ids) -> Self {
        Self(ids.generate("event_", 17), Cell::new(0))
    }

    pub fn next(&self) -> String {
        format!("{}{:04x}", self.0, self.1.replace(self.1.get() + 1))
    }
}
