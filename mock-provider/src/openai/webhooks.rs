//! The envelope of OpenAI's webhooks.

use scenarios::point::Point;
use serde::Serialize;

use crate::context::Context;

#[derive(Serialize)]
struct Event<'a, T> {
    id: String,
    object: &'static str,
    created_at: u64,
    #[serde(rename = "type")]
    kind: &'a str,
    data: T,
}

/// Sends the webhook that `point` names, if the application takes webhooks.
pub(super) fn send(point: Point, data: impl Serialize, side: bool, context: &mut Context<'_>) {
    if !context.sends_webhooks {
        return;
    }
    let id = context.ids.generate("evt_", 32);
    let event = Event { id, object: "event", created_at: context.unix_time, kind: &point.name, data };
    let (body, id) = (boundary::to_json(&event), context.ids.generate("wh_", 32));
    context.send_webhook(id, body, (!side).then_some(point));
}
