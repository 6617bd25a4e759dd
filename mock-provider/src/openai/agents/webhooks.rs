//! A session's webhooks. They say that something has changed, and leave the rest to be read.

use scenarios::point::Point;
use serde::Serialize;

use super::environment::{Environment, EnvironmentType};
use super::events::{CREATED, with_prefix};
use super::state::SessionState;
use crate::context::Context;
use crate::openai::webhooks::send;

pub(super) const FUNCTION_CALL: &str = "function_call";
pub(super) const MCP_APPROVAL: &str = "mcp_approval_request";
pub(super) const ENVIRONMENT_CONNECTION: &str = "environment_connection";

#[derive(Serialize)]
struct StatusChanged<'a> {
    id: &'a str,
    environment_type: EnvironmentType,
    #[serde(skip_serializing_if = "Option::is_none")]
    environment_id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    connect: Option<Connect<'a>>,
}

#[derive(Serialize)]
struct Connect<'a> {
    remote_url: &'a str,
}

#[derive(Serialize)]
struct ActionRequired<'a> {
    id: &'a str,
    required_action: Action,
}

#[derive(Serialize)]
struct Action {
    r#type: &'static str,
}

/// `name` is that of the event which reports the same change.
pub(super) fn status_changed(
    name: &'static str,
    state: &SessionState,
    side: bool,
    context: &mut Context<'_>,
) {
    let environment = state.environment.as_ref();
    let remote_url = environment.and_then(Environment::remote_url).filter(|_| name == CREATED);
    let data = StatusChanged {
        id: &state.id,
        environment_type: environment.map_or(EnvironmentType::None, Environment::kind),
        environment_id: environment.map(|environment| environment.id.as_str()),
        connect: remote_url.map(|remote_url| Connect { remote_url }),
    };
    send(with_prefix(Point::webhook(name)), data, side, context);
}

pub(super) fn action_required(
    action: &'static str,
    state: &SessionState,
    side: bool,
    context: &mut Context<'_>,
) {
    let point = with_prefix(Point::webhook("agent.session.action_required")).detail(action);
    send(point, ActionRequired { id: &state.id, required_action: Action { r#type: action } }, side, context);
}
