//! One session: its clock, whose turn it is to speak, and what the voice does about the user's words.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use boundary::timing::{SIDEBAND_REPLAY_WINDOW, SILENCE_INTERVAL, USER_SPEECH_TIMEOUT};
use boundary::{Ending, Exchange, Frame, HttpReply};
use scenarios::config::Task as ScriptedTask;
use scenarios::history::{Call, EventText, Purpose, Seq, Wait};
use scenarios::point::{Point, Trait};
use scenarios::script::{DELEGATION, FOLLOW_UP_ANSWER, GIVING_UP, STATUS_QUESTION};
use serde_json::{Value, json};

use super::backend::Backend;
use super::config::Recording;
use super::speech::{self, Append, SpeechFormat, Utterance, audio_event};
use crate::context::Context;
use crate::model::{ContextItem, ModelStep, deltas};
use crate::openai::error::ApiError;
use crate::openai::socket::{self, Envelope, event};
use crate::task::{Task, Wake, WakeReason};
use crate::turn::generation::{self, Generation, ModelInput};
use crate::voice::{Link, MILLIS_PER_DELTA, say};

const LIFETIME_SECONDS: u64 = 2 * 60 * 60;
/// Nothing marks the end of an utterance, so clients wait for silence. This much follows each at once.
const CLOSING_SILENCE_MILLIS: usize = 1000;

pub(super) struct Session {
    pub link: Link,
    pub state: Recording,
    pub backend: Backend,
    /// Its client delegations, each with what the script says after the first commentary.
    pub delegations: HashMap<String, Vec<String>>,
    pub appends: Vec<Append>,
    pub queue: VecDeque<Utterance>,
    speaking: Option<(Generation, SpeechFormat)>,
    pub is_muted: bool,
    /// Its clock, which speech and silence move on.
    pub millis: usize,
    last_silence: Duration,
    /// Its latest events, for a sideband that attaches.
    recent: VecDeque<(Duration, Frame)>,
}

pub(super) fn error_event(
    refusal: &HttpReply,
    client_event_id: Option<&str>,
    context: &mut Context<'_>,
) -> Frame {
    let mut error = socket::error_members(refusal);
    error.extend(client_event_id.map(|id| ("client_event_id".to_owned(), id.into())));
    event("error", context.ids.generate("event_", 21), json!({ "error": error }))
}

/// What the script says after the `say` that the application's commentary replaces.
fn closing_words(task: &ScriptedTask) -> Vec<String> {
    let mut after_work =
        Vec::from_iter(task.moves().collect::<Vec<_>>().into_iter().rev().map_while(|step| step.say.clone()));
    after_work.pop();
    after_work.into_iter().rev().collect()
}

impl Session {
    pub fn start(state: Recording, exchange: &Exchange, context: &mut Context<'_>) -> Self {
        let (id, primary) = (context.ids.generate("live_u0_", 24), exchange.request.socket);
        let mut session = Self {
            link: Link::open(id, exchange.seq, primary, LIFETIME_SECONDS, context),
            state,
            backend: Backend::default(),
            delegations: HashMap::new(),
            appends: Vec::new(),
            queue: VecDeque::new(),
            speaking: None,
            is_muted: false,
            millis: 0,
            last_silence: context.recorder.now,
            recent: VecDeque::new(),
        };
        let members = json!({ "session": session.resource() });
        session.answer("session.started", Envelope::of(&exchange.request).event_id.text(), members, context);
        context.start(Task::After(USER_SPEECH_TIMEOUT, Wake::new(&session.link.id, WakeReason::Timer)));
        session
    }

    pub fn resource(&self) -> Value {
        let mut resource =
            json!({ "id": self.link.id, "status": "active", "expires_at": self.link.expires_at });
        let own = resource.clone();
        [&self.state.settings, &own].into_iter().for_each(|members| socket::merge(&mut resource, members));
        resource
    }

    pub fn send(&mut self, kind: &'static str, members: Value, context: &mut Context<'_>) {
        self.emit(event(kind, context.ids.generate("event_", 21), members), context);
    }

    /// Sends the event that answers the client's event `event_id`.
    pub fn answer(
        &mut self,
        kind: &'static str,
        event_id: Option<&str>,
        mut members: Value,
        context: &mut Context<'_>,
    ) {
        event_id.into_iter().for_each(|id| members["client_event_id"] = id.into());
        self.send(kind, members, context);
    }

    fn emit(&mut self, frame: Frame, context: &mut Context<'_>) {
        self.link.emit(&frame, context);
        self.log(frame, context);
    }

    pub fn log(&mut self, frame: Frame, context: &Context<'_>) {
        self.recent.push_back((context.recorder.now, frame));
        self.forget_old_events(context);
    }

    fn forget_old_events(&mut self, context: &Context<'_>) {
        while self
            .recent
            .pop_front_if(|(sent, _)| *sent + SIDEBAND_REPLAY_WINDOW < context.recorder.now)
            .is_some()
        {}
    }

