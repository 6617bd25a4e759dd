//! Subagents. The root's stream shows only how they are coordinated; their work has routes of its own.

use scenarios::config::Move;
use scenarios::history::{EntryKind, TurnStatus};
use scenarios::script::GIVING_UP;
use serde_json::{Value, json};

use super::agent::{offered, with_prompt};
use super::errands::{Slot, command_item, mcp_item};
use super::events::Beat;
use super::session::{Session, usage};
use super::{SubagentRoute, errors, page};
use crate::http_message::{Incoming, Refusal};
use crate::model::{Next, Said};
use crate::paging::Limits;
use crate::stage::{Output, Stage, Wake};

pub(super) struct Subagent {
    id: String,
    task: Option<String>,
    step: Move,
    /// The root's turn, and its own only one.
    parent_turn: usize,
    turn_id: String,
    opened_at: Option<u64>,
    ended: Option<(TurnStatus, u64)>,
    closed_at: Option<u64>,
    items: Vec<Value>,
    pub context: Vec<Said>,
    answer: String,
}

/// What the root does about the subagent at a place, in the order in which it happens.
#[derive(Clone, Copy)]
pub(super) enum Stint {
    Create,
    /// The real service announces a subagent twice, the second time with its instructions.
    Opened {
        briefed: bool,
    },
    Wait,
    /// One step of the subagent's own, which no event shows.
    Work,
    Report,
    Close,
    Closed,
}

impl Subagent {
    pub fn name(&self) -> &str {
        self.step.spawn.as_deref().unwrap_or_default()
    }

    pub fn slot(&mut self, item: usize) -> (&mut Value, &mut Vec<Said>) {
        (&mut self.items[item], &mut self.context)
    }

    fn add_item(&mut self, id: String, mut fields: Value) -> usize {
        (fields["id"], fields["turn_id"]) = (id.into(), self.turn_id.as_str().into());
        self.items.push(fields);
        self.items.len() - 1
    }

    fn instructions(&self) -> Value {
        json!([{"type": "output_text", "text": format!("Do the part of {}.", self.name())}])
    }
}

impl Session {
    /// Plans as many subagents as the cap allows. The model asks for the rest when those are done.
    pub(super) fn plan_subagents(
        &mut self,
        task: Option<String>,
        steps: Vec<Move>,
        turn: usize,
        stage: &mut Stage,
    ) {
        let cap = self.agent["multi_agent"]["max_concurrent_subagents"].as_u64().unwrap_or(1).max(1) as usize;
        let (first, refused) = (self.subagents.len(), steps.len().saturating_sub(cap));
        for step in steps.into_iter().take(cap) {
            self.subagents.push(Subagent {
                id: stage.ids.mint("subagent_", 32),
                task: task.clone(),
                step,
                parent_turn: turn,
                turn_id: stage.ids.mint("turn_", 32),
                opened_at: None,
                ended: None,
                closed_at: None,
                items: Vec::new(),
                context: Vec::new(),
                answer: String::new(),
            });
        }
        let all = first..self.subagents.len();
        for index in all.clone() {
            let stints = [Stint::Create, Stint::Opened { briefed: false }, Stint::Opened { briefed: true }];
            self.beats.extend(stints.map(|stint| Beat::Subagent(index, stint)));
            self.beats.push_back(Beat::OpenItemDone);
        }
        (0..refused).for_each(|_| self.beats.extend([Beat::SpawnRefused, Beat::OpenItemDone]));
        for index in all {
            let beat = |stint| Beat::Subagent(index, stint);
            self.beats.extend([
                beat(Stint::Wait),
                beat(Stint::Work),
                beat(Stint::Report),
                Beat::OpenItemDone,
            ]);
            self.beats.extend([beat(Stint::Close), beat(Stint::Closed), Beat::OpenItemDone]);
        }
    }

    pub(super) fn create_item(&self, content: Value, status: &str) -> Value {
        json!({
            "type": "create_subagent_call", "agent_id": self.agent["id"], "content": content, "model": null,
            "reasoning_effort": null, "status": status,
        })
    }

