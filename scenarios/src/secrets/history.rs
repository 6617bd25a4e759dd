//! Masking a history so that it is judged as it would have been.
//!
//! A secret gets the same mask in the script as in the entries, so what matched still matches.
//! A claim is read by a pattern, which a mask could defeat, so that reading is kept beside the output.

use std::collections::HashSet;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::Secrets;
use crate::claim::{Evidence, Reading};
use crate::history::{Entry, EntryKind, EventText, Fields, Header, History, Payload, Request, digest};

impl Secrets {
    pub fn masked(&self, mut history: History) -> History {
        let saved = history.to_jsonl();
        self.learn_from_text(&saved);
        if !self.may_be_in(&saved) {
            return history;
        }
        let readings: Vec<Option<Reading>> =
            history.entries.iter().map(|entry| self.reading(&history.header, entry)).collect();
        // A voice also streams words that the application has given it.
        let has_speech = history.entries.iter().any(|entry| matches!(entry.what, EntryKind::Speech(_)));
        if has_speech || self.may_be_in(&serde_json::to_string(&history.header.script).unwrap_or_default()) {
            self.mask_streamed_text(&mut history.entries);
        }
        let masker = Masker { secrets: self, names: names(&history.header) };
        masker.mask(&mut history.header);
        for (entry, before) in history.entries.iter_mut().zip(readings) {
            if let EntryKind::Request(request) = &mut entry.what {
                self.mask_derived_facts(request);
            }
            masker.mask(&mut entry.what);
            let is_changed = self.reading(&history.header, entry) != before;
            if let (EntryKind::Outcome { evidence, .. }, true) = (&mut entry.what, is_changed) {
                evidence.before_masking = before;
            }
        }
        history
    }

    fn may_be_in(&self, saved: &str) -> bool {
        let start =
            |form: &String| saved.contains(&form[..form.ceil_char_boundary(super::RECOGNISABLE_PREFIX)]);
        self.known().iter().any(|secret| secret.forms.iter().any(start))
    }

    /// What an outcome claims, and which of the script's texts it shows, in their masked form.
    fn reading(&self, header: &Header, entry: &Entry) -> Option<Reading> {
        let EntryKind::Outcome { evidence, values, .. } = &entry.what else { return None };
        let those = |test: fn(&Evidence, &str) -> bool| {
            let found = texts(header).filter(|text| test(evidence, text));
            found.map(|text| self.replaced(text).unwrap_or_else(|| text.clone())).collect()
        };
        Some(Reading {
            claim: header.config.app.claims.read(evidence, values),
            shown: those(Evidence::holds),
            worded: those(Evidence::shows),
            in_stdout: those(Evidence::shows_in_stdout),
        })
    }

    /// Makes again, from masked text, the facts in which a secret would not be recognised: a digest,
    /// against which it could be guessed, and a decoded address, in which it may be split.
    fn mask_derived_facts(&self, request: &mut Request) {
        let operation = &mut request.operation;
        if let Some(target) = self.replaced(&request.target) {
            operation.address = digest(target.as_bytes());
            if operation.fields != Fields::default() {
                let Fields { path, query, .. } = Fields::decode(&target, "");
                (operation.fields.path, operation.fields.query) = (path, query);
            }
        }
        if let Some(body) = self.replaced(&request.body) {
            operation.digest = digest(body.as_bytes());
        }
    }

    /// The model streams its text in deltas, and a secret in it may span several.
    fn mask_streamed_text(&self, entries: &mut [Entry]) {
        let (mut deltas, mut whole) = (Vec::new(), String::new());
        for entry in entries {
            if let EntryKind::Event { text: Some(EventText::Delta(delta)), data, .. } = &mut entry.what {
                let place = whole.len()..whole.len() + delta.len();
                whole += delta;
                deltas.push((delta, data, place));
            }
        }
        let found = self.find(&whole);
        for (delta, data, place) in deltas {
            let (mut masked, mut copied) = (String::new(), place.start);
            for (secret, mask) in
                found.iter().filter(|(secret, _)| secret.start < place.end && place.start < secret.end)
            {
                if secret.start >= place.start {
                    masked.extend([&whole[copied..secret.start], mask]);
                }
                copied = secret.end.min(place.end);
            }
            if copied > place.start {
                masked += &whole[copied..place.end];
                *data = with_string_replaced(data, delta, &masked);
                *delta = masked;
            }
        }
    }
}

/// The JSON `data` with `new` for each string value that is `old`. Empty if there is no such value,
/// since the data must then hold the text in a form that cannot be masked.
fn with_string_replaced(data: &str, old: &str, new: &str) -> Payload {
    let [old, new] = [old, new].map(|text| Value::from(text).to_string());
    let (mut replaced, mut copied) = (String::new(), 0);
    for (at, _) in data.match_indices(&old) {
        let is_key = data[at + old.len()..].starts_with(':');
        if !is_key {
            replaced.extend([&data[copied..at], &new]);
            copied = at + old.len();
        }
    }
    if copied == 0 { Payload::default() } else { Payload::new((replaced + &data[copied..]).as_bytes()) }
}

