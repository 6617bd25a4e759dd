//! The API as the provider sees it: it describes each request, and hands it to what it names.

use boundary::{Description, DueFault, Exchange, Handled, HttpReply, HttpRequest};
use scenarios::fault::StateFault;
use scenarios::history::Seq;
use scenarios::point::{Point, Role, Trait};
use serde_json::json;

use super::files::{self, File};
use super::input::{self, InputKind};
use super::points::label_inputs;
use super::routes::{self, FileRoute, Route, SessionRead, SessionRoute, WorkRoute};
use super::saved::{Agents, Environments};
use super::session::Session;
use super::state::{SessionState, Status};
use super::wire::{Result, not_found, required};
use super::work_queue::WorkQueue;
use super::{model_request, reads};
use crate::anthropic::error::ApiError;
use crate::anthropic::request::BASE;
use crate::context::Context;
use crate::form::Form;
use crate::json::FieldError;
use crate::protocol::Protocol;
use crate::store::Recent;
use crate::task::Wake;

#[derive(Default)]
pub(crate) struct ManagedAgents {
    agents: Agents,
    environments: Environments,
    sessions: Recent<Session>,
    uploads: Vec<File>,
    work: WorkQueue,
}

impl Protocol for ManagedAgents {
    fn describe(&self, request: &HttpRequest, context: &Context<'_>) -> Option<Description> {
        let routed = routes::find(request)?;
        let (route, body, model) = (routed.route, request.json(), &*context.model);
        let session_id = routed.ids.first().copied().filter(|_| matches!(route, Route::Session(_)));
        let session = session_id.and_then(|id| self.sessions.get(id));
        let mut description = Description::new(routed.point(BASE).with(Trait::Body, true));
        description.side = session.is_some_and(Session::is_side);
        let (point, mut inputs, mut agent) = (&mut description.point, Vec::new(), None);
        match route {
            Route::CreateSession => {
                inputs = input::read(body, "initial_events").unwrap_or_default();
                agent = self.agents.for_session(body, context).ok();
                description.side =
                    agent.as_ref().is_some_and(|agent| agent.is_side(&[], input::messages(&inputs), model));
                point.roles.push(Role::Create);
            }
            Route::Session(SessionRoute::Send) => {
                inputs = input::read(body, "events").unwrap_or_default();
                let messages = input::messages(&inputs);
                if let Some(primary) =
                    session.map(|session| &session.state().threads[0]).filter(|_| !messages.is_empty())
                {
                    description.side = primary.agent.is_side(&primary.context, messages, model);
                }
            }
            Route::Session(SessionRoute::Delete | SessionRoute::Archive) => {
                point.roles.push(Role::Delete);
                let may_lag = session
                    .is_some_and(|session| session.state().is_busy() || !session.state().was_read_idle);
                point.traits.extend(may_lag.then_some(Trait::Refusable));
            }
            Route::Files(FileRoute::Download) => point.roles.push(Role::Download),
            Route::Files(FileRoute::Upload) => {
                *point = std::mem::take(point).role(Role::Upload).with(Trait::SideRoute, true);
                description.summary = context.for_history(|| Form::parse(request).map(|form| form.summary()));
            }
            // How often a worker asks depends on timing alone.
            Route::Work(WorkRoute::Poll) => description.side = true,
            _ => {}
        }
        Some(Description {
            point: label_inputs(description.point, &inputs, model),
            cancels: inputs.iter().any(|input| matches!(input.kind, InputKind::Interrupt)),
            conversations: session_id.map(str::to_owned).into_iter().collect(),
            model: context.for_history(|| model_request::read(route, body, agent.as_ref())),
            ..description
        })
    }

    fn handle(&mut self, exchange: &Exchange, context: &mut Context<'_>) -> Option<Handled> {
        let routed = routes::find(&exchange.request)?;
        let admitted = routed.route.admit(&exchange.request);
        Some(
            admitted
                .and_then(|()| self.serve(routed.route, &routed.ids, exchange, context))
                .unwrap_or_else(Handled::from),
        )
    }

    #[deny(clippy::wildcard_enum_match_arm)]
    fn apply_fault(
        &mut self,
        fault: StateFault,
        due: &DueFault,
        exchange: Option<&Exchange>,
        context: &mut Context<'_>,
    ) {
        let Some(request) = exchange.map(|exchange| &exchange.request) else { return };
        let Some(routed) = routes::find(request).filter(|routed| routed.route.admit(request).is_ok()) else {
            return;
        };
        match fault {
            StateFault::Hurry => context.hurry = Some(due.clone()),
            StateFault::KeepBusy => {
                let removes =
                    matches!(routed.route, Route::Session(SessionRoute::Delete | SessionRoute::Archive));
                let session = removes.then(|| self.sessions.get_mut(routed.ids[0])).flatten();
                if let Some(session) = session.filter(|session| session.state().status != Status::Terminated)
                {
                    context.fire(due);
                    session.keep_busy(context);
                }
            }
            StateFault::LateStart
            | StateFault::RecycleCompute
            | StateFault::ExpireSession
            | StateFault::ExpireContainer => {}
        }
    }

    fn describe_mark(&self, point: Point) -> Point {
        point.with(Trait::Stateful, !self.sessions.is_empty())
    }

    fn wake(&mut self, wake: &Wake, context: &mut Context<'_>) {
        self.work.wake(wake, context);
        self.sessions.get_mut(&wake.id).into_iter().for_each(|session| session.wake(&wake.reason, context));
    }

