//! The words of a history by which the page's search finds its run, without unpacking its sheet.

use askama::filters::Escaper;
use indexmap::IndexSet;
use scenarios::history::{EntryKind, History};

use crate::text::{Markup, clipped};

/// For each run, so that the page stays small.
const MOST_CHARS: usize = 2000;
/// Of each message, call and request, so that a long one leaves room for the others.
const MOST_OF_ONE: usize = 600;

/// The faults, the user's messages, what was spoken, the model's calls and what services were sent, each word once, as an attribute's value.
pub(super) fn of(history: &History) -> String {
    let said = history.entries.iter().filter_map(|entry| match &entry.what {
        EntryKind::Ask(ask) => Some(ask.message.clone()),
        EntryKind::Speech(speech) => Some(speech.text.clone()),
        EntryKind::Call(call) => Some(format!("{} {}", call.tool, serde_json::to_string(&call.args).ok()?)),
        EntryKind::Request(request) if request.point.service.is_some() => {
            Some(format!("{} {}", request.target, clipped(&request.body, MOST_OF_ONE)))
        }
        _ => None,
    });
    let faults = history.header.faults.iter().map(|fault| fault.kind.to_string());
    let texts: IndexSet<String> = faults.chain(said).map(|text| clipped(&text, MOST_OF_ONE)).collect();
    let is_separator = |c: char| c.is_whitespace() || "{}[]\",:".contains(c);
    let words: IndexSet<&str> = texts.iter().flat_map(|text| text.split(is_separator)).collect();
    let mut escaped = String::new();
    Markup.write_escaped_str(&mut escaped, &clipped(&Vec::from_iter(words).join(" "), MOST_CHARS)).ok();
    escaped
}
