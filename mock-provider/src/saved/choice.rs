//! Chooses the turn that becomes the task, and says which it was.

use indexmap::IndexSet;
use scenarios::config::Move;
use scenarios::limits::{SAVED_TURN, SAVED_VALUES, SOURCE_DEPTH, STEPS};
use serde_json::Value;

use super::{Entry, Saved, conversations, counted};

/// In a config, an argument is inside `tasks`, the task, `model`, a list of parallel calls, a step and `args`.
const ARGUMENT_DEPTH: usize = SOURCE_DEPTH - 6;

/// A user's message, and what the model did about it. The moves of one step were parallel.
pub struct SavedTurn {
    pub message: String,
    pub steps: Vec<Vec<Move>>,
}

pub struct Choice {
    pub turn: SavedTurn,
    /// Sentences that say which turn it is, and what was passed over.
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum TranscriptError {
    #[error("a call has no `name`")]
    UnnamedCall,
    #[error("the arguments of `{0}` are no JSON object")]
    Arguments(String),
    #[error("the arguments of `{0}` are nested deeper than the limit of {ARGUMENT_DEPTH}")]
    Depth(String),
    #[error("the user's message has no text")]
    NoText,
    #[error("{0} steps are over the limit of {STEPS}")]
    Steps(usize),
    #[error("the turn is over the limit of {SAVED_TURN}")]
    Size,
    #[error("it has more values than the limit of {SAVED_VALUES}; save one conversation by itself")]
    Values,
    #[error("it holds {format}, but {lack}; {advice}")]
    NoTurn { format: String, lack: &'static str, advice: &'static str },
    #[error("in {place}, {cause}; correct or shorten that turn, or save another")]
    Unusable { place: String, cause: Box<Self> },
}

struct Candidate<'a> {
    /// Each as its number and the count of its like.
    conversation: (usize, usize),
    turn: (usize, usize),
    /// From the user's message on.
    entries: &'a [Entry],
}

impl Saved {
    /// The last turn in which the model calls a tool, or else the last in which it says anything.
    pub fn choose(self) -> Result<Choice, TranscriptError> {
        let conversations = conversations::join(self.requests);
        let all = candidates(&conversations);
        let has_calls = all.iter().any(|each| each.entries.iter().any(Entry::is_call));
        let fits = |entry: &Entry| if has_calls { entry.is_call() } else { matches!(entry, Entry::Say(_)) };
        let mut unusable = Vec::new();
        for candidate in all.iter().rev().filter(|each| each.entries.iter().any(fits)) {
            let turn = match SavedTurn::of(candidate.entries) {
                Ok(turn) => turn,
                Err(cause) => {
                    unusable.push((candidate.place(), cause));
                    continue;
                }
            };
            let reason = match (all.len(), has_calls) {
                (1, _) => "",
                (_, true) => ", the last in which the model calls a tool. For another, save it by itself",
                (_, false) => ", the last that the model answers. For another, save it by itself",
            };
            let mut notes =
                vec![format!("holds {}. The task is {}{reason}.", self.format, candidate.place())];
            if let Some((place, cause)) = unusable.first() {
                notes.push(format!(
                    "Passed over {}: in {place}, {cause}.",
                    counted(unusable.len(), "later turn")
                ));
            }
            notes.extend(candidate.left_out().into_iter().flatten());
            return Ok(Choice { turn, notes });
        }
        let lack =
            if all.is_empty() { "no message of a user" } else { "no user message that the model answers" };
        Err(match unusable.into_iter().next() {
            Some((place, cause)) => TranscriptError::Unusable { place, cause: Box::new(cause) },
            None => TranscriptError::NoTurn { format: self.format, lack, advice: self.advice },
        })
    }
}

