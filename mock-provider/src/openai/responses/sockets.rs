//! Responses over WebSocket: the sockets, their lanes, and the order in which each lane's requests run.

use std::collections::{BTreeMap, VecDeque};

use boundary::{Description, DueFault, Ending, Exchange, Handled, HttpReply, HttpRequest};
use scenarios::history::Seq;
use scenarios::limits::SOCKET_QUEUE;
use scenarios::point::Point;

use super::Responses;
use super::cache::LaneId;
use super::lane_events::send_error;
use super::request::ResponseRequest;
use super::steering::Steer;
use crate::context::Context;
use crate::json::Field;
use crate::openai::error::ApiError;
use crate::openai::request::{BASE, route};
use crate::openai::socket::{self, Envelope};
use crate::protocol::Routes;

const ROUTES: &Routes<()> = &[("GET", "responses", ()), ("WS", "responses", ())];
const NAMED_LANES: usize = 32;
const LIFETIME_SECONDS: u64 = 60 * 60;
const AT_LIMIT: &str = "Responses websocket connection limit reached (60 minutes). Create a new websocket connection to continue.";

#[derive(Default)]
pub(super) struct Sockets {
    /// When each reaches its time limit.
    open: BTreeMap<Seq, u64>,
    pub lanes: BTreeMap<LaneId, Lane>,
}

#[derive(Default)]
pub(super) struct Lane {
    /// The request of its latest response.
    pub latest: Option<Exchange>,
    /// The requests that wait for that response to end.
    queued: VecDeque<Exchange>,
    pub steers: Vec<Steer>,
}

impl Sockets {
    pub fn expire_all(&self, due: &DueFault, context: &mut Context<'_>) {
        for socket in self.open.keys() {
            if context.replies.is_open(*socket) {
                context.fire(due);
                expire(*socket, context);
            }
        }
    }
}

fn expire(socket: Seq, context: &mut Context<'_>) {
    let error = ApiError::refused(400, AT_LIMIT).code("websocket_connection_limit_reached");
    send_error(&(socket, None), &error.reply(), context);
    context.replies.end_streams(&[socket], Ending::Clean);
}

fn is_lane_name(name: &str) -> bool {
    (1..=256).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c))
}

impl Responses {
    pub(super) fn describe_socket(
        &self,
        request: &HttpRequest,
        context: &Context<'_>,
    ) -> Option<Description> {
        let routed = route(ROUTES, request).filter(|_| request.wants_websocket())?;
        if request.socket.is_none() {
            return Some(socket::describe_upgrade(routed.point(BASE)));
        }
        let (envelope, body) = (Envelope::of(request), ResponseRequest::of_message(request));
        let plain = envelope.describe();
        let described = match envelope.kind() {
            _ if !context.needs_points() => return Some(plain),
            // It has the point that it has over HTTP, so that one scenario fits both.
            "response.create" => {
                let point = Point { name: format!("POST {BASE}/responses"), ..plain.point };
                self.describe_creation(point, &body, context)
            }
            "response.steer" => {
                Description::new(context.model.label_input(plain.point, true, std::iter::empty()))
            }
            _ => return Some(plain),
        };
        Some(Description {
            side: described.side || body.generate.is_false(),
            conversations: body.conversation().map(str::to_owned).into_iter().collect(),
            model: context.for_history(|| Some(body.model_request())),
            message: plain.message,
            ..described
        })
    }

    pub(super) fn handle_socket(
        &mut self,
        exchange: &Exchange,
        context: &mut Context<'_>,
    ) -> Option<Handled> {
        route(ROUTES, &exchange.request).filter(|_| exchange.request.wants_websocket())?;
        let handled = match exchange.request.socket {
            Some(socket) => self.take_message(socket, exchange, context).map(|()| socket::accepted()),
            None => socket::open(exchange, context),
        };
        if exchange.request.socket.is_none() && context.replies.is_open(exchange.seq) {
            self.sockets.open.insert(exchange.seq, context.unix_time + LIFETIME_SECONDS);
        }
        Some(handled.unwrap_or_else(Handled::from))
    }

    fn take_message(
        &mut self,
        socket: Seq,
        exchange: &Exchange,
        context: &mut Context<'_>,
    ) -> Result<(), ApiError> {
        if self.sockets.open.get(&socket).is_some_and(|limit| *limit <= context.unix_time) {
            expire(socket, context);
        }
        if !context.replies.is_open(socket) && !exchange.reply_lost {
            return Err(ApiError::refused(409, AT_LIMIT));
        }
        let envelope = Envelope::of(&exchange.request);
        match envelope.kind() {
            "response.create" => self.request_response(socket, exchange, context),
            "response.steer" => {
                self.steer(socket, exchange, context);
                self.advance_lanes(context);
                Ok(())
            }
            _ => Err(envelope.unknown()),
        }
    }

