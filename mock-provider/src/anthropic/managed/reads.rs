//! The replies that show what sessions store.

use boundary::{HttpReply, HttpRequest};
use serde_json::Value;

use super::log::model_text;
use super::paging::{EVENTS, RESOURCES, THREADS, listed};
use super::routes::SessionRead;
use super::state::SessionState;
use super::wire::{Result, text};
use crate::context::Context;

/// Whether `value` is among `wanted`, if that names any.
fn is_among(wanted: &[String], value: &Value) -> bool {
    wanted.is_empty() || wanted.iter().any(|each| each == text(value))
}

pub(super) fn sessions<'a>(
    all: impl Iterator<Item = &'a SessionState>,
    request: &HttpRequest,
) -> Result<HttpReply> {
    let (agents, statuses) = (listed(request, "agent_id"), listed(request, "statuses"));
    let wanted = |session: &Value| {
        is_among(&agents, &session["agent"]["id"]) && is_among(&statuses, &session["status"])
    };
    Ok(RESOURCES.page(Vec::from_iter(all.map(SessionState::object)).iter(), wanted, request)?.reply())
}

/// `thread` is the one that the path names, or else the primary one.
pub(super) fn of_session(
    route: SessionRead,
    state: &SessionState,
    thread: usize,
    request: &HttpRequest,
    context: &Context<'_>,
) -> Result<HttpReply> {
    Ok(match route {
        SessionRead::Session => HttpReply::json(200, &state.object()),
        SessionRead::Thread => HttpReply::json(200, &state.thread_object(&state.threads[thread])),
        SessionRead::Threads => {
            let all = Vec::from_iter(state.threads.iter().map(|thread| state.thread_object(thread)));
            THREADS.page(all.iter(), |_| true, request)?.reply()
        }
        SessionRead::Events => {
            let types = listed(request, "types");
            let page = EVENTS.page(
                state.threads[thread].log.all(),
                |event| is_among(&types, &event["type"]),
                request,
            )?;
            let texts = context.for_history(|| page.data.iter().copied().filter_map(model_text).collect());
            HttpReply { texts, ..page.reply() }
        }
    })
}