    pub fn attach(&mut self, sideband: Seq, context: &mut Context<'_>) {
        self.link.attach(sideband, context);
        self.forget_old_events(context);
        for (_, frame) in &self.recent {
            let point = Point::event(frame.name.unwrap_or_default()).with(Trait::Replayed, true);
            context.emit(point, frame, &[sideband], false);
        }
        // The user's audio comes another way.
        self.link.hears |= self.link.primary.is_none();
        self.advance(context);
    }

    /// Takes the application's audio. False if it is not Base64.
    pub fn hear(&mut self, audio: &str, context: &mut Context<'_>) -> bool {
        if self.link.hear(audio).is_none() {
            return false;
        }
        if context.recorder.now >= self.last_silence + SILENCE_INTERVAL && self.speaking.is_none() {
            self.last_silence = context.recorder.now;
            self.send_silence(SILENCE_INTERVAL.as_millis() as usize, context);
        }
        self.advance(context);
        true
    }

    fn send_silence(&mut self, millis: usize, context: &mut Context<'_>) {
        self.millis += millis;
        context.replies.send(&self.link.streams(), &audio_event(self.state.encoding().silence(millis)));
    }

    pub fn wake(&mut self, wake: &Wake, context: &mut Context<'_>) {
        let speaking = self.speaking.iter_mut().map(|(generation, _)| generation);
        let woken =
            speaking.chain(self.backend.generations()).filter(|generation| generation.id() == wake.id);
        woken.for_each(|generation| generation.wake(&wake.reason, context));
        // A test machine has no microphone.
        if *wake == Wake::new(&self.link.id, WakeReason::Timer)
            && !self.link.hears
            && self.link.primary.is_some()
        {
            context.recorder.gave_up(Wait::Audio);
            self.link.hears = true;
        }
        if self.link.resumes(wake) && self.speaking.is_none() && self.link.is_alive(context.replies) {
            match self.queue.pop_front() {
                Some(utterance) => self.begin(utterance, context),
                None => self.words_due(context).into_iter().for_each(|words| self.user_says(&words, context)),
            }
        }
        self.advance(context);
    }

    fn words_due(&self, context: &mut Context<'_>) -> Option<String> {
        let words = context.caller.words_due(&self.link.id, |line| self.state.holds(line), context.recorder);
        words.filter(|_| !self.is_muted)
    }

    /// Runs all that can go on without the application.
    pub fn advance(&mut self, context: &mut Context<'_>) {
        if self.link.hears && self.link.is_alive(context.replies) {
            self.take_in_appends(context);
        }
        while self.run_speech(context) || self.run_backend(context) || self.take_interruption(context) {}
        let is_free = self.link.hears && self.speaking.is_none() && self.link.is_alive(context.replies);
        if is_free && (!self.queue.is_empty() || self.words_due(context).is_some()) {
            self.link.pause(context);
        }
    }

    /// Has the user talk over the turn that waits for that, if one does. It cancels speech, and no backend work.
    fn take_interruption(&mut self, context: &mut Context<'_>) -> bool {
        let speaking = self.speaking.iter_mut().map(|(generation, _)| generation);
        let Some(waiting) =
            speaking.chain(self.backend.generations()).find(|generation| generation.talked_over)
        else {
            return false;
        };
        (waiting.talked_over, waiting.cursor.paused) = (false, false);
        self.speaking.iter_mut().for_each(|(generation, _)| generation.abandon());
        self.run_speech(context);
        self.user_says(STATUS_QUESTION, context);
        true
    }

    fn begin(&mut self, Utterance { steps, source }: Utterance, context: &mut Context<'_>) {
        let input =
            ModelInput { context: self.state.context(context), is_voiced: true, ..ModelInput::default() };
        let id = context.ids.generate("speech_", 24);
        let mut generation = self.link.generation(id.clone(), input, speech::new_id, context);
        generation.traits.extend([Trait::Speech, Trait::Interruptible]);
        generation.planner.dictate(steps, &id, context);
        self.speaking =
            Some((generation, SpeechFormat::new(source, self.millis, self.state.encoding(), context.ids)));
    }

