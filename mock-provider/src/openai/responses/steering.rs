//! `response.steer`: the user's input for a response, which its successor takes in.

use boundary::Exchange;
use scenarios::history::Seq;
use scenarios::limits::SOCKET_QUEUE;
use scenarios::script::items;
use serde_json::{Value, json};

use super::Responses;
use super::cache::{Cached, LaneId};
use super::input::Outline;
use super::lane_events::send;
use super::request::ResponseRequest;
use crate::context::Context;
use crate::model::ContextItem;

/// Input that has been accepted, and is in no response yet.
pub(super) struct Steer {
    id: String,
    exchange: Exchange,
    /// It has been reported as pending.
    is_reported: bool,
    /// The number of its last event.
    sequence: usize,
}

/// The `input` of a message, as a list of items.
fn input_of(message: &Value) -> Vec<Value> {
    match &message["input"] {
        Value::Null => Vec::new(),
        text @ Value::String(_) => vec![json!({ "role": "user", "content": text })],
        input => items(input).to_vec(),
    }
}

fn with_body(mut exchange: Exchange, socket: Seq, body: &Value) -> Exchange {
    exchange.request = exchange.request.message(socket, body.to_string().into());
    exchange
}

/// The stubs of the results that the application has yet to send for `response`.
fn required_input(response: &Cached) -> Vec<Value> {
    let is_answered =
        |call: &str| response.items.iter().any(|item| item.meaning.answered_call() == Some(call));
    let stubs = response.items.iter().filter_map(|item| match (&item.outline, &item.meaning) {
        (Outline::Call { id, .. }, super::Meaning::Context(ContextItem::Call { tool, .. }))
            if !is_answered(id) =>
        {
            let kind = item.kind().replace("tool_search_call", "tool_search");
            Some(json!({ "type": format!("{kind}_output"), "call_id": id, "name": tool }))
        }
        _ => None,
    });
    stubs.collect()
}

impl Steer {
    fn parent(&self) -> &Value {
        &self.exchange.request.json()["previous_response_id"]
    }

    fn send(&mut self, lane: &LaneId, kind: &'static str, mut members: Value, context: &mut Context<'_>) {
        self.sequence += 1;
        members["sequence_number"] = self.sequence.into();
        members["steer"]["previous_response_id"] = self.parent().clone();
        if !self.id.is_empty() {
            members["steer"]["id"] = self.id.as_str().into();
        }
        send(lane, kind, members, context);
    }

    fn fail(mut self, lane: &LaneId, code: &str, message: &str, context: &mut Context<'_>) {
        let error = json!({ "type": "invalid_request_error", "code": code, "message": message });
        let members = json!({ "error": error, "steer": { "input": self.exchange.request.json()["input"] } });
        self.send(lane, "response.steer.failed", members, context);
    }

    pub fn give_back(self, lane: &LaneId, context: &mut Context<'_>) {
        self.fail(lane, "successor_creation_failed", "The successor response could not be created.", context);
    }

    /// Puts the input of those that steer its parent before that of `exchange`, and returns them.
    pub fn add_to(
        steers: Vec<Self>,
        exchange: &mut Exchange,
        lane: &LaneId,
        context: &mut Context<'_>,
    ) -> Vec<Self> {
        let (own, others): (Vec<_>, Vec<_>) = steers
            .into_iter()
            .partition(|steer| *steer.parent() == exchange.request.json()["previous_response_id"]);
        others.into_iter().for_each(|steer| steer.give_back(lane, context));
        if !own.is_empty() {
            let mut body = exchange.request.json().clone();
            let queued = own.iter().flat_map(|steer| input_of(steer.exchange.request.json()));
            body["input"] = queued.chain(input_of(&body)).collect();
            *exchange = with_body(exchange.clone(), lane.0, &body);
        }
        own
    }
}

impl Responses {
    /// A real response runs for seconds, so a lane's latest one can be steered even if it has ended.
    pub(super) fn steer(&mut self, socket: Seq, exchange: &Exchange, context: &mut Context<'_>) {
        let mut steer =
            Steer { id: String::new(), exchange: exchange.clone(), is_reported: false, sequence: 0 };
        let target = steer.parent().as_str().unwrap_or_default().to_owned();
        let latest_of = |id: &LaneId| {
            self.running_in(id).or(self.store.cache.latest(id).map(|cached| cached.id.as_str()))
        };
        let found =
            self.sockets.lanes.iter().find(|(id, _)| id.0 == socket && latest_of(id) == Some(&target));
        let Some((id, lane)) = found else {
            let message = "The response is not available on this connection.";
            return steer.fail(&(socket, None), "response_not_found", message, context);
        };
        let (id, input) = (id.clone(), input_of(exchange.request.json()));
        let sent = self.store.get(&target).ok().map(|response| response.format.sequence);
        steer.sequence = sent.or(self.store.cache.latest(&id).map(|cached| cached.events)).unwrap_or(1) - 1;
        let is_bound =
            lane.latest.as_ref().map(|latest| ResponseRequest::of_message(&latest.request)).is_some_and(
                |body| {
                    body.conversation().is_some()
                        || body.compaction_threshold().is_ok_and(|limit| limit.is_some())
                },
            );
        let refusal = if input.is_empty() || input.iter().any(|item| item["role"] != "user") {
            Some(("invalid_input", "Steering accepts only messages with the 'user' role."))
        } else if is_bound {
            Some((
                "steering_not_supported",
                "A response with a conversation or with compaction cannot be steered.",
            ))
        } else {
            (lane.steers.len() == SOCKET_QUEUE)
                .then_some(("too_many_pending_steers", "Too much input is pending."))
        };
        if let Some((code, message)) = refusal {
            return steer.fail(&id, code, message, context);
        }
        steer.id = context.ids.generate("steer_", 32);
        steer.send(&id, "response.steer.accepted", json!({}), context);
        self.sockets.lanes.entry(id).or_default().steers.push(steer);
        self.store.advance(&target, |generation, _| generation.steer(), context);
    }

    /// Starts the successor of a steered response that has ended, unless that waits for results.
    pub(super) fn continue_steered(&mut self, id: &LaneId, context: &mut Context<'_>) {
        let Some(lane) = self.sockets.lanes.get_mut(id) else { return };
        let (Some(last), Some(latest)) = (lane.steers.last(), &lane.latest) else { return };
        let required = self.store.cache.latest(id).map(required_input).unwrap_or_default();
        if !required.is_empty() {
            for steer in lane.steers.iter_mut().filter(|steer| !steer.is_reported) {
                steer.is_reported = true;
                let members = json!({ "reason": "waiting_for_required_input", "required_input": required });
                steer.send(id, "response.steer.pending", members, context);
            }
            return;
        }
        let mut body = latest.request.json().clone();
        (body["previous_response_id"], body["input"], body["generate"]) =
            (last.parent().clone(), Value::Null, Value::Null);
        let successor = with_body(last.exchange.clone(), id.0, &body);
        // A failure has been reported with each steer's input.
        self.start_in_lane(id, successor, context).ok();
    }
}
