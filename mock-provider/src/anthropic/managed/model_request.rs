//! What a request puts before the model, for the history. A request that will be refused is read too.

use scenarios::history::{ModelMessage, ModelRequest, OfferedTool, Speaker, digest};
use serde_json::Value;

use super::agent::{Agent, TOOLSET};
use super::routes::{Route, SavedRoute, SessionRoute};
use super::wire::{joined, list, text};

/// None if the request has nothing for the model. `agent` is the one that a new session gets.
pub(super) fn read(route: Route, body: &Value, agent: Option<&Agent>) -> Option<ModelRequest> {
    let (settings, events) = match route {
        Route::Agents(SavedRoute::Create | SavedRoute::Update) => (body, &Value::Null),
        Route::CreateSession => (&body["agent"], &body["initial_events"]),
        Route::Session(SessionRoute::Send | SessionRoute::Update) => (&body["agent"], &body["events"]),
        _ => return None,
    };
    let tools = list(&settings["tools"]);
    let offered = tools.iter().filter(|tool| tool["type"] == "custom").map(|tool| OfferedTool {
        name: text(&tool["name"]).to_owned(),
        description: text(&tool["description"]).to_owned(),
        parameters: (&tool["input_schema"]).into(),
    });
    // An application may save its agent anew each time, so the id does not tell two agents apart.
    let identity = agent
        .map(|agent| Value::from_iter(["name", "system", "tools"].map(|name| agent.object[name].clone())));
    let model = ModelRequest {
        instructions: text(&settings["system"]).to_owned(),
        messages: list(events).iter().filter_map(message).collect(),
        tools: offered.collect(),
        agent: identity.map(|identity| digest(identity.to_string().as_bytes())).unwrap_or_default(),
        hosted_sandbox: tools.iter().any(|tool| tool["type"] == TOOLSET),
        ..ModelRequest::default()
    };
    let inherits =
        !matches!(route, Route::Agents(_)) && model.tools.is_empty() && model.instructions.is_empty();
    (model != ModelRequest::default()).then(|| ModelRequest {
        protocol: "Managed Agents".to_owned(),
        inherits,
        ..model
    })
}

fn message(event: &Value) -> Option<ModelMessage> {
    let speaker = match text(&event["type"]) {
        "system.message" => Speaker::System,
        kind if kind.ends_with("tool_result") => Speaker::Tool,
        _ => Speaker::User,
    };
    let words = event["description"].as_str().map_or_else(|| joined(&event["content"]), str::to_owned);
    (!words.is_empty()).then(|| ModelMessage::new(speaker, &words))
}
