//! One session: its client events, the user's turns and the responses that are running.

use std::collections::HashSet;

use boundary::{Ending, Frame, HttpReply};
use scenarios::history::{EventText, Seq, Speech, TurnStatus};
use scenarios::point::Trait;
use scenarios::script::{STATUS_QUESTION, items};
use serde::Deserialize;
use serde_json::{Value, json};

use super::conversation::{Conversation, Item};
use super::events::{ResponseFormat, new_id};
use super::settings::Settings;
use crate::context::Context;
use crate::model::{ContextItem, ModelStep};
use crate::openai::audio;
use crate::openai::error::ApiError;
use crate::openai::socket::{self, Envelope, event};
use crate::openai::voice_item::VoiceItem;
use crate::task::Wake;
use crate::turn::generation::{self, Generation, ItemStatus, ModelInput, OutputItem};
use crate::voice::{self, Link};

const LIFETIME_SECONDS: u64 = 60 * 60;
const AT_LIMIT: &str = "Your session hit the maximum duration of 60 minutes.";
const SHORTEST_COMMIT_MILLIS: usize = 100;

struct Response {
    generation: Generation,
    format: ResponseFormat,
    /// How many of its items are in the conversation in their final state.
    settled: usize,
}

pub(super) struct Session {
    pub link: Link,
    settings: Settings,
    conversation_id: String,
    conversation: Conversation,
    responses: Vec<Response>,
    /// The calls of the responses that have completed, which the model waits for.
    handed_over: HashSet<String>,
    /// The bytes of audio that it has got, and how many of them are committed or cleared.
    audio_bytes: usize,
    taken_bytes: usize,
}

impl Session {
    pub fn start(settings: Settings, socket: Seq, context: &mut Context<'_>) -> Self {
        let session = Self {
            link: Link::open(
                context.ids.generate("sess_", 21),
                socket,
                Some(socket),
                LIFETIME_SECONDS,
                context,
            ),
            settings,
            conversation_id: context.ids.generate("conv_", 21),
            conversation: Conversation::default(),
            responses: Vec::new(),
            handed_over: HashSet::new(),
            audio_bytes: 0,
            taken_bytes: 0,
        };
        session.send_settings("session.created", context);
        session
    }

    fn send(&self, kind: &'static str, members: Value, context: &mut Context<'_>) {
        self.link.emit(&event(kind, context.ids.generate("event_", 21), members), context);
    }

    fn send_settings(&self, kind: &'static str, context: &mut Context<'_>) {
        self.send(
            kind,
            json!({ "session": self.settings.resource(&self.link.id, self.link.expires_at) }),
            context,
        );
    }

    pub fn send_error(&self, refusal: &HttpReply, event_id: Option<&str>, context: &mut Context<'_>) {
        let mut error = socket::error_members(refusal);
        error.insert("event_id".to_owned(), event_id.into());
        self.send("error", json!({ "error": error }), context);
    }

    fn send_item(&self, members: &Value, context: &mut Context<'_>) {
        ["conversation.item.added", "conversation.item.done"]
            .into_iter()
            .for_each(|kind| self.send(kind, members.clone(), context));
    }

    pub fn command(
        &mut self,
        envelope: &Envelope,
        body: &Value,
        context: &mut Context<'_>,
    ) -> Result<(), ApiError> {
        match envelope.kind() {
            "session.update" => {
                self.settings.update(&body["session"])?;
                self.send_settings("session.updated", context);
            }
            "conversation.item.create" => {
                let (item, previous) = self.conversation.create(body, context)?;
                let typed = item.meaning.iter().filter_map(ContextItem::users_text);
                context.caller.note_typed(&self.link.id, |line| voice::holds(typed.clone(), line));
                let members = json!({ "previous_item_id": previous, "item": item.json });
                self.send_item(&members, context);
            }
            "conversation.item.retrieve" => {
                self.send(
                    "conversation.item.retrieved",
                    json!({ "item": self.conversation.retrieve(body)? }),
                    context,
                );
            }
            "conversation.item.delete" => {
                self.conversation.delete(body)?;
                self.send("conversation.item.deleted", json!({ "item_id": body["item_id"] }), context);
            }
            "conversation.item.truncate" => {
                self.conversation.truncate(body)?;
                let members = json!({ "item_id": body["item_id"], "content_index": 0, "audio_end_ms": body["audio_end_ms"] });
                self.send("conversation.item.truncated", members, context);
            }
            "input_audio_buffer.commit" => self.commit(context)?,
            "input_audio_buffer.clear" => {
                self.taken_bytes = self.audio_bytes;
                self.send("input_audio_buffer.cleared", json!({}), context);
            }
            "response.create" => self.create_response(&body["response"], context)?,
            "response.cancel" => {
                if !self.cancel(body["response_id"].as_str(), "client_cancelled") {
                    return Err(ApiError::refused(400, "Cancellation failed: no active response found")
                        .code("response_cancel_not_active"));
                }
            }
            // Any other has been taken as audio.
            "input_audio_buffer.append" => return Err(audio::not_audio()),
            _ => return Err(envelope.unknown()),
        }
        self.advance(context);
        Ok(())
    }

