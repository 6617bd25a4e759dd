//! MCP pieces as the items and events of a response.

use serde_json::{Value, json};

use crate::generation::{Beat, Job, McpPiece, Piece};

/// The type of an event from inside an MCP piece.
pub(super) fn event_name(beat: &Beat, piece: &McpPiece) -> Option<&'static str> {
    let failed = piece.result.as_ref().is_some_and(Result::is_err);
    Some(match (beat, &piece.job) {
        (Beat::McpBegun, Job::List) => "response.mcp_list_tools.in_progress",
        (Beat::McpEnded, Job::List) if failed => "response.mcp_list_tools.failed",
        (Beat::McpEnded, Job::List) => "response.mcp_list_tools.completed",
        (Beat::McpBegun, _) => "response.mcp_call.in_progress",
        (Beat::Delta(_), _) => "response.mcp_call_arguments.delta",
        (Beat::TextDone, _) => "response.mcp_call_arguments.done",
        (Beat::McpEnded, _) if failed => "response.mcp_call.failed",
        (Beat::McpEnded, _) => "response.mcp_call.completed",
        _ => return None,
    })
}

pub(super) fn item_json(piece: &Piece, mcp: &McpPiece) -> String {
    let (id, label) = (&piece.id, mcp.server.label());
    let output = mcp.result.as_ref().and_then(|result| result.as_ref().ok());
    let error = mcp.result.as_ref().and_then(|result| result.as_ref().err());
    let item = match &mcp.job {
        Job::List => {
            let all = output.and_then(Value::as_array).into_iter().flatten();
            let allowed =
                all.filter(|tool| tool["name"].as_str().is_some_and(|name| mcp.server.allows(name)));
            let describe = |tool: &Value| json!({"name": tool["name"], "description": tool["description"], "input_schema": tool["inputSchema"], "annotations": tool["annotations"]});
            json!({"id": id, "type": "mcp_list_tools", "server_label": label, "tools": allowed.map(describe).collect::<Vec<_>>(), "error": error})
        }
        Job::AskApproval(call) => json!({
            "id": id, "type": "mcp_approval_request", "server_label": label, "name": call.tool,
            "arguments": Value::Object(call.args.clone()).to_string(),
        }),
        Job::Call { call, approved } => json!({
            "id": id, "type": "mcp_call", "server_label": label, "name": call.tool, "arguments": piece.text,
            "approval_request_id": approved.then_some(&call.id), "output": output,
            "error": error.map(|text| json!({"type": "mcp_tool_execution_error", "content": [{"type": "text", "text": text}]})),
            "status": if error.is_some() { "failed" } else { piece.progress.status() },
        }),
    };
    item.to_string()
}
