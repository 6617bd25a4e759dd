//! Turns the model's next step into pending events.

use scenarios::config::Move;
use scenarios::history::{Call, EntryKind, TurnStatus};

use super::pending::{OutputEvent, PendingEvent, SubagentStep, TextStep};
use super::state::SessionState;
use super::subagents::{Parent, Subagent};
use crate::context::Context;
use crate::model::{ContextItem, ModelStep, deltas};

/// Empty if the model is done with one message and has another to read.
pub(super) fn next_events(
    state: &mut SessionState,
    index: usize,
    side: bool,
    context: &mut Context<'_>,
) -> Vec<PendingEvent> {
    let step = next_step(state, index, side, context);
    let turn = &mut state.transcript.turns[index];
    let mut identify =
        |call, prefix| Call { id: context.ids.generate(prefix, 32), turn: turn.id.clone(), ..call };
    match step {
        ModelStep::Say { text, last } => {
            (turn.answered, turn.working) = (last, !last);
            let mut events = vec![OutputEvent::MessageAdded { last }, OutputEvent::Text(TextStep::PartAdded)];
            let deltas = deltas(&text).map(|delta| TextStep::Delta { delta, last });
            events.extend(deltas.chain([TextStep::TextDone, TextStep::PartDone]).map(OutputEvent::Text));
            events.into_iter().chain([OutputEvent::MessageDone]).map(PendingEvent::Output).collect()
        }
        ModelStep::Calls(mut calls) if calls[0].mcp.is_some() => {
            vec![PendingEvent::McpCallAdded(identify(calls.swap_remove(0), "mcp_"))]
        }
        ModelStep::Calls(calls) => {
            let added = calls.into_iter().map(|call| OutputEvent::CallAdded(identify(call, "exec_")).into());
            added.chain([PendingEvent::RequiresAction]).collect()
        }
        ModelStep::Write { path, text } => vec![
            OutputEvent::CommandAdded { path: path.clone() }.into(),
            PendingEvent::CommandOutput { path: path.clone(), text },
            OutputEvent::CommandDone { path }.into(),
        ],
        ModelStep::Spawn { task, steps } => spawn(state, index, task.as_deref(), steps, context),
        ModelStep::Stop if !turn.unread.is_empty() => {
            turn.working = false;
            Vec::new()
        }
        ModelStep::Stop => {
            turn.closing = true;
            vec![PendingEvent::TurnEnded(index, TurnStatus::Completed), PendingEvent::Idle]
        }
    }
}

fn next_step(state: &mut SessionState, index: usize, side: bool, context: &mut Context<'_>) -> ModelStep {
    let turn = &state.transcript.turns[index];
    let finishes_first = turn.working && turn.unread.iter().all(|text| context.model.asks_no_work(text));
    if !finishes_first && !turn.unread.is_empty() {
        read_messages(state, index, side, context);
    }
    if state.transcript.turns[index].answered {
        return ModelStep::Stop;
    }
    let agent = &state.settings.agent;
    let tools = agent.tool_names(context.model);
    context.model.next(&agent.prompt(&state.transcript.model_context, &tools, state.environment.is_some()))
}

fn read_messages(state: &mut SessionState, index: usize, side: bool, context: &mut Context<'_>) {
    forget_lost_writes(state);
    let (turn, model_context) = (&mut state.transcript.turns[index], &mut state.transcript.model_context);
    model_context.extend(turn.unread.drain(..).map(ContextItem::User));
    (turn.answered, turn.working) = (false, true);
    if !side {
        let heard = context.model.heard(model_context);
        context.record(EntryKind::Prompt {
            turn: turn.id.clone(),
            request: Some(turn.request),
            heard,
            compacted: false,
        });
    }
}

/// Asked again, a model looks, and finds that a file which it or a subagent wrote has gone.
fn forget_lost_writes(state: &mut SessionState) {
    let Some(environment) = &state.environment else { return };
    let is_lost =
        |item: &ContextItem| matches!(item, ContextItem::Wrote(path) if !environment.sandbox.holds(path));
    let lost_its_work = |name: &str| {
        state.subagents.iter().any(|each| each.name() == name && each.model_context.iter().any(is_lost))
    };
    state.transcript.model_context.retain(|item| {
        !is_lost(item) && !matches!(item, ContextItem::Spawned { name, .. } if lost_its_work(name))
    });
}

/// Starts as many subagents as the cap allows. The model asks for the rest when those are done.
fn spawn(
    state: &mut SessionState,
    turn: usize,
    task: Option<&str>,
    scripts: Vec<Move>,
    context: &mut Context<'_>,
) -> Vec<PendingEvent> {
    use OutputEvent::{OpenItemDone, SpawnRefused};
    use SubagentStep::{Close, Closed, Create, Opened, Report, Wait};

    let agent = &state.settings.agent;
    let parent = Parent { session_id: &state.id, agent_id: &agent.id, turn, task };
    let (first, refused) = (state.subagents.len(), scripts.len().saturating_sub(agent.subagent_cap()));
    let allowed = scripts.into_iter().take(agent.subagent_cap());
    state.subagents.extend(allowed.map(|script| Subagent::new(&parent, script, context)));
    let mut events: Vec<PendingEvent> = Vec::new();
    for index in first..state.subagents.len() {
        let steps = [Create, Opened { with_instructions: false }, Opened { with_instructions: true }];
        events.extend(steps.map(|step| OutputEvent::Subagent(index, step).into()));
        events.push(OpenItemDone.into());
    }
    events.extend((0..refused).flat_map(|_| [SpawnRefused.into(), OpenItemDone.into()]));
    for index in first..state.subagents.len() {
        let event = |step| OutputEvent::Subagent(index, step).into();
        events.extend([event(Wait), PendingEvent::SubagentWorks(index), event(Report), OpenItemDone.into()]);
        events.extend([event(Close), event(Closed), OpenItemDone.into()]);
    }
    events
}
