//! The built-in system of record: save a JSON record, list records by field, read one by id.

use std::collections::HashMap;

use boundary::{Backend, BackendError, HttpReply, HttpRequest, Runtime};
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use scenarios::history::{EntryKind, Notice};
use scenarios::script::plain;
use serde_json::{Value, json};

use super::listing;

/// No drill comes near these; they bound a store that `serve` keeps under load.
const MAX_RECORDS: usize = 5000;
const MAX_BYTES: usize = 32 * 1024 * 1024;

#[derive(Default)]
struct Records {
    /// By the path that they were posted to, each with its number.
    collections: HashMap<String, Vec<(usize, Value)>>,
    /// The record that each path and idempotency key has made.
    by_key: HashMap<(String, String), (usize, Value)>,
    saved: usize,
    /// Records expire in two generations: the number of the last old one, and the size of the young ones.
    last_old: usize,
    young_bytes: usize,
}

pub struct RecordStore {
    name: String,
    idempotency: Option<String>,
    records: Mutex<Records>,
    runtime: Runtime,
}

impl RecordStore {
    pub fn new(name: String, idempotency: Option<String>, runtime: Runtime) -> Self {
        Self { name, idempotency, records: Mutex::default(), runtime }
    }
}

impl Backend for RecordStore {
    fn name(&self) -> &str {
        &self.name
    }

    fn idempotency(&self) -> Option<&str> {
        self.idempotency.as_deref()
    }

    fn apply<'a>(&'a self, request: &'a HttpRequest) -> BoxFuture<'a, Result<HttpReply, BackendError>> {
        let mut records = self.records.lock();
        let key = self.idempotency().and_then(|place| request.idempotency_key(place));
        let answer = match request.method.as_str() {
            "POST" => records.save(request, key),
            "GET" => records.read(request, |parameter| {
                let text = format!(
                    "service `{}` ignored the parameter `{parameter}`, since no record has such a field",
                    self.name
                );
                self.runtime.record(EntryKind::Notice { about: Notice::Mishap, text });
            }),
            method => refuse(
                405,
                &format!("the record store has no {method}; give the service an `upstream` or a `start`"),
            ),
        };
        Box::pin(std::future::ready(Ok(answer)))
    }
}

impl Records {
    fn save(&mut self, request: &HttpRequest, key: Option<String>) -> HttpReply {
        let collection = request.segments().join("/");
        let key = key.map(|key| (collection.clone(), key));
        if let Some((_, record)) = key.as_ref().and_then(|key| self.by_key.get(key)) {
            return HttpReply::json(201, record);
        }
        let Some(mut record) = fields(request) else {
            return refuse(400, "the body is neither a JSON object nor a form");
        };
        self.make_room(request.body.len());
        self.saved += 1;
        if record.get("id").is_none() {
            record["id"] = format!("rec_{}", self.saved).into();
        }
        self.by_key.extend(key.map(|key| (key, (self.saved, record.clone()))));
        self.collections.entry(collection).or_default().push((self.saved, record.clone()));
        HttpReply::json(201, &record)
    }

    /// Drops the older generation once the younger is full.
    fn make_room(&mut self, bytes: usize) {
        if self.saved - self.last_old >= MAX_RECORDS || self.young_bytes >= MAX_BYTES {
            let expired = std::mem::replace(&mut self.last_old, self.saved);
            self.by_key.retain(|_, (number, _)| *number > expired);
            self.collections.retain(|_, records| {
                records.retain(|(number, _)| *number > expired);
                !records.is_empty()
            });
            self.young_bytes = 0;
        }
        self.young_bytes += bytes;
    }

    fn read(&self, request: &HttpRequest, mut on_ignored: impl FnMut(&str)) -> HttpReply {
        let segments = request.segments();
        let in_collection = |path: &[&str]| {
            self.collections.get(&path.join("/")).map(|records| records.iter().map(|(_, record)| record))
        };
        // In a path that nothing was posted to, a last part with a digit is an id: /orders/7.
        let names_id = |part: &&str| part.contains(|c: char| c.is_ascii_digit());
        if let Some((id, parent)) = segments.split_last().filter(|(_, parent)| !parent.is_empty())
            && in_collection(&segments).is_none()
            && (in_collection(parent).is_some() || names_id(id))
        {
            let record =
                in_collection(parent).into_iter().flatten().find(|record| plain(&record["id"]) == *id);
            return record.map_or_else(
                || refuse(404, &format!("there is no record {id}")),
                |record| HttpReply::json(200, record),
            );
        }
        let listing =
            listing::list(in_collection(&segments).into_iter().flatten().collect(), request.query());
        listing.ignored.iter().for_each(|name| on_ignored(name));
        let next_cursor = listing.records.last().filter(|_| listing.has_more).map(|last| &last["id"]);
        HttpReply::json(
            200,
            &json!({"data": listing.records, "has_more": listing.has_more, "next_cursor": next_cursor}),
        )
    }
}

fn fields(request: &HttpRequest) -> Option<Value> {
    let is_form = request
        .header("content-type")
        .is_some_and(|kind| kind.starts_with("application/x-www-form-urlencoded"));
    match request.json() {
        Value::Object(_) => Some(request.json().clone()),
        _ if is_form && request.body.contains(&b'=') => {
            Some(url::form_urlencoded::parse(&request.body).into_owned().collect())
        }
        _ => None,
    }
}

fn refuse(status: u16, message: &str) -> HttpReply {
    HttpReply::json(status, &json!({"error": message}))
}
