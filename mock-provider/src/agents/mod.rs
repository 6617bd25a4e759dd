//! OpenAI's Agents API (`OpenAI-Beta: agents=v1`): routes, labels and the sessions behind them.

mod agent;
mod audience;
mod environment;
mod errands;
mod errors;
mod events;
mod executors;
mod input;
mod self_hosted;
mod session;
mod subagents;
mod turn;
mod webhooks;

use scenarios::fault::Kind;
use scenarios::history::{Change, EntryKind, Seq};
use scenarios::point::{Point, Role, Trait};
use serde_json::{Value, json};

use crate::http_message::{Answer, Exchange, Incoming, Refusal};
use crate::paging::{self, Limits};
use crate::protocol::{Handled, Label, Protocol, find_route, route_point};
use crate::recent::Recent;
use crate::stage::{Ending, Output, Stage, Wake};
use agent::SavedAgents;
use executors::Executors;
pub use executors::Order;
use input::Input;
use session::Session;

#[derive(Clone, Copy, PartialEq)]
enum Route {
    CreateSession,
    ListSessions,
    DeleteSession,
    Session(SessionRoute),
    Subagents(SubagentRoute),
    Executor,
    Environment,
    ListFiles,
    Upload,
    CreateAgent,
    ListAgents,
    Agent,
    UpdateAgent,
    DeleteAgent,
}

#[derive(Clone, Copy, PartialEq)]
enum SessionRoute {
    Get,
    Update,
    Submit,
    Subscribe,
    Items,
    Turns,
    Turn,
    TurnItems,
    Artifacts,
    Artifact,
    Download,
    DeleteArtifact,
}

#[derive(Clone, Copy, PartialEq)]
enum SubagentRoute {
    Get,
    Items,
    Turns,
    Turn,
}

const ROUTES: &[(&str, &str, Route)] = &[
    ("POST", "agents/sessions", Route::CreateSession),
    ("GET", "agents/sessions", Route::ListSessions),
    ("DELETE", "agents/sessions/*", Route::DeleteSession),
    ("GET", "agents/sessions/*", Route::Session(SessionRoute::Get)),
    ("POST", "agents/sessions/*", Route::Session(SessionRoute::Update)),
    ("POST", "agents/sessions/*/events", Route::Session(SessionRoute::Submit)),
    ("GET", "agents/sessions/*/events", Route::Session(SessionRoute::Subscribe)),
    ("GET", "agents/sessions/*/items", Route::Session(SessionRoute::Items)),
    ("GET", "agents/sessions/*/turns", Route::Session(SessionRoute::Turns)),
    ("GET", "agents/sessions/*/turns/*", Route::Session(SessionRoute::Turn)),
    ("GET", "agents/sessions/*/turns/*/items", Route::Session(SessionRoute::TurnItems)),
    ("GET", "agents/sessions/*/artifacts", Route::Session(SessionRoute::Artifacts)),
    ("GET", "agents/sessions/*/artifacts/*", Route::Session(SessionRoute::Artifact)),
    ("GET", "agents/sessions/*/artifacts/*/content", Route::Session(SessionRoute::Download)),
    ("DELETE", "agents/sessions/*/artifacts/*", Route::Session(SessionRoute::DeleteArtifact)),
    ("GET", "agents/sessions/*/subagents", Route::Subagents(SubagentRoute::Get)),
    ("GET", "agents/sessions/*/subagents/*", Route::Subagents(SubagentRoute::Get)),
    ("GET", "agents/sessions/*/subagents/*/items", Route::Subagents(SubagentRoute::Items)),
    ("GET", "agents/sessions/*/subagents/*/turns", Route::Subagents(SubagentRoute::Turns)),
    ("GET", "agents/sessions/*/subagents/*/turns/*", Route::Subagents(SubagentRoute::Turn)),
    ("GET", "agents/sessions/*/subagents/*/turns/*/items", Route::Subagents(SubagentRoute::Items)),
    ("GET", "agents/api/connect/*/*", Route::Executor),
    ("POST", "agents/api/connect/*/*", Route::Executor),
    ("GET", "agents/environments/*", Route::Environment),
    ("GET", "agents/environments/*/files", Route::ListFiles),
    ("POST", "agents/environments/*/files", Route::Upload),
    ("POST", "agents", Route::CreateAgent),
    ("GET", "agents", Route::ListAgents),
    ("GET", "agents/*", Route::Agent),
    ("POST", "agents/*", Route::UpdateAgent),
    ("DELETE", "agents/*", Route::DeleteAgent),
];

