//! OpenAI's Responses and Conversations APIs: routes, labels and the state behind them.

mod compaction;
mod context;
mod conversations;
mod events;
mod item;
mod mcp;
mod response;

use std::sync::Arc;

use indexmap::IndexMap;
use scenarios::history::{Change, EntryKind, Seq};
use scenarios::point::{Role, Trait};
use serde_json::{Value, json};

use crate::generation::Generation;
use crate::http_message::{Answer, Exchange, Incoming, Refusal};
use crate::paging;
use crate::protocol::{Handled, Label, Protocol, find_route, route_point};
use crate::recent::{KEPT, Recent};
use crate::refusals::{check_request, refusal};
use crate::stage::{Ending, Stage, Wake};
use conversations::{Conversation, Route as On};
use item::Item;
use response::Response;

#[derive(Clone, Copy, PartialEq)]
enum Route {
    Create,
    Compact,
    InputTokens,
    Get,
    Delete,
    Cancel,
    InputItems,
    CreateConversation,
    Conversation(On),
}

const ROUTES: &[(&str, &str, Route)] = &[
    ("POST", "responses", Route::Create),
    ("POST", "responses/compact", Route::Compact),
    ("POST", "responses/input_tokens", Route::InputTokens),
    ("GET", "responses/*", Route::Get),
    ("DELETE", "responses/*", Route::Delete),
    ("POST", "responses/*/cancel", Route::Cancel),
    ("GET", "responses/*/input_items", Route::InputItems),
    ("POST", "conversations", Route::CreateConversation),
    ("GET", "conversations/*", Route::Conversation(On::Get)),
    ("POST", "conversations/*", Route::Conversation(On::Update)),
    ("DELETE", "conversations/*", Route::Conversation(On::Delete)),
    ("POST", "conversations/*/items", Route::Conversation(On::Append)),
    ("GET", "conversations/*/items", Route::Conversation(On::Items)),
    ("GET", "conversations/*/items/*", Route::Conversation(On::Item)),
    ("DELETE", "conversations/*/items/*", Route::Conversation(On::DeleteItem)),
];

const ITEMS_KEPT: usize = 4 * KEPT;

#[derive(Default)]
pub(crate) struct Responses {
    /// The responses that wait for a watcher or for the harness.
    running: IndexMap<String, Box<Response>>,
    stored: Recent<Box<Response>>,
    conversations: Recent<Conversation>,
    /// What an `item_reference` can name.
    items: Recent<Arc<Item>, ITEMS_KEPT>,
    /// The ids of the messages that `/responses/compact` has returned.
    retained: Recent<()>,
}

impl Protocol for Responses {
    fn label(&self, path: &[&str], request: &Incoming, stage: &Stage) -> Option<Label> {
        let (route, template, ids) = find_route(ROUTES, request, path)?;
        let (point, body) = (route_point(request, template).with(Trait::Body, true), request.json());
        Some(match route {
            Route::Create if !stage.heeds_points() => Label::new(point),
            Route::Create => {
                let point = point
                    .with(Trait::Detached, body["background"] == true && body["stream"] != true)
                    .with(Trait::Appends, context::conversation_of(body).is_some())
                    .with(Trait::Chained, context::is_chained(body));
                self.preview(body, &stage.model).label(point, &stage.model)
            }
            Route::Get | Route::Delete | Route::Cancel | Route::InputItems => {
                let side = self.response(ids[0]).is_ok_and(|response| response.generation.side);
                Label { side, ..Label::new(point.with(Trait::Chained, route != Route::Delete)) }
            }
            Route::CreateConversation => {
                Label::new(self.label_items(point.role(Role::Create), body, &stage.model))
            }
            Route::Conversation(On::Append) => Label::new(self.label_items(point, body, &stage.model)),
            Route::Conversation(On::Delete) => Label::new(point.role(Role::Delete)),
            Route::Compact | Route::InputTokens | Route::Conversation(_) => Label::new(point),
        })
    }

    fn handle(
        &mut self,
        path: &[&str],
        exchange: &Exchange,
        stage: &mut Stage,
    ) -> Option<Result<Handled, Refusal>> {
        let (route, _, ids) = find_route(ROUTES, &exchange.request, path)?;
        Some(check_request(&exchange.request).and_then(|()| self.serve(route, &ids, exchange, stage)))
    }

    fn wake(&mut self, wake: &Wake, stage: &mut Stage) {
        if let Some(response) = self.running.get_mut(wake.id()) {
            response.generation.wake(wake, stage);
            self.advance(wake.id(), |_| {}, stage);
        }
    }

    fn disconnected(&mut self, request: Seq, _stage: &mut Stage) {
        let generations = self.running.values_mut().map(|response| &mut response.generation);
        generations.filter(|generation| generation.request == request).for_each(Generation::hang_up);
    }

