//! The MCP servers that an application offers, and the calls that the provider makes on them.

use scenarios::history::Call;
use scenarios::point::Point;
use serde_json::{Map, Value};

use crate::model::Model;

/// What the model is told when the application does not approve a call.
pub(crate) const DENIED: &str = "The call was not approved.";

/// A call's output as a string, or the server's list of tools; else what went wrong.
pub type McpResult = Result<Value, String>;

/// One exchange with an MCP server, for the harness to make.
#[derive(Debug)]
pub struct McpRequest {
    pub label: String,
    pub url: String,
    pub headers: Vec<(String, String)>,
    /// Absent when the server's tools are to be listed.
    pub call: Option<McpCall>,
}

#[derive(Debug)]
pub struct McpCall {
    pub tool: String,
    pub args: Map<String, Value>,
    pub point: Point,
}

/// A tool of type `mcp`, as either API is given it.
#[derive(Clone)]
pub(crate) struct McpServer(Value);

impl McpServer {
    pub fn among(tools: &Value) -> Vec<Self> {
        tools
            .as_array()
            .into_iter()
            .flatten()
            .filter(|tool| tool["type"] == "mcp")
            .cloned()
            .map(Self)
            .collect()
    }

    pub fn label(&self) -> &str {
        self.0["server_label"].as_str().unwrap_or_default()
    }

    /// The Agents API keeps the connection's settings apart.
    fn connection(&self) -> &Value {
        self.0.get("transport").unwrap_or(&self.0)
    }

    /// A connector or a local process has none.
    pub fn url(&self) -> Option<&str> {
        self.connection()["server_url"].as_str()
    }

    pub fn allows(&self, tool: &str) -> bool {
        let allowed = &self.0["allowed_tools"];
        allowed
            .as_array()
            .or(allowed["tool_names"].as_array())
            .is_none_or(|names| names.iter().any(|name| name == tool))
    }

    /// The Responses API asks unless it is told not to.
    pub fn needs_approval(&self, tool: &str) -> bool {
        let rule = &self.0["require_approval"];
        let mut waived = rule["never"]["tool_names"].as_array().into_iter().flatten();
        rule != "never" && !waived.any(|name| name == tool)
    }

    /// The request that makes `call`, or lists the tools.
    pub fn request(&self, call: Option<&Call>, model: &Model) -> McpRequest {
        let connection = self.connection();
        let given = connection["headers"].as_object().into_iter().flatten();
        let mut headers: Vec<_> =
            given.filter_map(|(name, value)| Some((name.clone(), value.as_str()?.to_owned()))).collect();
        if let Some(token) = connection["authorization"].as_str() {
            let scheme = if token.contains(' ') { "" } else { "Bearer " };
            headers.push(("authorization".to_owned(), format!("{scheme}{token}")));
        }
        let call = call.map(|call| McpCall {
            tool: call.tool.clone(),
            args: call.args.clone(),
            point: model.label_mcp(call),
        });
        let (label, url) = (self.label().to_owned(), self.url().unwrap_or_default().to_owned());
        McpRequest { label, url, headers, call }
    }
}

impl Model {
    /// The script's MCP tools that these servers put on offer. Whether a server really has one
    /// shows when it is called.
    pub fn mcp_tools(&self, servers: &[McpServer]) -> Vec<String> {
        if servers.is_empty() {
            return Vec::new();
        }
        let of_helpers =
            self.script.helpers.values().flat_map(|helper| &helper.model).flat_map(|step| step.iter());
        let moves = self.script.tasks.values().flat_map(|task| task.moves()).chain(of_helpers);
        let on_offer = |(label, tool): &(&String, &String)| {
            servers
                .iter()
                .any(|server| server.label() == *label && server.url().is_some() && server.allows(tool))
        };
        moves
            .filter_map(|step| step.mcp.as_ref().zip(step.call.as_ref()))
            .filter(on_offer)
            .map(|(_, tool)| tool.clone())
            .collect()
    }
}
