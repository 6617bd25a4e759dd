//! A session's events: the name and point of each, and the change that it announces.

use scenarios::history::{Call, EntryKind, TurnEnd, TurnStatus};
use scenarios::point::{Point, Role, Trait};
use serde_json::{Value, json};

use super::errands::{Approval, Slot, command_item, mcp_item};
use super::input::Requested;
use super::session::Session;
use super::subagents::Stint;
use crate::model::{Said, Speech, Word};
use crate::stage::Stage;

pub(super) const PREFIX: &str = "agent.session.";

/// An event that is decided but has not happened. Numbers are places among the turns or items.
pub(super) enum Beat {
    Created,
    Environment(&'static str),
    TurnCreated(usize),
    InputAdded(usize),
    InProgress,
    TurnInProgress(usize),
    MessageAdded {
        last: bool,
    },
    PartAdded,
    Delta {
        word: Word,
        last: bool,
    },
    TextDone,
    PartDone,
    MessageDone,
    CallAdded(Call),
    RequiresAction,
    McpAdded(Call),
    /// The end of whichever item is open.
    OpenItemDone,
    ComputeWanted,
    Subagent(usize, Stint),
    /// A subagent beyond the cap.
    SpawnRefused,
    SubagentEnded(usize),
    /// An `idle` that ends no turn.
    Lull,
    CommandAdded {
        path: String,
    },
    CommandOutput {
        path: String,
        text: String,
    },
    CommandDone {
        path: String,
    },
    ItemDone(usize),
    Error(usize),
    TurnEnded(usize, TurnStatus),
    Idle,
}

impl Beat {
    pub fn name(&self) -> String {
        let short = match self {
            Self::Error(_) => return "error".to_owned(),
            Self::CommandOutput { .. } => return "agent.output.command_execution_output.delta".to_owned(),
            Self::Environment(status) => return format!("{PREFIX}environment.{status}"),
            Self::TurnEnded(_, status) => return format!("{PREFIX}turn.{status}"),
            Self::Created => "created",
            Self::TurnCreated(_) => "turn.created",
            Self::InProgress => "in_progress",
            Self::TurnInProgress(_) => "turn.in_progress",
            Self::Subagent(_, Stint::Opened { .. }) => "subagent.created",
            Self::Subagent(_, Stint::Closed) => "subagent.closed",
            Self::Subagent(..) | Self::SubagentEnded(_) => "turn.item.added",
            Self::InputAdded(_)
            | Self::MessageAdded { .. }
            | Self::CallAdded(_)
            | Self::McpAdded(_)
            | Self::SpawnRefused
            | Self::CommandAdded { .. } => "turn.item.added",
            Self::PartAdded => "turn.content_part.added",
            Self::Delta { .. } => "turn.output_text.delta",
            Self::TextDone => "turn.output_text.done",
            Self::PartDone => "turn.content_part.done",
            Self::OpenItemDone | Self::MessageDone | Self::CommandDone { .. } | Self::ItemDone(_) => {
                "turn.item.done"
            }
            Self::ComputeWanted | Self::RequiresAction => "requires_action",
            Self::Lull | Self::Idle => "idle",
        };
        format!("{PREFIX}{short}")
    }

    /// Whether the event is still sent when the turn at `turn` ends early.
    pub fn survives_end_of(&self, turn: usize) -> bool {
        match self {
            Self::Created
            | Self::Environment(_)
            | Self::TurnCreated(_)
            | Self::InputAdded(_)
            | Self::ItemDone(_)
            | Self::Lull
            | Self::Idle => true,
            Self::Error(other) | Self::TurnEnded(other, _) => *other != turn,
            _ => false,
        }
    }
}

impl Session {
    pub(super) fn label(&self, beat: &Beat, stage: &Stage) -> Point {
        // A turn can still fail at the last moment, in place of completing.
        let running = self.open_turn().is_some() || matches!(beat, Beat::TurnEnded(_, TurnStatus::Completed));
        let point = Point::event(beat.name())
            .with(Trait::Running, running)
            .with(Trait::Cancellable, true)
            .with(Trait::Paged, true)
            .with(Trait::Hosted, self.environment.as_ref().is_some_and(|environment| environment.is_hosted()))
            .with(Trait::SelfHosted, self.executor().is_some());
        match beat {
            Beat::MessageAdded { last: true } => Speech::opening(point),
            Beat::Delta { word, last: true } if word.halfway => Speech::halfway(point),
            Beat::CallAdded(call) | Beat::McpAdded(call) => stage.model.label_call(point, call),
            Beat::ComputeWanted => point.detail("environment_connection"),
            Beat::Subagent(index, Stint::Wait) => {
                point.role(Role::Spawn).detail(format!("subagent {}", self.subagents[*index].name()))
            }
            Beat::RequiresAction => {
                let calls = self.pending_calls().filter_map(|(id, _)| stage.model.calls.get(id));
                let calls = calls.chain(self.pending_approvals().map(|(_, approval)| &approval.call));
                calls.fold(point, |point, call| stage.model.label_call(point, call)).with(Trait::Echo, true)
            }
            Beat::CommandOutput { path, .. } => {
                point.role(Role::Write).detail(format!("halfway through {path}"))
            }
            Beat::CommandDone { path } => point.role(Role::Write).detail(format!("after writing {path}")),
            _ => point,
        }
    }