    /// Makes a stint other than `Work` happen, and returns the fields of its event.
    pub(super) fn coordinate(&mut self, index: usize, stint: Stint, stage: &mut Stage) -> Value {
        let (root, now, subagent) = (self.agent["id"].clone(), stage.unix_time(), &mut self.subagents[index]);
        let (id, turn) = (subagent.id.clone(), subagent.parent_turn);
        let item = match stint {
            Stint::Create => self.create_item(self.subagents[index].instructions(), "in_progress"),
            Stint::Wait => {
                json!({"type": "wait_for_subagents_call", "sender_agent_id": root, "recipient_agent_ids": [id], "status": "in_progress"})
            }
            Stint::Close => {
                json!({"type": "close_subagent_call", "sender_agent_id": root, "recipient_agent_id": id, "status": "in_progress"})
            }
            Stint::Report => {
                let failed = subagent.ended.is_none_or(|(status, _)| status != TurnStatus::Completed)
                    || subagent.answer == GIVING_UP;
                let content = json!([{"type": "output_text", "text": subagent.answer}]);
                let fields = json!({"type": "agent_message", "sender_agent_id": id, "recipient_agent_id": root, "content": content});
                self.context.push(Said::Spawned { name: subagent.name().to_owned(), failed });
                let item = self.add_item(turn, stage.ids.mint("amsg_", 32), fields, false);
                return self.item_fields(item);
            }
            Stint::Opened { briefed } => {
                subagent.opened_at = Some(now);
                let mut json = self.subagent_json(index);
                if !briefed {
                    json["instructions"] = Value::Null;
                }
                return json!({"subagent": json});
            }
            Stint::Closed | Stint::Work => {
                subagent.closed_at = Some(now);
                return json!({"subagent": self.subagent_json(index)});
            }
        };
        self.open_item(turn, stage.ids.mint("sac_", 32), item)
    }

    /// Lets the subagent take one step, and queues its next.
    pub(super) fn work(&mut self, index: usize, stage: &mut Stage) {
        let subagent = &mut self.subagents[index];
        if let Some(item) = subagent.items.last_mut().filter(|item| item["status"] == "in_progress") {
            item["status"] = "completed".into();
        }
        if subagent.ended.is_some() {
            return;
        }
        let next = with_prompt(
            &self.agent,
            &subagent.context,
            self.environment.is_some(),
            &offered(&self.agent, &stage.model),
            |prompt| stage.model.step(subagent.task.as_deref(), &subagent.step.model, prompt),
        );
        stage.model.complaints.extend(next.1);
        let slot = |item| Slot { subagent: Some(index), item };
        match next.0 {
            Next::Say { text, last } => {
                let phase = if last { "final_answer" } else { "commentary" };
                let content = json!([{"type": "output_text", "text": text}]);
                let fields = json!({"type": "message", "role": "assistant", "content": content, "status": "completed", "phase": phase});
                subagent.add_item(stage.ids.mint("msg_", 48), fields);
                subagent.context.push(Said::Assistant(text.clone()));
                subagent.answer = text;
                subagent.ended = last.then_some((TurnStatus::Completed, stage.unix_time()));
            }
            Next::Write { path, text } => {
                let item = subagent.add_item(stage.ids.mint("exec_", 32), command_item(&path));
                subagent.context.push(Said::Wrote(path.clone()));
                self.write_file(path, text, slot(item), stage);
            }
            Next::Calls(mut calls) => {
                let mut call = calls.swap_remove(0);
                (call.id, call.turn) = (stage.ids.mint("mcp_", 32), subagent.turn_id.clone());
                stage.model.announce(&mut call);
                let item = subagent.add_item(call.id.clone(), mcp_item(&call));
                subagent.context.push(Said::call(&call));
                stage.record(EntryKind::Call(call.clone()));
                self.call_mcp(&call, slot(item), stage);
            }
            Next::Spawn { .. } | Next::Stop => {
                subagent.ended = Some((TurnStatus::Completed, stage.unix_time()))
            }
        }
        self.beats.push_front(Beat::Subagent(index, Stint::Work));
    }

