//! A session's webhooks. They say that something has changed, and leave the rest to be read.

use scenarios::point::Point;
use serde_json::json;

use super::pending::PendingEvent;
use super::wire::{time, with_defaults};
use crate::context::Context;

/// The type of the webhook that goes with an event, and the thread that it names.
pub(super) fn of_event(event: &PendingEvent) -> Option<(&'static str, Option<usize>)> {
    Some(match event {
        PendingEvent::Running => ("session.status_run_started", None),
        PendingEvent::Rescheduled => ("session.status_rescheduled", None),
        PendingEvent::Idle(_) => ("session.status_idled", None),
        PendingEvent::ThreadCreated(thread) => ("session.thread_created", Some(*thread)),
        PendingEvent::ThreadIdle(thread @ 1.., _) => ("session.thread_idled", Some(*thread)),
        _ => return None,
    })
}

/// Does nothing unless the application takes webhooks.
pub(super) fn send(
    kind: &'static str,
    session: &str,
    thread: Option<&str>,
    side: bool,
    context: &mut Context<'_>,
) {
    if !context.sends_webhooks {
        return;
    }
    let data = json!({
        "type": kind, "id": session, "session_id": session,
        "organization_id": "00000000-0000-4000-8000-000000000000", "workspace_id": "wrkspc_faultdrill",
    });
    let (id, data) =
        (context.ids.generate("event_", 24), with_defaults(&json!({"session_thread_id": thread}), data));
    let body = json!({"type": "event", "id": id, "created_at": time(context.now), "data": data});
    context.send_webhook(id, body.to_string(), (!side).then(|| Point::webhook(kind)));
}