    /// Makes the beat happen, and returns the fields of its event.
    pub(super) fn commit(&mut self, beat: Beat, stage: &mut Stage) -> Value {
        self.last_active_at = stage.unix_time();
        let turn = self.turns.len().saturating_sub(1);
        let open = self.turns.last().and_then(|turn| turn.open_item).unwrap_or_default();
        match beat {
            Beat::Created | Beat::ComputeWanted => json!({"session": self.to_json()}),
            Beat::InProgress => {
                self.notify("in_progress", stage);
                self.await_webhooks(stage);
                json!({"session": self.to_json()})
            }
            Beat::RequiresAction => {
                let approves = self.pending_approvals().next().is_some();
                self.require_action(if approves { "mcp_approval_request" } else { "function_call" }, stage);
                json!({"session": self.to_json()})
            }
            Beat::Idle | Beat::Lull => {
                self.notify("idle", stage);
                let mut session = self.to_json();
                session["status"] = "idle".into();
                json!({"session": session})
            }
            Beat::Environment(status) => self.environment_fields(status),
            Beat::TurnCreated(turn) => self.turn_fields(turn),
            Beat::TurnInProgress(turn) => {
                self.turns[turn].started_at = Some(stage.unix_time());
                self.turn_fields(turn)
            }
            Beat::InputAdded(item) | Beat::ItemDone(item) => self.item_fields(item),
            Beat::MessageAdded { last } => {
                let phase = if last { "final_answer" } else { "commentary" };
                let fields = json!({"type": "message", "role": "assistant", "content": [], "status": "in_progress", "phase": phase});
                self.open_item(turn, stage.ids.mint("msg_", 48), fields)
            }
            Beat::PartAdded => {
                self.items[open].json["content"] = json!([{"type": "output_text", "text": ""}]);
                self.text_fields(open, "part", self.items[open].json["content"][0].clone())
            }
            Beat::Delta { word, .. } => {
                if let Value::String(text) = &mut self.items[open].json["content"][0]["text"] {
                    text.push_str(&word.text);
                }
                self.text_fields(open, "delta", word.text.into())
            }
            Beat::TextDone => self.text_fields(open, "text", self.text(open).into()),
            Beat::PartDone => self.text_fields(open, "part", self.items[open].json["content"][0].clone()),
            Beat::MessageDone => {
                self.context.push(Said::Assistant(self.text(open)));
                self.close_item(turn, open)
            }
            Beat::CallAdded(call) => self.announce_call(turn, call, stage),
            Beat::McpAdded(call) => self.announce_mcp_call(turn, call, stage),
            Beat::OpenItemDone => self.close_item(turn, open),
            Beat::Subagent(index, stint) => self.coordinate(index, stint, stage),
            Beat::SpawnRefused => {
                self.open_item(turn, stage.ids.mint("sac_", 32), self.create_item(json!([]), "failed"))
            }
            Beat::SubagentEnded(_) => Value::Null,
            Beat::CommandAdded { path } => {
                self.open_item(turn, stage.ids.mint("exec_", 32), command_item(&path))
            }
            Beat::CommandOutput { path, text } => {
                let output = self.write_file(path, text, Slot { subagent: None, item: open }, stage);
                let mut fields = self.text_fields(open, "delta", output.into());
                fields.as_object_mut().and_then(|fields| fields.shift_remove("content_index"));
                fields
            }
            Beat::CommandDone { path } => {
                self.context.push(Said::Wrote(path));
                self.close_item(turn, open)
            }
            Beat::Error(turn) => {
                let error = self.turns[turn].error.clone().unwrap_or_default();
                json!({"session_id": self.id, "error": {"type": "server_error", "code": error["code"], "message": error["message"], "param": null}})
            }
            Beat::TurnEnded(turn, status) => self.end_turn(turn, status, stage),
        }
    }

