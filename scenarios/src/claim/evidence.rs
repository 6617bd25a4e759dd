//! What an action left: its status and its output.

use std::collections::HashMap;
use std::num::NonZeroUsize;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sse_core::{SseDecoder, SseEvent};

use super::{Claim, words};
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
    /// What the user heard in the request's voice sessions, with a line for each utterance.
    #[serde(skip_serializing_if = "is_default")]
    pub spoken: String,
    /// The user had heard an answer and hung up, which ended the action.
    #[serde(skip_serializing_if = "is_default")]
    pub hung_up: bool,
    /// The action stopped before a step that needs this placeholder, which nothing had captured.
    #[serde(skip_serializing_if = "is_default")]
    pub unfilled: Option<String>,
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
    /// Those whose words it held.
    #[serde(default, skip_serializing_if = "is_default")]
    pub worded: Vec<String>,
    /// Those whose words were in standard output.
    #[serde(default, skip_serializing_if = "is_default")]
    pub in_stdout: Vec<String>,
}

impl Evidence {
    /// Follows their number, where the middle of an output was dropped.
    pub const GAP: &str = " bytes left out]\n";

    pub fn has_gap_in_output(&self) -> bool {
        self.outputs().iter().any(|output| output.contains(Self::GAP))
    }

    pub fn succeeded(&self) -> bool {
        self.interrupted.is_none()
            && self.unfilled.is_none()
            && (self.exit == Some(0) || self.status.is_some_and(|status| status / 100 == 2))
    }

    pub fn outputs(&self) -> [&str; 2] {
        [&self.stdout, &self.stderr]
    }

    /// The output read as JSON: whole, or else each line and each SSE frame.
    pub fn documents(&self) -> Vec<Value> {
        self.outputs().into_iter().flat_map(documents).collect()
    }

    /// Whether the output holds all of `text`: as it is, wrapped, inside JSON, or in JSON pieces.
    pub fn holds(&self, text: &str) -> bool {
        let wanted = without_whitespace(text);
        self.was_read_as(text, |reading| &reading.shown)
            || self
                .outputs()
                .iter()
                .any(|output| any_text(output, |own| without_whitespace(own).contains(&wanted)))
    }

    /// Whether the output has all the words of `text`, whatever their markup, case or wrapping.
    pub fn shows(&self, text: &str) -> bool {
        self.was_read_as(text, |reading| &reading.shown)
            || self.was_read_as(text, |reading| &reading.worded)
            || self.outputs().iter().any(|output| has_words(output, text))
            || self.says(text)
    }

    /// Whether the user heard all the words of `text`.
    pub fn says(&self, text: &str) -> bool {
        has_words(&self.spoken, text)
    }

    /// The same for standard output, or the reply's body, alone.
    pub fn shows_in_stdout(&self, text: &str) -> bool {
        self.was_read_as(text, |reading| &reading.in_stdout) || has_words(&self.stdout, text)
    }

    fn was_read_as(&self, text: &str, list: fn(&Reading) -> &Vec<String>) -> bool {
        self.before_masking.iter().flat_map(list).any(|listed| listed == text)
    }

    /// How the action ended, in a few words.
    pub fn ending(&self) -> String {
        if let Some(name) = &self.unfilled {
            return format!("stopped before a step that needs {{{name}}}");
        }
        match (self.interrupted, self.exit, self.status) {
            _ if self.hung_up => "the user hung up".to_owned(),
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

/// Whether `output` has all the words of `text`, whatever their markup, case or wrapping.
pub fn has_words(output: &str, text: &str) -> bool {
    if output.is_empty() {
        return text.trim().is_empty();
    }
    let wanted = without_whitespace(text);
    any_text(output, |own| without_whitespace(own).contains(&wanted) || words::are_in(own, text))
}

/// Tries `test` on the output as it is, and on the strings at each place of its JSON.
fn any_text(output: &str, test: impl Fn(&str) -> bool) -> bool {
    test(output) || {
        let mut by_place = HashMap::<String, String>::new();
        documents(output).iter().for_each(|document| gather_strings(document, String::new(), &mut by_place));
        by_place.values().any(|joined| test(joined))
    }
}

fn documents(output: &str) -> Vec<Value> {
    serde_json::from_str(output).map_or_else(|_| documents_in_lines(output), |whole| vec![whole])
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
