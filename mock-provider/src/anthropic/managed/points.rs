//! The roles and traits of the points of a session's input and events.

use scenarios::point::{Point, Role, Trait};

use super::call::OpenCall;
use super::input::{Input, InputKind, PREFIX};
use super::pending::{PendingEvent, StopReason};
use super::state::SessionState;
use crate::model::{Model, label_announced, label_answer_middle, label_answer_start};

pub(super) fn label_inputs(mut point: Point, inputs: &[Input<'_>], model: &Model) -> Point {
    let answered = inputs.iter().filter_map(|input| match input.kind {
        InputKind::Result { call, .. } => Some(call),
        _ => None,
    });
    let has_message = inputs.iter().any(|input| matches!(input.kind, InputKind::Message(_)));
    point = model.label_input(point, has_message, answered);
    for input in inputs {
        match input.kind {
            InputKind::Interrupt => point.inputs.push("cancel".to_owned()),
            InputKind::Confirmation { .. } => {
                point.inputs.push(input.name.trim_start_matches(PREFIX).to_owned())
            }
            InputKind::Message(_) | InputKind::Result { .. } | InputKind::System => {}
        }
    }
    let starts_work =
        inputs.iter().any(|input| !matches!(input.kind, InputKind::Interrupt | InputKind::System));
    point.with(Trait::Detached, starts_work)
}

pub(super) fn label_event(point: Point, event: &PendingEvent, state: &SessionState, model: &Model) -> Point {
    // The model has done its work by then, so nothing is left to fail.
    let is_answered = state.threads[0].answer.is_some();
    let point = point
        .with(Trait::Running, state.has_open_turn() && !is_answered)
        .with(Trait::Cancellable, true)
        .with(Trait::Paged, true)
        .with(Trait::Retried, state.open_request.is_some() && begins_output(event))
        .with(Trait::Hosted, !state.is_self_hosted);
    match event {
        PendingEvent::PreviewStart { last: true, .. }
        | PendingEvent::Message { last: true, is_previewed: false, .. } => label_answer_start(point),
        PendingEvent::PreviewDelta { delta, last: true, .. } if delta.halfway => label_answer_middle(point),
        PendingEvent::RequestEnd { follows_answer: true, .. } => {
            point.role(Role::Answer).detail("after the answer")
        }
        PendingEvent::ToolUse(open) if open.write.is_none() => model.label_call(point, &open.call),
        PendingEvent::ToolUse(OpenCall { write: Some(write), is_self_hosted: true, .. }) => {
            point.role(Role::Write).detail(format!("before writing {}", write.path))
        }
        PendingEvent::ToolResult { open, failed: false, .. } => {
            open.write.iter().fold(point, |point, write| {
                point.role(Role::Write).detail(format!("after writing {}", write.path))
            })
        }
        PendingEvent::Idle(StopReason::RequiresAction) => {
            let calls = state.blocking_calls().filter(|open| open.write.is_none());
            label_announced(calls.fold(point, |point, open| model.label_call(point, &open.call)))
                .with(Trait::Echo, true)
        }
        PendingEvent::ThreadRunning(thread @ 1..) => {
            point.role(Role::Spawn).detail(format!("subagent {}", state.threads[*thread].name()))
        }
        _ => point,
    }
}

/// Whether the event is the first that shows a message or a call of the model's.
fn begins_output(event: &PendingEvent) -> bool {
    matches!(
        event,
        PendingEvent::PreviewStart { .. }
            | PendingEvent::Message { is_previewed: false, .. }
            | PendingEvent::ToolUse(_)
    )
}