    fn is_stateful(&self) -> bool {
        !(self.running.is_empty() && self.stored.is_empty() && self.conversations.is_empty())
    }

    fn forget(&mut self, stage: &mut Stage) {
        let Self { running, conversations, .. } = std::mem::take(self);
        for (id, response) in running {
            // A turn in the foreground lives in its connection, and still has to answer it.
            match response.generation.delivery.background {
                true => stage.end_streams(&response.generation.streams, Ending::Clean),
                false => drop(self.running.insert(id, response)),
            }
        }
        for id in conversations.keys().cloned() {
            stage.record(EntryKind::Conversation { id, change: Change::Forgotten, request: None });
        }
    }

    fn age(&mut self, _stage: &mut Stage) {
        self.stored.age();
        self.conversations.age();
        self.items.age();
    }

    fn settle(&mut self, stage: &mut Stage) {
        for id in self.running.keys().cloned().collect::<Vec<_>>() {
            self.advance(&id, |generation| generation.curtain.raise(), stage);
        }
    }
}

impl Responses {
    fn serve(
        &mut self,
        route: Route,
        ids: &[&str],
        exchange: &Exchange,
        stage: &mut Stage,
    ) -> Result<Handled, Refusal> {
        let request = &exchange.request;
        let body = match route {
            Route::Create => return self.create(exchange, stage),
            Route::Get if request.param("stream").is_some_and(|stream| stream == "true") => {
                let handled = self.response_mut(ids[0])?.resume(exchange, stage)?;
                self.advance(ids[0], |generation| generation.curtain.raise(), stage);
                return Ok(handled);
            }
            Route::Get => {
                let look = |generation: &mut Generation| {
                    generation.looked_at = true;
                    generation.curtain.polled(request.path());
                };
                self.advance(ids[0], look, stage);
                return Ok(Handled::Now(json_reply(self.response(ids[0])?.json())));
            }
            Route::Cancel => {
                if !self.response(ids[0])?.generation.delivery.background {
                    return Err(refusal(400, None, None, "Cannot cancel a synchronous response."));
                }
                self.advance(ids[0], Generation::cancel, stage);
                return Ok(Handled::Now(json_reply(self.response(ids[0])?.json())));
            }
            Route::Delete => self.delete(ids[0], stage)?,
            Route::InputItems => {
                let response = self.response(ids[0])?;
                page(request, &response.lineage[..response.given])?
            }
            Route::Compact => self.compact(request, stage)?,
            Route::InputTokens => {
                let tokens = self.context(request.json(), stage)?.tokens();
                json!({"object": "response.input_tokens", "input_tokens": tokens})
            }
            Route::CreateConversation => self.create_conversation(exchange, stage)?,
            Route::Conversation(route) => self.serve_conversation(route, ids, exchange, stage)?,
        };
        Ok(Handled::Now(Answer::json(200, &body)))
    }

    fn response(&self, id: &str) -> Result<&Response, Refusal> {
        self.running.get(id).or(self.stored.get(id)).map(Box::as_ref).ok_or_else(|| not_found(id))
    }

    fn response_mut(&mut self, id: &str) -> Result<&mut Response, Refusal> {
        self.running.get_mut(id).or(self.stored.get_mut(id)).map(Box::as_mut).ok_or_else(|| not_found(id))
    }

    fn delete(&mut self, id: &str, stage: &mut Stage) -> Result<Value, Refusal> {
        if self.response(id)?.generation.delivery.background {
            self.advance(id, Generation::cancel, stage);
        }
        self.response_mut(id)?.store = false;
        self.stored.shift_remove(id);
        Ok(json!({"id": id, "object": "response.deleted", "deleted": true}))
    }

    /// Lets later requests refer to `items` by id.
    fn remember<'a>(&mut self, items: impl IntoIterator<Item = &'a Arc<Item>>) {
        for item in items {
            if !self.items.contains_key(&item.id) {
                self.items.insert(item.id.clone(), item.clone());
            }
        }
    }
}

fn not_found(id: &str) -> Refusal {
    refusal(404, None, None, &format!("Response with id '{id}' not found."))
}

fn json_reply(body: String) -> Answer {
    Answer::bytes(200, "application/json", body)
}

/// One page of `items`. Only those on it are read into values.
fn page(request: &Incoming, items: &[Arc<Item>]) -> Result<Value, Refusal> {
    let stubs = items.iter().enumerate().map(|(place, item)| json!({"id": item.id, "place": place}));
    let unknown = |id: &str| refusal(404, None, Some("after"), &format!("No item found with id '{id}'"));
    let mut page = paging::strict_page(request, stubs.collect(), unknown)?;
    for stub in page["data"].as_array_mut().into_iter().flatten() {
        *stub = items[stub["place"].as_u64().unwrap_or_default() as usize].value();
    }
    Ok(page)
}
