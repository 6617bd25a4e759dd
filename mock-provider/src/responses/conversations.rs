//! Conversations: lists of items that responses and the application both append to.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use scenarios::history::{Change, EntryKind, Message, Purpose, Seq};
use scenarios::point::{Point, Trait};
use serde_json::{Value, json};

use super::item::{Item, Meaning};
use super::{Responses, page};
use crate::generation::{Generation, label_input, record_result};
use crate::http_message::{Exchange, Refusal};
use crate::model::{Model, Said};
use crate::paging;
use crate::refusals::{expect, missing, refusal};
use crate::stage::Stage;

const MOST_ITEMS_AT_ONCE: usize = 20;
const MOST_METADATA_PAIRS: usize = 16;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Route {
    Get,
    Update,
    Delete,
    Append,
    Items,
    Item,
    DeleteItem,
}

pub(super) struct Conversation {
    id: String,
    created_at: u64,
    metadata: Value,
    pub items: Vec<Arc<Item>>,
    /// How many turns it has taken in.
    pub turns: usize,
    /// The history's entry for each item that holds a task's message.
    messages: HashMap<String, Seq>,
}

impl Conversation {
    fn json(&self) -> Value {
        json!({"id": self.id, "object": "conversation", "created_at": self.created_at, "metadata": self.metadata})
    }

    fn position(&self, id: &str) -> Result<usize, Refusal> {
        let missing = || refusal(404, None, None, &format!("Item with id '{id}' not found in conversation."));
        self.items.iter().position(|item| item.id == id).ok_or_else(missing)
    }

    /// `request` is absent for a side request, whose messages count in no check.
    fn append(&mut self, items: &[Arc<Item>], request: Option<Seq>, turn: Option<&str>, stage: &mut Stage) {
        for item in items {
            if let (Some(Said::User(text)), Some(request)) = (item.said(), request)
                && let Some((task, Purpose::Task)) = stage.model.recognise(text).pop()
            {
                let (conversation, turn) = (self.id.clone(), turn.map(str::to_owned));
                let message = Message { conversation, turn, request, task: task.to_owned() };
                self.messages.insert(item.id.clone(), stage.record(EntryKind::Message(message)));
            }
            self.items.push(item.clone());
        }
    }
}

fn not_found(id: &str) -> Refusal {
    refusal(404, None, None, &format!("Conversation with id '{id}' not found."))
}

fn too_long(param: &str, most: usize) -> Refusal {
    let message = format!("Invalid '{param}': too long. Expected at most {most} entries.");
    refusal(400, Some("array_above_max_length"), Some(param), &message)
}

fn metadata(body: &Value) -> Result<Value, Refusal> {
    let is_flat = |value: &Value| value.as_object().is_some_and(|pairs| pairs.values().all(Value::is_string));
    expect(body, &["metadata"], is_flat, "an object of strings")?;
    match body["metadata"].as_object().cloned().unwrap_or_default() {
        pairs if pairs.len() > MOST_METADATA_PAIRS => Err(too_long("metadata", MOST_METADATA_PAIRS)),
        pairs => Ok(pairs.into()),
    }
}

impl Responses {
    pub(super) fn conversation(&self, id: &str) -> Result<&Conversation, Refusal> {
        self.conversations.get(id).ok_or_else(|| not_found(id))
    }

    fn conversation_mut(&mut self, id: &str) -> Result<&mut Conversation, Refusal> {
        self.conversations.get_mut(id).ok_or_else(|| not_found(id))
    }

    /// Labels a request that appends the `items` in `body`.
    pub(super) fn label_items(&self, point: Point, body: &Value, model: &Model) -> Point {
        let given = body["items"].as_array().into_iter().flatten();
        let meanings: Vec<Meaning> = given.map(|item| self.meaning(item, model)).collect();
        let asks = meanings.iter().any(|meaning| matches!(meaning, Meaning::Said(Said::User(_))));
        let answered = meanings.iter().filter_map(|meaning| match meaning {
            Meaning::Said(Said::Result { id, .. }) => Some(id.as_str()),
            _ => None,
        });
        label_input(point, asks, answered, model).with(Trait::Appends, true)
    }