fn candidates(conversations: &[Vec<Entry>]) -> Vec<Candidate<'_>> {
    let mut all = Vec::new();
    for (entries, number) in conversations.iter().zip(1..) {
        let turns = entries.chunk_by(|_, next| next.user_text().is_none());
        let turns: Vec<_> = turns.filter(|turn| turn[0].user_text().is_some()).collect();
        all.extend(turns.iter().zip(1..).map(|(entries, turn)| Candidate {
            conversation: (number, conversations.len()),
            turn: (turn, turns.len()),
            entries,
        }));
    }
    all
}

impl Candidate<'_> {
    fn place(&self) -> String {
        match (self.turn, self.conversation) {
            ((_, 1), (_, 1)) => "its only turn".to_owned(),
            ((turn, turns), (_, 1)) => format!("turn {turn} of {turns}"),
            ((_, 1), (number, count)) => format!("conversation {number} of {count}"),
            ((turn, turns), (number, count)) => {
                format!("turn {turn} of {turns} in conversation {number} of {count}")
            }
        }
    }

    fn left_out(&self) -> [Option<String>; 2] {
        let (mut kinds, mut causes) = (IndexSet::new(), Vec::new());
        for entry in self.entries {
            match entry {
                Entry::LeftOut(kind) => _ = kinds.insert(kind.as_str()),
                Entry::BadCall(cause) => causes.push(cause),
                Entry::User(_) | Entry::Say(_) | Entry::Call(_) | Entry::Result | Entry::Other => {}
            }
        }
        let kinds = Some(Vec::from_iter(kinds).join("`, `")).filter(|kinds| !kinds.is_empty());
        [
            kinds.map(|kinds| format!("Left out its items of type `{kinds}`; add a step if one matters.")),
            causes
                .first()
                .map(|cause| format!("Left out {}: {cause}.", counted(causes.len(), "broken call"))),
        ]
    }
}

impl SavedTurn {
    fn of(entries: &[Entry]) -> Result<Self, TranscriptError> {
        let message = entries[0].user_text().filter(|text| !text.trim().is_empty());
        let message = message.ok_or(TranscriptError::NoText)?.to_owned();
        // A model tries again after a broken call, so the others still tell what it did.
        let has_good_call = entries.iter().any(|entry| matches!(entry, Entry::Call(_)));
        if let Some(Entry::BadCall(cause)) = entries.iter().find(|entry| entry.is_call() && !has_good_call) {
            return Err(cause.clone());
        }
        let mut steps = Vec::new();
        for parallel in entries.chunk_by(|last, next| last.is_call() && next.is_call()) {
            let moves = parallel.iter().filter_map(to_move).collect::<Result<Vec<_>, _>>()?;
            steps.extend(Some(moves).filter(|moves| !moves.is_empty()));
        }
        // `init` adds an answer to a turn that has none.
        let is_answered = steps.last().is_some_and(|step| step[0].say.is_some());
        let count = steps.iter().flatten().count() + usize::from(!is_answered);
        if count > STEPS {
            return Err(TranscriptError::Steps(count));
        }
        if serde_json::json!([message, steps]).to_string().len() > SAVED_TURN.bytes() {
            return Err(TranscriptError::Size);
        }
        Ok(Self { message, steps })
    }

    pub fn tools(&self) -> impl Iterator<Item = &str> {
        self.steps.iter().flatten().filter_map(|step| step.call.as_deref())
    }
}

fn to_move(entry: &Entry) -> Option<Result<Move, TranscriptError>> {
    Some(match entry {
        Entry::Say(words) => Ok(Move { say: Some(words.clone()), ..Move::default() }),
        Entry::Call(call) if call.args.values().any(|value| depth(value) > ARGUMENT_DEPTH) => {
            Err(TranscriptError::Depth(call.call.clone().unwrap_or_default()))
        }
        Entry::Call(call) => Ok(Move::clone(call)),
        Entry::User(_) | Entry::BadCall(_) | Entry::Result | Entry::LeftOut(_) | Entry::Other => return None,
    })
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(members) => 1 + members.values().map(depth).max().unwrap_or(0),
        Value::Null | Value::Bool(_) | Value::Number(_) | Value::String(_) => 0,
    }
}
