//! The user of the voice sessions: what they have to say, in which session, and what they say there.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use boundary::timing::USER_SPEECH_TIMEOUT;
use boundary::{Recorder, Replies};
use scenarios::history::{EntryKind, Seq};
use scenarios::point::Trait;
use scenarios::script::{STATUS_QUESTION, Script};

use crate::task::{Task, Wake, WakeReason};

/// The id of the wake-up that every session takes, to see whether its user has something to say.
const WAKE_ID: &str = "(caller)";

/// A user's request, for as long as they wait for its answer.
pub struct Line {
    pub ask: Seq,
    pub text: String,
    /// The request in whose session it is said. Without one, it waits for a session of its own.
    pub during: Option<Seq>,
}

#[derive(Clone, Copy, PartialEq)]
enum Due {
    Yes,
    /// Its session has been replaced. An application may do that on a good day, and then the user never knows.
    AfterFault,
    No,
}

struct Waiting {
    /// Absent where no harness plays the user.
    ask: Option<Seq>,
    text: String,
    since: Duration,
    /// The length of the history as the user began to wait.
    since_entry: Seq,
    session: Option<String>,
    due: Due,
    is_answered: bool,
}

struct OpenSession {
    primary: Option<Seq>,
    sidebands: Vec<Seq>,
    since: Duration,
    /// The first request for it.
    opened: Seq,
    /// The latest request that it has served.
    ask: Option<Seq>,
}

#[derive(Default)]
pub(crate) struct Caller {
    lines: Vec<Waiting>,
    sessions: HashMap<String, OpenSession>,
    said: HashSet<Seq>,
    has_harness: bool,
}

impl Caller {
    pub fn wake() -> Wake {
        Wake::new(WAKE_ID, WakeReason::Timer)
    }

    /// Returns the timer after which a session that is already open may take the line.
    pub fn add(&mut self, Line { ask, text, during }: Line, recorder: &Recorder) -> Option<Task> {
        self.has_harness = true;
        let first = self.lines.iter_mut().find(|line| during.is_some() && line.ask == during);
        // After a change of mind, the user no longer asks about the first request.
        let session = first.and_then(|first| {
            first.due = Due::No;
            first.session.take()
        });
        self.lines.retain(|line| during.is_none() || line.ask != during);
        let may_be_adopted = session.is_none() && self.has_session();
        if let Some(open) = session.as_ref().and_then(|id| self.sessions.get_mut(id)) {
            open.ask = Some(ask);
        }
        self.lines.push(Waiting::new(Some(ask), text, session, recorder));
        may_be_adopted.then(|| Task::After(USER_SPEECH_TIMEOUT, Self::wake()))
    }

    pub fn has_session(&self) -> bool {
        !self.sessions.is_empty()
    }

    pub fn remove(&mut self, ask: Seq) {
        self.lines.retain(|line| line.ask != Some(ask));
    }

    /// What holds at the application's other requests.
    pub fn traits(&self, replies: &Replies) -> Vec<Trait> {
        let is_open = |session: &OpenSession| session.primary.is_none_or(|socket| replies.is_open(socket));
        let during = self.sessions.values().any(is_open).then_some(Trait::DuringVoice);
        let has_sideband = self.sessions.values().any(|session| replies.any_open(&session.sidebands));
        during.into_iter().chain(has_sideband.then_some(Trait::DuringSideband)).collect()
    }

    pub(super) fn join(
        &mut self,
        session: &str,
        (opened, primary): (Seq, Option<Seq>),
        script: &Script,
        recorder: &Recorder,
    ) {
        let (now, opened) = (recorder.now, primary.unwrap_or(opened));
        let open = OpenSession { primary, sidebands: Vec::new(), since: now, opened, ask: None };
        self.sessions.insert(session.to_owned(), open);
        if let Some((_, task)) = script.tasks.first().filter(|_| !self.has_harness) {
            self.lines.push(Waiting::new(None, task.message.clone(), Some(session.to_owned()), recorder));
        }
        self.adopt(session, |_| false, now);
    }

    /// A session with no socket of its own never drops. So its user moves on when the application has left it
    /// and attaches to a later one, as after a lost reply to its creation.
    pub(super) fn attach(&mut self, session: &str, sidebands: &[Seq], replies: &Replies) {
        let Some(own) = self.sessions.get_mut(session) else { return };
        own.sidebands = sidebands.to_vec();
        let (opened, is_unused) = (own.opened, own.ask.is_none());
        let is_left = |older: &OpenSession| {
            older.opened < opened && older.primary.is_none() && !replies.any_open(&older.sidebands)
        };
        let waits_there = |line: &&mut Waiting| {
            line.ask.is_some()
                && line.session.as_ref().and_then(|id| self.sessions.get(id)).is_some_and(is_left)
        };
        if let Some(line) = self.lines.iter_mut().rfind(waits_there).filter(|_| is_unused) {
            line.move_to(Some(session.to_owned()));
            self.sessions.get_mut(session).into_iter().for_each(|own| own.ask = line.ask);
        }
    }

