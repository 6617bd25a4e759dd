//! A tool call that has no result yet.

use scenarios::history::Call;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum ToolKind {
    /// The application runs it.
    Custom,
    /// A built-in tool, which a worker runs if the environment is self-hosted.
    Sandbox,
    Web,
    Mcp,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Permission {
    Allow,
    Ask,
}

#[derive(Clone)]
pub(super) struct OpenCall {
    /// Its id is that of its event.
    pub call: Call,
    pub kind: ToolKind,
    pub thread: usize,
    /// As its event shows it.
    pub permission: Option<Permission>,
    pub is_confirmed: bool,
    /// Set for a `write` step, which the history knows as a file and as no call.
    pub write: Option<Write>,
    /// A worker runs it.
    pub is_self_hosted: bool,
}

#[derive(Clone)]
pub(super) struct Write {
    pub path: String,
    pub text: String,
}

impl ToolKind {
    pub fn use_event(self) -> &'static str {
        match self {
            Self::Custom => "agent.custom_tool_use",
            Self::Sandbox | Self::Web => "agent.tool_use",
            Self::Mcp => "agent.mcp_tool_use",
        }
    }

    /// The event of a result that the service gives, and its member that names the call.
    pub fn result_event(self) -> (&'static str, &'static str) {
        match self {
            Self::Custom => ("user.custom_tool_result", "custom_tool_use_id"),
            Self::Sandbox | Self::Web => ("agent.tool_result", "tool_use_id"),
            Self::Mcp => ("agent.mcp_tool_result", "mcp_tool_use_id"),
        }
    }
}

impl OpenCall {
    pub fn needs_confirmation(&self) -> bool {
        self.permission == Some(Permission::Ask) && !self.is_confirmed
    }

    /// Whether an idle event lists it. While a worker is at it, the session is running.
    pub fn blocks(&self) -> bool {
        self.needs_confirmation() || self.kind == ToolKind::Custom
    }

    /// Whether the service can run it now.
    pub fn is_runnable(&self) -> bool {
        !self.blocks() && !self.is_self_hosted
    }

    /// A subagent's call is on the session's stream too, if it needs anything from outside.
    pub fn is_on_main_stream(&self) -> bool {
        self.thread == 0 || self.is_self_hosted || self.permission == Some(Permission::Ask)
    }
}
