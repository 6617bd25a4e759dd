//! The items of a turn, whether the root agent's or a subagent's.

use scenarios::history::Call;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::mcp::McpResult;

#[derive(Serialize)]
pub(super) struct Item {
    pub id: String,
    pub turn_id: String,
    #[serde(flatten)]
    pub kind: ItemKind,
    /// Only an `agent_message` has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<ItemStatus>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum ItemStatus {
    InProgress,
    Completed,
    Failed,
    Incomplete,
}

/// A member of type `()` is always null.
#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum ItemKind {
    #[serde(rename = "message")]
    UserMessage {
        role: &'static str,
        content: Vec<Value>,
        phase: (),
    },
    #[serde(rename = "message")]
    ModelMessage {
        role: &'static str,
        content: Vec<OutputText>,
        phase: &'static str,
    },
    Reasoning {
        summary: [(); 0],
    },
    FunctionCall {
        call_id: String,
        name: String,
        arguments: Map<String, Value>,
    },
    FunctionCallOutput {
        call_id: String,
        output: Value,
        error: Option<String>,
    },
    McpCall {
        server_label: Option<String>,
        name: String,
        arguments: Map<String, Value>,
        output: Option<String>,
        error: Option<String>,
    },
    CommandExecution {
        command: String,
        cwd: &'static str,
        output: Option<String>,
        exit_code: (),
        duration_ms: (),
    },
    CreateSubagentCall {
        agent_id: String,
        content: Vec<OutputText>,
        model: (),
        reasoning_effort: (),
    },
    WaitForSubagentsCall {
        sender_agent_id: String,
        recipient_agent_ids: [String; 1],
    },
    CloseSubagentCall {
        sender_agent_id: String,
        recipient_agent_id: String,
    },
    AgentMessage {
        sender_agent_id: String,
        recipient_agent_id: String,
        content: Vec<OutputText>,
    },
}

#[derive(Clone, Default, Serialize)]
#[serde(tag = "type", rename = "output_text")]
pub(super) struct OutputText {
    pub text: String,
}

impl ItemKind {
    pub fn user_message(content: Vec<Value>) -> Self {
        Self::UserMessage { role: "user", content, phase: () }
    }

    /// `last` is the turn's answer.
    pub fn model_message(text: Option<String>, last: bool) -> Self {
        let content = text.map(|text| OutputText { text }).into_iter().collect();
        Self::ModelMessage {
            role: "assistant",
            content,
            phase: if last { "final_answer" } else { "commentary" },
        }
    }

    pub fn function_call(call: &Call) -> Self {
        Self::FunctionCall { call_id: call.id.clone(), name: call.tool.clone(), arguments: call.args.clone() }
    }

    pub fn mcp_call(call: &Call) -> Self {
        let (server_label, name, arguments) = (call.mcp.clone(), call.tool.clone(), call.args.clone());
        Self::McpCall { server_label, name, arguments, output: None, error: None }
    }

    /// The command by which the model writes `path`.
    pub fn write_command(path: &str) -> Self {
        let command = format!("tee {path}");
        Self::CommandExecution { command, cwd: "/workspace", output: None, exit_code: (), duration_ms: () }
    }

    pub fn create_subagent(agent_id: &str, content: Vec<OutputText>) -> Self {
        Self::CreateSubagentCall { agent_id: agent_id.to_owned(), content, model: (), reasoning_effort: () }
    }
}

impl Item {
    pub fn is(&self, status: ItemStatus) -> bool {
        self.status == Some(status)
    }

    pub fn set_status(&mut self, status: ItemStatus) {
        self.status = Some(status);
    }

    /// An item that has failed keeps its status.
    pub fn complete(&mut self) {
        if self.is(ItemStatus::InProgress) {
            self.set_status(ItemStatus::Completed);
        }
    }

    /// The text of a model's message so far.
    pub fn text(&self) -> &str {
        match &self.kind {
            ItemKind::ModelMessage { content, .. } => content.first().map_or("", |part| &part.text),
            _ => "",
        }
    }

    /// Adds to a model's message, which gets its one part if it has none.
    pub fn push_text(&mut self, text: &str) {
        if let ItemKind::ModelMessage { content, .. } = &mut self.kind {
            content.resize_with(1, OutputText::default);
            content[0].text.push_str(text);
        }
    }

    pub fn command_output(&self) -> &str {
        match &self.kind {
            ItemKind::CommandExecution { output, .. } => output.as_deref().unwrap_or_default(),
            _ => "",
        }
    }

    pub fn set_command_output(&mut self, text: String) {
        if let ItemKind::CommandExecution { output, .. } = &mut self.kind {
            *output = Some(text);
        }
    }

    pub fn finish_mcp_call(&mut self, result: &McpResult) {
        if let ItemKind::McpCall { output, error, .. } = &mut self.kind {
            *output = result.as_ref().ok().map(|output| output.text().to_owned());
            *error = result.as_ref().err().map(ToString::to_string);
            self.set_status(if result.is_ok() { ItemStatus::Completed } else { ItemStatus::Failed });
        }
    }

    /// For the history: the model's words, or the arguments of its call.
    pub fn model_texts(&self) -> Vec<String> {
        match &self.kind {
            ItemKind::ModelMessage { content, .. }
            | ItemKind::CreateSubagentCall { content, .. }
            | ItemKind::AgentMessage { content, .. } => texts_of(content),
            ItemKind::FunctionCall { arguments, .. } | ItemKind::McpCall { arguments, .. } => {
                vec![boundary::to_json(arguments)]
            }
            ItemKind::UserMessage { .. }
            | ItemKind::Reasoning { .. }
            | ItemKind::FunctionCallOutput { .. }
            | ItemKind::CommandExecution { .. }
            | ItemKind::WaitForSubagentsCall { .. }
            | ItemKind::CloseSubagentCall { .. } => Vec::new(),
        }
    }
}

pub(super) fn texts_of(parts: &[OutputText]) -> Vec<String> {
    parts.iter().filter(|part| !part.text.is_empty()).map(|part| part.text.clone()).collect()
}
