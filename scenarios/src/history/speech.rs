//! What is said aloud in a voice session.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Entry, EntryKind, Seq};
use crate::values::is_default;

/// One utterance, as far as it was spoken.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Speech {
    pub session: String,
    /// The user's request that the session was serving.
    #[serde(skip_serializing_if = "is_default")]
    pub ask: Option<Seq>,
    /// The user says it. Otherwise the user hears it.
    #[serde(skip_serializing_if = "is_default")]
    pub by_user: bool,
    pub text: String,
    /// It broke off.
    #[serde(skip_serializing_if = "is_default")]
    pub cut: bool,
    /// The words are the application's commentary.
    #[serde(skip_serializing_if = "is_default")]
    pub commentary: bool,
    /// The delegation that the commentary names.
    #[serde(skip_serializing_if = "is_default")]
    pub call: Option<String>,
}

/// What the user of `ask` has heard in `entries`, each with its place.
pub fn heard_by(ask: Seq, entries: &[Entry]) -> impl DoubleEndedIterator<Item = (Seq, &Speech)> {
    entries.iter().filter_map(move |entry| match &entry.what {
        EntryKind::Speech(speech) if !speech.by_user && speech.ask.is_none_or(|own| own == ask) => {
            Some((entry.seq, speech))
        }
        _ => None,
    })
}

/// The same as one text, with a line for each utterance.
pub fn transcript_for(ask: Seq, entries: &[Entry]) -> String {
    Vec::from_iter(heard_by(ask, entries).map(|(_, speech)| speech.text.as_str())).join("\n")
}
