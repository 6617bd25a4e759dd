//! Codex's rollouts, and the context that a coding agent sends in the user's name.

use std::collections::HashSet;

use serde_json::Value;

use super::{Entry, Saved, SavedRequest, list, read_message};

/// A text that is one element with such a name was written by the agent's harness.
const INJECTED: [&str; 7] = [
    "skill",
    "turn_aborted",
    "user_shell_command",
    "user_action",
    "recommended_plugins",
    "system-reminder",
    "image",
];
const INJECTED_ENDINGS: [&str; 3] = ["_context", "_instructions", "_notification"];
const PROJECT_INSTRUCTIONS: &str = "# AGENTS.md instructions";
/// An editor puts its open files before one of these.
const REQUEST_HEADINGS: [&str; 2] = ["## My request for Codex:", "## My request:"];

pub(super) fn read(documents: &[Value]) -> Option<Saved> {
    // `jq --slurp` makes one list of the lines.
    let documents = if let [Value::Array(lines)] = documents { lines } else { documents };
    let payloads = |kind: &'static str| {
        documents.iter().filter(move |line| line["type"] == kind).filter_map(|line| line.get("payload"))
    };
    ["session_meta", "response_item", "event_msg"].into_iter().flat_map(payloads).next()?;
    let mut entries: Vec<Entry> = payloads("response_item").flat_map(read_message).collect();
    // Codex logs what was typed a second time, which also tells it from context that has no mark.
    let typed: HashSet<String> = payloads("event_msg").filter_map(typed_text).collect();
    let is_typed = |text: &str| typed.contains(text.trim());
    if entries.iter().filter_map(Entry::user_text).any(is_typed) {
        entries.retain(|entry| entry.user_text().is_none_or(|text| !is_notice(text) || is_typed(text)));
    } else if entries.iter().all(|entry| entry.user_text().is_none()) {
        let of_line = |line: &Value| match line["type"].as_str() {
            Some("response_item") => read_message(&line["payload"]),
            Some("event_msg") => typed_text(&line["payload"]).map(Entry::User).into_iter().collect(),
            _ => Vec::new(),
        };
        entries = documents.iter().flat_map(of_line).collect();
    }
    Some(Saved {
        format: "a Codex rollout".to_owned(),
        advice: "take a rollout whose `response_item` lines hold a prompt and its reply",
        requests: vec![SavedRequest::of_entries(entries)],
    })
}

/// Whether Codex may have written it. A resumed session has real prompts that were not logged twice.
fn is_notice(text: &str) -> bool {
    text.trim_start().starts_with('<') || text.starts_with("Warning: ")
}

fn typed_text(event: &Value) -> Option<String> {
    let texts: Vec<&str> = match event["item"]["type"] == "UserMessage" {
        true => list(&event["item"]["content"]).iter().filter_map(|part| part["text"].as_str()).collect(),
        false => vec![event["message"].as_str().filter(|_| event["type"] == "user_message")?],
    };
    Some(texts.into_iter().filter_map(users_words).collect::<Vec<_>>().join("\n").trim().to_owned())
}

/// What the user wrote of one text in a user's message.
pub(super) fn users_words(text: &str) -> Option<&str> {
    let trimmed = text.trim();
    if trimmed.starts_with(PROJECT_INSTRUCTIONS) || is_injected_element(trimmed) {
        return None;
    }
    let request = REQUEST_HEADINGS.iter().find_map(|heading| text.split_once(heading));
    Some(request.filter(|_| trimmed.starts_with('#')).map_or(text, |(_, request)| request.trim()))
}

fn is_injected_element(text: &str) -> bool {
    let Some(tag) = text.strip_prefix('<').filter(|_| text.ends_with('>')) else { return false };
    let name = tag.trim_start_matches('/').split(['>', ' ']).next().unwrap_or_default();
    let is_known = INJECTED.contains(&name) || INJECTED_ENDINGS.iter().any(|ending| name.ends_with(ending));
    // The tags around a picture are texts of their own.
    is_known && (text.ends_with(&format!("</{name}>")) || !tag.contains('<'))
}
