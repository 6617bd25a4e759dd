//! A turn's calls on the application's MCP servers.

use scenarios::history::{Call, EntryKind, ToolResult};

use super::{Output, Stage};
use crate::mcp::{McpResult, McpServer};
use crate::model::Said;

impl Stage {
    /// Has the harness make `call`, or list the tools, and then wake the session or response `id`.
    pub fn ask_mcp(&mut self, server: &McpServer, call: Option<&Call>, id: &str) {
        self.outbox.push(Output::Mcp(Box::new(server.request(call, &self.model)), id.to_owned()));
    }

    /// Records how the MCP call `id` ended, and returns what the model learns.
    pub fn conclude_mcp(&mut self, id: &str, result: &McpResult) -> Said {
        let output = result.as_ref().map_or_else(Clone::clone, scenarios::script::plain);
        let failed = result.is_err() || self.model.reports_failure(&output);
        self.record(EntryKind::ToolResult(ToolResult { call: id.to_owned(), output, failed }));
        Said::Result { id: id.to_owned(), failed }
    }
}
