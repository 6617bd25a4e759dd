//! Decides a session's next events, from its state and the model's next step.

use scenarios::config::Move;
use scenarios::history::{Call, EntryKind, TurnStatus};
use serde_json::Map;

use super::call::{OpenCall, ToolKind, Write};
use super::log::EVENT_PREFIX;
use super::pending::{PendingEvent, StopReason};
use super::state::{SessionState, Status, Subagent, Thread};
use super::wire::new_id;
use crate::context::Context;
use crate::model::{ContextItem, ModelStep, deltas};

/// A worker's usual folder. Below it a path is sent as a relative one, which fits any folder.
const WORKER_FOLDER: &str = "/workspace/";

/// Empty if nothing happens until the application acts. `has_previews` says whether a stream asks for them.
pub(super) fn next_events(
    state: &mut SessionState,
    has_previews: bool,
    context: &mut Context<'_>,
) -> Vec<PendingEvent> {
    if state.turn.is_none() {
        return begin_turn(state, context);
    }
    let blocking = Vec::from_iter(state.blocking_calls().map(|open| open.call.id.clone()));
    if !blocking.is_empty() {
        return if blocking == state.announced {
            Vec::new()
        } else {
            idle(state, StopReason::RequiresAction)
        };
    }
    if state.status == Status::Idle || !state.threads[0].is_running {
        return running(state).chain([PendingEvent::AwaitWatcher]).collect();
    }
    if !state.calls.is_empty() {
        return Vec::new();
    }
    let is_at_work = |thread: &Thread| thread.subagent.is_some() && thread.is_running;
    match state.threads.iter().position(is_at_work) {
        Some(thread) => step_subagent(state, thread, context),
        None => step_primary(state, has_previews, context),
    }
}

pub(super) fn idle(state: &SessionState, reason: StopReason) -> Vec<PendingEvent> {
    let thread = state.threads[0].is_running.then_some(PendingEvent::ThreadIdle(0, reason));
    thread.into_iter().chain([PendingEvent::Usage, PendingEvent::Idle(reason)]).collect()
}

fn running(state: &SessionState) -> impl Iterator<Item = PendingEvent> + use<> {
    let session = (state.status == Status::Idle).then_some(PendingEvent::Running);
    session.into_iter().chain((!state.threads[0].is_running).then_some(PendingEvent::ThreadRunning(0)))
}

fn begin_turn(state: &mut SessionState, context: &mut Context<'_>) -> Vec<PendingEvent> {
    let may_begin = !state.is_stalled && state.status != Status::Terminated;
    let Some(mut turn) = state.inbox.pop_front_if(|_| may_begin) else { return Vec::new() };
    forget_lost_writes(state);
    let mut events = Vec::from_iter(running(state));
    let primary = &mut state.threads[0];
    primary.answer = None;
    for (name, id, text) in turn.messages.drain(..) {
        primary.context.push(ContextItem::User(text));
        events.push(PendingEvent::Input { name, id });
    }
    if !turn.side {
        let (heard, request) = (context.model.heard(&primary.context), Some(turn.request));
        context.record(EntryKind::Prompt { turn: turn.id.clone(), request, heard, compacted: false });
    }
    state.turn = Some(turn);
    events.push(PendingEvent::AwaitWatcher);
    events
}

/// Asked again, a model looks, and finds that a file which it or a subagent wrote has gone.
fn forget_lost_writes(state: &mut SessionState) {
    let (primary, subagents) = state.threads.split_first_mut().expect("a session has its primary thread");
    let is_lost = |item: &ContextItem| matches!(item, ContextItem::Wrote(path) if !state.sandbox.holds(path));
    let lost_its_work =
        |name: &str| subagents.iter().any(|each| each.name() == name && each.context.iter().any(is_lost));
    primary.context.retain(|item| {
        !is_lost(item) && !matches!(item, ContextItem::Spawned { name, .. } if lost_its_work(name))
    });
}

fn step_primary(
    state: &mut SessionState,
    has_previews: bool,
    context: &mut Context<'_>,
) -> Vec<PendingEvent> {
    let Thread { agent, context: seen, answer, .. } = &state.threads[0];
    let tools = agent.tool_names(context.model);
    let step =
        if answer.is_some() { ModelStep::Stop } else { context.model.next(&agent.prompt(seen, &tools)) };
    let follows_answer = matches!(step, ModelStep::Say { last: true, .. }) && !has_previews;
    let (output, later) = match step {
        ModelStep::Stop => return vec![PendingEvent::TurnEnded(TurnStatus::Completed)],
        ModelStep::Spawn { task, steps } => (Vec::new(), spawn(state, task.as_deref(), steps, context)),
        step => (output(state, 0, step, has_previews, context), Vec::new()),
    };
    let end = PendingEvent::RequestEnd { failed: false, follows_answer };
    [PendingEvent::RequestStart].into_iter().chain(output).chain([end]).chain(later).collect()
}