    /// Returns whether an utterance has ended.
    fn run_speech(&mut self, context: &mut Context<'_>) -> bool {
        let Some((generation, format)) = &mut self.speaking else { return false };
        generation.cursor.streams = self.link.streams();
        generation::run(generation, format, context);
        for call in generation.output.iter().filter_map(|item| item.call()) {
            let task = call.task.as_ref().and_then(|task| context.model.script.tasks.get(task));
            self.delegations
                .entry(call.id.clone())
                .or_insert_with(|| task.map(closing_words).unwrap_or_default());
        }
        self.millis = format.millis.get();
        std::mem::take(&mut format.sent).into_iter().for_each(|frame| self.log(frame, context));
        let Some((mut generation, format)) =
            self.speaking.take_if(|(generation, _)| generation.ended.is_some())
        else {
            return false;
        };
        self.link.record_heard(&generation, &format.source, context);
        generation.finish(context);
        let spoken = Vec::from_iter(
            generation.output.iter().filter(|item| item.call().is_none() && !item.text.is_empty()),
        );
        self.state.talk.extend(spoken.iter().map(|item| ContextItem::Assistant(item.text.clone())));
        if !spoken.is_empty() {
            self.send_silence(CLOSING_SILENCE_MILLIS, context);
        }
        true
    }

    fn user_says(&mut self, words: &str, context: &mut Context<'_>) {
        self.link.record_said(words, context);
        self.millis += CLOSING_SILENCE_MILLIS;
        for delta in deltas(words) {
            let members = json!({ "delta": delta.text, "start_ms": self.millis, "end_ms": self.millis + MILLIS_PER_DELTA });
            let frame = event("session.input_transcript.delta", context.ids.generate("event_", 21), members);
            self.emit(Frame { text: Some(EventText::Delta(delta.text)), ..frame }, context);
            self.millis += MILLIS_PER_DELTA;
        }
        self.state.talk.push(ContextItem::User(words.to_owned()));
        match self.reaction(words, context) {
            Some(steps) => self.begin(Utterance { steps, ..Utterance::default() }, context),
            None => self.delegate_to_backend(context),
        }
    }

    pub fn delegation_of(task: Option<String>) -> ModelStep {
        ModelStep::Calls(vec![Call { task, tool: DELEGATION.to_owned(), ..Call::default() }])
    }

    /// What the voice does about the user's `words`. None if it hands them to its backend.
    fn reaction(&self, words: &str, context: &mut Context<'_>) -> Option<Vec<ModelStep>> {
        // A question about a request is delegated like the request itself.
        let request = context.caller.request_in(&self.link.id).map_or(words, |(_, line)| line);
        let Some((name, purpose)) = context.model.recognise(request).pop() else {
            return Some(vec![say(GIVING_UP, true)]);
        };
        let (name, task) = (name.to_owned(), &context.model.script.tasks[name]);
        let opening = task.moves().map_while(|step| step.say.as_deref());
        Some(match purpose {
            Purpose::FollowUp => vec![say(FOLLOW_UP_ANSWER, true)],
            _ if self.state.has_backend() => return None,
            _ if task.delegates() => {
                let opening = opening.filter(|_| words != STATUS_QUESTION).map(|text| say(text, false));
                opening.chain([Self::delegation_of(Some(name))]).collect()
            }
            _ if task.moves().all(|step| step.say.is_some()) => {
                opening.map(|text| say(text, Some(text) == task.answer())).collect()
            }
            _ => {
                let text = "the session delegates to the application, so the voice calls no tool; begin the work with { delegate = true }";
                context.model.off_script.push(text.to_owned());
                vec![say(GIVING_UP, true)]
            }
        })
    }

    /// Ends it with `session.closed`.
    pub fn finish(&mut self, reason: &str, event_id: Option<&str>, context: &mut Context<'_>) {
        if !self.link.is_alive(context.replies) {
            return;
        }
        for append in std::mem::take(&mut self.appends) {
            let error = ApiError::refused(400, "The session closed before the context was injected.");
            let frame = error_event(
                &error.code("context_injection_incomplete").reply(),
                append.event_id.as_deref(),
                context,
            );
            self.emit(frame, context);
        }
        let members =
            json!({ "reason": reason, "session": self.resource(), "usage": speech::usage(self.millis) });
        self.answer("session.closed", event_id, members, context);
        self.link.end(Ending::Clean, context);
    }

    /// What a fork would begin with, if the session is stored. It knows nothing of open calls.
    pub fn recording(&self) -> Option<Recording> {
        let mut recording = (self.state.settings["store"] == true).then(|| self.state.clone())?;
        let has_result = |call: &String| self.state.talk.iter().any(|item| item.is_result_of(call));
        recording.talk.retain(|item| !matches!(item, ContextItem::Call { id, .. } if !has_result(id)));
        Some(recording)
    }

    /// For a session that is no longer alive.
    pub fn close(mut self, context: &mut Context<'_>) -> Option<Recording> {
        let speaking = self.speaking.iter_mut().map(|(generation, _)| generation);
        speaking.chain(self.backend.generations()).for_each(Generation::abandon);
        while self.run_speech(context) || self.run_backend(context) {}
        if context.replies.any_open(&self.link.sidebands) {
            let members = json!({ "reason": "connection_lost", "session": self.resource(), "usage": speech::usage(self.millis) });
            self.send("session.closed", members, context);
        }
        let recording = self.recording();
        self.link.close(context);
        recording
    }
}
