//! One response, from its creation to what it leaves behind.

use std::sync::Arc;

use scenarios::fault::Keeps;
use scenarios::history::{EntryKind, TurnStatus};
use scenarios::point::{Point, Trait};
use serde_json::{Value, json};

use super::compaction::{self, Summary};
use super::context::{Context, conversation_of};
use super::events::Writer;
use super::item::Item;
use super::{Responses, json_reply};
use crate::generation::{Delivery, Generation, LOCKED, Piece, Shape, failure_message, failure_reply};
use crate::http_message::{Answer, Exchange, Refusal};
use crate::protocol::Handled;
use crate::refusals::{expect, invalid, missing, required, wrong_type};
use crate::stage::hosted::{self, Sessions};
use crate::stage::{Ending, Frame, Output, Stage, Venue};

const REASONING_SUMMARY: &str = "Working out the next step.";

/// The conversation that a response is a turn of.
struct Membership {
    id: String,
    /// How many turns it had taken in when this one began.
    turns: usize,
    /// Where the turn's own items begin in its lineage.
    own: usize,
}

pub(super) struct Response {
    pub generation: Generation,
    pub writer: Writer,
    /// Its context, and once it has ended its output too: what a child inherits.
    pub lineage: Vec<Arc<Item>>,
    /// How much of the lineage is context.
    pub given: usize,
    conversation: Option<Membership>,
    pub store: bool,
    is_hosted: bool,
}

impl Response {
    pub fn json(&self) -> String {
        self.writer.response(&self.generation)
    }

    pub fn is_in(&self, conversation: &str) -> bool {
        self.conversation.as_ref().is_some_and(|membership| membership.id == conversation)
    }

    /// `GET /responses/{id}?stream=true`: the events after `starting_after`, then those to come.
    pub fn resume(&mut self, exchange: &Exchange, stage: &mut Stage) -> Result<Handled, Refusal> {
        let Some(log) = &self.writer.log else {
            let message = "This response cannot be streamed because it was not created with \
                           `background=true` and `stream=true`.";
            return Err(invalid("stream", message));
        };
        let after = exchange.request.param("starting_after").map(|after| after.parse::<i64>());
        let after = after.transpose().map_err(|_| wrong_type("starting_after", "an integer"))?;
        let first = after.map_or(0, |after| usize::try_from(after.saturating_add(1)).unwrap_or(0));
        stage.open_stream(exchange);
        let venue = Venue { id: &self.generation.id, streams: &[exchange.seq], side: self.generation.side };
        for (name, data) in log.iter().skip(first) {
            let frame = Frame { name: Some((*name).into()), data: data.clone() };
            stage.announce(Point::event(*name).with(Trait::Replayed, true), &frame, &venue);
        }
        match self.generation.ended {
            Some(_) => stage.end_streams(&[exchange.seq], Ending::Clean),
            None => self.generation.streams.push(exchange.seq),
        }
        Ok(Handled::Stream(200))
    }
}

fn check(body: &Value) -> Result<(), Refusal> {
    if body["prompt"].is_null() {
        required(body, "model", String::new)?;
    }
    expect(body, &["stream", "background", "store", "parallel_tool_calls"], Value::is_boolean, "a boolean")?;
    expect(
        body,
        &["instructions", "previous_response_id", "agent_session_id"],
        Value::is_string,
        "a string",
    )?;
    expect(body, &["tools", "include", "context_management"], Value::is_array, "an array")?;
    expect(body, &["metadata", "text", "reasoning", "prompt"], Value::is_object, "an object")?;
    if !body["conversation"].is_null() && conversation_of(body).is_none() {
        return Err(wrong_type("conversation", "an id, or an object with one"));
    }
    if ["input", "conversation", "previous_response_id", "prompt"].iter().all(|key| body[key].is_null()) {
        return Err(missing("input"));
    }
    for (index, tool) in body["tools"].as_array().into_iter().flatten().enumerate() {
        let inside = || format!("tools[{index}].");
        match required(tool, "type", inside)? {
            "function" => required(tool, "name", inside)?,
            "mcp" => required(tool, "server_label", inside)?,
            _ => continue,
        };
    }
    Ok(())
}

