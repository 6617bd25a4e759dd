//! Subagents. The root's stream shows only how they are coordinated; their work has routes of its own.

use scenarios::config::Move;
use scenarios::history::{Call, TurnStatus};
use scenarios::script::GIVING_UP;

use super::agent::Agent;
use super::items::{Item, ItemKind, ItemStatus, OutputText};
use super::objects::{SubagentObject, SubagentStatus, TurnError, TurnObject, TurnState, Usage};
use crate::context::Context;
use crate::model::{ContextItem, ModelStep};

#[derive(Default)]
pub(super) struct Subagent {
    pub id: String,
    session_id: String,
    root_id: String,
    task: Option<String>,
    script: Move,
    pub parent_turn: usize,
    /// It has only one turn.
    pub turn_id: String,
    pub opened_at: Option<u64>,
    pub closed_at: Option<u64>,
    ended: Option<(TurnStatus, u64)>,
    pub items: Vec<Item>,
    pub model_context: Vec<ContextItem>,
    answer: String,
}

/// The root's turn that starts a subagent.
pub(super) struct Parent<'a> {
    pub session_id: &'a str,
    pub agent_id: &'a str,
    pub turn: usize,
    pub task: Option<&'a str>,
}

/// What a subagent's step leaves for its session to do. Its latest item shows that work.
pub(super) enum SubagentWork {
    None,
    Write { path: String, text: String },
    McpCall(Call),
}

impl Subagent {
    pub fn new(parent: &Parent<'_>, script: Move, context: &mut Context<'_>) -> Self {
        Self {
            id: context.ids.generate("subagent_", 32),
            turn_id: context.ids.generate("turn_", 32),
            session_id: parent.session_id.to_owned(),
            root_id: parent.agent_id.to_owned(),
            task: parent.task.map(str::to_owned),
            script,
            parent_turn: parent.turn,
            ..Self::default()
        }
    }

    pub fn name(&self) -> &str {
        self.script.spawn.as_deref().unwrap_or_default()
    }

    pub fn status(&self) -> Option<TurnStatus> {
        self.ended.map(|(status, _)| status)
    }

    /// Does nothing if it has ended already.
    pub fn end(&mut self, status: TurnStatus, now: u64) {
        self.ended.get_or_insert((status, now));
    }

    /// Takes one step, unless it has ended.
    pub fn step(
        &mut self,
        agent: &Agent,
        has_workspace: bool,
        context: &mut Context<'_>,
    ) -> Option<SubagentWork> {
        self.items.last_mut().into_iter().for_each(Item::complete);
        if self.ended.is_some() {
            return None;
        }
        let tools = agent.tool_names(context.model);
        let prompt = agent.prompt(&self.model_context, &tools, has_workspace);
        let (step, off_script) = context.model.step(self.task.as_deref(), &self.script.model, &prompt);
        context.model.off_script.extend(off_script);
        Some(match step {
            ModelStep::Say { text, last } => {
                let message = ItemKind::model_message(Some(text.clone()), last);
                self.add_item(context.ids.generate("msg_", 48), message, ItemStatus::Completed);
                self.model_context.push(ContextItem::Assistant(text.clone()));
                self.answer = text;
                self.ended = last.then_some((TurnStatus::Completed, context.unix_time));
                SubagentWork::None
            }
            ModelStep::Write { path, text } => {
                let command = ItemKind::write_command(&path);
                self.add_item(context.ids.generate("exec_", 32), command, ItemStatus::InProgress);
                self.model_context.push(ContextItem::Wrote(path.clone()));
                SubagentWork::Write { path, text }
            }
            ModelStep::Calls(mut calls) => {
                let id = context.ids.generate("mcp_", 32);
                let mut call = Call { id, turn: self.turn_id.clone(), ..calls.swap_remove(0) };
                context.record_call(&mut call);
                self.add_item(call.id.clone(), ItemKind::mcp_call(&call), ItemStatus::InProgress);
                self.model_context.push(ContextItem::call(&call));
                SubagentWork::McpCall(call)
            }
            ModelStep::Spawn { .. } | ModelStep::Stop => {
                self.end(TurnStatus::Completed, context.unix_time);
                SubagentWork::None
            }
        })
    }

    fn add_item(&mut self, id: String, kind: ItemKind, status: ItemStatus) {
        self.items.push(Item { id, turn_id: self.turn_id.clone(), kind, status: Some(status) });
    }

    pub fn listed_items(&self) -> Vec<&Item> {
        self.items.iter().filter(|item| !item.is(ItemStatus::InProgress)).collect()
    }

    fn instructions(&self) -> Vec<OutputText> {
        vec![OutputText { text: format!("Do the part of {}.", self.name()) }]
    }

    pub fn create_call(&self) -> ItemKind {
        ItemKind::create_subagent(&self.root_id, self.instructions())
    }

    pub fn wait_call(&self) -> ItemKind {
        ItemKind::WaitForSubagentsCall {
            sender_agent_id: self.root_id.clone(),
            recipient_agent_ids: [self.id.clone()],
        }
    }

    pub fn close_call(&self) -> ItemKind {
        ItemKind::CloseSubagentCall {
            sender_agent_id: self.root_id.clone(),
            recipient_agent_id: self.id.clone(),
        }
    }

    /// Its message to the root, and what the root's model learns from that.
    pub fn report(&self) -> (ItemKind, ContextItem) {
        let failed = self.status() != Some(TurnStatus::Completed) || self.answer == GIVING_UP;
        let message = ItemKind::AgentMessage {
            sender_agent_id: self.id.clone(),
            recipient_agent_id: self.root_id.clone(),
            content: vec![OutputText { text: self.answer.clone() }],
        };
        (message, ContextItem::Spawned { name: self.name().to_owned(), failed })
    }

    pub fn object(&self) -> SubagentObject<'_> {
        SubagentObject {
            id: &self.id,
            session_id: &self.session_id,
            parent_agent_id: &self.root_id,
            name: self.name(),
            instructions: Some(self.instructions()),
            status: if self.closed_at.is_some() { SubagentStatus::Closed } else { SubagentStatus::Active },
            opened_at: self.opened_at,
            closed_at: self.closed_at,
            usage: self.usage(),
        }
    }

    pub fn turn_object(&self) -> TurnObject<'_> {
        TurnObject {
            id: &self.turn_id,
            session_id: &self.session_id,
            agent_id: &self.root_id,
            subagent_id: Some(&self.id),
            status: self.status().map_or(TurnState::InProgress, TurnState::Ended),
            created_at: self.opened_at,
            started_at: self.opened_at,
            completed_at: self.ended.map(|(_, at)| at),
            error: (self.status() == Some(TurnStatus::Failed)).then(|| TurnError::server_error(None)),
            usage: self.usage(),
        }
    }

    fn usage(&self) -> Option<Usage> {
        self.ended.map(|_| Usage::of(self.items.len()))
    }
}
