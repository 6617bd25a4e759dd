//! Microsoft Foundry and Azure OpenAI: their ways into the OpenAI protocols, and hosted agents.

mod files;
mod identity;
mod invocations;
mod sessions;
mod surfaces;

use scenarios::history::Seq;
use scenarios::point::{Point, Role, Trait};
use serde_json::{Value, json};

use crate::fault_layer::Label;
use crate::http_message::{Answer, Exchange, Incoming, Refusal};
use crate::paging::{self, Limits, PageError};
use crate::provider::{Handled, Protocol, find_route};
use crate::refusals::{invalid, refusal};
use crate::stage::{Stage, Wake};
pub(crate) use identity::token_reply;
use invocations::Invocations;
pub(crate) use sessions::Sessions;
pub(crate) use surfaces::{check_access, translate};

/// Every agent exists, and has this one version.
const VERSION: &str = "1";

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

/// The routes that Foundry has and OpenAI has not. The sessions themselves are on the stage, since
/// turns on the Responses protocol run in them too.
#[derive(Default)]
pub(crate) struct Foundry {
    invocations: Invocations,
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
            (Route::Invoke, ..) => self.invocations.invoke(exchange, stage),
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
        sessions::forget(stage);
    }

    fn age(&mut self, stage: &mut Stage) {
        stage.sessions.age();
    }
}

fn serve(route: Route, ids: &[&str], exchange: &Exchange, stage: &mut Stage) -> Result<Answer, Refusal> {
    let (request, agent, now) = (&exchange.request, ids[0], stage.unix_time());
    sessions::keep_time(stage);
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
        Route::Create => Answer::json(201, &sessions::create(exchange, stage)?),
        Route::List => found(&page(request, stage.sessions.list(request), "agent_session_id", "data")?),
        Route::Get => found(&stage.sessions.find(ids[1], request)?.json()),
        Route::Stop => {
            stage.sessions.open(ids[1], request)?.stop(now);
            Answer::empty(204)
        }
        Route::Delete => {
            sessions::delete(ids[1], exchange, stage)?;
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

/// One page of `elements`, which go by their `key`, under the name `member`.
fn page(request: &Incoming, mut elements: Vec<Value>, key: &str, member: &str) -> Result<Value, Refusal> {
    elements.iter_mut().for_each(|element| element["id"] = element[key].clone());
    let mut page = paging::page(request, Limits::Strict, elements).map_err(|error| match error {
        PageError::Limit => invalid("limit", "Invalid 'limit': expected an integer from 1 to 100."),
        PageError::Order => invalid("order", "Invalid 'order': expected 'asc' or 'desc'."),
        PageError::Cursor(id) => {
            refusal(404, Some("not_found"), Some("after"), &format!("'{id}' not found."))
        }
    })?;
    let mut elements = page.as_object_mut().and_then(|page| page.shift_remove("data")).unwrap_or_default();
    for element in elements.as_array_mut().into_iter().flatten().filter_map(Value::as_object_mut) {
        element.shift_remove("id");
    }
    page[member] = elements;
    Ok(page)
}

pub(crate) fn conflict(code: &str, message: &str) -> Refusal {
    Box::new(Answer::error(409, "conflict", Some(code), None, message))
}
