//! One response: its generation, and the items that it was given.

use std::sync::Arc;

use boundary::{Ending, Exchange, Framing, Handled, HttpReply};
use scenarios::history::{Seq, TurnStatus};
use scenarios::point::{Point, Trait};

use super::compaction::compaction_item;
use super::events::ResponseFormat;
use super::item::Item;
use super::lineage::Lineage;
use super::object::ObjectWriter;
use super::output::ItemStyle;
use super::request::ResponseRequest;
use super::summary::Summary;
use crate::context::Context;
use crate::model::Model;
use crate::openai::error::ApiError;
use crate::openai::ids::item_id;
use crate::turn::generation::{Generation, ItemStatus, ModelInput};

/// A session of another vendor's in which a response runs.
pub(crate) struct HostedSession {
    pub id: String,
    /// The response's request created it.
    pub is_new: bool,
    /// What the ids of its responses begin with.
    pub response_prefix: &'static str,
}

/// The conversation that a response is a turn of.
pub(super) struct Membership {
    pub id: String,
    /// How many turns it had when this one began.
    pub turns: usize,
}

pub(super) struct Response {
    pub generation: Generation,
    pub format: ResponseFormat,
    /// Once it has ended, this has its output too: it is what a child inherits.
    pub lineage: Lineage,
    /// How much of the lineage it was given.
    given: usize,
    pub conversation: Option<Membership>,
    pub session: Option<HostedSession>,
    pub store: bool,
    /// The WebSocket that it was asked for on.
    pub socket: Option<Seq>,
}

pub(super) const SYNCHRONOUS: &str = "a synchronous response";

pub(super) fn not_cancellable(what: &str) -> ApiError {
    ApiError::refused(400, format!("Cannot cancel {what}."))
}

pub(super) fn not_resumable() -> ApiError {
    let message = "This response cannot be streamed because it was not created with `background=true` and `stream=true`.";
    ApiError::invalid("stream", message)
}

impl Response {
    /// `threshold` is the size of context from which the request allows compaction.
    pub fn new(
        body: &ResponseRequest,
        (lineage, mut input, style): (Lineage, ModelInput, ItemStyle),
        threshold: Option<usize>,
        (conversation, session): (Option<Membership>, Option<HostedSession>),
        exchange: &Exchange,
        context: &mut Context<'_>,
    ) -> Box<Self> {
        let (tokens, mode) = (lineage.tokens(), body.mode());
        input.receive(|call| lineage.output_of(call), context);
        input.workspace = session.as_ref().map(|session| session.id.clone());
        let is_requested = body.input_items().any(|item| item.kind() == "compaction_trigger");
        let compaction = (is_requested || threshold.is_some()).then(|| {
            compaction_item(
                Summary { context: input.context.clone(), retained: 0 },
                is_requested,
                context.ids,
            )
        });
        let id =
            context.ids.generate(session.as_ref().map_or("resp_", |session| session.response_prefix), 50);
        let object = ObjectWriter::new(body, style, input.workspace.clone(), tokens, context.unix_time);
        let mut generation = Generation::new(id, input, mode, item_id, exchange, context);
        match is_requested {
            true => generation.planner.upcoming.extend(compaction),
            false => generation.compaction = compaction,
        }
        if !is_requested && threshold.is_some_and(|threshold| tokens >= threshold) {
            generation.planner.compacts_with = Some(|context| Summary { context, retained: 0 }.seal());
        }
        generation.planner.reasoning = body.reasoning_items();
        // A background response is kept for polling whatever `store` says.
        let store = !body.store.is_false() || mode.background;
        let traits = [
            (Trait::Stored, store && !mode.background),
            (Trait::Appends, conversation.is_some() && !mode.background),
            (Trait::Paged, conversation.is_some()),
        ];
        generation.traits.extend(traits.into_iter().filter_map(|(fact, holds)| holds.then_some(fact)));
        let (mut format, given) =
            (ResponseFormat::new(object, mode.background && mode.streamed), lineage.items.len());
        format.lane = body.lane().and_then(|(_, lane)| lane);
        Box::new(Self {
            generation,
            format,
            lineage,
            given,
            conversation,
            session,
            store,
            socket: body.socket,
        })
    }

    pub fn given_items(&self) -> &[Arc<Item>] {
        &self.lineage.items[..self.given]
    }

    pub fn is_in(&self, conversation: &str) -> bool {
        self.conversation.as_ref().is_some_and(|membership| membership.id == conversation)
    }

    pub fn reply(&self, context: &Context<'_>) -> HttpReply {
        let texts = context.for_history(|| self.generation.model_texts());
        HttpReply { texts, ..HttpReply::json(200, &self.format.object.response(&self.generation)) }
    }

    /// The reply to the request that created it.
    pub fn first_reply(&self, context: &Context<'_>) -> HttpReply {
        let new_session =
            self.session.iter().filter(|session| session.is_new).map(|session| session.id.clone());
        HttpReply { conversations: new_session.collect(), ..self.reply(context) }
    }

    pub fn check_cancellable(&self) -> Result<(), ApiError> {
        let what = match self.generation.ended {
            _ if !self.generation.mode.background => SYNCHRONOUS,
            None | Some(TurnStatus::Cancelled) => return Ok(()),
            Some(TurnStatus::Completed) => "a completed response",
            Some(TurnStatus::Failed) => "a failed response",
            Some(TurnStatus::Incomplete) => "a response in terminal state",
        };
        Err(not_cancellable(what))
    }

    pub fn add_output_to_lineage(&mut self, model: &Model) {
        let output = &self.generation.output;
        let mut items: Vec<Item> =
            output.iter().map(|item| Item::generated(item, &self.format.object.item(item), model)).collect();
        // The application may rightly drop an item that the turn did not complete.
        for place in (1..items.len()).filter(|place| output[*place].status == ItemStatus::Complete) {
            if let [reasoning, following] = &mut items[place - 1..=place] {
                reasoning.pair_with(following);
            }
        }
        self.lineage.items.extend(items.into_iter().map(Arc::new));
    }

    /// `GET /responses/{id}?stream=true`: the events after `starting_after`, and then those to come.
    pub fn resume(&mut self, exchange: &Exchange, context: &mut Context<'_>) -> Result<Handled, ApiError> {
        let log = self.format.log.as_ref().ok_or_else(not_resumable)?;
        let after = exchange.request.param("starting_after").map(|after| after.parse::<i64>());
        let after = after.transpose().map_err(|_| ApiError::wrong_type("starting_after", "an integer"))?;
        let first = after.map_or(0, |after| usize::try_from(after.saturating_add(1)).unwrap_or(0));
        context.replies.open_stream(exchange, Framing::Sse);
        for frame in log.iter().skip(first) {
            let point = Point::event(frame.name.unwrap_or_default()).with(Trait::Replayed, true);
            context.emit(point, frame, &[exchange.seq], self.generation.cursor.side);
        }
        match self.generation.ended {
            Some(_) => context.replies.end_streams(&[exchange.seq], Ending::Clean),
            None => self.generation.cursor.streams.push(exchange.seq),
        }
        Ok(Handled::Stream(200, Framing::Sse))
    }
}
