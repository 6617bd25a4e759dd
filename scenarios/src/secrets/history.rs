//! Masking a history so that it is judged as it would have been.
//!
//! A secret gets the same mask in the script as in the entries, so what matched still matches.
//! A claim is read by a pattern, which a mask could defeat, so that reading is kept beside the output.

use std::collections::HashSet;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Secrets;
use crate::claim::Reading;
use crate::history::{Entry, EntryKind, Header, History, Payload};

/// Where a streamed piece of the model's text or of a call's arguments stands in an event.
const PIECES: [&str; 3] =
    ["/delta", "/choices/0/delta/content", "/choices/0/delta/tool_calls/0/function/arguments"];

impl Secrets {
    pub fn masked(&self, mut history: History) -> History {
        let mut saved = Vec::new();
        history.write(&mut saved).ok();
        let saved = String::from_utf8(saved).unwrap_or_default();
        self.learn_from_text(&saved);
        if !self.may_be_in(&saved) {
            return history;
        }
        let readings: Vec<Option<Reading>> =
            history.entries.iter().map(|entry| self.reading(&history.header, entry)).collect();
        if self.may_be_in(&serde_json::to_string(&history.header.script).unwrap_or_default()) {
            self.mask_streamed_text(&mut history.entries);
        }
        let masker = Masker { secrets: self, names: names(&history.header) };
        masker.mask(&mut history.header);
        for (entry, before) in history.entries.iter_mut().zip(readings) {
            masker.mask(&mut entry.what);
            let is_changed = self.reading(&history.header, entry) != before;
            if let (EntryKind::Outcome { evidence, .. }, true) = (&mut entry.what, is_changed) {
                evidence.before_masking = before;
            }
        }
        history
    }

    fn may_be_in(&self, saved: &str) -> bool {
        let start = |form: &String| saved.contains(&form[..form.ceil_char_boundary(super::TELLING_START)]);
        self.known().iter().any(|secret| secret.forms.iter().any(start))
    }

    /// What an outcome claims, and which of the script's texts it shows, in their masked form.
    fn reading(&self, header: &Header, entry: &Entry) -> Option<Reading> {
        let EntryKind::Outcome { evidence, values, .. } = &entry.what else { return None };
        let shown = texts(header).filter(|text| evidence.shows(text));
        Some(Reading {
            claim: header.config.app.claims.read(evidence, values),
            shown: shown.map(|text| self.replaced(text).unwrap_or_else(|| text.clone())).collect(),
        })
    }

    /// The model streams its text in pieces, and a secret in it may span several.
    fn mask_streamed_text(&self, entries: &mut [Entry]) {
        let (mut pieces, mut whole) = (Vec::new(), String::new());
        for entry in entries {
            let EntryKind::Event { data, .. } = &mut entry.what else { continue };
            let json: Value = serde_json::from_str(data).unwrap_or_default();
            let Some((pointer, text)) = PIECES.iter().find_map(|at| Some((at, json.pointer(at)?.as_str()?)))
            else {
                continue;
            };
            let place = whole.len()..whole.len() + text.len();
            whole += text;
            pieces.push((data, json, pointer, place));
        }
        let found = self.find(&whole);
        for (data, mut json, pointer, place) in pieces {
            let (mut text, mut copied) = (String::new(), place.start);
            for (secret, mask) in
                found.iter().filter(|(secret, _)| secret.start < place.end && place.start < secret.end)
            {
                if secret.start >= place.start {
                    text.extend([&whole[copied..secret.start], mask]);
                }
                copied = secret.end.min(place.end);
            }
            if let Some(piece) = json.pointer_mut(pointer).filter(|_| copied > place.start) {
                *piece = (text + &whole[copied..place.end]).into();
                *data = Payload::new(json.to_string().as_bytes());
            }
        }
    }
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
    let tables = config.tasks.keys().chain(config.services.keys()).chain(config.users.keys());
    let effects = header.script.effects().map(|expected| expected.id);
    tables.chain(of_tasks).chain([&header.scenario]).cloned().chain(effects).collect()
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
        match value {
            Value::String(text) if !self.names.contains(text) => {
                changes.extend(self.secrets.replaced(text).map(|masked| (at.to_owned(), masked.into())));
            }
            Value::Object(_) if ["/args", "/json"].iter().any(|key| at.ends_with(key)) => {
                changes.extend(
                    Some(self.mask_data(value))
                        .filter(|masked| masked != value)
                        .map(|masked| (at.to_owned(), masked)),
                );
            }
            Value::Object(fields) => {
                for (key, field) in fields {
                    // Later runs are aimed by a point's labels, and only a service's path comes from outside.
                    let is_outside = key == "detail" || (key == "name" && fields.contains_key("service"));
                    if (at != "/point" || is_outside) && !(at.ends_with("/at") && key == "event") {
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
