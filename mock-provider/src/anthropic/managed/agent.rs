//! An agent's settings, and what they let the model do.

use scenarios::history::Call;
use serde_json::{Value, json};

use super::call::{Permission, ToolKind};
use super::wire::{Result, copy_members, list, objects, required, text, with_defaults};
use crate::anthropic::error::ApiError;
use crate::mcp::McpServer;
use crate::model::{ContextItem, Model, Prompt};

pub(super) const TOOLSET: &str = "agent_toolset_20260401";
const MCP_TOOLSET: &str = "mcp_toolset";
/// The built-in tools that run in the sandbox.
const IN_SANDBOX: [&str; 6] = ["bash", "read", "write", "edit", "glob", "grep"];
const ON_WEB: [&str; 2] = ["web_fetch", "web_search"];

#[derive(Clone)]
pub(super) struct Agent {
    /// As the API shows it.
    pub object: Value,
    /// It was saved before the run, so its tools are unknown. It has those that the script calls.
    is_foreign: bool,
}

impl Agent {
    pub fn new(id: &str, is_foreign: bool) -> Self {
        let object = json!({
            "id": id, "type": "agent", "version": 1, "name": id, "description": null, "system": null,
            "model": {"id": "claude-sonnet-5-5", "speed": "standard"}, "execution_identity": {"type": "service_account"},
            "tools": [], "mcp_servers": [], "skills": [], "multiagent": null,
        });
        Self { object, is_foreign }
    }

    /// Takes the settings that `given` has, but for `multiagent`.
    pub fn change(&mut self, given: &Value) -> Result<()> {
        let object = &mut self.object;
        copy_members(object, given, &["name", "description", "system"]);
        match &given["model"] {
            Value::Null => {}
            Value::String(_) => object["model"]["id"] = required(given, "", "model")?.into(),
            model => object["model"]["id"] = required(model, "model.", "id")?.into(),
        }
        for name in ["mcp_servers", "skills"].into_iter().filter(|name| given.get(name).is_some()) {
            object[name] = objects(given, "", name)?.into();
        }
        if given.get("tools").is_some() {
            let tools = objects(given, "", "tools")?.iter().enumerate();
            object["tools"] =
                tools.map(|(at, each)| tool(each, &format!("tools.{at}."))).collect::<Result<_>>()?;
            self.is_foreign = false;
        }
        Ok(())
    }

    /// As a session or a thread shows it.
    pub fn snapshot(&self) -> Value {
        let mut object = self.object.clone();
        let is_saved_only = |name: &str| name.ends_with("_at") || name == "metadata";
        object.as_object_mut().into_iter().for_each(|members| members.retain(|name, _| !is_saved_only(name)));
        object
    }

    /// The agent of the subagent `name`: the one so named in its roster, or else itself.
    pub fn member(&self, name: &str) -> Self {
        let multiagent = &self.object["multiagent"];
        let mut roster =
            list(&multiagent["agents"]).iter().chain(list(&multiagent["subagents"]["predefined_agents"]));
        let listed = roster.find(|member| member["name"] == name);
        let mut member =
            listed.map_or_else(|| self.clone(), |object| Self { object: object.clone(), is_foreign: false });
        (member.object["name"], member.object["multiagent"]) = (name.into(), Value::Null);
        member
    }

    pub fn tool_names(&self, model: &Model) -> Vec<String> {
        let tools = list(&self.object["tools"]).iter().filter(|tool| tool["type"] == "custom");
        let custom = tools.map(|tool| text(&tool["name"]));
        let built_in = IN_SANDBOX.into_iter().chain(ON_WEB).filter(|name| self.setting(None, name).is_some());
        let of_helpers =
            model.script.helpers.values().flat_map(|helper| &helper.model).flat_map(|step| step.iter());
        let moves = model.script.tasks.values().flat_map(|task| task.moves()).chain(of_helpers);
        let scripted = moves.filter_map(|step| {
            let (name, server) = (step.call.as_deref()?, step.mcp.as_deref());
            (self.is_foreign || (server.is_some() && self.setting(server, name).is_some())).then_some(name)
        });
        custom.chain(built_in).chain(scripted).map(str::to_owned).collect()
    }

