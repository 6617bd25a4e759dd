//! Threads: conversations that the service holds for a few minutes, under the id of their latest reply.

use std::sync::Arc;

use super::content::{Content, Message};
use super::request::{Fingerprint, MessagesRequest};
use super::tools::Tool;
use crate::anthropic::error::ApiError;
use crate::json::Field;
use crate::store::Recent;

const LIFETIME_SECONDS: u64 = 300;

/// What a request that continues a thread leaves out.
pub(super) struct Conversation {
    fingerprint: Fingerprint,
    system: Content,
    tools: Field<Vec<Field<Tool>>>,
    messages: Vec<Field<Message>>,
    /// The size of all that.
    pub tokens: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Progress {
    Open,
    BeingContinued,
    Continued,
}

struct Stored {
    /// It stays once the reply has been continued, so that a repeat of that request is described like the first.
    conversation: Arc<Conversation>,
    progress: Progress,
    at: u64,
}

#[derive(Default)]
pub(super) struct Threads(Recent<Stored>);

/// The part of a thread that is being generated.
pub(super) struct ThreadTurn {
    pub previous: Option<String>,
    conversation: Conversation,
}

impl Conversation {
    /// Makes `body` the request that it would be without a thread.
    pub fn restore(&self, body: &mut MessagesRequest) {
        (body.system, body.tools) = (self.system.clone(), self.tools.clone());
        if let Field::Valid(messages) = &mut body.messages {
            messages.splice(..0, self.messages.iter().cloned());
        }
    }
}

impl ThreadTurn {
    /// None unless `body`, which has been restored, is part of a thread.
    pub fn of(body: MessagesRequest, tokens: usize) -> Option<Self> {
        let previous =
            body.thread.get()?.previous_message_id.get().filter(|_| body.continues_thread()).cloned();
        let (fingerprint, messages) = (body.fingerprint(), body.messages.into_value()?);
        let conversation =
            Conversation { fingerprint, system: body.system, tools: body.tools, messages, tokens };
        Some(Self { previous, conversation })
    }
}

impl Threads {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn age(&mut self) {
        self.0.age();
    }

    /// The conversation that `body` names, whether or not it may continue it.
    pub fn named_by(&self, body: &MessagesRequest) -> Option<Arc<Conversation>> {
        let previous = body.thread.get().filter(|_| body.continues_thread())?.previous_message_id.get()?;
        self.0.get(previous).map(|stored| Arc::clone(&stored.conversation))
    }

    pub fn check(&self, body: &MessagesRequest, now: u64) -> Result<(), ApiError> {
        let Some(thread) = body.thread.optional("thread")? else { return Ok(()) };
        let previous = match thread.kind.required("thread.type")?.as_str() {
            "create" => return Ok(()),
            "continue" => thread.previous_message_id.required("thread.continue.previous_message_id")?,
            _ => return Err(ApiError::invalid("thread.type: Input should be 'create' or 'continue'")),
        };
        let Some(stored) = self.0.get(previous).filter(|stored| now <= stored.at + LIFETIME_SECONDS) else {
            let message = "No thread state was found for the requested `previous_message_id`.";
            return Err(ApiError::not_found(message).code("thread_not_found"));
        };
        let repeated = [("system", !body.system.is_absent()), ("tools", !body.tools.is_absent())];
        let settings = body.fingerprint().into_iter().zip(&stored.conversation.fingerprint);
        let mut changed = settings.map(|((name, given), (_, first))| (name, given != *first)).chain(repeated);
        let (code, message) = match (stored.progress, changed.find(|(_, differs)| *differs)) {
            (Progress::Open, None) => return Ok(()),
            (Progress::Open, Some((name, _))) => (
                "thread_fingerprint_mismatch",
                format!("`{name}` is fixed by the request that created this Thread."),
            ),
            (Progress::BeingContinued, _) => (
                "thread_continue_in_flight",
                "Another request is already continuing the requested `previous_message_id`.".to_owned(),
            ),
            (Progress::Continued, _) => (
                "thread_already_continued",
                "The requested `previous_message_id` has already been continued.".to_owned(),
            ),
        };
        Err(ApiError::invalid(message).code(code))
    }

    /// Sets the progress of the reply that `turn` continues.
    pub fn mark(&mut self, turn: &ThreadTurn, progress: Progress) {
        if let Some(stored) = turn.previous.as_deref().and_then(|id| self.0.get_mut(id)) {
            stored.progress = progress;
        }
    }

    /// Stores the thread under `id`, with the reply that has that id. Returns its size in tokens.
    pub fn store(
        &mut self,
        id: &str,
        turn: ThreadTurn,
        (reply, tokens): (Message, usize),
        now: u64,
    ) -> usize {
        let mut conversation = turn.conversation;
        conversation.messages.extend((!reply.is_empty()).then_some(Field::Valid(reply)));
        conversation.tokens += tokens;
        let size = conversation.tokens;
        self.0.insert(
            id.to_owned(),
            Stored { conversation: Arc::new(conversation), progress: Progress::Open, at: now },
        );
        size
    }
}
