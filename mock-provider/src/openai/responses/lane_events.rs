//! The events on a socket that are no part of a response.

use boundary::{Frame, HttpReply};
use scenarios::point::{Point, Trait};
use serde_json::{Map, Value, json};

use super::cache::LaneId;
use crate::context::Context;
use crate::openai::socket;

pub(super) fn send_error(lane: &LaneId, refusal: &HttpReply, context: &mut Context<'_>) {
    let mut error = socket::error_members(refusal);
    let hints = refusal.headers.iter().filter(|(name, _)| name.as_str().starts_with("retry-after"));
    let hints = Map::from_iter(hints.map(|(name, value)| (name.to_string(), value.to_str().ok().into())));
    error.extend((!hints.is_empty()).then(|| ("headers".to_owned(), hints.into())));
    send(lane, "error", json!({ "status": refusal.status, "error": error }), context);
}

pub(super) fn send((socket, lane): &LaneId, kind: &'static str, members: Value, context: &mut Context<'_>) {
    let mut event = json!({ "type": kind });
    socket::merge(&mut event, &members);
    lane.iter().for_each(|lane| event["stream_id"] = lane.as_str().into());
    context.emit(
        Point::event(kind).with(Trait::Replayed, true),
        &Frame::json(None, &event),
        &[*socket],
        false,
    );
}
