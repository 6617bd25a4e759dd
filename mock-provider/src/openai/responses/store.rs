//! The responses, conversations and items at the provider, and how a response runs until it is stored.

use std::sync::Arc;

use boundary::{Ending, HttpReply};
use indexmap::IndexMap;
use scenarios::fault::Keeps;
use scenarios::history::{EntryKind, Seq, TurnStatus};
use scenarios::point::Point;
use serde::Serialize;

use super::cache::LaneCache;
use super::conversation::Conversations;
use super::item::{Item, ItemIndex};
use super::lineage::Lineage;
use super::object::failure;
use super::request::ResponseRequest;
use super::response::Response;
use super::sent::SentResponse;
use crate::context::Context;
use crate::openai::error::{ApiError, INVALID_REQUEST};
use crate::openai::failure::LOCKED;
use crate::openai::webhooks;
use crate::store::Recent;
use crate::turn::generation::{self, Failure, Generation};

#[derive(Default)]
pub(super) struct Store {
    /// The responses that wait for a watcher, for the harness or for an MCP server.
    running: IndexMap<String, Box<Response>>,
    finished: Recent<Finished>,
    pub cache: LaneCache,
    pub conversations: Conversations,
    pub items: ItemIndex,
}

enum Finished {
    Whole(Box<Response>),
    Sent(SentResponse),
}

#[derive(Serialize)]
struct WebhookData<'a> {
    id: &'a str,
}

fn not_found(id: &str) -> ApiError {
    ApiError::refused(404, format!("Response with id '{id}' not found."))
}

impl Store {
    pub fn is_empty(&self) -> bool {
        self.running.is_empty()
            && self.finished.is_empty()
            && self.cache.is_empty()
            && self.conversations.is_empty()
    }

    pub fn sent(&self, id: &str) -> Option<&SentResponse> {
        if let Some(Finished::Sent(sent)) = self.finished.get(id) { Some(sent) } else { None }
    }

    /// One that is not [`Self::sent`].
    pub fn get(&self, id: &str) -> Result<&Response, ApiError> {
        match (self.running.get(id), self.finished.get(id)) {
            (Some(response), _) | (_, Some(Finished::Whole(response))) => Ok(response),
            _ => Err(not_found(id)),
        }
    }

    pub fn get_mut(&mut self, id: &str) -> Result<&mut Response, ApiError> {
        match (self.running.get_mut(id), self.finished.get_mut(id)) {
            (Some(response), _) | (_, Some(Finished::Whole(response))) => Ok(response),
            _ => Err(not_found(id)),
        }
    }

    pub fn is_side(&self, id: &str) -> bool {
        self.sent(id).is_some_and(|sent| sent.side)
            || self.get(id).is_ok_and(|response| response.generation.cursor.side)
    }

    pub fn running(&self) -> impl Iterator<Item = &Response> {
        self.running.values().map(Box::as_ref)
    }

    pub fn delete(&mut self, id: &str, context: &mut Context<'_>) -> Result<(), ApiError> {
        if self.sent(id).is_some() {
            self.finished.shift_remove(id);
            return Ok(());
        }
        let Response { generation, session, .. } = self.get(id)?;
        if generation.mode.background {
            if session.is_some() && generation.ended.is_none() {
                let error = ApiError::invalid("response_id", "Cannot delete an in-flight response.");
                return Err(error.code(INVALID_REQUEST));
            }
            self.advance(id, |generation, _| generation.cancel(), context);
        }
        self.get_mut(id)?.store = false;
        self.finished.shift_remove(id);
        Ok(())
    }

    /// The items of the request's conversation or parent.
    pub fn inherited(&self, body: &ResponseRequest) -> Result<&[Arc<Item>], ApiError> {
        match (body.conversation(), body.previous_response_id.text()) {
            (Some(_), Some(_)) => {
                let message = "Mutually exclusive parameters. Ensure you are only providing one of: \
                               'previous_response_id' or 'conversation'.";
                Err(ApiError::refused(400, message).code("mutually_exclusive_parameters"))
            }
            (Some(id), None) => Ok(&self.conversations.get(id)?.items),
            (None, Some(id)) => {
                let cached = body.socket.and_then(|socket| self.cache.find(socket, id));
                let stored = || match self.finished.get(id)? {
                    Finished::Whole(parent) => Some(parent.lineage.items.as_slice()),
                    Finished::Sent(parent) => Some(parent.items.as_slice()),
                };
                cached.map(|parent| parent.items.as_slice()).or_else(stored).ok_or_else(|| {
                    ApiError::invalid(
                        "previous_response_id",
                        format!("Previous response with id '{id}' not found."),
                    )
                    .code("previous_response_not_found")
                })
            }
            (None, None) => Ok(&[]),
        }
    }

