//! Microsoft Foundry and Azure OpenAI: their ways into the OpenAI protocols, and hosted agents.

mod invocations;
mod surfaces;
mod token;

use scenarios::history::Seq;
use scenarios::point::{Point, Role, Trait};
use serde_json::{Value, json};

use crate::generation::Foreground;
use crate::http_message::{Answer, Exchange, Incoming, Refusal};
use crate::protocol::{Handled, Label, Protocol, find_route};
use crate::stage::hosted::{self, VERSION, page};
use crate::stage::{Stage, Wake};
use invocations::Invocation;
pub(crate) use surfaces::{check_access, translate};
pub(crate) use token::token_reply;

#[derive(Clone, Copy, PartialEq)]
enum Route {
    Agent,
    Version,
    DeleteVersion,
    Invoke,
    Create,
    List,
    Get,
    Stop,
    Delete,
    Upload,
    Download,
    Files,
    DeleteFile,
}

/// Below a project's endpoint.
const ROUTES: &[(&str, &str, Route)] = &[
    ("GET", "agents/*", Route::Agent),
    ("POST", "agents/*/versions", Route::Version),
    ("GET", "agents/*/versions/*", Route::Version),
    ("DELETE", "agents/*/versions/*", Route::DeleteVersion),
    ("POST", "agents/*/endpoint/protocols/invocations", Route::Invoke),
    ("POST", "agents/*/endpoint/sessions", Route::Create),
    ("GET", "agents/*/endpoint/sessions", Route::List),
    ("GET", "agents/*/endpoint/sessions/*", Route::Get),
    ("POST", "agents/*/endpoint/sessions/*", Route::Stop),
    ("DELETE", "agents/*/endpoint/sessions/*", Route::Delete),
    ("PUT", "agents/*/endpoint/sessions/*/files/content", Route::Upload),
    ("GET", "agents/*/endpoint/sessions/*/files/content", Route::Download),
    ("GET", "agents/*/endpoint/sessions/*/files", Route::Files),
    ("DELETE", "agents/*/endpoint/sessions/*/files", Route::DeleteFile),
];

/// The routes that Foundry has and OpenAI has not.
#[derive(Default)]
pub(crate) struct Foundry {
    invocations: Foreground<Invocation>,
}

fn find<'a>(path: &[&'a str], request: &Incoming) -> Option<(Route, &'static str, Vec<&'a str>)> {
    request.agent.as_ref()?;
    let (route, template, mut ids) = find_route(ROUTES, request, path.strip_prefix(&[surfaces::NATIVE])?)?;
    if route == Route::Stop {
        ids[1] = ids[1].strip_suffix(":stop")?;
    }
    Some((route, template, ids))
}

impl Protocol for Foundry {
    fn label(&self, path: &[&str], request: &Incoming, stage: &Stage) -> Option<Label> {
        let (route, template, _) = find(path, request)?;
        let verb = if route == Route::Stop { ":stop" } else { "" };
        let is_empty = matches!(route, Route::Stop | Route::Delete | Route::DeleteFile);
        let point =
            Point::request(format!("{} /{template}{verb}", request.method)).with(Trait::Body, !is_empty);
        Some(match route {
            Route::Invoke => invocations::label(point, request, stage),
            Route::Create => Label::new(point.role(Role::Create)),
            Route::Delete => Label::new(point.role(Role::Delete)),
            Route::Download => Label::new(point.role(Role::Download)),
            _ => Label::new(point),
        })
    }

    fn handle(
        &mut self,
        path: &[&str],
        exchange: &Exchange,
        stage: &mut Stage,
    ) -> Option<Result<Handled, Refusal>> {
        Some(match find(path, &exchange.request)? {
            (Route::Invoke, ..) => invocations::invoke(&mut self.invocations, exchange, stage),
            (route, _, ids) => serve(route, &ids, exchange, stage).map(Handled::Now),
        })
    }

    fn wake(&mut self, wake: &Wake, stage: &mut Stage) {
        self.invocations.wake(wake, stage);
    }

    fn disconnected(&mut self, request: Seq, _stage: &mut Stage) {
        self.invocations.disconnected(request);
    }

    fn forget(&mut self, stage: &mut Stage) {
        hosted::forget(stage);
    }

    fn age(&mut self, stage: &mut Stage) {
        stage.sessions.age();
    }
}

fn serve(route: Route, ids: &[&str], exchange: &Exchange, stage: &mut Stage) -> Result<Answer, Refusal> {
    let (request, agent, now) = (&exchange.request, ids[0], stage.unix_time());
    hosted::keep_time(stage);
    let found = |body: &Value| Answer::json(200, body);
    Ok(match route {
        Route::Agent => found(&json!({
            "object": "agent", "id": agent, "name": agent, "state": "enabled",
            "versions": {"latest": version(agent, request, now)},
        })),
        Route::Version => found(&version(agent, request, now)),
        Route::DeleteVersion => found(
            &json!({"object": "agent.version.deleted", "name": agent, "version": ids[1], "deleted": true}),
        ),
        Route::Create => Answer::json(201, &hosted::create(exchange, stage)?),
        Route::List => found(&page(request, stage.sessions.list(request), "agent_session_id", "data")?),
        Route::Get => found(&stage.sessions.find(ids[1], request)?.json()),
        Route::Stop => {
            stage.sessions.open(ids[1], request)?.stop(now);
            Answer::empty(204)
        }
        Route::Delete => {
            hosted::delete(ids[1], exchange, stage)?;
            Answer::empty(204)
        }
        _ => {
            stage.weight += request.body.len();
            let session = stage.sessions.open(ids[1], request)?;
            session.last_used = now;
            match route {
                Route::Upload => session.home.upload(request, now)?,
                Route::Download => session.home.download(request)?,
                Route::DeleteFile => session.home.delete(request)?,
                _ => session.home.list(request)?,
            }
        }
    })
}

fn version(agent: &str, request: &Incoming, now: u64) -> Value {
    let definition = request.json().get("definition").cloned().unwrap_or_else(|| json!({"kind": "hosted"}));
    json!({
        "object": "agent.version", "id": format!("{agent}:{VERSION}"), "name": agent, "version": VERSION,
        "created_at": now, "metadata": {}, "status": "active", "definition": definition,
    })
}
