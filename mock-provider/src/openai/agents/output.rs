//! What each event of the model's output changes in a session's items and subagents.

use super::events::{Content, EventData};
use super::items::{Item, ItemKind, ItemStatus, OutputText};
use super::objects::SubagentObject;
use super::pending::{OutputEvent, SubagentStep, TextStep};
use super::state::SessionState;
use crate::context::Context;
use crate::model::ContextItem;

/// Makes `event` happen, and returns its data.
pub(super) fn apply<'a>(
    event: &OutputEvent,
    state: &'a mut SessionState,
    context: &mut Context<'_>,
) -> EventData<'a> {
    let (turn, open) = state.transcript.streaming();
    let transcript = &mut state.transcript;
    let item = match event {
        OutputEvent::Text(step) => {
            let content = step_text(step, transcript.item_mut(open));
            return state.transcript.content_event(open, content);
        }
        OutputEvent::Subagent(index, step) => return coordinate(*index, *step, state, context),
        OutputEvent::MessageAdded { last } => {
            transcript.open_item(turn, context.ids.generate("msg_", 48), ItemKind::model_message(None, *last))
        }
        OutputEvent::MessageDone => {
            let text = transcript.item(open).text().to_owned();
            transcript.model_context.push(ContextItem::Assistant(text));
            transcript.close_item(turn, open)
        }
        OutputEvent::CallAdded(call) => transcript.add_function_call(turn, call.clone(), context),
        OutputEvent::CommandAdded { path } => {
            transcript.open_item(turn, context.ids.generate("exec_", 32), ItemKind::write_command(path))
        }
        OutputEvent::CommandDone { path } => {
            transcript.model_context.push(ContextItem::Wrote(path.clone()));
            transcript.close_item(turn, open)
        }
        OutputEvent::SpawnRefused => {
            let call = ItemKind::create_subagent(&state.settings.agent.id, Vec::new());
            let item = transcript.open_item(turn, context.ids.generate("sac_", 32), call);
            transcript.item_mut(item).set_status(ItemStatus::Failed);
            item
        }
        OutputEvent::OpenItemDone => transcript.close_item(turn, open),
    };
    state.transcript.item_event(item)
}

fn step_text(step: &TextStep, message: &mut Item) -> Content {
    match step {
        TextStep::PartAdded => {
            message.push_text("");
            Content::Part(OutputText::default())
        }
        TextStep::Delta { delta, .. } => {
            message.push_text(&delta.text);
            Content::Delta(delta.text.clone())
        }
        TextStep::TextDone => Content::Text(message.text().to_owned()),
        TextStep::PartDone => Content::Part(OutputText { text: message.text().to_owned() }),
    }
}

fn coordinate<'a>(
    index: usize,
    step: SubagentStep,
    state: &'a mut SessionState,
    context: &mut Context<'_>,
) -> EventData<'a> {
    let (subagent, transcript) = (&mut state.subagents[index], &mut state.transcript);
    let turn = subagent.parent_turn;
    let mut open = |call| transcript.open_item(turn, context.ids.generate("sac_", 32), call);
    let item = match step {
        SubagentStep::Create => open(subagent.create_call()),
        SubagentStep::Wait => open(subagent.wait_call()),
        SubagentStep::Close => open(subagent.close_call()),
        SubagentStep::Report => {
            let (message, outcome) = subagent.report();
            transcript.model_context.push(outcome);
            transcript.add_input(turn, context.ids.generate("amsg_", 32), message, None)
        }
        SubagentStep::Opened { with_instructions } => {
            subagent.opened_at = Some(context.unix_time);
            let object = subagent.object();
            let instructions = object.instructions.filter(|_| with_instructions);
            return EventData::Subagent { subagent: SubagentObject { instructions, ..object } };
        }
        SubagentStep::Closed => {
            subagent.closed_at = Some(context.unix_time);
            return EventData::Subagent { subagent: subagent.object() };
        }
    };
    transcript.item_event(item)
}
