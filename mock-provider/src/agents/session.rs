//! One session: what it stores, and the routes that read it.

use std::collections::{HashMap, VecDeque};

use indexmap::IndexMap;
use scenarios::history::{Change, EntryKind, Seq};
use serde_json::{Value, json};

use super::agent::{configure, overlay};
use super::audience::Audience;
use super::environment::Environment;
use super::errands::{Approval, Errand};
use super::events::Beat;
use super::input::{self, Requested};
use super::subagents::Subagent;
use super::turn::Turn;
use super::{SessionRoute, errors, page};
use crate::http_message::{Answer, Exchange, Incoming, Refusal};
use crate::model::Said;
use crate::paging::Limits;
use crate::protocol::Handled;
use crate::stage::{Curtain, Playhead, Stage};

pub(super) struct Item {
    pub json: Value,
    pub turn: usize,
    /// Absent for input items.
    pub output_index: Option<usize>,
    /// The list leaves out unfinished output, except a pending function call.
    pub listed: bool,
}

#[derive(Default)]
pub(super) struct Session {
    pub id: String,
    pub agent: Value,
    pub metadata: Value,
    pub environment: Option<Environment>,
    /// Settings that are only echoed.
    settings: Value,
    created_at: u64,
    pub last_active_at: u64,
    pub turns: Vec<Turn>,
    pub items: Vec<Item>,
    pub calls: IndexMap<String, Requested>,
    /// What the model has been given so far.
    pub context: Vec<Said>,
    /// The body that each idempotency key came with.
    pub keys: HashMap<String, Value>,
    /// Whether the latest turn is a side request.
    pub side: bool,
    pub streams: Vec<Seq>,
    /// This stream ends with the first turn.
    pub creation_stream: Option<Seq>,
    pub unwatched_message: bool,
    /// The events still to come, as far as they are decided.
    pub beats: VecDeque<Beat>,
    pub playhead: Playhead,
    pub curtain: Curtain,
    pub audience: Audience,
    pub errand: Option<Errand>,
    /// By the id of each request for one.
    pub approvals: IndexMap<String, Approval>,
    pub subagents: Vec<Subagent>,
    /// A subagent's terminal event has been streamed, and the application may take it for the root's.
    pub may_be_misled: bool,
    /// A turn whose backend has died keeps the session busy until it is cancelled.
    pub lingering: bool,
    /// The delete that is under way.
    pub deleting: Option<Seq>,
}

impl Session {
    pub fn new(request: &Incoming, agent: Value, stage: &mut Stage) -> Result<Self, Refusal> {
        let body = request.json();
        let wanted = body.get("environment").unwrap_or(&agent["default_environment"]);
        let mut session = Self {
            environment: Environment::new(wanted, request, stage)?,
            id: stage.ids.mint("sess_", 50),
            agent,
            metadata: json!({}),
            settings: json!({"vault_ids": [], "spend_control": {"limit": null, "consumed": null}}),
            created_at: stage.unix_time(),
            last_active_at: stage.unix_time(),
            ..Self::default()
        };
        session.change_settings(body)?;
        Ok(session)
    }

    /// Takes the input that came with the session's creation, and answers that request.
    pub fn begin(&mut self, exchange: &Exchange, stage: &mut Stage) -> Result<Handled, Refusal> {
        let body = exchange.request.json();
        let inputs = input::at_creation(body)?;
        let streamed = body["stream"] == true;
        if inputs.is_empty() && self.environment.is_none() {
            return Err(errors::invalid(None, "conversation-only sessions currently require initial input"));
        }
        if inputs.is_empty() && streamed && self.own_compute().is_none() {
            return Err(errors::missing("input"));
        }
        self.check(&inputs)?;
        self.side = exchange.side;
        stage.record(EntryKind::Conversation {
            id: self.id.clone(),
            change: Change::Created,
            request: Some(exchange.seq),
        });
        if streamed {
            stage.open_stream(exchange);
            self.streams.push(exchange.seq);
            self.creation_stream = Some(exchange.seq);
            self.beats.push_back(Beat::Created);
        }
        self.notify("created", stage);
        if self.environment.as_ref().is_some_and(Environment::is_hosted) {
            self.beats.extend([Beat::Environment("ready"), Beat::Environment("connected")]);
        }
        self.curtain.lower();
        match self.lacks_compute_for(&inputs) {
            true => self.hold(inputs, exchange, false, stage),
            false => self.accept(inputs, (exchange.seq, exchange.side), stage),
        }
        self.look_for_audience(exchange, stage);
        let created = Answer::json(201, &self.to_json());
        self.play(stage);
        Ok(if streamed { Handled::Stream(201) } else { Handled::Now(created) })
    }

