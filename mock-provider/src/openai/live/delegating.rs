//! How a session gives its backend tasks and results, and speaks its answers.

use scenarios::history::TurnStatus;
use scenarios::point::Trait;
use serde_json::json;

use super::backend::{Delegation, Nested};
use super::session::Session;
use super::speech::{DELEGATION_CREATED, Utterance};
use crate::context::Context;
use crate::model::ContextItem;
use crate::openai::error::ApiError;
use crate::openai::item_id;
use crate::openai::responses::backend::Settings;
use crate::openai::socket::EventIds;
use crate::openai::voice_item::VoiceItem;
use crate::turn::generation::{self, Generation, ItemStatus, OutputItem};
use crate::voice;

const QUEUED_ITEMS: usize = 128;
const QUEUED_BYTES: usize = 32_768;

impl Session {
    fn has_result(&self, call: &str) -> bool {
        self.state.talk.iter().any(|item| item.is_result_of(call))
    }

    fn require_backend(&self) -> Result<(), ApiError> {
        let refusal =
            || ApiError::invalid("type", "This event needs Responses delegation.").code("invalid_value");
        self.state.has_backend().then_some(()).ok_or_else(refusal)
    }

    /// `response.item.create`.
    pub(super) fn add_item(&mut self, item: &VoiceItem, context: &mut Context<'_>) -> Result<(), ApiError> {
        self.require_backend()?;
        let text = item.content.joined() + &item.output.joined();
        let queued = (self.backend.queued.0 + 1, self.backend.queued.1 + text.len());
        if queued.0 > QUEUED_ITEMS || queued.1 > QUEUED_BYTES {
            return Err(ApiError::invalid("item", "The backend's input buffer is full.")
                .code("response_input_buffer_full"));
        }
        match item.answered_call() {
            Some(call) if !self.backend.has_made(call) || self.has_result(call) => {
                let message = format!("No pending tool call found with call_id {call}.");
                return Err(ApiError::invalid("item.call_id", message).code("invalid_value"));
            }
            Some(call) => {
                // Its response may still be running.
                if !self
                    .state
                    .talk
                    .iter()
                    .any(|item| matches!(item, ContextItem::Call { id, .. } if id == call))
                {
                    self.state.talk.extend(context.model.calls.get(call).map(ContextItem::call));
                }
                self.state.talk.push(context.record_result(call, text, false));
            }
            None if item.kind() == "message" => {
                item.role.required("item.role")?;
                context
                    .caller
                    .note_typed(&self.link.id, |line| voice::holds([text.as_str()].into_iter(), line));
                self.state.talk.extend(item.message());
                self.state.notes.push(text);
            }
            None => {
                return Err(ApiError::wrong_value(
                    "item.type",
                    item.kind(),
                    "'message' or 'function_call_output'",
                ));
            }
        }
        self.backend.queued = queued;
        Ok(())
    }

    /// `response.create`. With no call open, it begins a delegation.
    pub(super) fn continue_backend(&mut self, context: &mut Context<'_>) -> Result<(), ApiError> {
        self.require_backend()?;
        let is_ready =
            |each: &Delegation| each.running.is_none() && each.calls.iter().all(|call| self.has_result(call));
        let delegations = &self.backend.delegations;
        match (
            delegations.iter().position(is_ready),
            delegations.iter().rposition(|each| each.running.is_some()),
        ) {
            (Some(ready), _) => {
                let id = self.backend.delegations.remove(ready).id;
                self.start_response(id, false, context);
            }
            (None, Some(running)) => self.backend.delegations[running].continues = true,
            (None, None) if delegations.is_empty() => self.delegate_to_backend(context),
            (None, None) => {
                let message = "Send the output of every pending function call before continuing.";
                return Err(ApiError::refused(400, message).code("function_call_outputs_required"));
            }
        }
        Ok(())
    }

    pub(super) fn delegate_to_backend(&mut self, context: &mut Context<'_>) {
        let id = context.ids.generate("dlg_", 24);
        self.start_response(id, true, context);
    }

    fn start_response(&mut self, delegation: String, is_new: bool, context: &mut Context<'_>) {
        let settings = Settings::read(&self.state.settings["delegation"]["responses"]);
        let mut input = settings.model_input(context.model);
        input.context = self.state.context(context);
        let stock = voice::stock_reply(&input.context, |call| self.backend.has_made(call), context.model);
        let id = context.ids.generate("resp_", 50);
        if is_new {
            let created =
                json!({ "id": delegation, "type": "delegation", "target": "responses", "response_id": id });
            self.send(
                DELEGATION_CREATED,
                json!({ "offset_ms": self.millis, "delegation": created }),
                context,
            );
        }
        let mut generation = self.link.generation(id.clone(), input, item_id, context);
        generation.traits.push(Trait::Interruptible);
        stock.into_iter().for_each(|step| generation.planner.dictate(vec![step], &id, context));
        let (events, ids) = (settings.events(context.unix_time), EventIds::new(context.ids));
        let running =
            Some((generation, Nested { events, delegation: delegation.clone(), ids, sent: Vec::new() }));
        self.backend.delegations.push(Delegation {
            id: delegation,
            running,
            calls: Vec::new(),
            continues: false,
        });
        self.backend.queued = (0, 0);
    }

    /// Runs the responses as far as they can go. Returns whether one has ended.
    pub(super) fn run_backend(&mut self, context: &mut Context<'_>) -> bool {
        for index in 0..self.backend.delegations.len() {
            let delegation = &mut self.backend.delegations[index];
            let Some((generation, nested)) = &mut delegation.running else { continue };
            generation.cursor.streams = self.link.streams();
            generation::run(generation, nested, context);
            let sent = std::mem::take(&mut nested.sent);
            let ended = delegation.running.take_if(|(generation, _)| generation.ended.is_some());
            sent.into_iter().for_each(|frame| self.log(frame, context));
            if let Some((generation, _)) = ended {
                self.end_response(index, generation, context);
                return true;
            }
        }
        false
    }

    fn end_response(&mut self, index: usize, mut generation: Generation, context: &mut Context<'_>) {
        generation.finish(context);
        let mut delegation = self.backend.delegations.remove(index);
        let whole = generation.output.iter().filter(|item| item.status == ItemStatus::Complete);
        for call in whole.clone().filter_map(OutputItem::tool_call) {
            if !self.has_result(&call.id) {
                self.state.talk.push(ContextItem::call(call));
            }
            delegation.calls.push(call.id.clone());
        }
        // The calls of a response that did not complete are not waited for.
        if generation.ended != Some(TurnStatus::Completed) {
            return;
        }
        if delegation.calls.is_empty() {
            let steps = whole
                .rev()
                .find(|item| item.call().is_none())
                .map(|item| voice::say(&item.text, item.is_answer()));
            self.queue.extend(steps.map(|step| Utterance { steps: vec![step], ..Utterance::default() }));
        } else if delegation.continues && delegation.calls.iter().all(|call| self.has_result(call)) {
            self.start_response(delegation.id, false, context);
        } else {
            self.backend.delegations.push(delegation);
        }
    }
}
