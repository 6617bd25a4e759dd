//! The client events of a session that has started.

use scenarios::history::Speech;
use scenarios::limits::SOCKET_QUEUE;
use serde::Deserialize;
use serde_json::{Value, json};

use super::session::Session;
use super::speech::{Append, Utterance};
use crate::context::Context;
use crate::json::Field;
use crate::openai::audio;
use crate::openai::error::ApiError;
use crate::openai::socket::Envelope;
use crate::openai::voice_item::VoiceItem;
use crate::turn::generation::BYTES_PER_TOKEN;
use crate::voice::say;

const APPEND_TOKENS: usize = 500;

#[derive(Default, Deserialize)]
#[serde(default)]
struct AppendMembers {
    content: Field<String>,
    delegation_id: Field<String>,
}

const COMMENTARY_APPENDED: &str = "session.commentary.appended";

impl Session {
    pub(super) fn command(
        &mut self,
        envelope: &Envelope,
        body: &Value,
        context: &mut Context<'_>,
    ) -> Result<(), ApiError> {
        let event_id = envelope.event_id.text();
        match envelope.kind() {
            "session.commentary.append" => self.append(COMMENTARY_APPENDED, event_id, body)?,
            "session.thinking.append" => self.append("session.thinking.appended", event_id, body)?,
            "session.instructions.append" => self.append("session.instructions.appended", event_id, body)?,
            "session.input_audio.mute" => {
                self.is_muted = true;
                self.answer("session.input_audio.muted", event_id, json!({}), context);
            }
            "session.input_audio.unmute" => {
                self.is_muted = false;
                self.answer("session.input_audio.unmuted", event_id, json!({}), context);
            }
            "session.update" => {
                self.state.update(&body["session"])?;
                self.answer("session.updated", event_id, json!({ "session": self.resource() }), context);
            }
            "response.item.create" => {
                let item: Field<VoiceItem> = Field::deserialize(&body["item"]).unwrap_or_default();
                self.add_item(item.required("item")?, context)?;
            }
            "response.create" => self.continue_backend(context)?,
            "session.close" => self.finish("close_requested", event_id, context),
            "session.start" => {
                return Err(ApiError::refused(400, "The session has already started.")
                    .code("session_already_started"));
            }
            // Any other has been taken as audio.
            "session.input_audio.append" => return Err(audio::not_audio()),
            _ => return Err(envelope.unknown()),
        }
        self.advance(context);
        Ok(())
    }

    fn append(
        &mut self,
        acknowledgment: &'static str,
        event_id: Option<&str>,
        body: &Value,
    ) -> Result<(), ApiError> {
        let members = AppendMembers::deserialize(body).unwrap_or_default();
        let content = members.content.required("content")?.clone();
        if content.len() / BYTES_PER_TOKEN > APPEND_TOKENS {
            return Err(ApiError::invalid(
                "content",
                format!("'content' may hold at most {APPEND_TOKENS} tokens."),
            )
            .code("invalid_value"));
        }
        let delegation = members.delegation_id.optional("delegation_id")?.cloned();
        if delegation.as_ref().is_some_and(|id| !self.delegations.contains_key(id)) {
            return Err(ApiError::invalid("delegation_id", "Unknown client delegation."));
        }
        if self.appends.len() + self.queue.len() >= SOCKET_QUEUE {
            return Err(ApiError::refused(
                400,
                format!("faultdrill queues at most {SOCKET_QUEUE} appends in one session"),
            ));
        }
        self.appends.push(Append {
            acknowledgment,
            event_id: event_id.map(str::to_owned),
            content,
            delegation,
        });
        Ok(())
    }

    /// Acknowledges the appends, and queues the commentary among them to be spoken.
    pub(super) fn take_in_appends(&mut self, context: &mut Context<'_>) {
        for Append { acknowledgment, event_id, content, delegation } in std::mem::take(&mut self.appends) {
            let span = json!({ "start_ms": self.millis, "end_ms": self.millis });
            self.answer(acknowledgment, event_id.as_deref(), span, context);
            if acknowledgment == COMMENTARY_APPENDED && !content.is_empty() {
                self.queue_commentary(&content, delegation, context);
            }
            self.state.notes.push(content);
        }
    }

    fn queue_commentary(&mut self, content: &str, delegation: Option<String>, context: &mut Context<'_>) {
        if let Some(id) = &delegation
            && context.model.take_repeat(id)
        {
            let task = context.model.calls.get(id).and_then(|call| call.task.clone());
            self.queue
                .push_back(Utterance { steps: vec![Self::delegation_of(task)], ..Utterance::default() });
        }
        // Before the user has asked for anything, it is a greeting.
        let is_result =
            delegation.is_some() || !context.model.requests(&self.state.context(context)).is_empty();
        let closing = delegation
            .as_ref()
            .and_then(|id| self.delegations.get_mut(id))
            .map(std::mem::take)
            .unwrap_or_default();
        let source = Speech { commentary: true, call: delegation, ..Speech::default() };
        self.queue.push_back(Utterance { steps: vec![say(content, is_result)], source });
        let steps = Vec::from_iter(closing.iter().map(|text| say(text, false)));
        self.queue.extend((!steps.is_empty()).then(|| Utterance { steps, ..Utterance::default() }));
    }
}