    fn change_settings(&mut self, body: &Value) -> Result<(), Refusal> {
        if let Some(metadata) = body.get("metadata").filter(|metadata| !metadata.is_null()) {
            let fits = |(key, value): (&String, &Value)| {
                key.len() <= 64 && value.as_str().is_some_and(|text| text.chars().count() <= 512)
            };
            if !metadata.as_object().is_some_and(|pairs| pairs.len() <= 16 && pairs.iter().all(fits)) {
                return Err(errors::wrong_type("metadata", "at most 16 strings of at most 512 characters"));
            }
            self.metadata = metadata.clone();
        }
        for key in ["vault_ids", "spend_control", "expires_after", "review", "prompt_cache_options"] {
            overlay(&mut self.settings, &json!({key: body[key]}));
        }
        Ok(())
    }

    /// Serves a route below the session. `id` is the turn's or the artifact's.
    pub fn serve(
        &mut self,
        route: SessionRoute,
        id: &str,
        exchange: &Exchange,
        stage: &mut Stage,
    ) -> Result<Handled, Refusal> {
        let request = &exchange.request;
        if request.method == "GET" && route != SessionRoute::Subscribe {
            self.curtain.polled(&request.target);
            self.play(stage);
        }
        let body = match route {
            SessionRoute::Subscribe => return Ok(self.subscribe(exchange, stage)),
            SessionRoute::Submit => return self.submit(exchange, stage),
            SessionRoute::Download => {
                let content = self
                    .environment_with(id)
                    .map(|(environment, at)| environment.artifacts[at].content.clone())?;
                return Ok(Handled::Now(Answer::bytes(200, "application/octet-stream", content)));
            }
            SessionRoute::Get => self.to_json(),
            SessionRoute::Update => {
                let agent = configure(self.agent.clone(), &request.json()["agent"], "agent.")?;
                self.change_settings(request.json())?;
                self.agent = agent;
                self.to_json()
            }
            SessionRoute::Items => page(request, Limits::Clamped, self.listed_items(None))?,
            SessionRoute::TurnItems => {
                page(request, Limits::Clamped, self.listed_items(Some(self.find_turn(id)?)))?
            }
            SessionRoute::Turns => page(
                request,
                Limits::Strict,
                (0..self.turns.len()).map(|turn| self.turn_json(turn)).collect(),
            )?,
            SessionRoute::Turn => self.turn_json(self.find_turn(id)?),
            SessionRoute::Artifacts => {
                let artifacts = self.environment.iter().flat_map(|environment| &environment.artifacts);
                page(request, Limits::Strict, artifacts.map(|artifact| artifact.json.clone()).collect())?
            }
            SessionRoute::Artifact => {
                self.environment_with(id).map(|(environment, at)| environment.artifacts[at].json.clone())?
            }
            SessionRoute::DeleteArtifact => {
                self.environment_with(id).map(|(environment, at)| environment.artifacts.remove(at))?;
                json!({"id": id, "object": "agent.session.artifact.deleted", "deleted": true})
            }
        };
        Ok(Handled::Now(Answer::json(200, &body)))
    }

    fn subscribe(&mut self, exchange: &Exchange, stage: &mut Stage) -> Handled {
        stage.open_stream(exchange);
        if !exchange.deaf {
            self.streams.retain(|stream| stage.is_open(*stream));
            self.streams.push(exchange.seq);
            let late = std::mem::take(&mut self.unwatched_message);
            stage.record(EntryKind::Subscribed {
                request: exchange.seq,
                conversation: self.id.clone(),
                late,
            });
            self.welcome(exchange.seq, stage);
            self.play(stage);
        }
        Handled::Stream(200)
    }

    /// The environment that holds the artifact `id`, and the artifact's place in it.
    fn environment_with(&mut self, id: &str) -> Result<(&mut Environment, usize), Refusal> {
        let found = self.environment.as_mut().and_then(|environment| {
            let at = environment.artifacts.iter().position(|artifact| artifact.json["id"] == id)?;
            Some((environment, at))
        });
        found.ok_or_else(|| errors::artifact_not_found(id))
    }

    fn find_turn(&self, id: &str) -> Result<usize, Refusal> {
        self.turns.iter().position(|turn| turn.id == id).ok_or_else(|| errors::not_found(id))
    }

    fn listed_items(&self, turn: Option<usize>) -> Vec<Value> {
        let wanted = |item: &&Item| item.listed && turn.is_none_or(|turn| turn == item.turn);
        self.items.iter().filter(wanted).map(|item| item.json.clone()).collect()
    }

