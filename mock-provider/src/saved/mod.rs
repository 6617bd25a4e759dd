//! Saved conversations, from which `init --from` takes a task.
//!
//! Each format is read into requests, which are joined into conversations, of which one turn is chosen.

mod choice;
mod codex;
mod conversations;
mod documents;
mod message;
mod records;
mod span_messages;
mod spans;

pub use choice::{Choice, SavedTurn, TranscriptError};
pub use conversations::SavedRequest;
pub use documents::{Documents, count_values};
pub(crate) use message::{Entry, is_message, read_message};
use serde_json::Value;

/// What a file holds.
pub struct Saved {
    /// Completes "it holds ...".
    pub format: String,
    /// What would work, if it has no turn to take.
    pub advice: &'static str,
    pub requests: Vec<SavedRequest>,
}

impl Saved {
    /// None if no format fits.
    pub fn of(documents: &[Value]) -> Option<Self> {
        codex::read(documents).or_else(|| spans::read(documents)).or_else(|| records::read(documents))
    }
}

pub(crate) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The value at the first of these paths, such as `/context/span_id`, that has one.
fn first<'a>(value: &'a Value, paths: &[&str]) -> &'a Value {
    // `Value::pointer` allocates for each key, and this runs on every object of a file.
    let at = |path: &&str| path.split('/').skip(1).try_fold(value, |inner, key| inner.get(key));
    paths.iter().filter_map(at).find(|found| !found.is_null()).unwrap_or(&Value::Null)
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
