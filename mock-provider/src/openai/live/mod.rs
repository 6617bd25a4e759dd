//! GPT-Live: its routes, and the sessions and recordings that its sockets lead to.

mod backend;
mod commands;
mod config;
mod delegating;
mod describe;
mod session;
mod speech;

use std::collections::HashMap;

use boundary::{Description, DueFault, Ending, Exchange, Handled, HttpReply, HttpRequest};
use indexmap::IndexMap;
use scenarios::fault::{SocketFault, StateFault};
use scenarios::history::Seq;
use scenarios::point::{Point, Trait};
use serde_json::json;

use super::audio;
use super::error::ApiError;
use super::request::{AnyObject, checked_body, route};
use super::socket::{self, Envelope};
use crate::context::Context;
use crate::protocol::{Protocol, Routed, Routes};
use crate::store::Recent;
use crate::task::Wake;
use config::Recording;
use session::Session;

/// There is no media behind it, so a peer that is given it never connects.
const ANSWER_SDP: &str = "v=0\r\no=- 0 0 IN IP4 127.0.0.1\r\ns=faultdrill\r\nt=0 0\r\n";

#[derive(Clone, Copy, PartialEq)]
enum Route {
    Primary,
    Fork,
    Attach,
    Message,
    Create,
    CreateFork,
    HangUp,
}

const ROUTES: &Routes<Route> = &[
    ("GET", "live/sessions", Route::Primary),
    ("GET", "live/sessions/*/fork", Route::Fork),
    ("GET", "live/sessions/*/attach", Route::Attach),
    ("WS", "live/sessions", Route::Message),
    ("WS", "live/sessions/*/fork", Route::Message),
    ("WS", "live/sessions/*/attach", Route::Message),
    ("POST", "live/sessions", Route::Create),
    ("POST", "live/sessions/*/fork", Route::CreateFork),
    ("POST", "live/sessions/*/hangup", Route::HangUp),
];

enum Socket {
    /// It waits for `session.start`, with the recording that it forks if it does.
    Unstarted(Option<Recording>),
    Session(String),
}

#[derive(Default)]
pub(super) struct Live {
    sockets: HashMap<Seq, Socket>,
    sessions: IndexMap<String, Session>,
    recordings: Recent<Recording>,
}

fn routed(request: &HttpRequest) -> Option<Routed<'_, Route>> {
    route(ROUTES, request).filter(|_| request.method == "POST" || request.wants_websocket())
}

fn not_found(id: &str, what: &str) -> ApiError {
    ApiError::refused(404, format!("No {what} session found with id '{id}'.")).code("session_not_found")
}

impl Protocol for Live {
    fn describe(&self, request: &HttpRequest, context: &Context<'_>) -> Option<Description> {
        Some(describe::request(&routed(request)?, request, context))
    }

    fn handle(&mut self, exchange: &Exchange, context: &mut Context<'_>) -> Option<Handled> {
        let routed = routed(&exchange.request)?;
        let handled = self.serve(&routed, exchange, context);
        self.close_ended(context);
        Some(handled.unwrap_or_else(Handled::from))
    }

    #[deny(clippy::wildcard_enum_match_arm)]
    fn apply_fault(&mut self, fault: StateFault, _: &DueFault, _: Option<&Exchange>, _: &mut Context<'_>) {
        match fault {
            StateFault::Hurry
            | StateFault::KeepBusy
            | StateFault::LateStart
            | StateFault::RecycleCompute
            | StateFault::ExpireSession
            | StateFault::ExpireContainer => {}
        }
    }

    #[deny(clippy::wildcard_enum_match_arm)]
    fn apply_socket_fault(&mut self, fault: SocketFault, due: &DueFault, context: &mut Context<'_>) {
        self.close_ended(context);
        for session in self.sessions.values_mut() {
            // A session with no socket of its own outlives a dropped connection.
            let dropped = match fault {
                SocketFault::Expire => continue,
                SocketFault::ExpireVoice => {
                    context.fire(due);
                    session.finish("expired", None, context);
                    continue;
                }
                SocketFault::DropVoice => session.link.streams(),
                SocketFault::DropSideband => session.link.sidebands.clone(),
            };
            if context.replies.any_open(&dropped) {
                context.fire(due);
                context.replies.end_streams(&dropped, Ending::Reset);
            }
        }
        self.close_ended(context);
    }

    fn take_media(&mut self, message: &HttpRequest, context: &mut Context<'_>) -> bool {
        let is_own = message.socket.is_some_and(|socket| self.sockets.contains_key(&socket));
        let Some(audio) = is_own.then(|| audio::appended(message, "session.input_audio.append")).flatten()
        else {
            return false;
        };
        // Audio that comes before the session has started is lost.
        self.session_of(message).is_none_or(|session| session.hear(&audio, context))
    }

    fn refuse_message(&mut self, message: &HttpRequest, error: &HttpReply, context: &mut Context<'_>) {
        if let Some(socket) = message.socket.filter(|socket| self.sockets.contains_key(socket)) {
            let frame = session::error_event(error, Envelope::of(message).event_id.text(), context);
            context.emit(Point::event("error").with(Trait::Replayed, true), &frame, &[socket], false);
        }
    }

