//! The MCP servers that an application offers, and the calls that the provider makes on them.

use scenarios::history::Call;
use scenarios::point::Point;
use serde_json::{Map, Value};

use crate::model::Model;

pub type McpResult = Result<McpOutput, McpError>;

#[derive(Debug, Clone, PartialEq)]
pub enum McpOutput {
    /// A call's result, as the model is shown it.
    Text(String),
    Tools(Vec<McpTool>),
}

/// What the model is told of a call that failed.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct McpError(pub String);

#[derive(Debug, Clone, Default, PartialEq)]
pub struct McpTool {
    pub name: String,
    pub description: Option<String>,
    pub input_schema: Value,
    pub annotations: Value,
}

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

impl McpOutput {
    pub(crate) fn text(&self) -> &str {
        match self {
            Self::Text(text) => text,
            Self::Tools(_) => "",
        }
    }
}

#[derive(Clone, Default)]
pub(crate) struct McpServer {
    pub label: String,
    /// A connector or a local process has none.
    pub url: Option<String>,
    pub headers: Vec<(String, String)>,
    /// All of them, if absent.
    pub allowed_tools: Option<Vec<String>>,
    /// The only tools that may be called without approval. If absent, none needs approval.
    pub approved_tools: Option<Vec<String>>,
}

impl McpServer {
    pub fn allows(&self, tool: &str) -> bool {
        self.allowed_tools.as_ref().is_none_or(|names| names.iter().any(|name| name == tool))
    }

    pub fn needs_approval(&self, tool: &str) -> bool {
        self.approved_tools.as_ref().is_some_and(|names| names.iter().all(|name| name != tool))
    }

    /// The server among `servers` on which `call` is made.
    pub fn of<'a>(call: &Call, servers: &'a [Self]) -> Option<&'a Self> {
        servers.iter().find(|server| Some(&server.label) == call.mcp.as_ref())
    }

    /// The request that makes `call`, or lists the tools.
    pub fn request(&self, call: Option<&Call>, model: &Model) -> McpRequest {
        let call = call.map(|call| McpCall {
            tool: call.tool.clone(),
            args: call.args.clone(),
            point: model.label_mcp(call),
        });
        let (label, url) = (self.label.clone(), self.url.clone().unwrap_or_default());
        McpRequest { label, url, headers: self.headers.clone(), call }
    }
}

/// The script's MCP tools that `servers` offer. Whether a server really has one shows when it is called.
pub(crate) fn scripted_tools(servers: &[McpServer], model: &Model) -> Vec<String> {
    if servers.is_empty() {
        return Vec::new();
    }
    let of_helpers =
        model.script.helpers.values().flat_map(|helper| &helper.model).flat_map(|step| step.iter());
    let moves = model.script.tasks.values().flat_map(|task| task.moves()).chain(of_helpers);
    let is_offered = |(label, tool): &(&String, &String)| {
        servers.iter().any(|server| server.label == **label && server.url.is_some() && server.allows(tool))
    };
    moves
        .filter_map(|step| step.mcp.as_ref().zip(step.call.as_ref()))
        .filter(is_offered)
        .map(|(_, tool)| tool.clone())
        .collect()
}
