//! The Responses and Conversations APIs: their routes, and how each request is described and served.

pub(super) mod backend;
mod cache;
mod compaction;
mod conversation;
mod events;
mod input;
mod input_calls;
mod item;
mod lane_events;
mod lineage;
mod media;
pub(super) mod metadata;
mod object;
mod offered;
mod output;
mod reasoning;
mod request;
mod response;
mod sent;
mod sockets;
mod steering;
mod store;
mod summary;
mod tool_items;

use std::sync::Arc;

use boundary::{Description, DueFault, Exchange, Framing, Handled, HttpReply, HttpRequest};
use http::Extensions;
use parking_lot::Mutex;
use scenarios::fault::{SocketFault, StateFault};
use scenarios::history::Seq;
use scenarios::point::{Point, Role, Trait};
use serde::Serialize;

use super::deleted::Deleted;
use super::error::ApiError;
use super::failure::{LOCKED, turn_error};
use super::request::{AnyObject, BASE, checked_body, route, unchecked_body};
use crate::context::Context;
use crate::model::ContextItem;
use crate::protocol::{Protocol, Routed, Routes};
use crate::task::Wake;
use compaction::Compactions;
use conversation::{ConversationRoute as On, describe_append};
use input::Meaning;
use output::ItemStyle;
pub(crate) use request::Defaults;
use request::ResponseRequest;
pub(crate) use response::HostedSession;
use response::{Membership, Response, SYNCHRONOUS, not_cancellable, not_resumable};
use sockets::Sockets;
use store::Store;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Route {
    Create,
    Compact,
    InputTokens,
    Response(ResponseRoute),
    CreateConversation,
    Conversation(On),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ResponseRoute {
    Get,
    Delete,
    Cancel,
    InputItems,
}

pub(crate) const ROUTES: &Routes<Route> = &[
    ("POST", "responses", Route::Create),
    ("POST", "responses/compact", Route::Compact),
    ("POST", "responses/input_tokens", Route::InputTokens),
    ("GET", "responses/*", Route::Response(ResponseRoute::Get)),
    ("DELETE", "responses/*", Route::Response(ResponseRoute::Delete)),
    ("POST", "responses/*/cancel", Route::Response(ResponseRoute::Cancel)),
    ("GET", "responses/*/input_items", Route::Response(ResponseRoute::InputItems)),
    ("POST", "conversations", Route::CreateConversation),
    ("GET", "conversations/*", Route::Conversation(On::Get)),
    ("POST", "conversations/*", Route::Conversation(On::Update)),
    ("DELETE", "conversations/*", Route::Conversation(On::Delete)),
    ("POST", "conversations/*/items", Route::Conversation(On::Append)),
    ("GET", "conversations/*/items", Route::Conversation(On::Items)),
    ("GET", "conversations/*/items/*", Route::Conversation(On::Item)),
    ("DELETE", "conversations/*/items/*", Route::Conversation(On::DeleteItem)),
];

/// Another vendor's agent, whose turns run in sessions of its own and one at a time.
pub(crate) trait Host {
    fn session_for_turn(
        &mut self,
        conversation: Option<&str>,
        context: &mut Context<'_>,
    ) -> Result<HostedSession, ApiError>;

    /// How it words `error`, when another turn of the conversation is running.
    fn busy(&self, error: ApiError) -> ApiError;
}

#[derive(Serialize)]
#[serde(tag = "object", rename = "response.input_tokens")]
struct TokenCount {
    input_tokens: usize,
}

#[derive(Default)]
pub(crate) struct Responses {
    store: Store,
    compactions: Compactions,
    sockets: Sockets,
}

impl Protocol for Responses {
    fn describe(&self, request: &HttpRequest, context: &Context<'_>) -> Option<Description> {
        match route(ROUTES, request) {
            Some(routed) => Some(self.describe_routed(&routed, request, Defaults::default(), context)),
            None => self.describe_socket(request, context),
        }
    }

    fn handle(&mut self, exchange: &Exchange, context: &mut Context<'_>) -> Option<Handled> {
        let Some(routed) = route(ROUTES, &exchange.request) else {
            return self.handle_socket(exchange, context);
        };
        Some(self.serve(&routed, exchange, Defaults::default(), None, context).unwrap_or_else(Handled::from))
    }

    #[deny(clippy::wildcard_enum_match_arm)]
    fn apply_fault(
        &mut self,
        fault: StateFault,
        due: &DueFault,
        _: Option<&Exchange>,
        context: &mut Context<'_>,
    ) {
        match fault {
            // It fires when a background response is created.
            StateFault::Hurry => context.hurry = Some(due.clone()),
            StateFault::KeepBusy
            | StateFault::LateStart
            | StateFault::RecycleCompute
            | StateFault::ExpireSession
            | StateFault::ExpireContainer => {}
        }
    }

    fn apply_socket_fault(&mut self, fault: SocketFault, due: &DueFault, context: &mut Context<'_>) {
        if fault == SocketFault::Expire {
            self.sockets.expire_all(due, context);
        }
    }

    fn refuse_message(&mut self, message: &HttpRequest, error: &HttpReply, context: &mut Context<'_>) {
        self.refuse_on_socket(message, error, context);
    }

    fn describe_mark(&self, point: Point) -> Point {
        point.with(Trait::Stateful, !self.store.is_empty())
    }

    fn wake(&mut self, wake: &Wake, context: &mut Context<'_>) {
        self.store.advance(&wake.id, |generation, context| generation.wake(&wake.reason, context), context);
        self.advance_lanes(context);
    }

    fn disconnected(&mut self, request: Seq, _: &mut Context<'_>) {
        self.store.disconnected(request);
        self.close_socket(request);
    }

    fn forget(&mut self, context: &mut Context<'_>) {
        self.store.forget(context);
        self.compactions = Compactions::default();
    }

    fn age(&mut self, _: &mut Context<'_>) {
        self.store.age();
    }

    fn settle(&mut self, context: &mut Context<'_>) {
        for id in self.store.running().map(|response| response.generation.id().to_owned()).collect::<Vec<_>>()
        {
            self.store.advance(&id, |generation, _| generation.hold.release(), context);
        }
    }
}

impl Responses {
    /// The run's one instance. An application may reach the same responses at two vendors' addresses.
    pub fn shared(shared: &mut Extensions) -> Arc<Mutex<Self>> {
        shared.get_or_insert_default::<Arc<Mutex<Self>>>().clone()
    }

    pub fn describe_routed(
        &self,
        routed: &Routed<'_, Route>,
        request: &HttpRequest,
        defaults: Defaults,
        context: &Context<'_>,
    ) -> Description {
        let point = routed.point(BASE).with(Trait::Body, true);
        match routed.route {
            _ if !context.needs_points() => Description::new(point),
            Route::Create | Route::Compact | Route::InputTokens => {
                let body = unchecked_body::<ResponseRequest>(request).with(defaults);
                let description = match routed.route {
                    Route::Create => self.describe_creation(point, &body, context),
                    _ => Description::new(point),
                };
                let conversations = body.conversation().map(str::to_owned).into_iter().collect();
                Description {
                    conversations,
                    model: context.for_history(|| Some(body.model_request())),
                    ..description
                }
            }
            Route::Response(route) => Description {
                side: self.store.is_side(routed.ids[0]),
                cancels: route == ResponseRoute::Cancel,
                ..Description::new(point.with(Trait::Chained, route != ResponseRoute::Delete))
            },
            Route::CreateConversation => {
                describe_append(point.role(Role::Create), request, &self.store.items, context)
            }
            Route::Conversation(route) => {
                let description = match route {
                    On::Append => describe_append(point, request, &self.store.items, context),
                    On::Delete => Description::new(point.role(Role::Delete)),
                    _ => Description::new(point),
                };
                Description { conversations: vec![routed.ids[0].to_owned()], ..description }
            }
        }
    }

    /// By what the model would be given, as far as that can be told of a request that may be refused.
    fn describe_creation(&self, point: Point, body: &ResponseRequest, context: &Context<'_>) -> Description {
        let point = point
            .with(Trait::Detached, body.mode().background && !body.mode().streamed)
            .with(Trait::Appends, body.conversation().is_some())
            .with(Trait::Chained, body.is_chained());
        let inherited = self.store.inherited(body).into_iter().flatten().map(|item| item.meaning.clone());
        let message = body.input_text().map(|text| Meaning::Context(ContextItem::User(text.to_owned())));
        let own = body.input_items().map(|item| self.store.items.meaning(item, context.model));
        let meanings: Vec<Meaning> = inherited.chain(message).chain(own).collect();
        let mut input = body.model_input(&offered::loaded_tools(meanings.iter()), context.model);
        meanings.into_iter().for_each(|meaning| meaning.add_to(&mut input));
        input.describe(point, context.model)
    }

    pub fn serve(
        &mut self,
        routed: &Routed<'_, Route>,
        exchange: &Exchange,
        defaults: Defaults,
        host: Option<&mut dyn Host>,
        context: &mut Context<'_>,
    ) -> Result<Handled, ApiError> {
        let (request, Store { conversations, items, .. }) = (&exchange.request, &mut self.store);
        let body = || checked_body::<ResponseRequest>(request).map(|body| body.with(defaults));
        Ok(Handled::Now(match routed.route {
            Route::Create => return self.create(&body()?, exchange, host, context),
            Route::Response(route) => return self.serve_response(route, routed.ids[0], exchange, context),
            Route::Compact => {
                let body = body()?;
                body.model.required("model")?;
                let lineage = self.store.lineage(&body, context)?;
                self.compactions.compact(&body, &lineage, &mut self.store.items, context)
            }
            Route::InputTokens => HttpReply::json(
                200,
                &TokenCount { input_tokens: self.store.lineage(&body()?, context)?.tokens() },
            ),
            Route::CreateConversation => conversations.create(exchange, items, context)?,
            Route::Conversation(route) => {
                conversations.serve(route, &routed.ids, exchange, items, context)?
            }
        }))
    }

    fn create(
        &mut self,
        body: &ResponseRequest,
        exchange: &Exchange,
        host: Option<&mut dyn Host>,
        context: &mut Context<'_>,
    ) -> Result<Handled, ApiError> {
        body.check()?;
        let (threshold, conversation, mode) =
            (body.compaction_threshold()?, body.conversation(), body.mode());
        self.refuse_if_locked(conversation, host.as_deref())?;
        let lineage = self.store.lineage(body, context)?;
        lineage.check_approvals()?;
        reasoning::check_known(body, &self.store.items)?;
        reasoning::check_pairs(&lineage, &self.store.items)?;
        let style = ItemStyle::new(body, &lineage.loaded_tools());
        offered::check_namespaces(body, &style.namespaces, context)?;
        let mut input = lineage.model_input(body, context);
        offered::open_sandbox(body, &lineage, &mut input, context)?;
        let session = host.map(|host| host.session_for_turn(conversation, context)).transpose()?;
        self.compactions.check_whole(lineage.input(), context);
        let turns = |id| self.store.conversations.get(id).map_or(0, |conversation| conversation.turns);
        let membership = conversation.map(|id| Membership { id: id.to_owned(), turns: turns(id) });
        let mut response =
            Response::new(body, (lineage, input, style), threshold, (membership, session), exchange, context);
        if body.generate.is_false() && body.socket.is_some() {
            let generation = &mut response.generation;
            generation.planner.dictate(Vec::new(), &generation.cursor.id, context);
        }
        let queued = (mode.background && !mode.streamed).then(|| response.first_reply(context));
        if mode.background && !context.take_hurry() && !context.replies.is_open(exchange.seq) {
            let generation = &mut response.generation;
            generation.hold.hold_with_timeout(&generation.cursor.id, context);
        }
        Ok(match queued.or(self.store.run(response, context)) {
            Some(reply) => Handled::Now(reply),
            None if mode.streamed => Handled::Stream(200, Framing::Sse),
            None => Handled::Later,
        })
    }

    /// A background turn locks its conversation. Foreground turns race, and the first to end wins.
    /// A hosted agent takes one turn at a time, of either kind.
    fn refuse_if_locked(&self, conversation: Option<&str>, host: Option<&dyn Host>) -> Result<(), ApiError> {
        let locks =
            |id, other: &Response| other.is_in(id) && (host.is_some() || other.generation.mode.background);
        if !conversation.is_some_and(|id| self.store.running().any(|other| locks(id, other))) {
            return Ok(());
        }
        let error = turn_error(Some(LOCKED));
        Err(match host {
            Some(host) => host.busy(error),
            None => error,
        })
    }

    fn serve_response(
        &mut self,
        route: ResponseRoute,
        id: &str,
        exchange: &Exchange,
        context: &mut Context<'_>,
    ) -> Result<Handled, ApiError> {
        let (request, store) = (&exchange.request, &mut self.store);
        checked_body::<AnyObject>(request)?;
        let resumes = request.param("stream").is_some_and(|stream| stream == "true");
        Ok(Handled::Now(match (route, store.sent(id)) {
            (ResponseRoute::Get, Some(_)) if resumes => return Err(not_resumable()),
            (ResponseRoute::Get, Some(sent)) => sent.reply(),
            (ResponseRoute::Cancel, Some(_)) => return Err(not_cancellable(SYNCHRONOUS)),
            (ResponseRoute::InputItems, Some(sent)) => {
                item::page_reply(request, sent.given_items(), context)?
            }
            (ResponseRoute::Get, None) if resumes => {
                let handled = store.get_mut(id)?.resume(exchange, context)?;
                store.advance(id, |generation, _| generation.hold.release(), context);
                return Ok(handled);
            }
            (ResponseRoute::Get, None) => {
                store.advance(id, |generation, _| generation.note_read(), context);
                store.get(id)?.reply(context)
            }
            (ResponseRoute::Cancel, None) => {
                store.get(id)?.check_cancellable()?;
                store.advance(id, |generation, _| generation.cancel(), context);
                store.get(id)?.reply(context)
            }
            (ResponseRoute::Delete, _) => {
                store.delete(id, context).map(|()| Deleted::reply(id, "response.deleted"))?
            }
            (ResponseRoute::InputItems, None) => {
                item::page_reply(request, store.get(id)?.given_items(), context)?
            }
        }))
    }
}