    /// Stores an item and returns its place. Input is listed at once, and output when it is done.
    pub fn add_item(&mut self, turn: usize, id: String, fields: Value, is_output: bool) -> usize {
        let mut json = fields;
        json["id"] = id.into();
        json["turn_id"] = self.turns[turn].id.clone().into();
        let output_index = is_output.then(|| self.turns[turn].next_output_index());
        self.items.push(Item { json, turn, output_index, listed: !is_output });
        self.items.len() - 1
    }

    /// The turn that new input would join.
    pub fn open_turn(&self) -> Option<usize> {
        self.turns.len().checked_sub(1).filter(|last| !self.turns[*last].closing)
    }

    pub fn pending_calls(&self) -> impl Iterator<Item = (&String, &Requested)> {
        self.calls.iter().filter(|(_, call)| call.result.is_none() && !self.turns[call.turn].closing)
    }

    pub fn pending_approvals(&self) -> impl Iterator<Item = (&String, &Approval)> {
        self.approvals
            .iter()
            .filter(|(_, approval)| approval.decision.is_none() && !self.turns[approval.turn].closing)
    }

    /// Whether the turn waits for the application.
    pub fn is_waiting(&self) -> bool {
        self.pending_calls().next().is_some() || self.pending_approvals().next().is_some()
    }

    /// A turn that has not begun does not stand in the way of a delete, which discards it.
    pub fn is_busy(&self) -> bool {
        self.lingering
            || self.own_compute().is_some_and(|compute| compute.wanted)
            || self.turns.last().is_some_and(|turn| turn.started_at.is_some() && turn.ended.is_none())
    }

    pub fn to_json(&self) -> Value {
        let action = |(id, call): (&String, &Requested)| {
            let item = &self.items[call.item].json;
            json!({"type": "function_call", "turn_id": item["turn_id"], "call_id": id, "name": item["name"], "arguments": item["arguments"]})
        };
        let approval = |(id, Approval { call, .. }): (&String, &Approval)| {
            let message = format!("Allow the call of {}?", call.tool);
            let request = json!({"type": "mcp_tool_call", "server_label": call.mcp, "name": call.tool, "arguments": call.args, "message": message});
            json!({"type": "mcp_approval_request", "request_id": id, "turn_id": call.turn, "request": request})
        };
        let wanted =
            self.environment.iter().filter(|_| self.own_compute().is_some_and(|compute| compute.wanted));
        let connection = wanted
            .map(|environment| json!({"type": "environment_connection", "environment_id": environment.id}));
        let actions: Vec<Value> = self
            .pending_calls()
            .map(action)
            .chain(self.pending_approvals().map(approval))
            .chain(connection)
            .collect();
        let status = match self.turns.last() {
            _ if !actions.is_empty() => "requires_action",
            Some(turn) if turn.ended.is_none() => "in_progress",
            _ if self.lingering => "in_progress",
            _ => "idle",
        };
        let mut agent = self.agent.clone();
        if let Some(members) = agent.as_object_mut() {
            members.retain(|key, _| {
                !["object", "created_at", "updated_at", "metadata", "default_environment"]
                    .contains(&key.as_str())
            });
        }
        let environment =
            self.environment.as_ref().map_or(json!({"type": "none"}), |environment| environment.json.clone());
        let mut session = json!({
            "id": self.id, "object": "agent.session", "status": status, "agent": agent, "environment": environment,
            "required_actions": actions, "error": null, "created_at": self.created_at,
            "last_active_at": self.last_active_at, "metadata": self.metadata,
            "usage": (status == "idle" && !self.turns.is_empty()).then(|| usage(self.items.len())),
        });
        overlay(&mut session, &self.settings);
        session
    }

    pub fn turn_json(&self, index: usize) -> Value {
        let turn = &self.turns[index];
        let status = match turn.ended {
            Some((status, _)) => status.to_string(),
            None if turn.started_at.is_none() => "queued".to_owned(),
            None if self.is_waiting() => "waiting".to_owned(),
            None => "in_progress".to_owned(),
        };
        // Node's helper compares `subagent_id` strictly with null, so the key must be there.
        json!({
            "id": turn.id, "object": "agent.session.turn", "session_id": self.id, "agent_id": self.agent["id"],
            "subagent_id": null, "status": status, "created_at": turn.created_at, "started_at": turn.started_at,
            "completed_at": turn.ended.map(|(_, at)| at), "error": turn.ended.and(turn.error.as_ref()),
            "usage": turn.ended.map(|_| usage(self.items.iter().filter(|item| item.turn == index).count())),
        })
    }
}

/// Plausible figures; nothing is tokenised.
pub(super) fn usage(items: usize) -> Value {
    json!({
        "input_tokens": 40 * items, "input_tokens_details": {"cached_tokens": 0}, "output_tokens": 10 * items,
        "output_tokens_details": {"reasoning_tokens": 0}, "total_tokens": 50 * items,
    })
}