    pub(super) fn leave(&mut self, session: &str) {
        self.sessions.remove(session);
        self.lines.retain(|line| line.ask.is_some() || line.session.as_deref() != Some(session));
        if let Some(line) = self.line_in(session) {
            line.move_to(None);
        }
    }

    fn line_in(&mut self, session: &str) -> Option<&mut Waiting> {
        self.lines.iter_mut().find(|line| line.session.as_deref() == Some(session))
    }

    pub(super) fn latest_ask_in(&self, session: &str) -> Option<Seq> {
        self.sessions.get(session)?.ask
    }

    /// The request that `session` serves, and its words.
    pub fn request_in(&self, session: &str) -> Option<(Option<Seq>, &str)> {
        let line = self.lines.iter().find(|line| line.session.as_deref() == Some(session))?;
        Some((line.ask, &line.text))
    }

    /// Gives a session with no line one that waits, or that of an older session which it restores.
    fn adopt(&mut self, session: &str, holds: impl Fn(&str) -> bool, now: Duration) {
        let Some(own) = self.sessions.get(session).filter(|_| self.request_in(session).is_none()) else {
            return;
        };
        let may_take = |line: &&mut Waiting| match line.session.as_ref().and_then(|id| self.sessions.get(id))
        {
            None => line.since <= own.since || now >= line.since + USER_SPEECH_TIMEOUT,
            Some(older) => {
                line.ask.is_some() && own.ask.is_none() && older.since < own.since && holds(&line.text)
            }
        };
        // A second request is made while the first is held, so a session is for the last one before it.
        let fit = |line: &&mut Waiting| {
            (line.session.is_none(), Some(line.since_entry).filter(|since| *since <= own.opened))
        };
        if let Some(line) = self.lines.iter_mut().filter(may_take).max_by_key(fit) {
            line.move_to(Some(session.to_owned()));
            self.sessions.get_mut(session).into_iter().for_each(|own| own.ask = line.ask);
        }
    }

    /// What the user would say next in `session`. `holds` tells whether its conversation has some words.
    pub fn words_due(
        &mut self,
        session: &str,
        holds: impl Fn(&str) -> bool,
        recorder: &Recorder,
    ) -> Option<String> {
        self.adopt(session, &holds, recorder.now);
        let line = self.lines.iter_mut().find(|line| line.session.as_deref() == Some(session))?;
        if line.due == Due::AfterFault {
            let had_fault =
                recorder.entries().iter().any(|entry| matches!(entry.what, EntryKind::Fault { .. }));
            line.due = if had_fault { Due::Yes } else { Due::No };
        }
        (line.due == Due::Yes).then(|| {
            let was_said = line.ask.is_none_or(|ask| self.said.contains(&ask));
            let is_known = line.is_answered || (was_said && holds(&line.text));
            if is_known { STATUS_QUESTION.to_owned() } else { line.text.clone() }
        })
    }

    pub(super) fn note_said(&mut self, session: &str) {
        let ask = self.line_in(session).and_then(|line| {
            line.due = Due::No;
            line.ask
        });
        self.said.extend(ask);
    }

    /// The application has sent a user's message as text. If that is the user's line, they do not say it too.
    pub fn note_typed(&mut self, session: &str, holds: impl Fn(&str) -> bool) {
        let is_new = |ask: Option<Seq>| ask.is_none_or(|ask| !self.said.contains(&ask));
        if self.request_in(session).is_some_and(|(ask, text)| is_new(ask) && holds(text)) {
            self.note_said(session);
        }
    }

    pub(super) fn note_answered(&mut self, session: &str) {
        self.line_in(session).into_iter().for_each(|line| line.is_answered = line.due == Due::No);
    }
}

impl Waiting {
    fn new(ask: Option<Seq>, text: String, session: Option<String>, recorder: &Recorder) -> Self {
        let (since, since_entry) = (recorder.now, recorder.entries().len());
        Self { ask, text, since, since_entry, session, due: Due::Yes, is_answered: false }
    }

    fn move_to(&mut self, session: Option<String>) {
        if self.due == Due::No && self.session.is_some() {
            self.due = Due::AfterFault;
        }
        self.session = session;
    }
}