/// The reasoning item that opens the output, if the request or its model calls for one.
fn reasoning(body: &Value, stage: &mut Stage) -> Option<Piece> {
    let (model, settings) = (body["model"].as_str().unwrap_or_default(), &body["reasoning"]);
    let by_default =
        model == "gpt-5" || ["gpt-5-", "o1", "o3", "o4"].iter().any(|family| model.starts_with(family));
    let summarised = settings["summary"].is_string();
    if !settings["effort"].as_str().map_or(by_default || summarised, |effort| effort != "none") {
        return None;
    }
    let mut included = body["include"].as_array().into_iter().flatten();
    let travels = body["store"] == false || included.any(|name| name == "reasoning.encrypted_content");
    let shape = Shape::Reasoning { sealed: travels.then(|| compaction::seal(&Summary::default())) };
    Some(Piece::new(shape, if summarised { REASONING_SUMMARY } else { "" }.to_owned(), &mut stage.ids))
}

impl Responses {
    pub(super) fn create(&mut self, exchange: &Exchange, stage: &mut Stage) -> Result<Handled, Refusal> {
        let body = exchange.request.json();
        check(body)?;
        let threshold = compaction::threshold(body)?;
        let conversation = conversation_of(body);
        let is_hosted = exchange.request.agent.is_some();
        self.refuse_if_locked(conversation, is_hosted)?;
        let context = self.context(body, stage)?;
        context.check_approvals()?;
        let named = body["agent_session_id"].as_str();
        let session =
            is_hosted.then(|| Sessions::for_turn(named, conversation, exchange, stage)).transpose()?;
        let mut response = self.begin(context, threshold, session, exchange, stage);
        let delivery = response.generation.delivery;
        let queued = (delivery.background && !delivery.streamed).then(|| json_reply(response.json()));
        if delivery.background && !exchange.hurried && !stage.is_open(exchange.seq) {
            response.generation.curtain.lower_briefly(&response.generation.id, stage);
        }
        Ok(match queued.or(self.run(response, stage)) {
            Some(reply) => Handled::Now(reply),
            None if delivery.streamed => Handled::Stream(200),
            None => Handled::Later,
        })
    }

    /// A background turn holds its conversation. Foreground turns race, and the first to end wins.
    /// A hosted agent takes one turn at a time, of either kind.
    fn refuse_if_locked(&self, conversation: Option<&str>, is_hosted: bool) -> Result<(), Refusal> {
        let holds =
            |id, other: &Response| other.is_in(id) && (is_hosted || other.generation.delivery.background);
        match conversation.is_some_and(|id| self.running.values().any(|other| holds(id, other))) {
            true if is_hosted => Err(hosted::conflict(LOCKED, failure_message(LOCKED))),
            true => Err(failure_reply(LOCKED).into()),
            false => Ok(()),
        }
    }

