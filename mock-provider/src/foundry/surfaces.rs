//! Azure's addresses for the OpenAI protocols. A request to one is rewritten as the same request
//! to `/v1`, so that it meets the same state machines and has the same points.

use scenarios::script::Script;
use serde_json::{Value, json};

use crate::http_message::{Answer, Incoming, Refusal};
use crate::refusals::{invalid, refusal};
use crate::stage::hosted::identity;

/// The first segment of a rewritten route that only Foundry has.
pub(super) const NATIVE: &str = "foundry";
const SHARED: [&str; 4] = ["responses", "conversations", "chat", "models"];

#[derive(Clone, Copy, PartialEq)]
enum Surface<'a> {
    /// `/openai/v1`
    Resource,
    /// `/openai`, with a date as its `api-version`.
    Dated {
        deployment: Option<&'a str>,
    },
    Project,
    /// An agent's endpoint, on the Responses protocol.
    Hosted(&'a str),
    Native(&'a str),
}

fn locate<'a>(segments: &'a [&'a str]) -> Option<(Surface<'a>, &'a [&'a str])> {
    let (surface, rest) = match segments {
        ["openai", "v1", rest @ ..] => (Surface::Resource, rest),
        ["openai", "deployments", name, rest @ ..] => (Surface::Dated { deployment: Some(name) }, rest),
        ["openai", rest @ ..] => (Surface::Dated { deployment: None }, rest),
        ["api", "projects", _, below @ ..] => match below {
            ["openai", rest @ ..] => (Surface::Project, rest),
            ["agents", name, "endpoint", "protocols", "openai", rest @ ..] => (Surface::Hosted(name), rest),
            ["agents", name, ..] => return Some((Surface::Native(name), below)),
            _ => return None,
        },
        _ => return None,
    };
    let rest = rest.strip_prefix(&["v1"]).unwrap_or(rest);
    SHARED.contains(rest.first()?).then_some((surface, rest))
}

/// The request as the protocols know it, if it went to one of Azure's addresses.
pub(crate) fn translate(request: &Incoming, script: &Script) -> Option<Incoming> {
    if request.target.starts_with("/v1/") {
        return None;
    }
    let segments = request.segments();
    let (surface, rest) = locate(&segments)?;
    let query = &request.target[request.path().len()..];
    let root = if matches!(surface, Surface::Native(_)) { format!("/v1/{NATIVE}") } else { "/v1".to_owned() };
    let body = match (surface, rest) {
        (Surface::Native(_), _) => None,
        (_, ["responses"] | ["chat", "completions"]) => complete(request.json(), surface, script),
        _ => None,
    };
    let names_a_session = body.as_ref().is_some_and(|body| body["agent_session_id"].is_string());
    let agent = match surface {
        Surface::Hosted(name) | Surface::Native(name) => Some(name),
        // Nothing else tells a hosted agent from a prompt agent on the project's route.
        Surface::Project if names_a_session => body.as_ref()?["agent_reference"]["name"].as_str(),
        _ => None,
    };
    let mut translated = Incoming::new(
        request.method.clone(),
        format!("{root}/{}{query}", rest.join("/")),
        request.headers.clone(),
        body.as_ref().map_or_else(|| request.body.clone(), |body| body.to_string().into()),
    );
    translated.agent = agent.map(str::to_owned);
    Some(translated)
}

/// The body with what its deployment or its agent supplies, if there is one.
fn complete(body: &Value, surface: Surface<'_>, script: &Script) -> Option<Value> {
    let mut body = Value::Object(body.as_object()?.clone());
    let model = match surface {
        Surface::Dated { deployment } => deployment?.into(),
        Surface::Hosted(name) => {
            body["agent_reference"] = json!({"type": "agent_reference", "name": name});
            name.into()
        }
        Surface::Project => {
            body["agent_reference"] = reference(&body)?.clone();
            body["agent_reference"].get("name")?.clone()
        }
        Surface::Resource | Surface::Native(_) => return None,
    };
    if body["model"].is_null() {
        body["model"] = model;
    }
    if !matches!(surface, Surface::Dated { .. }) {
        if body["input"].is_null() {
            body["input"] = json!([]);
        }
        if body["tools"].is_null() {
            body["tools"] = json!([]);
        }
        body["tools"].as_array_mut()?.extend(mcp_tools(script));
    }
    Some(body)
}

/// The member was once called `agent`.
fn reference(body: &Value) -> Option<&Value> {
    ["agent_reference", "agent"].iter().map(|key| &body[key]).find(|reference| !reference.is_null())
}

/// The MCP servers in the agent's own definition, as a request would name them.
pub(super) fn mcp_tools(script: &Script) -> impl Iterator<Item = Value> {
    script.agent.mcp.iter().map(|(label, url)| {
        json!({"type": "mcp", "server_label": label, "server_url": url, "require_approval": "never"})
    })
}

/// What Azure's gateway refuses before a protocol sees the request.
pub(crate) fn check_access(request: &Incoming) -> Result<(), Refusal> {
    let segments = request.segments();
    let Some((surface, rest)) = locate(&segments) else { return Ok(()) };
    let gateway = |status: u16, message: &str| {
        Box::new(Answer::json(status, &json!({"error": {"code": status.to_string(), "message": message}})))
    };
    let is_versioned = request.param("api-version").is_some_and(|version| !version.is_empty());
    let has_key = request.header("api-key").is_some_and(|key| !key.is_empty());
    match surface {
        Surface::Dated { .. } if !is_versioned => Err(gateway(404, "Resource not found")),
        Surface::Resource | Surface::Dated { .. } if has_key || request.has_bearer_key() => Ok(()),
        Surface::Resource | Surface::Dated { .. } => {
            Err(gateway(401, "Access denied: the request has neither an api-key nor a bearer token."))
        }
        _ if !request.has_bearer_key() => Err(gateway(401, "Access denied: a project takes a bearer token.")),
        Surface::Project if reference(request.json()).is_some_and(|agent| !agent["name"].is_string()) => {
            Err(invalid("agent_reference.name", "An agent reference needs the agent's name."))
        }
        Surface::Project => Ok(()),
        _ if !is_versioned => {
            let message = "Missing required query parameter: api-version.";
            Err(refusal(400, Some("missing_required_parameter"), Some("api-version"), message))
        }
        Surface::Hosted(_)
            if rest == ["responses"]
                && request.json()["background"] == true
                && request.json()["store"] == false =>
        {
            Err(invalid("background", "background=true requires store=true."))
        }
        _ => identity::check_delegation(request),
    }
}