/// What the model says and writes.
fn texts(header: &Header) -> impl Iterator<Item = &String> {
    header
        .script
        .tasks
        .values()
        .flat_map(|task| task.moves())
        .flat_map(|step| [&step.say, &step.text])
        .flatten()
}

/// The names by which the parts of a history refer to each other. A database's password may well be
/// its service's name, and the name is no secret for that.
fn names(header: &Header) -> HashSet<String> {
    let config = &header.config;
    let of_tasks = config.tasks.values().flat_map(|task| {
        task.effects
            .keys()
            .chain(task.artifacts.keys())
            .chain(task.moves().filter_map(|step| step.call.as_ref()))
    });
    let tables = config
        .tasks
        .keys()
        .chain(config.services.keys())
        .chain(config.users.keys())
        .chain(config.invariants.keys());
    let effects = header.script.effects().map(|expected| expected.id);
    tables.chain(of_tasks).chain([&header.scenario]).cloned().chain(effects).collect()
}

/// Whether the member `key` of the object at `at` is one of faultdrill's own labels, by which later
/// runs are aimed. A name is not, if it holds a path that the application chose.
fn is_label(at: &str, key: &str, object: &Map<String, Value>) -> bool {
    match (at, key) {
        ("/point", "name") => !object.contains_key("service"),
        ("/point", _) => key != "detail",
        ("/operation", "name") => !object.contains_key("fields"),
        _ => at.ends_with("/at") && key == "event",
    }
}

struct Masker<'a> {
    secrets: &'a Secrets,
    names: HashSet<String>,
}

impl Masker<'_> {
    fn mask<T: Serialize + DeserializeOwned>(&self, part: &mut T) {
        let mut json = serde_json::to_value(&*part).unwrap_or_default();
        let mut changes = Vec::new();
        self.gather(&json, "", &mut changes);
        if changes.is_empty() {
            return;
        }
        // A request may have thousands of messages, so first try all the changes in one step.
        let mut all_masked = json.clone();
        for (pointer, masked) in &changes {
            all_masked.pointer_mut(pointer).into_iter().for_each(|place| *place = masked.clone());
        }
        if let Ok(masked) = T::deserialize(all_masked) {
            *part = masked;
            return;
        }
        for (pointer, masked) in changes {
            let Some(place) = json.pointer_mut(&pointer) else { continue };
            let original = std::mem::replace(place, masked);
            match T::deserialize(&json) {
                Ok(masked) => *part = masked,
                // It was a word of the format, such as a status, which happens to spell a secret.
                Err(_) => json.pointer_mut(&pointer).into_iter().for_each(|place| *place = original.clone()),
            }
        }
    }

    /// The JSON Pointer and the new value of all that has to change.
    fn gather(&self, value: &Value, at: &str, changes: &mut Vec<(String, Value)>) {
        let is_users_data = at.starts_with("/operation/fields/")
            || (value.is_object() && ["/args", "/json"].iter().any(|key| at.ends_with(key)));
        match value {
            _ if is_users_data => {
                let masked = Some(self.mask_data(value)).filter(|masked| masked != value);
                changes.extend(masked.map(|masked| (at.to_owned(), masked)));
            }
            Value::String(text) if !self.names.contains(text) => {
                changes.extend(self.secrets.replaced(text).map(|masked| (at.to_owned(), masked.into())));
            }
            Value::Object(fields) => {
                for (key, field) in fields {
                    if !is_label(at, key, fields) {
                        self.gather(
                            field,
                            &format!("{at}/{}", key.replace('~', "~0").replace('/', "~1")),
                            changes,
                        );
                    }
                }
            }
            Value::Array(items) => {
                items
                    .iter()
                    .enumerate()
                    .for_each(|(index, item)| self.gather(item, &format!("{at}/{index}"), changes));
            }
            _ => {}
        }
    }

    /// In the user's own JSON, keys and numbers are masked too, as they are in the text of a body.
    fn mask_data(&self, value: &Value) -> Value {
        let masked = |text: &str| self.secrets.replaced(text);
        match value {
            Value::String(text) => masked(text).map_or_else(|| value.clone(), Value::from),
            Value::Number(number) => masked(&number.to_string()).map_or_else(|| value.clone(), Value::from),
            Value::Array(items) => items.iter().map(|item| self.mask_data(item)).collect(),
            Value::Object(fields) => fields
                .iter()
                .map(|(key, field)| (masked(key).unwrap_or_else(|| key.clone()), self.mask_data(field)))
                .collect(),
            other => other.clone(),
        }
    }
}
