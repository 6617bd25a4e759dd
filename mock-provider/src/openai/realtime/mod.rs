//! Realtime: its socket, its client secrets, and the sessions that they lead to.

mod conversation;
mod describe;
mod events;
mod session;
mod settings;

use std::collections::BTreeMap;

use boundary::{Description, DueFault, Ending, Exchange, Handled, HttpReply, HttpRequest};
use scenarios::fault::{SocketFault, StateFault};
use scenarios::history::Seq;
use scenarios::point::Trait;
use serde_json::json;

use super::audio;
use super::error::ApiError;
use super::request::{AnyObject, BASE, checked_body, route};
use super::socket::{self, Envelope};
use crate::context::Context;
use crate::protocol::{Protocol, Routed, Routes};
use crate::store::Recent;
use crate::task::Wake;
use session::Session;
use settings::Settings;

const SECRET_PREFIX: &str = "ek_";
const SECRET_SECONDS: u64 = 600;

#[derive(Clone, Copy, PartialEq)]
enum Route {
    Open,
    Message,
    ClientSecret,
}

const ROUTES: &Routes<Route> = &[
    ("GET", "realtime", Route::Open),
    ("WS", "realtime", Route::Message),
    ("POST", "realtime/client_secrets", Route::ClientSecret),
];

#[derive(Default)]
pub(super) struct Realtime {
    /// By their sockets.
    sessions: BTreeMap<Seq, Session>,
    /// Each client secret's settings, and when it expires.
    secrets: Recent<(Settings, u64)>,
}

/// A sideband to a call and a transcription session are absent routes.
fn routed(request: &HttpRequest) -> Option<Routed<'_, Route>> {
    let is_session = || {
        request.wants_websocket() && request.param("call_id").is_none() && request.param("intent").is_none()
    };
    route(ROUTES, request).filter(|routed| routed.route == Route::ClientSecret || is_session())
}

impl Protocol for Realtime {
    fn describe(&self, request: &HttpRequest, context: &Context<'_>) -> Option<Description> {
        let routed = routed(request)?;
        Some(match routed.route {
            Route::Open => Description {
                model: context
                    .for_history(|| Some(self.first_settings(request, context).ok()?.model_request())),
                ..socket::describe_upgrade(routed.point(BASE))
            },
            Route::Message => describe::message(request, context),
            Route::ClientSecret => Description::new(routed.point(BASE).with(Trait::Body, true)),
        })
    }

    fn handle(&mut self, exchange: &Exchange, context: &mut Context<'_>) -> Option<Handled> {
        let request = &exchange.request;
        let handled = match routed(request)?.route {
            Route::Open => self.open(exchange, context),
            Route::ClientSecret => self.create_secret(request, context).map(Handled::Now),
            Route::Message => match self.session_of(request) {
                Some(session) => session
                    .command(&Envelope::of(request), request.json(), context)
                    .map(|()| socket::accepted()),
                None => Err(ApiError::refused(409, "The session has ended.")),
            },
        };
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
        let end: fn(&mut Session, &mut Context<'_>) = match fault {
            SocketFault::DropVoice => |session, context| session.link.end(Ending::Reset, context),
            SocketFault::ExpireVoice => Session::expire,
            SocketFault::Expire | SocketFault::DropSideband => return,
        };
        self.close_ended(context);
        for session in self.sessions.values_mut() {
            context.fire(due);
            end(session, context);
        }
        self.close_ended(context);
    }

    fn take_media(&mut self, message: &HttpRequest, context: &mut Context<'_>) -> bool {
        let Some(session) = self.session_of(message) else { return false };
        audio::appended(message, "input_audio_buffer.append")
            .is_some_and(|audio| session.hear(&audio, context))
    }

    fn refuse_message(&mut self, message: &HttpRequest, error: &HttpReply, context: &mut Context<'_>) {
        if let Some(session) = self.session_of(message) {
            session.send_error(error, Envelope::of(message).event_id.text(), context);
        }
    }

    fn wake(&mut self, wake: &Wake, context: &mut Context<'_>) {
        self.sessions.values_mut().for_each(|session| session.wake(wake, context));
        self.close_ended(context);
    }

    fn disconnected(&mut self, request: Seq, context: &mut Context<'_>) {
        self.sessions.remove(&request).into_iter().for_each(|session| session.close(context));
    }

    fn age(&mut self, _: &mut Context<'_>) {
        self.secrets.age();
    }
}

impl Realtime {
    fn session_of(&mut self, message: &HttpRequest) -> Option<&mut Session> {
        self.sessions.get_mut(&message.socket?)
    }

    fn close_ended(&mut self, context: &mut Context<'_>) {
        for session in self.sessions.values_mut() {
            if session.link.expires_at <= context.unix_time {
                session.expire(context);
            }
        }
        let ended = Vec::from_iter(
            self.sessions.extract_if(.., |_, session| !session.link.is_alive(context.replies)),
        );
        ended.into_iter().for_each(|(_, session)| session.close(context));
    }

    /// The settings that the socket of `request` begins with.
    fn first_settings(&self, request: &HttpRequest, context: &Context<'_>) -> Result<Settings, ApiError> {
        let mut settings = match socket::key_of(request).filter(|key| key.starts_with(SECRET_PREFIX)) {
            Some(key) => {
                let valid = self.secrets.get(key).filter(|(_, expires_at)| context.unix_time < *expires_at);
                let refusal = || {
                    ApiError::refused(401, "The client secret is not valid, or has expired.")
                        .code("invalid_api_key")
                };
                valid.ok_or_else(refusal)?.0.clone()
            }
            None => Settings::default(),
        };
        request.param("model").into_iter().for_each(|model| settings.0["model"] = model.into());
        Ok(settings)
    }

    fn open(&mut self, exchange: &Exchange, context: &mut Context<'_>) -> Result<Handled, ApiError> {
        let settings = self.first_settings(&exchange.request, context)?;
        let handled = socket::open(exchange, context)?;
        if context.replies.is_open(exchange.seq) {
            self.sessions.insert(exchange.seq, Session::start(settings, exchange.seq, context));
        }
        Ok(handled)
    }

    fn create_secret(
        &mut self,
        request: &HttpRequest,
        context: &mut Context<'_>,
    ) -> Result<HttpReply, ApiError> {
        checked_body::<AnyObject>(request)?;
        let (body, mut settings) = (request.json(), Settings::default());
        let seconds = body["expires_after"]["seconds"].as_u64().unwrap_or(SECRET_SECONDS);
        if !(10..=7200).contains(&seconds) {
            return Err(ApiError::wrong_value(
                "expires_after.seconds",
                &seconds.to_string(),
                "a value from 10 to 7200",
            ));
        }
        if !body["session"].is_null() {
            settings.update(&body["session"])?;
        }
        let (value, expires_at) = (context.ids.generate(SECRET_PREFIX, 32), context.unix_time + seconds);
        let session = settings.resource(&context.ids.generate("sess_", 21), 0);
        let reply =
            HttpReply::json(200, &json!({ "value": value, "expires_at": expires_at, "session": session }));
        self.secrets.insert(value, (settings, expires_at));
        Ok(reply)
    }
}
