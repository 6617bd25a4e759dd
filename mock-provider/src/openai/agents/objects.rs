//! Sessions, turns and subagents as replies and events show them. A member of type `()` is always null.

use scenarios::history::TurnStatus;
use serde::Serialize;
use serde_json::{Map, Value};

use super::environment::{Environment, EnvironmentType};
use super::items::{OutputText, texts_of};
use super::settings::Settings;

#[derive(Serialize)]
#[serde(tag = "object", rename = "agent.session")]
pub(super) struct SessionObject<'a> {
    pub id: &'a str,
    pub status: SessionStatus,
    #[serde(flatten)]
    pub settings: &'a Settings,
    pub environment: SessionEnvironment<'a>,
    pub required_actions: Vec<RequiredAction<'a>>,
    pub error: (),
    pub created_at: u64,
    pub last_active_at: u64,
    pub usage: Option<Usage>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum SessionStatus {
    Idle,
    InProgress,
    RequiresAction,
}

#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum SessionEnvironment<'a> {
    Present(&'a Environment),
    Absent { r#type: EnvironmentType },
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum RequiredAction<'a> {
    FunctionCall { turn_id: &'a str, call_id: &'a str, name: &'a str, arguments: &'a Map<String, Value> },
    McpApprovalRequest { request_id: &'a str, turn_id: &'a str, request: McpToolCall<'a> },
    EnvironmentConnection { environment_id: &'a str },
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "mcp_tool_call")]
pub(super) struct McpToolCall<'a> {
    pub server_label: Option<&'a str>,
    pub name: &'a str,
    pub arguments: &'a Map<String, Value>,
    pub message: String,
}

#[derive(Serialize)]
#[serde(tag = "object", rename = "agent.session.turn")]
pub(super) struct TurnObject<'a> {
    pub id: &'a str,
    pub session_id: &'a str,
    pub agent_id: &'a str,
    /// Node's helper compares it strictly with null, so it is never left out.
    pub subagent_id: Option<&'a str>,
    pub status: TurnState,
    pub created_at: Option<u64>,
    pub started_at: Option<u64>,
    pub completed_at: Option<u64>,
    pub error: Option<TurnError>,
    pub usage: Option<Usage>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum TurnState {
    Queued,
    InProgress,
    Waiting,
    #[serde(untagged)]
    Ended(TurnStatus),
}

#[derive(Clone, Serialize)]
pub(super) struct TurnError {
    pub code: String,
    pub message: &'static str,
}

#[derive(Serialize)]
#[serde(tag = "object", rename = "agent.session.subagent")]
pub(super) struct SubagentObject<'a> {
    pub id: &'a str,
    pub session_id: &'a str,
    pub parent_agent_id: &'a str,
    pub name: &'a str,
    pub instructions: Option<Vec<OutputText>>,
    pub status: SubagentStatus,
    pub opened_at: Option<u64>,
    pub closed_at: Option<u64>,
    pub usage: Option<Usage>,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum SubagentStatus {
    Active,
    Closed,
}

#[derive(Serialize)]
pub(super) struct Usage {
    input_tokens: usize,
    input_tokens_details: InputDetails,
    output_tokens: usize,
    output_tokens_details: OutputDetails,
    total_tokens: usize,
}

#[derive(Serialize)]
struct InputDetails {
    cached_tokens: usize,
}

#[derive(Serialize)]
struct OutputDetails {
    reasoning_tokens: usize,
}

impl SessionObject<'_> {
    /// For the history: the arguments of the calls that it waits for.
    pub fn model_texts(&self) -> Vec<String> {
        let arguments = self.required_actions.iter().filter_map(|action| match action {
            RequiredAction::FunctionCall { arguments, .. } => Some(arguments),
            RequiredAction::McpApprovalRequest { request, .. } => Some(&request.arguments),
            RequiredAction::EnvironmentConnection { .. } => None,
        });
        arguments.map(boundary::to_json).collect()
    }
}

impl SubagentObject<'_> {
    pub fn model_texts(&self) -> Vec<String> {
        texts_of(self.instructions.as_deref().unwrap_or_default())
    }
}

impl TurnError {
    pub fn server_error(code: Option<&str>) -> Self {
        let code = code.unwrap_or("server_error").to_owned();
        Self { code, message: "The server had an error while running the turn." }
    }

    pub fn output_limit() -> Self {
        Self { code: "max_output_tokens".to_owned(), message: "The model reached its output limit." }
    }
}

impl Usage {
    /// Plausible figures; nothing is tokenised.
    pub fn of(items: usize) -> Self {
        Self {
            input_tokens: 40 * items,
            input_tokens_details: InputDetails { cached_tokens: 0 },
            output_tokens: 10 * items,
            output_tokens_details: OutputDetails { reasoning_tokens: 0 },
            total_tokens: 50 * items,
        }
    }
}