    fn disconnected(&mut self, request: Seq, _: &mut Context<'_>) {
        self.work.disconnected(request);
    }

    fn forget(&mut self, context: &mut Context<'_>) {
        for (id, mut session) in self.sessions.take_all() {
            session.end(None, context);
            self.work.stop_for(&id, context.now);
        }
    }

    fn age(&mut self, context: &mut Context<'_>) {
        self.sessions.age().iter().for_each(|expired| expired.end_streams(context));
        self.uploads.drain(..self.uploads.len() / 2);
        self.work.retain(|session| self.sessions.contains_key(session));
    }

    fn settle(&mut self, context: &mut Context<'_>) {
        self.sessions.values_mut().for_each(|session| session.settle(context));
    }
}

impl ManagedAgents {
    fn serve(
        &mut self,
        route: Route,
        ids: &[&str],
        exchange: &Exchange,
        context: &mut Context<'_>,
    ) -> Result<Handled> {
        let request = &exchange.request;
        Ok(Handled::Now(match route {
            Route::Agents(route) => self.agents.serve(route, ids, request, context)?,
            Route::Environments(route) => self.environments.serve(route, ids, request, context)?,
            Route::CreateSession => self.create_session(exchange, context)?,
            Route::ListSessions => reads::sessions(self.sessions.values().map(Session::state), request)?,
            Route::Session(route) => return self.serve_session(route, ids, exchange, context),
            Route::Files(route) => {
                let outputs = self.sessions.values_mut().map(|session| &mut session.state_mut().outputs);
                files::serve(
                    route,
                    ids,
                    [&mut self.uploads].into_iter().chain(outputs).collect(),
                    request,
                    context,
                )?
            }
            Route::Work(route) => {
                self.environments.for_worker(ids[0], context)?;
                // These were taken for hosted ones, since their environment was saved before the run.
                let states = self.sessions.values_mut().map(Session::state_mut);
                for state in states.filter(|state| state.environment() == ids[0] && !state.is_self_hosted) {
                    state.is_self_hosted = true;
                    self.work.ensure(ids[0], &state.id, context);
                }
                return self.work.serve(route, ids, exchange, context);
            }
        }))
    }

    fn create_session(&mut self, exchange: &Exchange, context: &mut Context<'_>) -> Result<HttpReply> {
        let given = exchange.request.json();
        let (agent, environment) =
            (self.agents.for_session(given, context)?, required(given, "", "environment_id")?);
        let is_self_hosted = self.environments.for_session(environment, context)?;
        let inputs = input::read(given, "initial_events")?;
        if inputs.iter().any(|input| !matches!(input.kind, InputKind::Message(_))) {
            return Err(ApiError::invalid(
                "initial_events: only user.message and user.define_outcome are allowed",
            ));
        }
        let state = SessionState::new(agent, is_self_hosted, given, context)?;
        let id = state.id.clone();
        if is_self_hosted {
            self.work.ensure(environment, &id, context);
        }
        let session = Session::create(state, &inputs, exchange, context);
        let reply =
            HttpReply { conversations: vec![id.clone()], ..HttpReply::json(200, &session.state().object()) };
        self.sessions.insert(id, session).iter().for_each(|expired| expired.end_streams(context));
        Ok(reply)
    }

    /// `ids` are the session's, and then a thread's if the path has one.
    fn serve_session(
        &mut self,
        route: SessionRoute,
        ids: &[&str],
        exchange: &Exchange,
        context: &mut Context<'_>,
    ) -> Result<Handled> {
        let (request, id) = (&exchange.request, ids[0]);
        let session = self.sessions.get_mut(id).ok_or_else(|| not_found("Session", id))?;
        let thread = session.state().thread_index(ids.get(1).copied())?;
        Ok(Handled::Now(match route {
            SessionRoute::Subscribe => {
                return Ok(session.subscribe(thread, self.work.note_stream(id, exchange), exchange, context));
            }
            SessionRoute::Read(route) => {
                if !self.work.is_workers(request) {
                    session.note_read(request, context);
                    session.state_mut().was_read_idle |=
                        route == SessionRead::Session && !exchange.reply_lost;
                }
                reads::of_session(route, session.state(), thread, request, context)?
            }
            SessionRoute::Update => {
                session.update(request.json(), context)?;
                HttpReply::json(200, &session.state().object())
            }
            SessionRoute::Send => {
                let inputs = input::read(request.json(), "events")?;
                if inputs.is_empty() {
                    return Err(FieldError::Missing("events".to_owned()).into());
                }
                let reply = session.send(&inputs, exchange, context)?;
                if session.state().is_self_hosted
                    && (session.state().turn.is_some() || !input::messages(&inputs).is_empty())
                {
                    self.work.ensure(session.state().environment(), id, context);
                }
                reply
            }
            SessionRoute::Delete | SessionRoute::Archive => {
                let verb = if route == SessionRoute::Delete { "delete" } else { "archive" };
                if let Some(refusal) = session.refuse_if_busy(verb, request, context) {
                    return Ok(Handled::Now(refusal));
                }
                self.work.stop_for(id, context.now);
                if route == SessionRoute::Archive {
                    session.archive(exchange.seq, context);
                    HttpReply::json(200, &session.state().object())
                } else {
                    session.end(Some(("session.deleted", exchange.seq)), context);
                    self.sessions.shift_remove(id);
                    HttpReply::json(200, &json!({"id": id, "type": "session_deleted"}))
                }
            }
        }))
    }
}