    pub fn lineage(&self, body: &ResponseRequest, context: &mut Context<'_>) -> Result<Lineage, ApiError> {
        Lineage::new(self.inherited(body)?, body, &self.items, context)
    }

    /// Lets a waiting response continue, after `change` has been made to it.
    pub fn advance(
        &mut self,
        id: &str,
        change: impl FnOnce(&mut Generation, &mut Context<'_>),
        context: &mut Context<'_>,
    ) {
        let Some(mut response) = self.running.shift_remove(id) else { return };
        change(&mut response.generation, context);
        let request = response.generation.request;
        if let Some(reply) = self.run(response, context) {
            context.replies.reply(request, reply);
        }
    }

    /// Runs the response as far as it can go. Returns the reply, if its request waits for the whole of it.
    pub fn run(&mut self, mut response: Box<Response>, context: &mut Context<'_>) -> Option<HttpReply> {
        if let Some(membership) = &response.conversation {
            let overtaken =
                self.conversations.get(&membership.id).is_ok_and(|now| now.turns != membership.turns);
            response.generation.forced_error = overtaken.then_some(LOCKED);
        }
        generation::run(&mut response.generation, &mut response.format, context);
        let Some(_) = response.generation.ended else {
            self.running.insert(response.generation.id().to_owned(), response);
            return None;
        };
        let keeps = response.generation.finish(context);
        let generation = &response.generation;
        context.replies.end_streams(&generation.cursor.streams, Ending::Clean);
        if let Some(status) = generation.ended.filter(|_| generation.mode.background) {
            let point = Point::webhook(format!("response.{status}"));
            webhooks::send(point, WebhookData { id: generation.id() }, generation.cursor.side, context);
        }
        let is_http_error =
            |failure: &Failure| failure.unlisted_server.is_some() || failure.code.as_deref() == Some(LOCKED);
        let reply = match &generation.failure {
            _ if generation.mode.streamed || generation.mode.background => None,
            Some(cause) if is_http_error(cause) => failure(generation).map(|error| error.reply()),
            _ => Some(response.first_reply(context)),
        };
        self.keep(response, keeps, reply.as_ref().filter(|reply| reply.status == 200), context);
        reply
    }

    /// `sent` is the whole response, if its request has been answered with that.
    fn keep(
        &mut self,
        mut response: Box<Response>,
        keeps: Keeps,
        sent: Option<&HttpReply>,
        context: &mut Context<'_>,
    ) {
        // A hosted agent stores the response of a dropped stream, as cancelled.
        let stores = response.store && (keeps != Keeps::Nothing || response.session.is_some());
        if stores || response.conversation.is_some() || response.socket.is_some() {
            response.add_output_to_lineage(context.model);
        }
        self.cache.add(&response, context.replies);
        let Response { generation, lineage, conversation, .. } = &*response;
        if let Some(membership) = conversation {
            if keeps == Keeps::Everything && generation.ended == Some(TurnStatus::Completed) {
                self.items.add(lineage.input());
                self.conversations.add_turn(&membership.id, lineage.input(), generation, context);
            } else {
                let (turn, conversation) = (generation.id().to_owned(), membership.id.clone());
                context.record(EntryKind::Uncommitted { turn, conversation });
            }
        }
        if stores {
            context.outbox.stored_bytes += size_of_val(lineage.items.as_slice());
            self.items.add(&lineage.items);
            let id = generation.id().to_owned();
            let finished = match sent {
                Some(reply) => Finished::Sent(SentResponse::new(response, reply)),
                None => Finished::Whole(response),
            };
            self.finished.insert(id, finished);
        }
    }

    pub fn disconnected(&mut self, request: Seq) {
        for Response { generation, .. } in self.running.values_mut().map(Box::as_mut) {
            generation.disconnected |= generation.request == request;
        }
    }

    pub fn forget(&mut self, context: &mut Context<'_>) {
        // A turn in the foreground belongs to its connection, and still has to answer it.
        for (_, response) in self.running.extract_if(.., |_, response| response.generation.mode.background) {
            context.replies.end_streams(&response.generation.cursor.streams, Ending::Clean);
        }
        self.conversations.forget(context);
        (self.finished, self.items, self.cache) = Default::default();
    }

    pub fn age(&mut self) {
        self.finished.age();
        self.conversations.age();
        self.items.age();
    }
}