    fn request_response(
        &mut self,
        socket: Seq,
        exchange: &Exchange,
        context: &mut Context<'_>,
    ) -> Result<(), ApiError> {
        let name = ResponseRequest::of_message(&exchange.request).stream_id;
        if name == Field::Invalid || name.text().is_some_and(|name| !is_lane_name(name)) {
            let message = "'stream_id' must be 1 to 256 letters, digits, '_', '-' or '.'.";
            return Err(ApiError::invalid("stream_id", message).code("invalid_stream_id"));
        }
        let (id, lanes) = ((socket, name.into_value()), &mut self.sockets.lanes);
        let named = lanes.keys().filter(|(own, name)| *own == socket && name.is_some()).count();
        if id.1.is_some() && named == NAMED_LANES && !lanes.contains_key(&id) {
            let message = format!("This connection already has {NAMED_LANES} named streams.");
            return Err(ApiError::invalid("stream_id", message).code("websocket_stream_limit_reached"));
        }
        let is_busy = self.running_in(&id).is_some();
        let lane = self.sockets.lanes.entry(id.clone()).or_default();
        match is_busy {
            true if lane.queued.len() == SOCKET_QUEUE => Err(ApiError::refused(
                400,
                format!("faultdrill queues at most {SOCKET_QUEUE} requests in one lane"),
            )),
            true => {
                lane.queued.push_back(exchange.clone());
                Ok(())
            }
            false => self.start_in_lane(&id, exchange.clone(), context),
        }
    }

    /// The id of the response that is running in `lane`.
    pub(super) fn running_in(&self, (socket, lane): &LaneId) -> Option<&str> {
        let mut running = self.store.running();
        running
            .find(|each| each.socket == Some(*socket) && each.format.lane == *lane)
            .map(|each| each.generation.id())
    }

    pub(super) fn start_in_lane(
        &mut self,
        id: &LaneId,
        mut exchange: Exchange,
        context: &mut Context<'_>,
    ) -> Result<(), ApiError> {
        let lane = self.sockets.lanes.entry(id.clone()).or_default();
        let steers = std::mem::take(&mut lane.steers);
        let committed = Steer::add_to(steers, &mut exchange, id, context);
        let created = self.create(&ResponseRequest::of_message(&exchange.request), &exchange, None, context);
        match &created {
            Ok(_) => self.sockets.lanes.entry(id.clone()).or_default().latest = Some(exchange),
            Err(_) => committed.into_iter().for_each(|steer| steer.give_back(id, context)),
        }
        created.map(drop)
    }

    /// Starts what has waited for a lane's response to end.
    pub(super) fn advance_lanes(&mut self, context: &mut Context<'_>) {
        let has_work = |lane: &Lane| !(lane.queued.is_empty() && lane.steers.is_empty());
        let waiting = self.sockets.lanes.iter().filter(|(_, lane)| has_work(lane));
        for id in Vec::from_iter(waiting.map(|(id, _)| id.clone())) {
            if self.running_in(&id).is_none() && context.replies.is_open(id.0) {
                self.continue_steered(&id, context);
            }
            while self.running_in(&id).is_none()
                && context.replies.is_open(id.0)
                && let Some(exchange) =
                    self.sockets.lanes.get_mut(&id).and_then(|lane| lane.queued.pop_front())
            {
                let message = exchange.request.clone();
                if let Err(error) = self.start_in_lane(&id, exchange, context) {
                    self.refuse_on_socket(&message, &error.reply(), context);
                }
            }
        }
    }

    /// Any refusal evicts the request's parent from its lane.
    pub(super) fn refuse_on_socket(
        &mut self,
        message: &HttpRequest,
        error: &HttpReply,
        context: &mut Context<'_>,
    ) {
        let body = ResponseRequest::of_message(message);
        let Some((socket, name)) = body.lane().filter(|(socket, _)| self.sockets.open.contains_key(socket))
        else {
            return;
        };
        let lane = (socket, name.filter(|name| is_lane_name(name)));
        if context.replies.is_open(socket) {
            self.store.cache.evict(&lane, body.previous_response_id.text());
            send_error(&lane, error, context);
        }
    }

    pub(super) fn close_socket(&mut self, socket: Seq) {
        if self.sockets.open.remove(&socket).is_some() {
            self.sockets.lanes.retain(|(own, _), _| *own != socket);
            self.store.cache.close(socket);
        }
    }
}
