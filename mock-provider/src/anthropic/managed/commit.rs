//! What each event changes in a session, and its members on the wire.

use scenarios::history::TurnStatus;
use scenarios::script::GIVING_UP;
use serde_json::{Value, json};

use super::call::{OpenCall, Permission};
use super::pending::{PendingEvent, StopReason};
use super::state::{SessionState, Status, Thread};
use super::wire::{new_id, text_blocks};
use super::{log, webhooks};
use crate::context::Context;
use crate::model::ContextItem;
use crate::turn::generation::estimated_tokens;

/// Makes `event` happen, and returns its members. `side` is set in a side request.
pub(super) fn apply(
    event: &PendingEvent,
    state: &mut SessionState,
    side: bool,
    context: &mut Context<'_>,
) -> Value {
    if let Some((kind, thread)) = webhooks::of_event(event) {
        webhooks::send(
            kind,
            &state.id,
            thread.map(|thread| state.threads[thread].id.as_str()),
            side,
            context,
        );
    }
    match event {
        PendingEvent::AwaitWatcher | PendingEvent::Abort(_) | PendingEvent::TurnEnded(_) => Value::Null,
        PendingEvent::Input { id, .. } => state.threads[0].log.take_queued(id).unwrap_or_default(),
        PendingEvent::Running | PendingEvent::Rescheduled => {
            state.status =
                if matches!(event, PendingEvent::Running) { Status::Running } else { Status::Rescheduling };
            Value::Null
        }
        PendingEvent::Usage => json!({"usage": state.usage()}),
        PendingEvent::Idle(reason) => {
            (state.status, state.was_read_idle) = (Status::Idle, false);
            state.announced = state.blocking_calls().map(|open| open.call.id.clone()).collect();
            json!({"stop_reason": stop_reason(*reason, state)})
        }
        PendingEvent::ThreadCreated(thread) => naming(&state.threads[*thread]),
        PendingEvent::ThreadRunning(thread) => {
            state.threads[*thread].is_running = true;
            naming(&state.threads[*thread])
        }
        PendingEvent::ThreadIdle(thread, reason) => {
            state.threads[*thread].is_running = false;
            let mut members = naming(&state.threads[*thread]);
            members["stop_reason"] = stop_reason(*reason, state);
            members
        }
        PendingEvent::RequestStart => {
            json!({"id": state.open_request.insert(new_id(log::EVENT_PREFIX, context.ids))})
        }
        PendingEvent::RequestEnd { failed, .. } => {
            let mut usage = state.usage();
            usage["cache_creation_input_tokens"] = 0.into();
            json!({"model_request_start_id": state.open_request.take(), "is_error": failed, "model_usage": usage})
        }
        PendingEvent::PreviewStart { id, .. } => {
            json!({"type": event.kind(), "event": {"type": "agent.message", "id": id}})
        }
        PendingEvent::PreviewDelta { id, delta, .. } => {
            let content = json!({"type": "text", "text": delta.text});
            json!({"type": event.kind(), "event_id": id, "delta": {"type": "content_delta", "index": 0, "content": content}})
        }
        PendingEvent::Message { thread, id, text, last, .. } => {
            state.output_tokens += estimated_tokens(text);
            let thread = &mut state.threads[*thread];
            thread.context.push(ContextItem::Assistant(text.clone()));
            thread.answer = last.then(|| text.clone());
            json!({"id": id, "content": text_blocks(text)})
        }
        PendingEvent::ToolUse(open) => tool_use(open.clone(), state, context),
        PendingEvent::ToolResult { open, output, failed } => {
            json!({open.kind.result_event().1: open.call.id, "content": text_blocks(output), "is_error": failed})
        }
        PendingEvent::Delegated(thread) => {
            let thread = &state.threads[*thread];
            let content = text_blocks(&format!("Do the part of {}.", thread.name()));
            json!({"to_session_thread_id": thread.id, "to_agent_name": thread.name(), "content": content})
        }
        PendingEvent::Reported(thread) => report(*thread, state),
        PendingEvent::Error { kind, is_retrying } => {
            let retry_status = json!({"type": if *is_retrying { "retrying" } else { "exhausted" }});
            json!({"error": {"type": kind, "message": "The model request failed.", "retry_status": retry_status}})
        }
    }
}

fn naming(thread: &Thread) -> Value {
    json!({"session_thread_id": thread.id, "agent_name": thread.name()})
}

fn stop_reason(reason: StopReason, state: &SessionState) -> Value {
    match reason {
        StopReason::EndTurn => json!({"type": "end_turn"}),
        StopReason::RetriesExhausted => json!({"type": "retries_exhausted"}),
        StopReason::RequiresAction => {
            let ids = Vec::from_iter(state.blocking_calls().map(|open| &open.call.id));
            json!({"type": "requires_action", "event_ids": ids})
        }
    }
}

fn tool_use(mut open: OpenCall, state: &mut SessionState, context: &mut Context<'_>) -> Value {
    let thread = &mut state.threads[open.thread];
    if open.write.is_none() {
        context.record_call(&mut open.call);
        thread.context.push(ContextItem::call(&open.call));
    }
    let permission =
        open.permission.map(|permission| if permission == Permission::Ask { "ask" } else { "allow" });
    let members = json!({
        "id": open.call.id, "name": open.call.tool, "input": open.call.args, "mcp_server_name": open.call.mcp,
        "evaluated_permission": permission, "session_thread_id": (open.thread > 0).then_some(&thread.id),
    });
    state.calls.push(open);
    members
}

fn report(index: usize, state: &mut SessionState) -> Value {
    let thread = &state.threads[index];
    let answer = thread.answer.as_deref().unwrap_or_default();
    let ended = thread.subagent.as_ref().and_then(|subagent| subagent.ended);
    let failed = ended.is_some_and(|status| status != TurnStatus::Completed) || answer == GIVING_UP;
    let members = json!({"from_session_thread_id": thread.id, "from_agent_name": thread.name(), "content": text_blocks(answer)});
    let learned = ContextItem::Spawned { name: thread.name().to_owned(), failed };
    state.threads[0].context.push(learned);
    members
}
