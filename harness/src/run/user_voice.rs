//! The user of a voice session: the line that the provider says for them, what they hear, and when they hang up.

use std::sync::Arc;

use boundary::Runtime;
use boundary::timing::SPEECH_POLL_INTERVAL;
use mock_provider::{Line, ProviderServer};
use scenarios::claim::{Claim, Claims, has_words};
use scenarios::history::{Entry, EntryKind, Purpose, Seq, Speech, heard_by, transcript_for};
use scenarios::placeholders::Placeholders;
use scenarios::script::{FOLLOW_UP_ANSWER, GIVING_UP, LEARNING_TASK};

use super::application::Application;
use super::script::RunScript;
use super::user_request::{Said, UserRequest};
use crate::app::Deadline;

pub struct UserVoice {
    pub runtime: Runtime,
    pub provider: Arc<ProviderServer>,
    pub script: Arc<RunScript>,
    pub application: Arc<Application>,
}

/// While this lives, the user says the request in a voice session that the application opens.
pub struct LineGuard<'a>(&'a UserVoice, &'a UserRequest);

impl Drop for LineGuard<'_> {
    fn drop(&mut self) {
        let revision = self.1.spoken_revision.lock().as_ref().map(|said| said.ask);
        revision.into_iter().chain([self.1.seq]).for_each(|ask| self.0.provider.remove_line(ask));
    }
}

fn user_spoke(ask: Seq, entries: &[Entry]) -> Option<Seq> {
    let is_theirs = |entry: &&Entry| matches!(&entry.what, EntryKind::Speech(said) if said.by_user && said.ask == Some(ask));
    entries.iter().rfind(is_theirs).map(|entry| entry.seq)
}

impl UserVoice {
    pub fn offer_line<'a>(&'a self, request: &'a UserRequest) -> LineGuard<'a> {
        self.provider.add_line(Line { ask: request.seq, text: request.ask.message.clone(), during: None });
        LineGuard(self, request)
    }

    /// Has the user say `revision` in the session of `first`. `attempt` stands for that in the history.
    pub fn interject(&self, first: &UserRequest, revision: &UserRequest, attempt: Seq) {
        *first.spoken_revision.lock() =
            Some(Said { ask: revision.seq, attempt, task: revision.ask.task.clone() });
        self.provider.add_line(Line {
            ask: revision.seq,
            text: revision.ask.message.clone(),
            during: Some(first.seq),
        });
    }

    pub fn has_spoken(&self, ask: Seq) -> bool {
        self.runtime.with(|state| user_spoke(ask, state.recorder.entries()).is_some())
    }

    /// The revision that the user has said in the session of `request`. It takes over the request's answers.
    pub fn revision_of(&self, request: &UserRequest) -> Option<Said> {
        request.spoken_revision.lock().clone().filter(|said| self.has_spoken(said.ask))
    }

    /// What the user of `request` last asked for.
    fn latest(&self, request: &UserRequest) -> Said {
        let own =
            || Said { ask: request.seq, attempt: *request.sent_at.lock(), task: request.ask.task.clone() };
        self.revision_of(request).unwrap_or_else(own)
    }

    /// What the user has heard since then.
    pub fn transcript(&self, request: &UserRequest) -> String {
        let said = self.latest(request);
        self.runtime.with(|state| {
            transcript_for(said.ask, state.recorder.entries().get(said.attempt..).unwrap_or_default())
        })
    }

    /// The model's own last words on `request`.
    pub fn scripted_answer(&self, request: &UserRequest) -> Option<&str> {
        match request.ask.purpose {
            Purpose::FollowUp => Some(FOLLOW_UP_ANSWER),
            Purpose::Task | Purpose::Aside => self.script.model.tasks[&self.latest(request).task].answer(),
        }
    }

    /// Completes once the user has heard the model's answer to the spoken `revision`, or any commentary after it.
    pub async fn wait_for_answer(&self, revision: &UserRequest) {
        let answer = self.scripted_answer(revision);
        let answers = |speech: &Speech| {
            speech.commentary || answer.is_some_and(|answer| has_words(&speech.text, answer))
        };
        let is_answered = |entries: &[Entry]| {
            let since = user_spoke(revision.seq, entries).unwrap_or(entries.len());
            heard_by(revision.seq, &entries[since..]).any(|(_, speech)| answers(speech))
        };
        while !self.runtime.with(|state| is_answered(state.recorder.entries())) {
            boundary::clock::sleep(SPEECH_POLL_INTERVAL).await;
        }
    }

    /// Completes once the user has heard an outcome, and then nothing for `[app] settle`. Most voice
    /// applications run until that moment. It never completes unless the claims are read from speech.
    pub async fn wait_to_hang_up(&self, request: &UserRequest, values: &Placeholders) {
        let (app, process_sets) = (self.application.settings(), self.application.process_sets());
        if !app.claims.read_speech() && request.ask.task != LEARNING_TASK {
            return std::future::pending().await;
        }
        let mut heard = String::new();
        loop {
            let has_outcome = self.has_outcome(&heard, request, &app.claims, values);
            let _wait = has_outcome.then(|| self.runtime.injected_waits().begin());
            let silence = Deadline::of_injected_wait(app.settle(), &self.runtime, &process_sets);
            tokio::select! {
                () = silence.passed(&process_sets), if has_outcome => return,
                more = self.wait_for_more(request, &heard) => heard = more,
            }
        }
    }

    async fn wait_for_more(&self, request: &UserRequest, heard: &str) -> String {
        loop {
            boundary::clock::sleep(SPEECH_POLL_INTERVAL).await;
            let now = self.transcript(request);
            if now != heard {
                return now;
            }
        }
    }

    fn has_outcome(
        &self,
        heard: &str,
        request: &UserRequest,
        claims: &Claims,
        values: &Placeholders,
    ) -> bool {
        let is_scripted =
            self.scripted_answer(request).into_iter().chain([GIVING_UP]).any(|words| has_words(heard, words));
        let is_claim = !matches!(claims.heard_in(heard, values), None | Some(Claim::Pending));
        !heard.is_empty() && (is_scripted || is_claim)
    }
}