/// Real routes that we lack, which must not be taken for an id.
const ABSENT: [&str; 5] = ["environments", "templates", "automations", "memory_stores", "history_stores"];

fn route<'a>(path: &[&'a str], request: &Incoming) -> Option<(Route, &'static str, Vec<&'a str>)> {
    find_route(ROUTES, request, path).filter(|(.., ids)| !ids.first().is_some_and(|id| ABSENT.contains(id)))
}

#[derive(Default)]
pub(crate) struct Agents {
    saved: SavedAgents,
    sessions: Recent<Session>,
    /// Deleting one of these again succeeds.
    deleted: Recent<()>,
    executors: Executors,
}

impl Protocol for Agents {
    fn label(&self, path: &[&str], request: &Incoming, stage: &Stage) -> Option<Label> {
        let (route, template, ids) = route(path, request)?;
        let session = ids.first().and_then(|id| self.sessions.get(*id));
        let point =
            route_point(request, template).with(Trait::Body, route != Route::Session(SessionRoute::Submit));
        let mut label = Label { point, key: None, side: session.is_some_and(|session| session.side) };
        match route {
            Route::CreateSession => {
                let inputs = input::at_creation(request.json()).unwrap_or_default();
                let agent = self.saved.for_session(request.json(), String::new());
                label.side = agent.is_ok_and(|agent| agent::is_side(&agent, &[], &inputs, &stage.model));
                label.point = label_inputs(label.point.role(Role::Create), &inputs, stage);
            }
            Route::Session(SessionRoute::Submit) => {
                let inputs = input::events(&request.json()["events"]).unwrap_or_default();
                if let Some(session) = session.filter(|_| inputs.iter().any(Input::is_message)) {
                    label.side = agent::is_side(&session.agent, &session.context, &inputs, &stage.model);
                }
                label.key = request.header("idempotency-key").map(str::to_owned);
                label.point =
                    label_inputs(label.point, &inputs, stage).with(Trait::Keyed, label.key.is_some());
            }
            Route::Session(SessionRoute::Download) => label.point = label.point.role(Role::Download),
            Route::DeleteSession => {
                let heard =
                    stage.sends_webhooks || session.is_some_and(|session| stage.any_open(&session.streams));
                label.point = (label.point.role(Role::Delete))
                    .with(Trait::Refusable, session.is_some())
                    .with(Trait::SelfHosted, session.and_then(Session::own_compute).is_some())
                    .with(Trait::Summonable, heard);
            }
            Route::Executor => label.side = true,
            _ => {}
        }
        Some(label)
    }

    fn handle(
        &mut self,
        path: &[&str],
        exchange: &Exchange,
        stage: &mut Stage,
    ) -> Option<Result<Handled, Refusal>> {
        let (route, _, ids) = route(path, &exchange.request)?;
        let checked = if route == Route::Executor { Ok(()) } else { check_headers(&exchange.request) };
        Some(checked.and_then(|()| self.serve(route, &ids, exchange, stage)))
    }