/// Subagents work one after the other.
fn step_subagent(state: &mut SessionState, index: usize, context: &mut Context<'_>) -> Vec<PendingEvent> {
    let Thread { agent, context: seen, answer, subagent: Some(subagent), .. } = &state.threads[index] else {
        return Vec::new();
    };
    let tools = agent.tool_names(context.model);
    let (step, off_script) =
        context.model.step(subagent.task.as_deref(), &subagent.script.model, &agent.prompt(seen, &tools));
    context.model.off_script.extend(off_script);
    match (subagent.ended, step) {
        (Some(TurnStatus::Failed), _) => subagent_end(index, StopReason::RetriesExhausted),
        (Some(_), _) | (_, ModelStep::Stop | ModelStep::Spawn { .. }) => {
            subagent_end(index, StopReason::EndTurn)
        }
        _ if answer.is_some() => subagent_end(index, StopReason::EndTurn),
        (None, step) => output(state, index, step, false, context),
    }
}

fn subagent_end(thread: usize, reason: StopReason) -> Vec<PendingEvent> {
    vec![PendingEvent::ThreadIdle(thread, reason), PendingEvent::Reported(thread)]
}

fn output(
    state: &SessionState,
    thread: usize,
    step: ModelStep,
    has_previews: bool,
    context: &mut Context<'_>,
) -> Vec<PendingEvent> {
    match step {
        ModelStep::Say { text, last } => {
            let (id, mut events) = (new_id(EVENT_PREFIX, context.ids), Vec::new());
            if has_previews {
                events.push(PendingEvent::PreviewStart { id: id.clone(), last });
                events.extend(deltas(&text).map(|delta| PendingEvent::PreviewDelta {
                    id: id.clone(),
                    delta,
                    last,
                }));
            }
            events.push(PendingEvent::Message { thread, id, text, last, is_previewed: has_previews });
            events
        }
        ModelStep::Calls(calls) => {
            calls.into_iter().map(|call| tool_use(state, thread, call, None, context)).collect()
        }
        ModelStep::Write { path, text } => {
            let shown = path.strip_prefix(WORKER_FOLDER).filter(|_| state.is_self_hosted).unwrap_or(&path);
            let args = Map::from_iter([
                ("file_path".to_owned(), shown.into()),
                ("content".to_owned(), text.as_str().into()),
            ]);
            let call = Call { tool: "write".to_owned(), args, ..Call::default() };
            vec![tool_use(state, thread, call, Some(Write { path, text }), context)]
        }
        ModelStep::Spawn { .. } | ModelStep::Stop => Vec::new(),
    }
}

fn tool_use(
    state: &SessionState,
    thread: usize,
    call: Call,
    write: Option<Write>,
    context: &mut Context<'_>,
) -> PendingEvent {
    let turn = state.turn.as_ref().map(|turn| turn.id.clone()).unwrap_or_default();
    let call = Call { id: new_id(EVENT_PREFIX, context.ids), turn, ..call };
    let agent = &state.threads[thread].agent;
    let (kind, permission) = (agent.kind_of(&call), agent.permission(&call, context.model));
    let is_self_hosted = kind == ToolKind::Sandbox && state.is_self_hosted;
    PendingEvent::ToolUse(OpenCall {
        call,
        kind,
        thread,
        permission,
        is_confirmed: false,
        write,
        is_self_hosted,
    })
}

fn spawn(
    state: &mut SessionState,
    task: Option<&str>,
    scripts: Vec<Move>,
    context: &mut Context<'_>,
) -> Vec<PendingEvent> {
    let mut events = Vec::new();
    for script in scripts {
        let (index, agent) =
            (state.threads.len(), state.threads[0].agent.member(script.spawn.as_deref().unwrap_or_default()));
        let subagent = Subagent { task: task.map(str::to_owned), script, ended: None, streams: Vec::new() };
        state.threads.push(Thread::new(agent, Some(subagent), context));
        events.extend([
            PendingEvent::ThreadCreated(index),
            PendingEvent::Delegated(index),
            PendingEvent::ThreadRunning(index),
        ]);
    }
    events
}