    pub fn prompt<'a>(&'a self, context: &'a [ContextItem], tools: &'a [String]) -> Prompt<'a> {
        let multiagent = &self.object["multiagent"];
        Prompt {
            context,
            tools,
            instructions: text(&self.object["system"]),
            schema: None,
            has_workspace: self.is_foreign
                || ["write", "bash"].iter().any(|name| self.setting(None, name).is_some()),
            has_subagents: self.is_foreign
                || (multiagent.is_object() && multiagent["subagents"]["type"] != "disabled"),
        }
    }

    /// Whether the user's `messages`, after `earlier`, would start a side request.
    pub fn is_side(&self, earlier: &[ContextItem], messages: Vec<String>, model: &Model) -> bool {
        let context =
            Vec::from_iter(earlier.iter().cloned().chain(messages.into_iter().map(ContextItem::User)));
        !context.is_empty() && model.is_side(&self.prompt(&context, &self.tool_names(model)))
    }

    pub fn kind_of(&self, call: &Call) -> ToolKind {
        match call.tool.as_str() {
            _ if call.mcp.is_some() => ToolKind::Mcp,
            name if self.custom(name).is_some() => ToolKind::Custom,
            name if IN_SANDBOX.contains(&name) => ToolKind::Sandbox,
            name if ON_WEB.contains(&name) => ToolKind::Web,
            _ => ToolKind::Custom,
        }
    }

    /// Absent for a custom tool with no policy. Where the service would decide, the script does.
    pub fn permission(&self, call: &Call, model: &Model) -> Option<Permission> {
        let policy = match self.kind_of(call) {
            ToolKind::Custom => self.custom(&call.tool)?["permission_policy"]["type"].as_str()?,
            _ => self
                .setting(call.mcp.as_deref(), &call.tool)
                .map_or("auto", |tool| text(&tool["permission_policy"]["type"])),
        };
        let asks = policy == "always_ask" || (policy == "auto" && model.wants_approval(call));
        Some(if asks { Permission::Ask } else { Permission::Allow })
    }

    /// The config gives the address of a server that no request has shown.
    pub fn mcp_server(&self, label: &str, model: &Model) -> McpServer {
        let listed = list(&self.object["mcp_servers"]).iter().find(|server| server["name"] == label);
        let url = listed
            .map(|server| text(&server["url"]).to_owned())
            .or_else(|| model.script.agent.mcp.get(label).cloned());
        McpServer { label: label.to_owned(), url, ..McpServer::default() }
    }

    fn custom(&self, name: &str) -> Option<&Value> {
        list(&self.object["tools"]).iter().find(|tool| tool["type"] == "custom" && tool["name"] == name)
    }

    /// The settings of a built-in tool, or of one on `server`, if it is enabled.
    fn setting(&self, server: Option<&str>, name: &str) -> Option<&Value> {
        let toolset = list(&self.object["tools"]).iter().find(|tool| match server {
            Some(server) => tool["type"] == MCP_TOOLSET && tool["mcp_server_name"] == server,
            None => tool["type"] == TOOLSET,
        })?;
        let own = list(&toolset["configs"]).iter().find(|config| config["name"] == name);
        Some(own.unwrap_or(&toolset["default_config"])).filter(|setting| setting["enabled"] == true)
    }
}

/// A tool with its defaults filled in.
fn tool(given: &Value, place: &str) -> Result<Value> {
    let policy = match required(given, place, "type")? {
        "custom" => return required(given, place, "name").map(|_| given.clone()),
        TOOLSET => "always_allow",
        MCP_TOOLSET => required(given, place, "mcp_server_name").map(|_| "always_ask")?,
        other => return Err(ApiError::invalid(format!("{place}type: `{other}` is no type of tool"))),
    };
    let defaults = json!({"enabled": true, "permission_policy": {"type": policy}});
    let defaults = with_defaults(&given["default_config"], defaults);
    let configs = objects(given, place, "configs")?.iter().map(|config| {
        let mut config = with_defaults(config, defaults.clone());
        if given["type"] == TOOLSET {
            config["type"] = config["name"].clone();
        }
        config
    });
    let mut toolset = given.clone();
    toolset["configs"] = configs.collect();
    toolset["default_config"] = defaults;
    Ok(toolset)
}