    fn wake(&mut self, wake: &Wake, stage: &mut Stage) {
        let Some(session) = self.sessions.get_mut(wake.id()) else { return };
        if let Some(request) = session.deleting.filter(|_| matches!(wake, Wake::Release { .. })) {
            let deleted = self.remove_session(wake.id(), request, stage);
            return stage.outbox.push(Output::Reply(request, deleted));
        }
        match wake {
            Wake::Begin { round, .. } => session.curtain.time_is_up(*round),
            Wake::Release { .. } => session.playhead.held = false,
            Wake::Mcp { result, .. } => session.finish_mcp(result, stage),
            Wake::Look { .. } => {
                session.expire_held(false, stage);
                session.keep_looking(stage);
            }
        }
        session.play(stage);
    }

    fn disconnected(&mut self, request: Seq, stage: &mut Stage) {
        self.lose_executor(request, stage);
        self.sessions.values_mut().for_each(|session| session.abandon_held(request, stage));
    }

    fn is_stateful(&self) -> bool {
        !self.sessions.is_empty()
    }

    fn forget(&mut self, stage: &mut Stage) {
        for (id, mut session) in self.sessions.take_all() {
            session.cancel_held(stage);
            stage.end_streams(&session.streams, Ending::Clean);
            stage.record(EntryKind::Conversation { id, change: Change::Forgotten, request: None });
        }
    }

    fn age(&mut self, stage: &mut Stage) {
        expire(self.sessions.age(), stage);
    }

    fn settle(&mut self, stage: &mut Stage) {
        for session in self.sessions.values_mut() {
            session.expire_held(true, stage);
            session.curtain.raise();
            session.play(stage);
        }
    }
}

impl Agents {
    fn serve(
        &mut self,
        route: Route,
        ids: &[&str],
        exchange: &Exchange,
        stage: &mut Stage,
    ) -> Result<Handled, Refusal> {
        let request = &exchange.request;
        let (status, body) = match route {
            Route::CreateSession => return self.create_session(exchange, stage),
            Route::Session(route) => {
                let session = self.sessions.get_mut(ids[0]).ok_or_else(|| errors::not_found(ids[0]))?;
                return session.serve(route, ids.get(1).copied().unwrap_or_default(), exchange, stage);
            }
            Route::ListSessions => (200, self.list_sessions(request)?),
            Route::Subagents(route) => {
                let session = self.sessions.get(ids[0]).ok_or_else(|| errors::not_found(ids[0]))?;
                (200, session.serve_subagents(route, &ids[1..], request)?)
            }
            Route::Executor => return self.serve_executor(ids[1], exchange, stage),
            Route::DeleteSession => return self.delete_session(ids[0], exchange, stage),
            Route::Environment => (200, self.environment(ids[0])?.info()),
            Route::ListFiles => (200, self.environment(ids[0])?.list_files(request)?),
            Route::Upload => (201, self.environment(ids[0])?.upload(request.json())?),
            Route::CreateAgent => (201, self.saved.create(request.json(), stage)?),
            Route::ListAgents => (200, page(request, Limits::Clamped, self.saved.all())?),
            Route::Agent => (200, self.saved.get(ids[0])?.clone()),
            Route::UpdateAgent => (200, self.saved.update(ids[0], request.json(), stage)?),
            Route::DeleteAgent => (200, self.saved.delete(ids[0])?),
        };
        Ok(Handled::Now(Answer::json(status, &body)))
    }

    fn create_session(&mut self, exchange: &Exchange, stage: &mut Stage) -> Result<Handled, Refusal> {
        let body = exchange.request.json();
        let agent = self.saved.for_session(body, stage.ids.mint("agent_", 32))?;
        let mut session = Session::new(&exchange.request, agent, stage)?;
        let handled = session.begin(exchange, stage)?;
        if let Some(environment) = session.environment.as_ref().filter(|environment| !environment.is_hosted())
        {
            self.executors.owners.insert(environment.id.clone(), session.id.clone());
        }
        expire(self.sessions.insert(session.id.clone(), session), stage);
        Ok(handled)
    }

