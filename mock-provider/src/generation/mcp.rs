//! MCP inside one response: the provider lists a server's tools, asks for approval, and calls.

use scenarios::history::{Call, EntryKind};
use serde_json::Value;

use super::{Beat, Brief, Generation, Piece, Shape};
use crate::mcp::{McpResult, McpServer};
use crate::model::{Model, Said, Speech};
use crate::stage::Stage;

pub(crate) struct McpPiece {
    pub server: McpServer,
    pub job: Job,
    pub result: Option<McpResult>,
    /// Whether the model takes the result for a failure.
    failed: bool,
}

pub(crate) enum Job {
    List,
    AskApproval(Call),
    /// An approved call goes by the id of its approval request.
    Call {
        call: Call,
        approved: bool,
    },
}

/// What an MCP item in a context tells the model.
#[derive(Clone)]
pub(crate) enum McpSaid {
    Listed(String),
    Asked(Call),
    Decided { request: String, approved: bool },
    Called { call: Call, failed: bool },
}

/// How a context stands with its MCP servers.
#[derive(Default)]
pub(crate) struct McpState {
    pub servers: Vec<McpServer>,
    listed: Vec<String>,
    /// The approval requests that have no answer.
    pub asked: Vec<Call>,
    approved: Vec<Call>,
}

impl McpSaid {
    pub fn of(item: &Value, model: &Model) -> Option<Self> {
        let text = |key: &str| item[key].as_str().map(str::to_owned);
        let call = |id| Call {
            id,
            tool: text("name").unwrap_or_default(),
            args: item["arguments"]
                .as_str()
                .and_then(|args| serde_json::from_str(args).ok())
                .unwrap_or_default(),
            mcp: text("server_label"),
            ..Call::default()
        };
        Some(match item["type"].as_str()? {
            "mcp_list_tools" => Self::Listed(text("server_label")?),
            "mcp_approval_request" => Self::Asked(call(text("id")?)),
            "mcp_approval_response" => {
                Self::Decided { request: text("approval_request_id")?, approved: item["approve"] == true }
            }
            "mcp_call" => {
                let failed = text("output").is_none_or(|output| model.reports_failure(&output));
                Self::Called { call: call(text("approval_request_id").or(text("id"))?), failed }
            }
            _ => return None,
        })
    }

    pub fn tell(self, brief: &mut Brief) {
        let state = &mut brief.mcp;
        match self {
            Self::Listed(label) => state.listed.push(label),
            Self::Asked(call) => {
                state.asked.push(call);
                // The model has spoken, so what came before is no news.
                brief.context.push(Said::Assistant(String::new()));
            }
            Self::Decided { request, approved } => {
                let call = state.asked.extract_if(.., |call| call.id == request).next();
                match call {
                    Some(call) if approved => state.approved.push(call),
                    Some(call) => Self::Called { call, failed: true }.tell(brief),
                    None => {}
                }
            }
            Self::Called { call, failed } => {
                state.approved.retain(|approved| approved.id != call.id);
                brief.context.extend([Said::call(&call), Said::Result { id: call.id, failed }]);
            }
        }
    }
}

impl McpPiece {
    pub fn call(&self) -> Option<&Call> {
        match &self.job {
            Job::List => None,
            Job::AskApproval(call) | Job::Call { call, .. } => Some(call),
        }
    }

    /// The call, if this is where the application first hears of it.
    pub fn announced(&self) -> Option<&Call> {
        self.call().filter(|_| !matches!(self.job, Job::Call { approved: true, .. }))
    }

    pub fn said(&self) -> McpSaid {
        match &self.job {
            Job::List => McpSaid::Listed(self.server.label().to_owned()),
            Job::AskApproval(call) => McpSaid::Asked(call.clone()),
            Job::Call { call, .. } => McpSaid::Called { call: call.clone(), failed: self.failed },
        }
    }

    /// Announces the piece, and returns the beats between its beginning and its end.
    pub(super) fn begin(&mut self, stage: &mut Stage) -> Vec<Beat> {
        if let Job::AskApproval(call) | Job::Call { call, approved: false } = &mut self.job {
            stage.model.announce(call);
            stage.record(EntryKind::Call(call.clone()));
        }
        match &self.job {
            Job::AskApproval(_) => Vec::new(),
            Job::List => vec![Beat::McpBegun, Beat::McpAsked, Beat::McpEnded],
            Job::Call { call, .. } => {
                let deltas =
                    Speech::words(&Value::Object(call.args.clone()).to_string()).into_iter().map(Beat::Delta);
                std::iter::once(Beat::McpBegun)
                    .chain(deltas)
                    .chain([Beat::TextDone, Beat::McpAsked, Beat::McpEnded])
                    .collect()
            }
        }
    }
}

impl Generation {
    /// Queues what comes before the model is asked, and returns whether there was any.
    pub(super) fn prepare_mcp(&mut self, stage: &mut Stage) -> bool {
        let state = &mut self.brief.mcp;
        let is_new = |server: &&McpServer| {
            server.url().is_some() && !state.listed.iter().any(|label| label == server.label())
        };
        if let Some(server) = state.servers.iter().find(is_new).cloned() {
            self.queue_mcp(server, Job::List, stage.ids.mint("mcpl_", 50));
            return true;
        }
        let Some((call, server)) =
            state.approved.first().and_then(|call| Some((call.clone(), state.server_of(call)?)))
        else {
            return false;
        };
        // An item does not say for which task the call was made.
        let call =
            Call { task: stage.model.calls.get(&call.id).and_then(|known| known.task.clone()), ..call };
        self.queue_mcp(server, Job::Call { call, approved: true }, stage.ids.mint("mcp_", 50));
        true
    }

    /// Queues the model's `call`. A response ends at a request for approval, and goes on after a call.
    pub(super) fn queue_mcp_call(&mut self, mut call: Call, stage: &mut Stage) {
        let Some(server) = self.brief.mcp.server_of(&call) else { return };
        self.exhausted = server.needs_approval(&call.tool);
        let id = stage.ids.mint(if self.exhausted { "mcpr_" } else { "mcp_" }, 50);
        (call.id, call.turn) = (id.clone(), self.id.clone());
        let job = if self.exhausted { Job::AskApproval(call) } else { Job::Call { call, approved: false } };
        self.queue_mcp(server, job, id);
    }

    fn queue_mcp(&mut self, server: McpServer, job: Job, id: String) {
        let shape = Shape::Mcp(Box::new(McpPiece { server, job, result: None, failed: false }));
        self.upcoming.push_back(Piece { id, shape, text: String::new(), progress: super::Progress::Open });
    }

    pub(super) fn ask_mcp_server(&mut self, stage: &mut Stage) {
        if let Some(piece) = self.piece().and_then(Piece::mcp) {
            stage.ask_mcp(&piece.server, piece.call(), &self.id);
            self.playhead.held = true;
        }
    }

    pub(super) fn hear_mcp_server(&mut self, result: &McpResult, stage: &mut Stage) {
        self.playhead.held = false;
        let Some(Shape::Mcp(piece)) = self.output.get_mut(self.open).map(|piece| &mut piece.shape) else {
            return;
        };
        let said = piece.call().map(|call| stage.conclude_mcp(&call.id, result));
        (piece.result, piece.failed) =
            (Some(result.clone()), matches!(said, Some(Said::Result { failed: true, .. })));
    }
}

impl McpState {
    fn server_of(&self, call: &Call) -> Option<McpServer> {
        self.servers.iter().find(|server| Some(server.label()) == call.mcp.as_deref()).cloned()
    }
}
