//! Lists of messages, wherever a file keeps them.

use serde_json::Value;

use super::{Entry, Saved, SavedRequest, is_message, read_message};
use crate::openai::transcript::{entries_in, is_page};

#[derive(Default)]
struct Records<'a> {
    requests: Vec<SavedRequest>,
    /// The name of the member that holds the last list.
    key: Option<&'a str>,
}

pub(super) fn read(documents: &[Value]) -> Option<Saved> {
    let (mut records, mut lines) = (Records::default(), Vec::new());
    for document in documents {
        if is_message(document) {
            lines.extend(read_message(document));
        } else if is_page(document) {
            lines.extend(entries_in(document));
        } else if !records.search(document, None) && !lines.is_empty() {
            // A line that is no message, such as reasoning, still stands between two calls.
            lines.push(Entry::Other);
        }
    }
    if !lines.is_empty() {
        records.requests.push(SavedRequest::of_entries(lines));
        records.key = None;
    }
    (!records.requests.is_empty()).then(|| Saved {
        format: records.key.map_or("messages".to_owned(), |key| format!("messages under `{key}`")),
        advice: "save a `user` message with the `assistant` messages or the calls that follow it",
        requests: records.requests,
    })
}

impl<'a> Records<'a> {
    /// Returns whether `value` holds messages.
    fn search(&mut self, value: &'a Value, key: Option<&'a str>) -> bool {
        let before = self.requests.len();
        match value {
            Value::Array(items) if items.iter().any(is_message) => {
                self.requests.push(SavedRequest::of_entries(items.iter().flat_map(read_message).collect()));
                self.key = key;
            }
            Value::Array(items) => items.iter().for_each(|item| _ = self.search(item, key)),
            Value::Object(members) => {
                let request = SavedRequest::of_exchange(value, &Value::Null);
                // Many things have an `input` that is a string, and are no request.
                let is_bare = matches!(request.input[..], [Entry::User(_)]) && value["input"].is_string();
                if request.input.is_empty() || is_bare {
                    let mut holds_more = false;
                    members.iter().for_each(|(name, member)| holds_more |= self.search(member, Some(name)));
                    if holds_more || !is_bare || (key.is_some() && value["model"].is_null()) {
                        return holds_more;
                    }
                }
                self.requests.push(request);
                self.key = None;
            }
            Value::Null | Value::Bool(_) | Value::Number(_) | Value::String(_) => {}
        }
        self.requests.len() > before
    }
}