    fn announce_call(&mut self, turn: usize, mut call: Call, stage: &mut Stage) -> Value {
        stage.model.announce(&mut call);
        let fields = json!({"type": "function_call", "call_id": call.id, "name": call.tool, "arguments": call.args, "status": "in_progress"});
        let item = self.add_item(turn, stage.ids.mint("fc_", 48), fields, true);
        self.items[item].listed = true;
        self.calls.insert(call.id.clone(), Requested { turn, item, result: None });
        self.context.push(Said::call(&call));
        stage.record(EntryKind::Call(call));
        self.item_fields(item)
    }

    fn announce_mcp_call(&mut self, turn: usize, mut call: Call, stage: &mut Stage) -> Value {
        stage.model.announce(&mut call);
        let (fields, item) = (self.open_item(turn, call.id.clone(), mcp_item(&call)), self.items.len() - 1);
        self.context.push(Said::call(&call));
        stage.record(EntryKind::Call(call.clone()));
        if stage.model.wants_approval(&call) {
            self.approvals.insert(stage.ids.mint("mcpr_", 32), Approval { call, turn, item, decision: None });
            self.beats.push_back(Beat::RequiresAction);
        } else {
            self.call_mcp(&call, Slot { subagent: None, item }, stage);
            self.beats.push_back(Beat::OpenItemDone);
        }
        fields
    }

    pub(super) fn environment_fields(&self, status: &str) -> Value {
        let state = self.environment.as_ref().map(|environment| {
            json!({"id": environment.id, "type": environment.json["type"], "status": status, "error": null})
        });
        json!({"session_id": self.id, "turn_id": null, "environment": state})
    }

    fn end_turn(&mut self, turn: usize, status: TurnStatus, stage: &mut Stage) -> Value {
        let id = self.turns[turn].id.clone();
        self.turns[turn].ended = Some((status, stage.unix_time()));
        if let Some(environment) = self
            .environment
            .as_mut()
            .filter(|environment| environment.is_hosted() && status == TurnStatus::Completed)
        {
            environment.publish(&self.id, &id, stage);
        }
        self.stop_subagents(stage.unix_time());
        stage.record(EntryKind::TurnEnd(TurnEnd { turn: id, status }));
        // Usage is filled in only after the terminal event.
        let mut fields = self.turn_fields(turn);
        fields["turn"]["usage"] = Value::Null;
        fields["usage"] = Value::Null;
        fields
    }

    pub(super) fn open_item(&mut self, turn: usize, id: String, fields: Value) -> Value {
        let item = self.add_item(turn, id, fields, true);
        self.turns[turn].open_item = Some(item);
        self.item_fields(item)
    }

    fn close_item(&mut self, turn: usize, item: usize) -> Value {
        self.turns[turn].open_item = None;
        self.items[item].listed = true;
        if self.items[item].json["status"] == "in_progress" {
            self.items[item].json["status"] = "completed".into();
        }
        self.item_fields(item)
    }

    fn text(&self, item: usize) -> String {
        self.items[item].json["content"][0]["text"].as_str().unwrap_or_default().to_owned()
    }

    fn turn_fields(&self, turn: usize) -> Value {
        json!({"session_id": self.id, "turn_id": self.turns[turn].id, "turn": self.turn_json(turn)})
    }

    pub(super) fn item_fields(&self, item: usize) -> Value {
        let item = &self.items[item];
        json!({"session_id": self.id, "turn_id": item.json["turn_id"], "output_index": item.output_index, "item": item.json})
    }

    fn text_fields(&self, item: usize, key: &str, value: Value) -> Value {
        let item = &self.items[item];
        json!({
            "session_id": self.id, "turn_id": item.json["turn_id"], "item_id": item.json["id"],
            "output_index": item.output_index, "content_index": 0, key: value,
        })
    }
}
