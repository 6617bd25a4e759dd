//! Turns the model's steps into the items of the output.

use std::collections::VecDeque;

use scenarios::history::{Call, EntryKind, FileChange};

use super::call_kind::CallKind;
use super::hosted::{HostedItem, HostedKind};
use super::input::{ModelInput, ToolKind};
use super::item::{IdKind, ItemKind, NewId, OutputItem};
use super::mcp::{McpItem, McpJob};
use super::sandbox::Write;
use crate::context::Context;
use crate::mcp::McpServer;
use crate::model::{ContextItem, ModelStep};

/// What each reasoning item of a generation holds.
pub(crate) struct Reasoning {
    pub sealed: String,
    pub summary: &'static str,
}

pub(crate) struct Planner {
    /// The items that are decided and have not begun.
    pub upcoming: VecDeque<OutputItem>,
    /// Set for a model that reasons: first, and again after each search or MCP call.
    pub reasoning: Option<Reasoning>,
    /// Set when the output is to end with a compaction item. It seals the context for that item.
    pub compacts_with: Option<fn(Vec<ContextItem>) -> String>,
    pub(super) input: ModelInput,
    pub(super) new_id: NewId,
    /// The model has taken its last step in this generation.
    exhausted: bool,
    has_reasoned: bool,
}

impl Planner {
    pub(super) fn new(input: ModelInput, new_id: NewId) -> Self {
        Self {
            upcoming: VecDeque::new(),
            reasoning: None,
            compacts_with: None,
            input,
            new_id,
            exhausted: false,
            has_reasoned: false,
        }
    }

    /// Makes these steps the whole output of the generation `turn`, so that the model is not asked.
    pub fn dictate(&mut self, steps: Vec<ModelStep>, turn: &str, context: &mut Context<'_>) {
        for step in steps {
            match step {
                ModelStep::Say { text, last } => self.queue(ItemKind::Message { last }, text, context),
                ModelStep::Calls(calls) => self.queue_calls(calls, turn, context),
                ModelStep::Write { .. } | ModelStep::Spawn { .. } | ModelStep::Stop => {}
            }
        }
        self.exhausted = true;
    }

    /// Whether another item follows in the generation `turn`. It asks the model if it has to.
    pub(super) fn has_more(&mut self, turn: &str, context: &mut Context<'_>) -> bool {
        if self.upcoming.is_empty() && !self.exhausted {
            match self.input.mcp.next_job() {
                Some((server, job)) => self.queue_mcp_job(server.clone(), job, context),
                None if self.reasoning.is_some() && !self.has_reasoned => {
                    let summary = self.reasoning.as_ref().map_or("", |reasoning| reasoning.summary);
                    self.upcoming.push_back(self.reasoning_item(summary, context));
                    self.has_reasoned = true;
                }
                None => self.ask_model(turn, context),
            }
        }
        // The item cannot stand for a request for approval.
        if self.upcoming.is_empty()
            && self.input.mcp.asked.is_empty()
            && let Some(seal) = self.compacts_with.take()
        {
            let sealed = seal(self.input.context.clone());
            self.queue(ItemKind::Compaction { sealed, requested: false }, String::new(), context);
        }
        !self.upcoming.is_empty()
    }

    pub(super) fn reasoning_item(&self, summary: &str, context: &mut Context<'_>) -> OutputItem {
        let sealed = self.reasoning.as_ref().map(|reasoning| reasoning.sealed.clone());
        OutputItem::new(ItemKind::Reasoning { sealed }, summary.to_owned(), self.new_id, context.ids)
    }

    /// Shows the model an item that it has completed.
    pub(super) fn complete(&mut self, item: &OutputItem, context: &mut Context<'_>) {
        if let Some(call) = item.tool_call() {
            context.model.await_result(call, &self.input.slots);
        }
        if !self.exhausted || self.compacts_with.is_some() {
            self.input.context.extend(item.in_context());
            self.input.context.extend(item.hosted().into_iter().flat_map(HostedItem::in_context));
            item.mcp().into_iter().for_each(|item| self.input.push_mcp(item.record()));
        }
    }

