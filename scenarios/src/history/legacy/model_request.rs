//! What a saved request put before the model.

use serde_json::{Value, json};

use super::{all_strings, list, strings};
use crate::history::{ModelMessage, ModelRequest, OfferedTool, Request, Speaker, digest};
use crate::point::Role;

pub(super) fn read(request: &Request, body: &Value) -> Option<ModelRequest> {
    let route = &request.point.name;
    let settings = if body["agent"].is_object() { &body["agent"] } else { body };
    let tools: Vec<OfferedTool> = list(&settings["tools"]).flat_map(functions).collect();
    let formats = [&settings["text"]["format"], &body["response_format"]["json_schema"]];
    let subagents = body["agent"].get("multi_agent").unwrap_or(&body["multi_agent"]);
    let mut model = ModelRequest {
        instructions: text_of(&settings["instructions"]),
        messages: messages(request, body),
        forced: forced_tool(&body["tool_choice"], &tools),
        schema: formats.iter().find_map(|format| format.get("schema")).map(Into::into),
        tools,
        agent: agent_digest(route, body),
        hosted_sandbox: request.body.contains("openai_hosted"),
        uncapped_subagents: subagents["enabled"] == true && subagents["max_concurrent_subagents"].is_null(),
        ..ModelRequest::default()
    };
    if model == ModelRequest::default() {
        return None;
    }
    model.protocol = protocol(request).to_owned();
    model.streamed = body["stream"] == true;
    model.inherits =
        route.contains("/agents/sessions") && model.tools.is_empty() && model.system_prompt().is_empty();
    Some(model)
}

fn protocol(request: &Request) -> &'static str {
    match &request.point.name {
        _ if request.point.plays(Role::Invocation) => "Invocations",
        route if route.contains("/chat/") => "Chat Completions",
        route if route.contains("/agents") => "the Agents API",
        _ => "Responses",
    }
}

fn forced_tool(choice: &Value, tools: &[OfferedTool]) -> Option<String> {
    let named = choice["name"].as_str().or(choice["function"]["name"].as_str());
    let any = tools.last().filter(|_| choice == "required" || choice["mode"] == "required");
    named.or(any.map(|tool| tool.name.as_str())).map(Into::into)
}

/// A session is given its agent when it is created, and a conversation with each turn.
fn agent_digest(route: &str, body: &Value) -> String {
    let members =
        if route.contains("/agents/sessions") { ["agent", "agent_id"] } else { ["instructions", "tools"] };
    if members.iter().all(|member| body[member].is_null()) {
        return String::new();
    }
    let mut settings = json!(members.map(|member| &body[member]));
    settings.sort_all_objects();
    digest(settings.to_string().as_bytes())
}

fn messages(request: &Request, body: &Value) -> Vec<ModelMessage> {
    let mut said: Vec<(Speaker, String)> = Vec::new();
    let in_events = list(&body["events"]).map(|event| &event["input"]);
    for input in [&body["input"], &body["messages"], &body["items"]].into_iter().chain(in_events) {
        said.extend(input.as_str().map(|text| (Speaker::User, text.to_owned())));
        said.extend(list(input).flat_map(item_texts));
    }
    said.extend(list(&body["events"]).flat_map(item_texts));
    let others = match request.point.plays(Role::Invocation) {
        true => all_strings(&request.body),
        false => strings(&body["prompt"]["variables"]),
    };
    let typed = said.len();
    for text in others {
        if !said[..typed].iter().any(|(_, known)| *known == text) {
            said.push((Speaker::Other, text));
        }
    }
    said.iter().map(|(speaker, text)| ModelMessage::new(*speaker, text)).collect()
}

fn item_texts(item: &Value) -> impl Iterator<Item = (Speaker, String)> {
    let speaker = match item["role"].as_str() {
        Some("user") => Speaker::User,
        Some("system" | "developer") => Speaker::System,
        Some("tool" | "function") => Speaker::Tool,
        _ => Speaker::Model,
    };
    let calls = list(&item["tool_calls"]).map(|call| &call["function"]).chain([item]);
    [(speaker, &item["content"]), (Speaker::Tool, &item["output"]), (Speaker::Tool, &item["error"])]
        .into_iter()
        .chain(calls.map(|call| (Speaker::Model, &call["arguments"])))
        .map(|(speaker, content)| (speaker, text_of(content)))
        .filter(|(_, text)| !text.is_empty())
}

/// A namespace holds several functions, and a hosted tool is none of the application's.
fn functions(entry: &Value) -> Vec<OfferedTool> {
    if entry["type"] == "namespace" {
        return list(&entry["tools"]).flat_map(functions).collect();
    }
    let function = entry.get("function").unwrap_or(entry);
    let name = function["name"].as_str().filter(|_| entry["type"] == "function");
    let tool = |name: &str| OfferedTool {
        name: name.to_owned(),
        description: text_of(&function["description"]),
        parameters: (&function["parameters"]).into(),
    };
    name.map(tool).into_iter().collect()
}

/// The text of content that is a string or a list of parts.
fn text_of(content: &Value) -> String {
    let parts = || list(content).filter_map(|part| part["text"].as_str()).collect::<Vec<_>>().join("\n");
    content.as_str().map_or_else(parts, str::to_owned)
}