    fn describe_mark(&self, point: Point) -> Point {
        point.with(Trait::Stateful, !self.recordings.is_empty())
    }

    fn wake(&mut self, wake: &Wake, context: &mut Context<'_>) {
        self.sessions.values_mut().for_each(|session| session.wake(wake, context));
        self.close_ended(context);
    }

    fn disconnected(&mut self, request: Seq, context: &mut Context<'_>) {
        if self.sockets.remove(&request).is_some() {
            self.close_ended(context);
        }
    }

    fn forget(&mut self, _: &mut Context<'_>) {
        self.recordings = Recent::default();
    }

    fn age(&mut self, _: &mut Context<'_>) {
        self.recordings.age();
    }
}

impl Live {
    fn session_of(&mut self, message: &HttpRequest) -> Option<&mut Session> {
        match self.sockets.get(&message.socket?)? {
            Socket::Session(id) => self.sessions.get_mut(id),
            Socket::Unstarted(_) => None,
        }
    }

    fn close_ended(&mut self, context: &mut Context<'_>) {
        for session in self.sessions.values_mut() {
            if session.link.expires_at <= context.unix_time {
                session.finish("expired", None, context);
            }
        }
        let ended = Vec::from_iter(
            self.sessions.extract_if(.., |_, session| !session.link.is_alive(context.replies)),
        );
        for (id, session) in ended {
            if let Some(recording) = session.close(context) {
                self.recordings.insert(id, recording);
            }
        }
    }

    /// A session whose socket has dropped may still count as running here, so a running one can be forked too.
    fn recording(&self, id: &str) -> Result<Recording, ApiError> {
        let running = self.sessions.get(id).and_then(Session::recording);
        running.or_else(|| self.recordings.get(id).cloned()).ok_or_else(|| not_found(id, "stored"))
    }

    fn serve(
        &mut self,
        routed: &Routed<'_, Route>,
        exchange: &Exchange,
        context: &mut Context<'_>,
    ) -> Result<Handled, ApiError> {
        let (request, id) = (&exchange.request, routed.ids.first().copied().unwrap_or_default());
        if request.method == "POST" {
            checked_body::<AnyObject>(request)?;
        }
        let source = matches!(routed.route, Route::Fork | Route::CreateFork)
            .then(|| self.recording(id))
            .transpose()?;
        match routed.route {
            Route::Primary | Route::Fork => {
                let handled = socket::open(exchange, context)?;
                self.sockets.extend(
                    context
                        .replies
                        .is_open(exchange.seq)
                        .then_some((exchange.seq, Socket::Unstarted(source))),
                );
                Ok(handled)
            }
            Route::Attach => {
                let session = self.sessions.get_mut(id).ok_or_else(|| not_found(id, "running"))?;
                let handled = socket::open(exchange, context)?;
                if context.replies.is_open(exchange.seq) {
                    self.sockets.insert(exchange.seq, Socket::Session(id.to_owned()));
                    session.attach(exchange.seq, context);
                }
                Ok(handled)
            }
            Route::Create | Route::CreateFork => {
                request.json()["transport"]["sdp"]
                    .as_str()
                    .ok_or_else(|| ApiError::missing("transport.sdp"))?;
                let id = self.start(source, exchange, context)?;
                let body =
                    json!({ "session": { "id": id }, "transport": { "type": "webrtc", "sdp": ANSWER_SDP } });
                Ok(Handled::Now(HttpReply::json(201, &body)))
            }
            Route::HangUp => {
                self.sessions.get_mut(id).ok_or_else(|| not_found(id, "running"))?.finish(
                    "close_requested",
                    None,
                    context,
                );
                Ok(Handled::Now(HttpReply::empty(200)))
            }
            Route::Message => self.take_message(exchange, context).map(|()| socket::accepted()),
        }
    }

    fn take_message(&mut self, exchange: &Exchange, context: &mut Context<'_>) -> Result<(), ApiError> {
        let (message, envelope) = (&exchange.request, Envelope::of(&exchange.request));
        if let Some(session) = self.session_of(message) {
            return session.command(&envelope, message.json(), context);
        }
        match message.socket.and_then(|socket| Some((socket, self.sockets.get(&socket)?))) {
            Some((socket, Socket::Unstarted(source))) if envelope.kind() == "session.start" => {
                let id = self.start(source.clone(), exchange, context)?;
                self.sockets.insert(socket, Socket::Session(id));
                Ok(())
            }
            Some((_, Socket::Unstarted(_))) => {
                Err(ApiError::refused(400, "The session has not started. Send 'session.start' first.")
                    .code("session_not_started"))
            }
            Some((_, Socket::Session(_))) | None => Err(ApiError::refused(409, "The session has ended.")),
        }
    }

    fn start(
        &mut self,
        source: Option<Recording>,
        exchange: &Exchange,
        context: &mut Context<'_>,
    ) -> Result<String, ApiError> {
        let recording = Recording::for_start(source, &exchange.request.json()["session"], context)?;
        let session = Session::start(recording, exchange, context);
        let id = session.link.id.clone();
        self.sessions.insert(id.clone(), session);
        Ok(id)
    }
}
