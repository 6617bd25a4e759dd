//! A voice session's sockets, the audio that comes on them, and its record of what is said.

use boundary::timing::SPEECH_PAUSE_TIMEOUT;
use boundary::{Ending, Frame, Replies};
use scenarios::history::{EntryKind, Seq, Speech};
use scenarios::point::{Point, Trait};

use super::audio::AudioMeter;
use crate::context::Context;
use crate::task::{Task, Wake, WakeReason};
use crate::turn::generation::{Generation, ItemKind, ItemStatus, ModelInput, NewId};

pub(crate) struct Link {
    pub id: String,
    /// The request that began the session.
    opened: Seq,
    /// The socket that it ends with. It has none if its audio goes another way.
    pub primary: Option<Seq>,
    pub sidebands: Vec<Seq>,
    pub expires_at: u64,
    /// The user's audio reaches it, so they can speak.
    pub hears: bool,
    audio: AudioMeter,
    /// Counts the pauses, so that the timer of one cannot end the next.
    round: u32,
    is_pausing: bool,
    has_ended: bool,
}

impl Link {
    pub fn open(
        id: String,
        opened: Seq,
        primary: Option<Seq>,
        lifetime: u64,
        context: &mut Context<'_>,
    ) -> Self {
        context.caller.join(&id, (opened, primary), &context.model.script, context.recorder);
        Self {
            id,
            opened,
            primary,
            sidebands: Vec::new(),
            expires_at: context.unix_time + lifetime,
            hears: false,
            audio: AudioMeter::default(),
            round: 0,
            is_pausing: false,
            has_ended: false,
        }
    }

    pub fn attach(&mut self, sideband: Seq, context: &mut Context<'_>) {
        self.sidebands.retain(|earlier| context.replies.is_open(*earlier));
        self.sidebands.push(sideband);
        context.caller.attach(&self.id, &self.sidebands, context.replies);
    }

    pub fn streams(&self) -> Vec<Seq> {
        self.primary.iter().chain(&self.sidebands).copied().collect()
    }

    pub fn is_alive(&self, replies: &Replies) -> bool {
        !self.has_ended && self.primary.is_none_or(|socket| replies.is_open(socket))
    }

    /// Sends an event that is no fault point.
    pub fn emit(&self, frame: &Frame, context: &mut Context<'_>) {
        let point = Point::event(frame.name.unwrap_or_default()).with(Trait::Replayed, true);
        context.emit(point, frame, &self.streams(), false);
    }

    /// A turn of the session, whose events go to its sockets.
    pub fn generation(
        &self,
        id: String,
        input: ModelInput,
        new_id: NewId,
        context: &mut Context<'_>,
    ) -> Generation {
        Generation::in_session(id, input, (self.opened, self.primary), new_id, context)
    }

    /// Returns the bytes in `encoded`, unless it is not Base64.
    pub fn hear(&mut self, encoded: &str) -> Option<usize> {
        self.audio.add(encoded).inspect(|_| self.hears = true)
    }

    fn record_audio(&mut self, context: &mut Context<'_>) {
        let audio = std::mem::take(&mut self.audio);
        if audio.bytes > 0 {
            let socket = self.primary.unwrap_or(self.opened);
            context.record(EntryKind::Audio { socket, bytes: audio.bytes, digest: audio.digest() });
        }
    }

    /// Speech takes seconds, so the application gets to react to all that it was sent before any begins.
    pub fn pause(&mut self, context: &mut Context<'_>) {
        if !std::mem::replace(&mut self.is_pausing, true) {
            self.round += 1;
            let wake = Wake::new(&self.id, WakeReason::Watched { round: self.round });
            context.start(Task::After(SPEECH_PAUSE_TIMEOUT, wake.clone()));
            context.start(Task::WhenQuiet(wake));
        }
    }

    /// Whether `wake` ends its pause.
    pub fn resumes(&mut self, wake: &Wake) -> bool {
        let resumes =
            self.is_pausing && *wake == Wake::new(&self.id, WakeReason::Watched { round: self.round });
        self.is_pausing &= !resumes;
        resumes
    }

    fn speech(&self, text: &str, context: &Context<'_>) -> Speech {
        let ask = context.caller.latest_ask_in(&self.id);
        Speech { session: self.id.clone(), ask, text: text.to_owned(), ..Speech::default() }
    }

    pub fn record_said(&mut self, words: &str, context: &mut Context<'_>) {
        self.record_audio(context);
        context.caller.note_said(&self.id);
        context.record(EntryKind::Speech(Speech { by_user: true, ..self.speech(words, context) }));
    }

    /// Records what the user has heard of a turn that has ended. `source` has its `commentary` and its `call`.
    pub fn record_heard(&self, generation: &Generation, source: &Speech, context: &mut Context<'_>) {
        for item in generation.output.iter().filter(|item| !item.text.is_empty()) {
            let ItemKind::Message { last } = item.kind else { continue };
            let cut = item.status != ItemStatus::Complete;
            let (commentary, call) = (source.commentary, source.call.clone());
            context.record(EntryKind::Speech(Speech {
                cut,
                commentary,
                call,
                ..self.speech(&item.text, context)
            }));
            if last && !cut {
                context.caller.note_answered(&self.id);
            }
        }
    }

    /// Ends its sockets. The session has yet to be closed.
    pub fn end(&mut self, ending: Ending, context: &mut Context<'_>) {
        self.has_ended = true;
        context.replies.end_streams(&self.streams(), ending);
    }

    pub fn close(mut self, context: &mut Context<'_>) {
        self.record_audio(context);
        self.end(Ending::Clean, context);
        context.caller.leave(&self.id);
    }
}
