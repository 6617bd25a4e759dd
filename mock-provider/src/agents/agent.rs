//! Agent configurations, saved or given inline.

use serde_json::{Value, json};

use super::errors;
use super::input::Input;
use crate::http_message::Refusal;
use crate::mcp::McpServer;
use crate::model::{Model, Prompt, Said, text_of};
use crate::recent::Recent;
use crate::stage::Stage;

const MEMBERS: [&str; 16] = [
    "model",
    "name",
    "instructions",
    "tools",
    "multi_agent",
    "reasoning",
    "text",
    "service_tier",
    "compaction",
    "experimental",
    "default_environment",
    "metadata",
    "id",
    "object",
    "created_at",
    "updated_at",
];
const TOOL_TYPES: [&str; 9] = [
    "function",
    "mcp",
    "web_search",
    "tool_search",
    "programmatic_tool_calling",
    "computer_use",
    "automations",
    "memory",
    "history",
];
const DEFAULT_SUBAGENT_CAP: u64 = 6;

#[derive(Default)]
pub(super) struct SavedAgents(Recent<Value>);

impl SavedAgents {
    pub fn create(&mut self, body: &Value, stage: &mut Stage) -> Result<Value, Refusal> {
        errors::required(body, "", "model")?;
        let (id, now) = (stage.ids.mint("agent_", 32), stage.unix_time());
        let mut agent = configure(blank(&id), body, "")?;
        overlay(&mut agent, &json!({"object": "agent", "created_at": now, "updated_at": now}));
        self.0.insert(id, agent.clone());
        Ok(agent)
    }

    pub fn get(&self, id: &str) -> Result<&Value, Refusal> {
        self.0.get(id).ok_or_else(|| errors::not_found(id))
    }

    pub fn all(&self) -> Vec<Value> {
        self.0.values().cloned().collect()
    }

    pub fn update(&mut self, id: &str, body: &Value, stage: &Stage) -> Result<Value, Refusal> {
        let mut agent = configure(self.get(id)?.clone(), body, "")?;
        agent["updated_at"] = stage.unix_time().into();
        self.0.insert(id.to_owned(), agent.clone());
        Ok(agent)
    }

    pub fn delete(&mut self, id: &str) -> Result<Value, Refusal> {
        self.0.shift_remove(id).ok_or_else(|| errors::not_found(id))?;
        Ok(json!({"id": id, "object": "agent.deleted", "deleted": true}))
    }

    /// The agent of a new session: a saved one, an inline one under `new_id`, or one over the other.
    pub fn for_session(&self, body: &Value, new_id: String) -> Result<Value, Refusal> {
        let base = match body["agent_id"].as_str() {
            Some(id) => self.get(id)?.clone(),
            None if body["agent"]["model"].is_string() => blank(&new_id),
            None => {
                return Err(errors::invalid(
                    Some("agent.model"),
                    "agent.model is required when agent_id is omitted",
                ));
            }
        };
        configure(base, &body["agent"], "agent.")
    }
}

fn blank(id: &str) -> Value {
    json!({
        "id": id, "name": null, "model": null, "instructions": null, "tools": [], "metadata": {},
        "multi_agent": {"enabled": false, "max_concurrent_subagents": null},
        "reasoning": {"effort": null, "summary": null}, "service_tier": "auto",
        "text": {"format": {"type": "text"}, "verbosity": "medium"},
    })
}

/// Sets each field of `changes` that is not null on the object `base`.
pub(super) fn overlay(base: &mut Value, changes: &Value) {
    for (key, value) in changes.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
        base[key] = value.clone();
    }
}

/// Each supplied member replaces the agent's own whole, and is echoed with its defaults.
pub(super) fn configure(mut agent: Value, changes: &Value, prefix: &str) -> Result<Value, Refusal> {
    errors::only_known(changes, prefix, &MEMBERS)?;
    let defaults = blank("");
    for (key, value) in changes.as_object().into_iter().flatten() {
        match key.as_str() {
            "id" | "object" | "created_at" | "updated_at" => {}
            "model" => agent[key] = errors::required(changes, prefix, key)?.into(),
            "tools" => agent[key] = tools(value, prefix)?,
            "multi_agent" | "reasoning" | "text" | "metadata" => {
                agent[key] = defaults[key].clone();
                overlay(&mut agent[key], value);
            }
            _ if value.is_null() => agent[key] = defaults[key].clone(),
            _ => agent[key] = value.clone(),
        }
    }
    let multi = &mut agent["multi_agent"];
    let cap = multi["max_concurrent_subagents"].as_u64().unwrap_or(DEFAULT_SUBAGENT_CAP);
    multi["max_concurrent_subagents"] = (multi["enabled"] == true).then_some(cap).into();
    Ok(agent)
}

fn tools(given: &Value, prefix: &str) -> Result<Value, Refusal> {
    let mut tools: Vec<Value> = Vec::new();
    for (index, tool) in given.as_array().into_iter().flatten().enumerate() {
        let prefix = format!("{prefix}tools[{index}].");
        let mut echoed = match errors::required(tool, &prefix, "type")? {
            "function" => {
                let name = errors::required(tool, &prefix, "name")?;
                errors::only_known(
                    tool,
                    &prefix,
                    &["type", "name", "description", "parameters", "defer_loading", "async"],
                )?;
                if tools.iter().any(|earlier| earlier["name"] == name) {
                    return Err(errors::invalid(None, &format!("duplicate function tool name: {name}")));
                }
                json!({"description": "", "parameters": {}, "defer_loading": false})
            }
            "mcp" => {
                errors::required(tool, &prefix, "server_label")?;
                errors::required(&tool["transport"], &format!("{prefix}transport."), "type")?;
                json!({"connection_origin": "service", "request_metadata": {}, "required": false})
            }
            "web_search" => json!({"context_size": "medium", "mode": "live"}),
            "programmatic_tool_calling" => json!({"enabled": true}),
            kind if TOOL_TYPES.contains(&kind) => json!({}),
            kind => return Err(errors::wrong_value(&format!("{prefix}type"), kind)),
        };
        overlay(&mut echoed, tool);
        tools.push(echoed);
    }
    Ok(tools.into())
}

/// The tools that the model of `agent` can call.
pub(super) fn offered(agent: &Value, model: &Model) -> Vec<String> {
    let functions = agent["tools"].as_array().into_iter().flatten().filter(|tool| tool["type"] == "function");
    let names = functions.filter_map(|tool| tool["name"].as_str().map(str::to_owned));
    names.chain(model.mcp_tools(&McpServer::among(&agent["tools"]))).collect()
}

/// Calls `work` with what the model is given in a session of `agent`.
pub(super) fn with_prompt<T>(
    agent: &Value,
    context: &[Said],
    has_workspace: bool,
    tools: &[String],
    work: impl FnOnce(&Prompt<'_>) -> T,
) -> T {
    let instructions = agent["instructions"].as_str().unwrap_or_default();
    work(&Prompt {
        context,
        tools,
        instructions,
        schema: agent["text"]["format"].get("schema"),
        has_workspace,
        has_subagents: agent["multi_agent"]["enabled"] == true,
    })
}

/// Whether the messages among `inputs` would start a side request.
pub(super) fn is_side(agent: &Value, context: &[Said], inputs: &[Input], model: &Model) -> bool {
    let mut context = context.to_vec();
    for input in inputs {
        if let Input::Message(contents) = input {
            context.extend(contents.iter().map(|content| Said::User(text_of(content))));
        }
    }
    !context.is_empty()
        && with_prompt(agent, &context, false, &offered(agent, model), |prompt| model.is_side(prompt))
}
