//! Joins requests into conversations. A request may repeat the history, or bring only what is new.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::Entry;

/// A request to the model and its reply. A whole list of messages is one with no reply.
#[derive(Default)]
pub struct SavedRequest {
    pub(crate) input: Vec<Entry>,
    pub(crate) output: Vec<Entry>,
    /// One of the `ids` of the request that it continues.
    pub(crate) parent: Option<String>,
    pub(crate) ids: Vec<String>,
}

impl SavedRequest {
    pub(crate) fn of_entries(input: Vec<Entry>) -> Self {
        Self { input, ..Self::default() }
    }
}

#[derive(Default)]
struct Conversation {
    entries: Vec<Entry>,
    /// The number of its latest request.
    latest: usize,
}

#[derive(Default)]
struct Conversations {
    all: Vec<Conversation>,
    by_id: HashMap<String, usize>,
    /// By the digest of all that the user has said.
    by_words: HashMap<u64, usize>,
    latest: Option<usize>,
}

/// In the order in which they ended, so that an agent comes after the subagents that it called.
pub(super) fn join(requests: Vec<SavedRequest>) -> Vec<Vec<Entry>> {
    let mut joined = Conversations::default();
    for (number, mut request) in requests.into_iter().enumerate() {
        let ids = std::mem::take(&mut request.ids);
        let Some(index) = joined.add(request) else { continue };
        joined.by_id.extend(ids.into_iter().map(|id| (id, index)));
        (joined.all[index].latest, joined.latest) = (number, Some(index));
    }
    joined.all.sort_by_key(|conversation| conversation.latest);
    joined.all.into_iter().map(|conversation| conversation.entries).collect()
}

impl Conversations {
    /// Returns the conversation that it belongs to.
    fn add(&mut self, request: SavedRequest) -> Option<usize> {
        let SavedRequest { mut input, output, parent, .. } = request;
        let parent = parent.and_then(|id| self.by_id.get(&id).copied());
        let start = input.iter().rposition(|entry| entry.user_text().is_some());
        let (Some(start), None) = (start, parent) else {
            let index = parent.or(self.latest)?;
            // Before anything new, it may repeat what the model said last.
            let new = input.iter().position(|entry| entry.user_text().is_some() || *entry == Entry::Result);
            let is_list = output.is_empty() && parent.is_none();
            input.drain(..new.filter(|_| !is_list).unwrap_or(0));
            self.all[index].entries.extend(input.into_iter().chain([Entry::Other]).chain(output));
            return Some(index);
        };
        let (earlier, words) = (digest(&input[..start]), digest(&input));
        let so_far = &input[start..];
        let has_result = so_far.contains(&Entry::Result);
        let lacks_calls = has_result && !so_far.iter().any(Entry::is_call);
        let same = self.by_words.get(&words).copied();
        if let Some(index) = same.filter(|_| lacks_calls) {
            // Some tracers leave the calls out of a history.
            self.all[index].entries.extend([Entry::Result].into_iter().chain(output));
            return Some(index);
        }
        input.extend([Entry::Other].into_iter().chain(output));
        let turn = &input[start..];
        if let Some(index) = same {
            let entries = &mut self.all[index].entries;
            let known = entries.len() - last_turn(entries).len();
            let is_continued = has_result && calls(turn).starts_with(&calls(&entries[known..]));
            if is_continued || entries[known..] == *turn {
                entries.splice(known.., input.drain(start..));
                return Some(index);
            }
        }
        // A title or a guardrail may get the same message while the turn waits for a tool.
        let is_aside = !is_open(turn) && same.is_some_and(|index| is_open(&self.all[index].entries));
        let index = match self.by_words.remove(&earlier) {
            Some(index) => {
                self.all[index].entries.extend(input.drain(start..));
                index
            }
            None => {
                self.all.push(Conversation { entries: input, latest: 0 });
                self.all.len() - 1
            }
        };
        if !is_aside {
            self.by_words.insert(words, index);
        }
        Some(index)
    }
}

fn digest(entries: &[Entry]) -> u64 {
    let mut hasher = DefaultHasher::new();
    entries.iter().filter_map(Entry::user_text).for_each(|text| text.hash(&mut hasher));
    hasher.finish()
}

fn last_turn(entries: &[Entry]) -> &[Entry] {
    &entries[entries.iter().rposition(|entry| entry.user_text().is_some()).unwrap_or(0)..]
}

fn calls(entries: &[Entry]) -> Vec<&Entry> {
    entries.iter().filter(|entry| entry.is_call()).collect()
}

fn is_open(entries: &[Entry]) -> bool {
    entries.last().is_some_and(Entry::is_call)
}
