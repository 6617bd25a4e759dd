//! What an action left: its status and its output.

use std::collections::HashMap;
use std::num::NonZeroUsize;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sse_core::{SseDecoder, SseEvent};

use super::Claim;
use crate::values::is_default;

/// How an action ended, when not by itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Interruption {
    /// By a fault or a signal.
    Killed,
    /// The HTTP reply broke off, or never began.
    Cut,
    /// Still going at the deadline.
    TimedOut,
}

/// The raw evidence for a claim: what one action left.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Evidence {
    #[serde(skip_serializing_if = "is_default")]
    pub exit: Option<i32>,
    #[serde(skip_serializing_if = "is_default")]
    pub status: Option<u16>,
    #[serde(skip_serializing_if = "is_default")]
    pub interrupted: Option<Interruption>,
    /// Standard output, or the body of the HTTP reply.
    #[serde(skip_serializing_if = "is_default")]
    pub stdout: String,
    #[serde(skip_serializing_if = "is_default")]
    pub stderr: String,
    /// What the server printed meanwhile.
    #[serde(skip_serializing_if = "is_default")]
    pub log: String,
    /// Present only where masking a secret changed how the output reads.
    #[serde(skip_serializing_if = "is_default")]
    pub before_masking: Option<Reading>,
}

/// What an output meant before its secrets were masked.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Reading {
    pub claim: Option<Claim>,
    /// The script's texts that the output held in full.
    pub shown: Vec<String>,
}

impl Evidence {
    /// Follows their number, where the middle of an output was dropped.
    pub const GAP: &str = " bytes left out]\n";

    pub fn has_gap_in_output(&self) -> bool {
        self.outputs().iter().any(|output| output.contains(Self::GAP))
    }

    pub fn succeeded(&self) -> bool {
        self.interrupted.is_none()
            && (self.exit == Some(0) || self.status.is_some_and(|status| status / 100 == 2))
    }

    pub fn outputs(&self) -> [&str; 2] {
        [&self.stdout, &self.stderr]
    }

    /// The output read as JSON: whole, or else each line and each SSE frame.
    pub fn documents(&self) -> Vec<Value> {
        let read =
            |text| serde_json::from_str(text).map_or_else(|_| documents_in_lines(text), |whole| vec![whole]);
        self.outputs().into_iter().flat_map(read).collect()
    }

    /// Whether the output holds all of `text`: as it is, wrapped, inside JSON, or in JSON pieces.
    pub fn shows(&self, text: &str) -> bool {
        if self.before_masking.iter().flat_map(|reading| &reading.shown).any(|shown| shown == text) {
            return true;
        }
        let wanted = without_whitespace(text);
        if self.outputs().iter().any(|output| without_whitespace(output).contains(&wanted)) {
            return true;
        }
        let mut by_place = HashMap::<String, String>::new();
        for document in self.documents() {
            gather_strings(&document, String::new(), &mut by_place);
        }
        by_place.values().any(|joined| without_whitespace(joined).contains(&wanted))
    }

    /// How the action ended, in a few words.
    pub fn ending(&self) -> String {
        match (self.interrupted, self.exit, self.status) {
            (Some(Interruption::Killed), ..) => "killed".to_owned(),
            (Some(Interruption::Cut), ..) => "the reply broke off".to_owned(),
            (Some(Interruption::TimedOut), ..) => "still running at the deadline".to_owned(),
            (None, Some(exit), _) => format!("exit {exit}"),
            (None, None, Some(status)) => format!("status {status}"),
            (None, None, None) => "no result".to_owned(),
        }
    }
}

/// For comparing texts that may have been wrapped or indented.
pub fn without_whitespace(text: &str) -> String {
    text.split_whitespace().collect()
}

/// The JSON in each line and in each SSE frame, in order. A `data:` line counts by itself too, since
/// an application may print such lines with no blank one between them.
fn documents_in_lines(text: &str) -> Vec<Value> {
    let parse = |text: &str| serde_json::from_str::<Value>(text).ok();
    let mut decoder = SseDecoder::with_limit(NonZeroUsize::MAX);
    let mut documents = Vec::new();
    // The blank line at the end completes a last frame that lacks one.
    for line in text.lines().chain([""]) {
        let event = decoder.next(&mut format!("{line}\n").as_bytes());
        if let Some(Ok(SseEvent::Message(frame))) = event
            && frame.data.trim().contains('\n')
            && let Some(whole) = parse(&frame.data)
        {
            documents.push(whole);
        }
        documents.extend(parse(line.strip_prefix("data:").unwrap_or(line)));
    }
    documents
}

/// Joins the strings that stand at the same place in successive documents, as deltas do.
fn gather_strings(value: &Value, place: String, joined: &mut HashMap<String, String>) {
    match value {
        Value::String(text) => joined.entry(place).or_default().push_str(text),
        Value::Array(items) => items.iter().for_each(|item| gather_strings(item, place.clone(), joined)),
        Value::Object(fields) => {
            for (key, field) in fields {
                gather_strings(field, format!("{place}/{key}"), joined);
            }
        }
        _ => {}
    }
}