    /// Takes the application's audio. False if it is not Base64.
    pub fn hear(&mut self, audio: &str, context: &mut Context<'_>) -> bool {
        let Some(bytes) = self.link.hear(audio) else { return false };
        self.audio_bytes += bytes;
        self.advance(context);
        true
    }

    fn millis(&self, bytes: usize) -> usize {
        bytes / self.settings.input_encoding().bytes_per_milli()
    }

    fn words_due(&self, context: &mut Context<'_>) -> Option<String> {
        let holds = |line: &str| self.conversation.holds(line, self.settings.instructions());
        context.caller.words_due(&self.link.id, holds, context.recorder)
    }

    fn active(&self) -> Option<&Response> {
        self.responses.iter().find(|response| response.format.follows.is_some())
    }

    /// What the user says if the session detects their speech now.
    fn words_detected(&self, context: &mut Context<'_>) -> Option<String> {
        let listens = self.link.hears && self.settings.detects_turns() && self.active().is_none();
        (listens && self.link.is_alive(context.replies)).then(|| self.words_due(context))?
    }

    pub fn wake(&mut self, wake: &Wake, context: &mut Context<'_>) {
        let woken = self.responses.iter_mut().filter(|response| response.generation.id() == wake.id);
        woken.for_each(|response| response.generation.wake(&wake.reason, context));
        if self.link.resumes(wake)
            && let Some(words) = self.words_detected(context)
        {
            self.detect(&words, context);
        }
        self.advance(context);
    }

    fn advance(&mut self, context: &mut Context<'_>) {
        self.run_responses(context);
        while let Some(waiting) = self.responses.iter_mut().find(|response| response.generation.talked_over) {
            (waiting.generation.talked_over, waiting.generation.cursor.paused) = (false, false);
            self.detect(STATUS_QUESTION, context);
            self.run_responses(context);
        }
        if self.words_detected(context).is_some() {
            self.link.pause(context);
        }
    }

    /// The user's turn, as voice activity detection reports it.
    fn detect(&mut self, words: &str, context: &mut Context<'_>) {
        let id = context.ids.generate("item_", 21);
        self.send(
            "input_audio_buffer.speech_started",
            json!({ "audio_start_ms": self.millis(self.taken_bytes), "item_id": id }),
            context,
        );
        self.cancel(None, "turn_detected");
        self.run_responses(context);
        self.send(
            "input_audio_buffer.speech_stopped",
            json!({ "audio_end_ms": self.millis(self.audio_bytes), "item_id": id }),
            context,
        );
        self.add_turn(&id, Some(words), context);
        if self.settings.on_speech("create_response") {
            self.create_response(&Value::Null, context).ok();
        }
    }

    fn commit(&mut self, context: &mut Context<'_>) -> Result<(), ApiError> {
        let millis = self.millis(self.audio_bytes - self.taken_bytes);
        if millis < SHORTEST_COMMIT_MILLIS {
            let message = format!(
                "Error committing input audio buffer: buffer too small. Expected at least 100ms of audio, but buffer only has {millis}.00ms of audio."
            );
            return Err(ApiError::refused(400, message).code("input_audio_buffer_commit_empty"));
        }
        let (id, words) = (context.ids.generate("item_", 21), self.words_due(context));
        self.add_turn(&id, words.as_deref(), context);
        Ok(())
    }

    /// Makes an item of the audio so far, in which the user says `words` or nothing.
    fn add_turn(&mut self, id: &str, words: Option<&str>, context: &mut Context<'_>) {
        let seconds = self.millis(self.audio_bytes - self.taken_bytes) as f64 / 1000.0;
        self.taken_bytes = self.audio_bytes;
        words.into_iter().for_each(|words| self.link.record_said(words, context));
        let (previous, transcript) = (self.conversation.last_id(), words.unwrap_or_default());
        let content = json!([{ "type": "input_audio", "transcript": null }]);
        let mut json =
            json!({ "id": id, "type": "message", "status": "completed", "role": "user", "content": content });
        self.send(
            "input_audio_buffer.committed",
            json!({ "previous_item_id": previous, "item_id": id }),
            context,
        );
        self.send_item(&json!({ "previous_item_id": previous, "item": json }), context);
        if self.settings.transcribes() {
            json["content"][0]["transcript"] = transcript.into();
            let members = json!({ "item_id": id, "content_index": 0, "delta": transcript });
            let delta = event(
                "conversation.item.input_audio_transcription.delta",
                context.ids.generate("event_", 21),
                members,
            );
            self.link.emit(&Frame { text: Some(EventText::Delta(transcript.to_owned())), ..delta }, context);
            let usage = json!({ "type": "duration", "seconds": seconds });
            let members =
                json!({ "item_id": id, "content_index": 0, "transcript": transcript, "usage": usage });
            self.send("conversation.item.input_audio_transcription.completed", members, context);
        }
        let meaning = words.map(|words| ContextItem::User(words.to_owned()));
        self.conversation.set(Item { json, meaning, note: None, audio_millis: None });
    }