    /// The `end-subagent` fault, at the root's `Wait`: the terminal event comes once the work has stopped.
    pub(super) fn end_subagent(&mut self, status: TurnStatus, stage: &mut Stage) {
        let Some(&Beat::Subagent(index, Stint::Wait)) = self.beats.front() else { return };
        if status != TurnStatus::Completed {
            self.subagents[index].ended = Some((status, stage.unix_time()));
        }
        self.beats.insert(2, Beat::SubagentEnded(index));
    }

    pub(super) fn announce_subagent_end(&mut self, index: usize, stage: &mut Stage) {
        let turn = self.subagent_turn(index);
        if stage.any_open(&self.streams) {
            (self.playhead.held, self.may_be_misled) = (true, true);
            stage.outbox.push(Output::WhenQuiet(Wake::Release { id: self.id.clone() }));
        }
        let name = format!("turn.{}", turn["status"].as_str().unwrap_or_default());
        self.announce(
            &name,
            json!({"session_id": self.id, "turn_id": turn["id"], "turn": turn, "usage": null}),
            stage,
        );
    }

    /// The root still has seconds of work to do, so whoever has left the stream does not find it done.
    pub(super) fn pause_if_misled(&mut self, stage: &mut Stage) {
        if !self.playhead.held && std::mem::take(&mut self.may_be_misled) && !stage.any_open(&self.streams) {
            self.curtain.lower_briefly(&self.id, stage);
        }
    }

    /// Subagents stop with the root's turn.
    pub(super) fn stop_subagents(&mut self, now: u64) {
        for subagent in &mut self.subagents {
            subagent.ended.get_or_insert((TurnStatus::Cancelled, now));
        }
    }

    fn subagent_json(&self, index: usize) -> Value {
        let subagent = &self.subagents[index];
        json!({
            "id": subagent.id, "object": "agent.session.subagent", "session_id": self.id, "parent_agent_id": self.agent["id"],
            "name": subagent.name(), "instructions": subagent.instructions(), "opened_at": subagent.opened_at,
            "status": if subagent.closed_at.is_some() { "closed" } else { "active" }, "closed_at": subagent.closed_at,
            "usage": subagent.ended.map(|_| usage(subagent.items.len())),
        })
    }

    fn subagent_turn(&self, index: usize) -> Value {
        let subagent = &self.subagents[index];
        let (status, ended_at) = subagent.ended.unzip();
        let error =
            json!({"code": "server_error", "message": "The server had an error while running the turn."});
        json!({
            "id": subagent.turn_id, "object": "agent.session.turn", "session_id": self.id, "agent_id": self.agent["id"],
            "subagent_id": subagent.id, "status": status.map_or("in_progress".to_owned(), |status| status.to_string()),
            "created_at": subagent.opened_at, "started_at": subagent.opened_at, "completed_at": ended_at,
            "error": (status == Some(TurnStatus::Failed)).then_some(error), "usage": ended_at.map(|_| usage(subagent.items.len())),
        })
    }

    /// `ids` are the subagent's and then its turn's, as far as the route has them.
    pub(super) fn serve_subagents(
        &self,
        route: SubagentRoute,
        ids: &[&str],
        request: &Incoming,
    ) -> Result<Value, Refusal> {
        let mut opened = (0..self.subagents.len()).filter(|index| self.subagents[*index].opened_at.is_some());
        let Some(id) = ids.first() else {
            return page(request, Limits::Strict, opened.map(|index| self.subagent_json(index)).collect());
        };
        let index =
            opened.find(|index| self.subagents[*index].id == *id).ok_or_else(|| errors::not_found(id))?;
        let subagent = &self.subagents[index];
        if let Some(turn) = ids.get(1).filter(|turn| **turn != subagent.turn_id) {
            return Err(errors::not_found(turn));
        }
        match route {
            SubagentRoute::Get => Ok(self.subagent_json(index)),
            SubagentRoute::Turn => Ok(self.subagent_turn(index)),
            SubagentRoute::Turns => page(request, Limits::Strict, vec![self.subagent_turn(index)]),
            SubagentRoute::Items => {
                let done = subagent.items.iter().filter(|item| item["status"] != "in_progress");
                page(request, Limits::Clamped, done.cloned().collect())
            }
        }
    }
}