    fn list_sessions(&self, request: &Incoming) -> Result<Value, Refusal> {
        let fits = |session: &&Session| {
            request.query().all(|(key, value)| {
                match key.strip_prefix("metadata[").and_then(|rest| rest.strip_suffix(']')) {
                    Some(name) => session.metadata[name] == value,
                    None => key != "agent_id" || session.agent["id"] == value,
                }
            })
        };
        page(request, Limits::Clamped, self.sessions.values().filter(fits).map(Session::to_json).collect())
    }

    fn delete_session(
        &mut self,
        id: &str,
        exchange: &Exchange,
        stage: &mut Stage,
    ) -> Result<Handled, Refusal> {
        match self.sessions.get_mut(id) {
            Some(session) => {
                session.lingering |= exchange.struck.contains(&Kind::KeepBusy);
                if session.is_busy() {
                    return Err(errors::conflict(
                        "session must be durably idle or failed without required actions before deletion",
                    ));
                }
                if exchange.struck.contains(&Kind::LateStart) {
                    session.deleting = Some(exchange.seq);
                    session.ask_for_compute_late(stage);
                    stage.outbox.push(Output::WhenQuiet(Wake::Release { id: id.to_owned() }));
                    return Ok(Handled::Later);
                }
            }
            None if !self.deleted.contains_key(id) => return Err(errors::not_found(id)),
            None => {}
        }
        Ok(Handled::Now(self.remove_session(id, exchange.seq, stage)))
    }

    /// Its executor runs on: stopping compute is the application's job.
    fn remove_session(&mut self, id: &str, request: Seq, stage: &mut Stage) -> Answer {
        if let Some(mut session) = self.sessions.shift_remove(id) {
            session.cancel_held(stage);
            stage.end_streams(&session.streams, Ending::Clean);
            stage.record(EntryKind::Conversation {
                id: id.to_owned(),
                change: Change::Deleted,
                request: Some(request),
            });
            self.deleted.insert(session.id, ());
        }
        Answer::json(200, &json!({"id": id, "object": "agent.session.deleted", "deleted": true}))
    }

    fn environment(&mut self, id: &str) -> Result<&mut environment::Environment, Refusal> {
        let mut environments = self.sessions.values_mut().filter_map(|session| session.environment.as_mut());
        environments.find(|environment| environment.id == id).ok_or_else(|| errors::not_found(id))
    }
}

fn expire(sessions: Vec<Session>, stage: &mut Stage) {
    sessions.iter().for_each(|session| stage.end_streams(&session.streams, Ending::Clean));
}

fn label_inputs(mut point: Point, inputs: &[Input], stage: &Stage) -> Point {
    for input in inputs {
        point.inputs.push(input.kind().to_owned());
        point = match input {
            Input::Message(_) => point.role(Role::Message).with(Trait::Detached, true),
            Input::Result(result) => {
                stage.model.label_result(point, &result.call_id).with(Trait::Detached, true)
            }
            Input::Approval { .. } => point.with(Trait::Detached, true),
            Input::Cancel => point,
        };
    }
    if point.calls.is_empty() && point.plays(Role::Message) && !point.plays(Role::Create) {
        point = point.detail("message");
    }
    point
}

fn check_headers(request: &Incoming) -> Result<(), Refusal> {
    if !request.header("openai-beta").is_some_and(|beta| beta.contains("agents=v1")) {
        let message = "The Agents API requires the header 'OpenAI-Beta: agents=v1'.";
        return Err(Answer::error(400, "invalid_beta", Some("invalid_beta"), None, message).into());
    }
    if !request.has_bearer_key() {
        return Err(Answer::error(
            401,
            "invalid_request_error",
            None,
            None,
            "Missing bearer authentication in header",
        )
        .into());
    }
    match request.json().is_object() {
        true => Ok(()),
        false => Err(errors::invalid(None, "We could not parse the JSON body of your request.")),
    }
}

fn page(request: &Incoming, limits: Limits, elements: Vec<Value>) -> Result<Value, Refusal> {
    paging::page(request, limits, elements).map_err(errors::bad_page)
}