    /// Cancels the response `id`, or else the conversation's. Returns whether it was running.
    fn cancel(&mut self, id: Option<&str>, reason: &'static str) -> bool {
        let is_meant =
            |each: &&mut Response| id.map_or(each.format.follows.is_some(), |id| each.generation.id() == id);
        let Some(response) = self.responses.iter_mut().find(is_meant) else { return false };
        response.format.reason = reason;
        response.generation.cancel();
        true
    }

    fn create_response(&mut self, given: &Value, context: &mut Context<'_>) -> Result<(), ApiError> {
        let in_band = given["conversation"] != "none";
        if let Some(active) = self.active().filter(|_| in_band) {
            let message = format!(
                "Conversation already has an active response in progress: {}. Wait until the response is finished before creating a new one.",
                active.generation.id()
            );
            return Err(ApiError::refused(400, message).code("conversation_already_has_active_response"));
        }
        let settings = self.settings.with(given);
        let mut input = settings.model_input(context.model);
        input.context = match &given["input"] {
            Value::Null => self.conversation.context(settings.instructions(), context),
            own => {
                items(own).iter().filter_map(|item| VoiceItem::deserialize(item).ok()?.message()).collect()
            }
        };
        // Work that is out of band, such as a classification, is a side request.
        if !in_band && given["tools"].is_null() {
            input.tools.clear();
        }
        let dictated = self.dictated(given, &input, in_band, context);
        input.is_voiced = dictated.is_some();
        let id = context.ids.generate("resp_", 21);
        let mut generation = self.link.generation(id.clone(), input, new_id, context);
        generation.traits.extend(
            (in_band && self.link.hears && settings.on_speech("interrupt_response"))
                .then_some(Trait::Interruptible),
        );
        dictated.into_iter().for_each(|step| generation.planner.dictate(vec![step], &id, context));
        let follows = in_band.then(|| self.conversation.last_id().map(str::to_owned));
        let format = ResponseFormat::new(&settings, &self.conversation_id, follows, context.ids);
        self.responses.push(Response { generation, format, settled: 0 });
        Ok(())
    }

    /// What the model says in place of its script. An application tells the user something by instructions for
    /// one response that has no tools or no context, and those are spoken as they are.
    fn dictated(
        &self,
        given: &Value,
        input: &ModelInput,
        in_band: bool,
        context: &Context<'_>,
    ) -> Option<ModelStep> {
        let own = given["instructions"].as_str().unwrap_or_default();
        let own = own.strip_prefix(self.settings.instructions()).unwrap_or(own).trim();
        let only_speaks =
            given["tool_choice"] == "none" || given["tools"] == json!([]) || given["input"] == json!([]);
        if only_speaks
            && !own.is_empty()
            && (in_band || self.settings.with(given).output_encoding().is_some())
        {
            return Some(voice::say(own, true));
        }
        voice::stock_reply(&input.context, |call| self.handed_over.contains(call), context.model)
            .filter(|_| in_band)
    }

    fn run_responses(&mut self, context: &mut Context<'_>) {
        for Response { generation, format, settled } in &mut self.responses {
            generation.cursor.streams = self.link.streams();
            generation::run(generation, format, context);
            for item in generation.output[*settled..].iter().filter(|_| format.follows.is_some()) {
                self.conversation.set(format.item(item));
            }
            *settled = generation.output.iter().take_while(|item| item.status != ItemStatus::Open).count();
        }
        for Response { mut generation, format, .. } in
            self.responses.extract_if(.., |each| each.generation.ended.is_some())
        {
            if format.encoding.is_some() && !generation.cursor.side {
                self.link.record_heard(&generation, &Speech::default(), context);
            }
            if generation.ended == Some(TurnStatus::Completed) {
                self.handed_over.extend(
                    generation.output.iter().filter_map(OutputItem::call).map(|call| call.id.clone()),
                );
            }
            generation.finish(context);
        }
    }

    pub fn expire(&mut self, context: &mut Context<'_>) {
        if self.link.is_alive(context.replies) {
            self.send_error(&ApiError::refused(400, AT_LIMIT).code("session_expired").reply(), None, context);
            self.link.end(Ending::Closed(1001, AT_LIMIT), context);
        }
    }

    /// For a session that is no longer alive.
    pub fn close(mut self, context: &mut Context<'_>) {
        self.responses.iter_mut().for_each(|response| response.generation.abandon());
        self.run_responses(context);
        self.link.close(context);
    }
}
