//! Work that a turn waits for outside the provider: an MCP call, or a write on an executor.

use std::time::Duration;

use scenarios::history::{Call, EntryKind, FileChange};
use serde_json::{Value, json};

use super::executors::Order;
use super::self_hosted::DISCONNECTED;
use super::session::Session;
use crate::mcp::{McpResult, McpServer};
use crate::model::Said;
use crate::stage::{Output, Stage, Wake};

/// A dead executor says nothing, so its connection is looked at this often while a turn waits.
const LOOK: Duration = Duration::from_millis(5);

/// An item of the root agent's, or of the subagent at this place.
#[derive(Clone, Copy)]
pub(super) struct Slot {
    pub subagent: Option<usize>,
    pub item: usize,
}

pub(super) enum Errand {
    Mcp {
        call: String,
        slot: Slot,
    },
    Write {
        path: String,
        slot: Slot,
    },
    /// The executor has been told to die.
    Death,
}

/// An MCP call that waits for the application's approval.
pub(super) struct Approval {
    pub call: Call,
    pub turn: usize,
    pub item: usize,
    pub decision: Option<String>,
}

pub(super) fn mcp_item(call: &Call) -> Value {
    json!({
        "type": "mcp_call", "server_label": call.mcp, "name": call.tool, "arguments": call.args, "output": null,
        "error": null, "status": "in_progress",
    })
}

pub(super) fn command_item(path: &str) -> Value {
    json!({
        "type": "command_execution", "command": format!("tee {path}"), "cwd": "/workspace", "output": null,
        "exit_code": null, "duration_ms": null, "status": "in_progress",
    })
}

impl Session {
    fn slot(&mut self, slot: Slot) -> (&mut Value, &mut Vec<Said>) {
        match slot.subagent {
            Some(index) => self.subagents[index].slot(slot.item),
            None => (&mut self.items[slot.item].json, &mut self.context),
        }
    }

    pub(super) fn begin_errand(&mut self, errand: Errand, stage: &mut Stage) {
        self.errand = Some(errand);
        self.keep_looking(stage);
    }

    pub(super) fn keep_looking(&self, stage: &mut Stage) {
        if matches!(self.errand, Some(Errand::Write { .. } | Errand::Death)) {
            stage.outbox.push(Output::After(LOOK, Wake::Look { id: self.id.clone() }));
        }
    }

    pub(super) fn call_mcp(&mut self, call: &Call, slot: Slot, stage: &mut Stage) {
        self.begin_errand(Errand::Mcp { call: call.id.clone(), slot }, stage);
        match McpServer::among(&self.agent["tools"])
            .iter()
            .find(|server| Some(server.label()) == call.mcp.as_deref())
        {
            Some(server) => stage.ask_mcp(server, Some(call), &self.id),
            None => self.finish_mcp(&Err("The agent has no such MCP server.".to_owned()), stage),
        }
    }

    pub(super) fn finish_mcp(&mut self, result: &McpResult, stage: &mut Stage) {
        let Some(Errand::Mcp { call, slot }) = self.errand.take() else { return };
        let (item, context) = self.slot(slot);
        context.push(stage.conclude_mcp(&call, result));
        match result {
            Ok(output) => (item["output"], item["status"]) = (output.clone(), "completed".into()),
            Err(error) => (item["error"], item["status"]) = (error.as_str().into(), "failed".into()),
        }
    }

    /// Runs the command at `slot`, and returns its output so far.
    pub(super) fn write_file(&mut self, path: String, text: String, slot: Slot, stage: &mut Stage) -> String {
        let command = self.slot(slot).0;
        // Its compute was replaced while it ran.
        if command["status"] == "failed" {
            command["output"] = DISCONNECTED.into();
            return DISCONNECTED.to_owned();
        }
        command["output"] = text.clone().into();
        let target = self.own_compute().map(|compute| (compute.executor, compute.place(&path)));
        self.begin_errand(Errand::Write { path: path.clone(), slot }, stage);
        match target {
            None => self.finish_writing(None, stage),
            Some((Some(executor), Some(path))) => Order::Write { path, text }.give(executor, stage),
            Some((None, _)) => self.finish_writing(Some(DISCONNECTED.to_owned()), stage),
            Some((_, None)) => {
                let complaint = format!(
                    "the model cannot write {path}: it is outside /workspace and the `workspace_directory`"
                );
                stage.model.complaints.push(complaint.clone());
                self.finish_writing(Some(complaint), stage);
            }
        }
        self.slot(slot).0["output"].as_str().unwrap_or_default().to_owned()
    }

    pub(super) fn finish_writing(&mut self, failure: Option<String>, stage: &mut Stage) {
        let writing = self.errand.take_if(|errand| matches!(errand, Errand::Write { .. }));
        let Some(Errand::Write { path, slot }) = writing else { return };
        let command = self.slot(slot).0;
        let change = if let Some(failure) = failure {
            (command["output"], command["status"]) = (failure.into(), "failed".into());
            FileChange::Lost
        } else {
            let text = command["output"].as_str().unwrap_or_default().to_owned();
            if let Some(environment) = &mut self.environment {
                environment.sandbox.files.insert(path.clone(), text.into());
            }
            FileChange::Written
        };
        stage.record(EntryKind::File { conversation: self.id.clone(), path, change });
    }

    pub(super) fn lose_files(&mut self, stage: &mut Stage) {
        for path in self.environment.iter_mut().flat_map(|environment| environment.sandbox.replace()) {
            stage.record(EntryKind::File { conversation: self.id.clone(), path, change: FileChange::Lost });
        }
    }
}