    fn begin(
        &mut self,
        context: Context,
        threshold: Option<usize>,
        session: Option<String>,
        exchange: &Exchange,
        stage: &mut Stage,
    ) -> Box<Response> {
        let body = exchange.request.json();
        self.notice_pruning(&context, stage);
        let (mut brief, tokens) = (context.brief(body, stage), context.tokens());
        let output = |call: &str| {
            context.items.iter().rfind(|item| item.answers() == Some(call)).map(|item| item.output())
        };
        brief.record_results(|call| output(call).unwrap_or_default(), stage);
        let compacts = context.triggers_compaction || threshold.is_some_and(|threshold| tokens >= threshold);
        let compaction =
            (compacts || threshold.is_some()).then(|| compaction::piece(&brief.context, 0, stage));
        let is_hosted = session.is_some();
        let id = stage.ids.mint(if is_hosted { "caresp_" } else { "resp_" }, 50);
        let mut writer = Writer::new(&id, body, tokens, stage.unix_time());
        body.get("agent_reference").into_iter().for_each(|agent| writer.add("agent_reference", agent));
        if let Some(session) = session {
            writer.add("agent_session_id", &session.as_str().into());
            brief.session = Some(session);
        }
        let delivery = Delivery { streamed: body["stream"] == true, background: body["background"] == true };
        let mut generation = Generation::new(id, brief, delivery, exchange, stage);
        match compacts {
            true => generation.upcoming.extend(compaction),
            false => generation.compaction = compaction,
        }
        generation.upcoming.extend(reasoning(body, stage));
        let conversation = conversation_of(body).map(|id| Membership {
            id: id.to_owned(),
            turns: self.conversations.get(id).map_or(0, |conversation| conversation.turns),
            own: context.items.len() - context.input().len(),
        });
        // A background response is held for polling whatever `store` says.
        let store = body["store"] != false || delivery.background;
        let facts = [
            (Trait::Stored, store && !delivery.background),
            (Trait::Appends, conversation.is_some() && !delivery.background),
            (Trait::Paged, conversation.is_some()),
        ];
        generation.traits.extend(facts.into_iter().filter_map(|(fact, holds)| holds.then_some(fact)));
        let given = context.items.len();
        Box::new(Response {
            generation,
            writer,
            lineage: context.items,
            given,
            conversation,
            store,
            is_hosted,
        })
    }

    /// Lets a response that waits run on, after `change` has been made to it.
    pub(super) fn advance(&mut self, id: &str, change: impl FnOnce(&mut Generation), stage: &mut Stage) {
        let Some(mut response) = self.running.shift_remove(id) else { return };
        change(&mut response.generation);
        let request = response.generation.request;
        let reply = self.run(response, stage);
        stage.outbox.extend(reply.map(|reply| Output::Reply(request, reply)));
    }

    /// Runs the response on, and returns the reply if its request is waiting for the whole of it.
    fn run(&mut self, mut response: Box<Response>, stage: &mut Stage) -> Option<Answer> {
        if let Some(membership) = &response.conversation {
            let overtaken =
                self.conversations.get(&membership.id).is_some_and(|now| now.turns != membership.turns);
            response.generation.doom = overtaken.then_some(LOCKED);
        }
        response.generation.play(&mut response.writer, stage);
        if response.generation.ended.is_none() {
            self.running.insert(response.generation.id.clone(), response);
            return None;
        }
        let keeps = response.generation.conclude(stage);
        let generation = &response.generation;
        stage.end_streams(&generation.streams, Ending::Clean);
        if let Some(status) = generation.ended.filter(|_| generation.delivery.background) {
            stage.webhook(&format!("response.{status}"), &json!({"id": generation.id}), generation.side);
        }
        let reply = match generation.error.as_deref() {
            _ if generation.delivery.streamed || generation.delivery.background => None,
            Some(LOCKED) => Some(failure_reply(LOCKED)),
            _ => Some(json_reply(response.json())),
        };
        self.keep(response, keeps, stage);
        reply
    }

    fn keep(&mut self, mut response: Box<Response>, keeps: Keeps, stage: &mut Stage) {
        let Response { generation, writer, lineage, conversation, store, is_hosted, .. } = &mut *response;
        // A hosted agent stores the response of a dropped stream, as cancelled.
        let stores = *store && (keeps != Keeps::Nothing || *is_hosted);
        if stores || conversation.is_some() {
            lineage.extend(generation.output.iter().map(|piece| Item::generated(piece, writer.item(piece))));
        }
        if let Some(membership) = conversation {
            if keeps == Keeps::Everything && generation.ended == Some(TurnStatus::Completed) {
                self.take_in_turn(&membership.id, &lineage[membership.own..], generation, stage);
            } else {
                let (turn, conversation) = (generation.id.clone(), membership.id.clone());
                stage.record(EntryKind::Uncommitted { turn, conversation });
            }
        }
        if stores {
            stage.weight += size_of_val(response.lineage.as_slice());
            self.remember(&response.lineage);
            self.stored.insert(response.generation.id.clone(), response);
        }
    }
}