    pub(super) fn create_conversation(
        &mut self,
        exchange: &Exchange,
        stage: &mut Stage,
    ) -> Result<Value, Refusal> {
        let body = exchange.request.json();
        let (metadata, items) = (metadata(body)?, self.new_items(body, &[], stage)?);
        let id = stage.ids.mint("conv_", 48);
        stage.record(EntryKind::Conversation {
            id: id.clone(),
            change: Change::Created,
            request: Some(exchange.seq),
        });
        let mut conversation = Conversation {
            id: id.clone(),
            created_at: stage.unix_time(),
            metadata,
            items: Vec::new(),
            turns: 0,
            messages: HashMap::new(),
        };
        conversation.append(&items, Some(exchange.seq), None, stage);
        let json = conversation.json();
        self.remember(&items);
        self.conversations.insert(id, conversation);
        Ok(json)
    }

    pub(super) fn serve_conversation(
        &mut self,
        route: Route,
        ids: &[&str],
        exchange: &Exchange,
        stage: &mut Stage,
    ) -> Result<Value, Refusal> {
        let (id, body) = (ids[0], exchange.request.json());
        let conversation = self.conversation_mut(id)?;
        match route {
            Route::Get => {}
            Route::Update => conversation.metadata = metadata(body)?,
            Route::Items => return page(&exchange.request, &conversation.items),
            Route::Item => return Ok(conversation.items[conversation.position(ids[1])?].value()),
            Route::DeleteItem => {
                conversation.items.remove(conversation.position(ids[1])?);
                if let Some(message) = conversation.messages.remove(ids[1]) {
                    stage.record(EntryKind::Retracted { message });
                }
            }
            Route::Append => return self.append(id, exchange, stage),
            Route::Delete => {
                self.conversations.shift_remove(id);
                let (change, request) = (Change::Deleted, Some(exchange.seq));
                stage.record(EntryKind::Conversation { id: id.to_owned(), change, request });
                return Ok(json!({"id": id, "object": "conversation.deleted", "deleted": true}));
            }
        }
        Ok(conversation.json())
    }

    fn append(&mut self, id: &str, exchange: &Exchange, stage: &mut Stage) -> Result<Value, Refusal> {
        let body = exchange.request.json();
        body.get("items").ok_or_else(|| missing("items"))?;
        let items = self.new_items(body, &self.conversation(id)?.items, stage)?;
        for item in &items {
            if let Some(call) = item.answers().filter(|call| stage.model.calls.contains_key(*call)) {
                record_result(item.output(), call.to_owned(), stage);
            }
        }
        self.remember(&items);
        self.conversation_mut(id)?.append(&items, Some(exchange.seq), None, stage);
        Ok(paging::list(items.iter().map(|item| item.value()).collect(), false))
    }

    /// The `items` in `body`, none of which may be among those `present`.
    fn new_items(
        &self,
        body: &Value,
        present: &[Arc<Item>],
        stage: &mut Stage,
    ) -> Result<Vec<Arc<Item>>, Refusal> {
        expect(body, &["items"], Value::is_array, "an array")?;
        let given = body["items"].as_array().map_or(&[][..], Vec::as_slice);
        if given.len() > MOST_ITEMS_AT_ONCE {
            return Err(too_long("items", MOST_ITEMS_AT_ONCE));
        }
        let items = self.parse_items(given, "items", stage)?;
        let mut ids: HashSet<&String> = present.iter().map(|item| &item.id).collect();
        if !items.iter().all(|item| ids.insert(&item.id)) {
            let code = Some("item_already_in_conversation");
            return Err(refusal(400, code, Some("items"), "Item already in conversation"));
        }
        // An item that is known by its id keeps the content that it had.
        Ok(items.into_iter().map(|item| self.items.get(&item.id).cloned().unwrap_or(item)).collect())
    }

    /// Appends the input and the output of a turn that has completed.
    pub(super) fn take_in_turn(
        &mut self,
        id: &str,
        items: &[Arc<Item>],
        turn: &Generation,
        stage: &mut Stage,
    ) {
        self.remember(items);
        let Some(conversation) = self.conversations.get_mut(id) else { return };
        conversation.turns += 1;
        // The application may have appended one of them while the turn ran.
        let is_new = |item: &&Arc<Item>| conversation.items.iter().all(|present| present.id != item.id);
        let items: Vec<_> = items.iter().filter(is_new).cloned().collect();
        conversation.append(&items, (!turn.side).then_some(turn.request), Some(&turn.id), stage);
    }
}
