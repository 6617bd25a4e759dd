//! The built-in system of record: save a JSON record, list records by field, read one by id.

use std::collections::HashMap;

use boundary::{Backend, BackendError, HttpReply, HttpRequest, ReplyError, Runtime, plain_error_reply};
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use scenarios::history::{EntryKind, Notice};
use scenarios::script::plain;
use serde_json::{Map, Value, json};

use super::{Start, form, listing};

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

pub(super) struct RecordStore {
    name: String,
    idempotency: Option<String>,
    /// Added to each record, where it has no such field.
    reply: Map<String, Value>,
    records: Mutex<Records>,
    runtime: Runtime,
}

impl RecordStore {
    pub fn new(start: &Start<'_>) -> Self {
        let reply =
            start.service.reply.iter().map(|(name, value)| (name.clone(), start.values.fill_json(value)));
        Self {
            name: start.name.to_owned(),
            idempotency: start.service.idempotency.clone(),
            reply: reply.collect(),
            records: Mutex::default(),
            runtime: start.provider.runtime().clone(),
        }
    }

    /// Whether something has been posted to the path with these segments.
    pub fn has_collection(&self, segments: &[&str]) -> bool {
        self.records.lock().collections.contains_key(&segments.join("/"))
    }

    pub fn save(&self, collection: &str, request: &HttpRequest) -> HttpReply {
        self.records.lock().save(collection, request, self.key(request), &self.reply)
    }
}

impl Backend for RecordStore {
    fn name(&self) -> &str {
        &self.name
    }

    fn idempotency(&self) -> Option<&str> {
        self.idempotency.as_deref()
    }

    fn key(&self, request: &HttpRequest) -> Option<String> {
        // Stripe's SDKs retry on their own, under a key that the application never sees.
        let usual = form::is_from_stripe_sdk(request).then_some("Idempotency-Key");
        request.idempotency_key(self.idempotency().or(usual)?)
    }

    fn apply<'a>(&'a self, request: &'a HttpRequest) -> BoxFuture<'a, Result<HttpReply, BackendError>> {
        let answer = match request.method.as_str() {
            "POST" => self.save(&request.segments().join("/"), request),
            "GET" => self.records.lock().read(request, |parameter| {
                let text = format!(
                    "service `{}` ignored the parameter `{parameter}`, since no record has such a field",
                    self.name
                );
                self.runtime.record(EntryKind::Notice { about: Notice::Mishap, text });
            }),
            method => refuse(
                request,
                405,
                &format!("the record store has no {method}; give the service an `upstream` or a `start`"),
            ),
        };
        Box::pin(std::future::ready(Ok(answer)))
    }
}

impl Records {
    fn save(
        &mut self,
        collection: &str,
        request: &HttpRequest,
        key: Option<String>,
        reply: &Map<String, Value>,
    ) -> HttpReply {
        let key = key.map(|key| (collection.to_owned(), key));
        if let Some((_, record)) = key.as_ref().and_then(|key| self.by_key.get(key)) {
            return HttpReply::json(201, record);
        }
        let Some(mut record) = fields(request) else {
            return refuse(request, 400, "the body is neither a JSON object nor a form");
        };
        self.make_room(request.body.len());
        self.saved += 1;
        for (name, value) in reply {
            record.entry(name).or_insert_with(|| value.clone());
        }
        record.entry("id").or_insert_with(|| format!("rec_{}", self.saved).into());
        let record = Value::Object(record);
        self.by_key.extend(key.map(|key| (key, (self.saved, record.clone()))));
        self.collections.entry(collection.to_owned()).or_default().push((self.saved, record.clone()));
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
                || refuse(request, 404, &format!("there is no record {id}")),
                |record| HttpReply::json(200, record),
            );
        }
        let listing =
            listing::list(in_collection(&segments).into_iter().flatten().collect(), request.query());
        listing.ignored.iter().for_each(|name| on_ignored(name));
        let next_cursor = listing.records.last().filter(|_| listing.has_more).map(|last| &last["id"]);
        let mut page =
            json!({"data": listing.records, "has_more": listing.has_more, "next_cursor": next_cursor});
        if form::is_from_stripe_sdk(request) {
            (page["object"], page["url"]) = ("list".into(), request.path().into());
        }
        HttpReply::json(200, &page)
    }
}

fn fields(request: &HttpRequest) -> Option<Map<String, Value>> {
    let is_form = request
        .header("content-type")
        .is_some_and(|kind| kind.starts_with("application/x-www-form-urlencoded"));
    match request.json() {
        Value::Object(fields) => Some(fields.clone()),
        _ if is_form && request.body.contains(&b'=') => Some(form::fields(request)),
        _ => None,
    }
}

pub(super) fn refuse(request: &HttpRequest, status: u16, message: &str) -> HttpReply {
    if !form::is_from_stripe_sdk(request) {
        return HttpReply::json(status, &json!({"error": message}));
    }
    let code = if status == 404 { "resource_missing" } else { "invalid_request_error" };
    plain_error_reply(&ReplyError::Refused { status, code, message })
}
