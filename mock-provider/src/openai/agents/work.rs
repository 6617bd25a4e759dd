//! Work that a turn waits for outside the provider: an MCP call, or an order to an executor.

use boundary::timing::EXECUTOR_POLL_INTERVAL;
use scenarios::history::{Call, EntryKind, FileChange, Seq};

use super::compute::Order;
use super::items::{Item, ItemStatus};
use super::state::SessionState;
use crate::context::Context;
use crate::mcp::{McpError, McpResult, McpServer};
use crate::model::ContextItem;
use crate::task::{Task, Wake, WakeReason};

const DISCONNECTED: &str = "exec-server transport disconnected";

/// The item that shows the work.
#[derive(Clone, Copy)]
pub(super) enum ItemIndex {
    Root(usize),
    Subagent { subagent: usize, item: usize },
}

#[derive(Default)]
pub(super) enum PendingWork {
    #[default]
    None,
    McpCall {
        call_id: String,
        item: ItemIndex,
    },
    Write {
        path: String,
        item: ItemIndex,
    },
    /// The executor has been told to die.
    ExecutorExit,
}

impl ItemIndex {
    fn resolve(self, state: &mut SessionState) -> &mut Item {
        match self {
            Self::Root(item) => state.transcript.item_mut(item),
            Self::Subagent { subagent, item } => &mut state.subagents[subagent].items[item],
        }
    }

    fn model_context(self, state: &mut SessionState) -> &mut Vec<ContextItem> {
        match self {
            Self::Root(_) => &mut state.transcript.model_context,
            Self::Subagent { subagent, .. } => &mut state.subagents[subagent].model_context,
        }
    }
}

impl PendingWork {
    pub fn is_none(&self) -> bool {
        matches!(self, Self::None)
    }

    /// A dead executor sends nothing, so a timer makes the boundary check its connection.
    pub fn poll_executor(&self, session_id: &str, context: &mut Context<'_>) {
        if matches!(self, Self::Write { .. } | Self::ExecutorExit) {
            context.start(Task::After(EXECUTOR_POLL_INTERVAL, Wake::new(session_id, WakeReason::Timer)));
        }
    }

    pub fn call_mcp(
        &mut self,
        call: &Call,
        item: ItemIndex,
        state: &mut SessionState,
        context: &mut Context<'_>,
    ) {
        match McpServer::of(call, &state.settings.agent.mcp_servers()) {
            Some(server) => {
                *self = Self::McpCall { call_id: call.id.clone(), item };
                context.call_mcp(server, Some(call), &state.id);
            }
            None => self.fail_mcp(call, item, "The agent has no such MCP server.", state, context),
        }
    }

    /// Ends a call without making it.
    pub fn fail_mcp(
        &mut self,
        call: &Call,
        item: ItemIndex,
        why: &str,
        state: &mut SessionState,
        context: &mut Context<'_>,
    ) {
        *self = Self::McpCall { call_id: call.id.clone(), item };
        self.finish_mcp(&Err(McpError::NotMade(why.to_owned())), state, context);
    }

    pub fn finish_mcp(&mut self, result: &McpResult, state: &mut SessionState, context: &mut Context<'_>) {
        let Self::McpCall { call_id, item } = self else { return };
        item.model_context(state).push(context.record_mcp_result(call_id, result));
        item.resolve(state).finish_mcp_call(result);
        *self = Self::None;
    }

    /// Runs the command at `item`.
    pub fn write(
        &mut self,
        path: &str,
        text: &str,
        item: ItemIndex,
        state: &mut SessionState,
        context: &mut Context<'_>,
    ) {
        let command = item.resolve(state);
        // Its compute was replaced while it ran.
        if command.is(ItemStatus::Failed) {
            return command.set_command_output(DISCONNECTED.to_owned());
        }
        command.set_command_output(text.to_owned());
        *self = Self::Write { path: path.to_owned(), item };
        self.poll_executor(&state.id, context);
        match state.compute().map(|compute| (compute.executor(), compute.disk_path(path))) {
            None => self.finish_write(None, state, context),
            Some((Some(executor), Some(path))) => {
                Order::Write { path, text: text.to_owned() }.send(executor, context)
            }
            Some((None, _)) => self.finish_write(Some(DISCONNECTED.to_owned()), state, context),
            Some((Some(_), None)) => {
                let why = format!(
                    "the model cannot write {path}: it is outside /workspace and the `workspace_directory`"
                );
                context.model.off_script.push(why.clone());
                self.finish_write(Some(why), state, context);
            }
        }
    }

    pub fn finish_write(
        &mut self,
        failure: Option<String>,
        state: &mut SessionState,
        context: &mut Context<'_>,
    ) {
        let Self::Write { path, item } = self else { return };
        let (path, command) = (std::mem::take(path), item.resolve(state));
        *self = Self::None;
        let change = if let Some(failure) = failure {
            command.set_command_output(failure);
            command.set_status(ItemStatus::Failed);
            FileChange::Lost
        } else {
            let text = command.command_output().to_owned();
            if let Some(environment) = &mut state.environment {
                environment.sandbox.files.insert(path.clone(), text.into());
            }
            FileChange::Written
        };
        context.record(EntryKind::File { conversation: state.id.clone(), path, change });
    }

    pub fn kill_executor(&mut self, executor: Seq, state: &mut SessionState, context: &mut Context<'_>) {
        Order::Die.send(executor, context);
        if let Some(environment) = &mut state.environment {
            environment.sandbox.replace(&state.id, context.recorder);
        }
        *self = Self::ExecutorExit;
        self.poll_executor(&state.id, context);
    }

    pub fn executor_disconnected(&mut self, state: &mut SessionState, context: &mut Context<'_>) {
        self.finish_write(Some(DISCONNECTED.to_owned()), state, context);
        if matches!(self, Self::ExecutorExit) {
            *self = Self::None;
        }
    }
}