    fn ask_model(&mut self, turn: &str, context: &mut Context<'_>) {
        let (mut step, mut written) = (context.model.next(&self.input.prompt()), Vec::new());
        // A hosted agent writes inside its container, which no event shows.
        while let (ModelStep::Write { path, text }, Some(workspace)) = (&step, &self.input.workspace) {
            if context.workspaces.write(workspace, path, text.clone(), context.unix_time) {
                let (conversation, path) = (workspace.clone(), path.clone());
                context.record(EntryKind::File { conversation, path, change: FileChange::Written });
            }
            written.push(path.clone());
            self.input.context.push(ContextItem::Wrote(path.clone()));
            step = context.model.next(&self.input.prompt());
        }
        self.exhausted = !matches!(step, ModelStep::Say { last: false, .. });
        match (step, self.input.answer_tool.clone()) {
            (ModelStep::Say { text, last: true }, Some(tool)) => {
                let args = serde_json::from_str(&text).unwrap_or_default();
                self.queue_call(Call { tool, args, ..Call::default() }, true, turn, context);
            }
            (ModelStep::Say { text, last: true }, None) => {
                let text = self.input.text_tools.answer(text, context.model);
                self.queue(ItemKind::Message { last: true }, text, context);
            }
            (ModelStep::Say { text, last }, _) => self.queue(ItemKind::Message { last }, text, context),
            (ModelStep::Calls(mut calls), _) if calls[0].mcp.is_some() => {
                self.queue_mcp_call(calls.swap_remove(0), turn, context);
            }
            (ModelStep::Calls(mut calls), _) if self.input.text_tools.names.contains(&calls[0].tool) => {
                let call = self.identified(calls.swap_remove(0), turn, context);
                let message = OutputItem::new(
                    ItemKind::Message { last: true },
                    String::new(),
                    self.new_id,
                    context.ids,
                );
                self.upcoming.push_back(OutputItem { call_in_text: Some(call), ..message });
            }
            (ModelStep::Calls(calls), _) => self.queue_calls(calls, turn, context),
            (ModelStep::Write { path, text }, _) => {
                let id = (self.new_id)(IdKind::Call, context.ids);
                let items = self.input.hosted.plan_write(Write { path, text }, id, context);
                self.exhausted = items.is_empty();
                self.queue_hosted(items, context);
            }
            // These cannot be done inside one request.
            (ModelStep::Spawn { .. } | ModelStep::Stop, _) => {}
        }
        if let Some(item) = self.upcoming.front() {
            context.workspaces.remember_writes(&item.id, written);
        }
    }

    fn queue(&mut self, kind: ItemKind, text: String, context: &mut Context<'_>) {
        self.upcoming.push_back(OutputItem::new(kind, text, self.new_id, context.ids));
    }

    fn identified(&self, call: Call, turn: &str, context: &mut Context<'_>) -> Box<Call> {
        Box::new(Call { id: (self.new_id)(IdKind::Call, context.ids), turn: turn.to_owned(), ..call })
    }

    /// The provider makes its own calls one at a time, before it turns to the application.
    fn queue_calls(&mut self, mut calls: Vec<Call>, turn: &str, context: &mut Context<'_>) {
        let hosted =
            calls.iter().enumerate().find_map(|(place, call)| match self.input.kind_of(&call.tool) {
                ToolKind::Hosted(kind) => Some((place, kind)),
                ToolKind::Application(_) => None,
            });
        if let Some((place, kind)) = hosted {
            let call = self.identified(calls.swap_remove(place), turn, context);
            let items = self.input.hosted.plan(kind, *call, context);
            self.exhausted = false;
            self.has_reasoned = matches!(kind, HostedKind::Code | HostedKind::Shell);
            return self.queue_hosted(items, context);
        }
        calls.truncate(if self.input.one_call_at_a_time { 1 } else { usize::MAX });
        for call in &calls {
            let items = self.input.hosted.plan_loading(&call.tool);
            self.queue_hosted(items, context);
        }
        calls.into_iter().for_each(|call| self.queue_call(call, false, turn, context));
    }

    fn queue_hosted(&mut self, items: Vec<HostedItem>, context: &mut Context<'_>) {
        for item in items {
            self.queue(ItemKind::Hosted(Box::new(item)), String::new(), context);
        }
    }

    fn queue_call(&mut self, call: Call, answers: bool, turn: &str, context: &mut Context<'_>) {
        let kind = match self.input.kind_of(&call.tool) {
            ToolKind::Application(kind) => kind,
            ToolKind::Hosted(_) => CallKind::Function,
        };
        let call = self.identified(call, turn, context);
        self.queue(ItemKind::Call { call, answers, kind }, String::new(), context);
    }

    /// A generation ends at a request for approval, and continues after a call.
    fn queue_mcp_call(&mut self, call: Call, turn: &str, context: &mut Context<'_>) {
        let Some(server) = McpServer::of(&call, &self.input.mcp.servers).cloned() else { return };
        (self.exhausted, self.has_reasoned) = (server.needs_approval(&call.tool), false);
        let call = Call { turn: turn.to_owned(), ..call };
        let job =
            if self.exhausted { McpJob::AskApproval(call) } else { McpJob::Call { call, approved: false } };
        self.queue_mcp_job(server, job, context);
    }

    fn queue_mcp_job(&mut self, server: McpServer, job: McpJob, context: &mut Context<'_>) {
        let kind = ItemKind::Mcp(Box::new(McpItem { server, job, result: None, failed: false }));
        let mut item = OutputItem::new(kind, String::new(), self.new_id, context.ids);
        if let ItemKind::Mcp(mcp) = &mut item.kind {
            match &mut mcp.job {
                McpJob::List => {}
                McpJob::AskApproval(call) | McpJob::Call { call, approved: false } => {
                    call.id = item.id.clone()
                }
                // An item in a context does not say for which task the call was made.
                McpJob::Call { call, approved: true } => {
                    call.task = context.model.calls.get(&call.id).and_then(|known| known.task.clone());
                }
            }
        }
        self.upcoming.push_back(item);
    }
}
