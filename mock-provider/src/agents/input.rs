//! What an application sends into a session, and what the session does about it.

use scenarios::history::{EntryKind, Message, Purpose, Seq, ToolResult, TurnStatus};
use serde_json::{Value, json};

use super::errands::{Errand, Slot};
use super::errors;
use super::events::Beat;
use super::session::Session;
use super::turn::Turn;
use crate::http_message::{Answer, Exchange, Refusal};
use crate::mcp::DENIED;
use crate::model::{Said, text_of};
use crate::protocol::Handled;
use crate::stage::Stage;

const MESSAGE: &str = "agent.session.input.message";
const CANCEL: &str = "agent.session.input.cancel";
const APPROVAL: &str = "agent.session.input.mcp_approval_request_result";
const TOOL_RESULT: &str = "agent.session.input.tool_result";

pub(super) enum Input {
    /// The content of each user message.
    Message(Vec<Value>),
    Cancel,
    Result(Submitted),
    Approval {
        request: String,
        decision: String,
    },
}

#[derive(Clone, PartialEq)]
pub(super) struct Submitted {
    pub turn_id: String,
    pub call_id: String,
    success: bool,
    output: Value,
    error: Value,
}

/// A function call, from its announcement on.
pub(super) struct Requested {
    pub turn: usize,
    pub item: usize,
    pub result: Option<Submitted>,
}

impl Input {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Message(_) => MESSAGE,
            Self::Cancel => CANCEL,
            Self::Result(_) => TOOL_RESULT,
            Self::Approval { .. } => APPROVAL,
        }
    }

    pub fn is_message(&self) -> bool {
        matches!(self, Self::Message(_))
    }
}

/// The input in a request that creates a session, where text may stand for a message.
pub(super) fn at_creation(body: &Value) -> Result<Vec<Input>, Refusal> {
    let mut inputs = match &body["input"] {
        Value::Null => Vec::new(),
        Value::String(text) => vec![messages(
            &json!([{"role": "user", "content": [{"type": "input_text", "text": text}]}]),
            "input",
        )?],
        given => vec![messages(given, "input")?],
    };
    if !body["events"].is_null() {
        inputs.extend(events(&body["events"])?);
    }
    Ok(inputs)
}

pub(super) fn events(events: &Value) -> Result<Vec<Input>, Refusal> {
    let events = events.as_array().ok_or_else(|| errors::missing("events"))?;
    let parse = |(index, event): (usize, &Value)| {
        let prefix = format!("events[{index}].");
        match errors::required(event, &prefix, "type")? {
            MESSAGE => messages(&event["input"], &format!("{prefix}input")),
            CANCEL => Ok(Input::Cancel),
            TOOL_RESULT => tool_result(event, &prefix),
            APPROVAL => approval(event, &prefix),
            kind => Err(errors::wrong_value(&format!("{prefix}type"), kind)),
        }
    };
    events.iter().enumerate().map(parse).collect()
}

fn messages(given: &Value, param: &str) -> Result<Input, Refusal> {
    let non_empty = |list: &'_ Value, param: &str| {
        list.as_array()
            .filter(|list| !list.is_empty())
            .cloned()
            .ok_or_else(|| errors::wrong_type(param, "a non-empty array"))
    };
    let mut contents = Vec::new();
    for (index, message) in non_empty(given, param)?.iter().enumerate() {
        let prefix = format!("{param}[{index}].");
        match errors::required(message, &prefix, "role")? {
            "user" => {}
            role => return Err(errors::wrong_value(&format!("{prefix}role"), role)),
        }
        let parts = non_empty(&message["content"], &format!("{prefix}content"))?;
        for (index, part) in parts.iter().enumerate() {
            let prefix = format!("{prefix}content[{index}].");
            let key = match errors::required(part, &prefix, "type")? {
                "input_text" => "text",
                "input_image" => "image_url",
                kind => return Err(errors::wrong_value(&format!("{prefix}type"), kind)),
            };
            if errors::required(part, &prefix, key)?.is_empty() {
                return Err(errors::wrong_type(&format!("{prefix}{key}"), "a non-empty string"));
            }
        }
        contents.push(parts.into());
    }
    Ok(Input::Message(contents))
}

fn approval(event: &Value, prefix: &str) -> Result<Input, Refusal> {
    let request = errors::required(event, prefix, "request_id")?.to_owned();
    match errors::required(&event["response"], &format!("{prefix}response."), "decision")? {
        decision @ ("approve" | "deny" | "cancel") => {
            Ok(Input::Approval { request, decision: decision.to_owned() })
        }
        other => Err(errors::wrong_value(&format!("{prefix}response.decision"), other)),
    }
}

fn tool_result(event: &Value, prefix: &str) -> Result<Input, Refusal> {
    if !matches!(event["output"], Value::Null | Value::String(_) | Value::Array(_)) {
        return Err(errors::wrong_type(&format!("{prefix}output"), "a string or an array"));
    }
    if !matches!(event["error"], Value::Null | Value::String(_)) {
        return Err(errors::wrong_type(&format!("{prefix}error"), "a string"));
    }
    Ok(Input::Result(Submitted {
        turn_id: errors::required(event, prefix, "turn_id")?.to_owned(),
        call_id: errors::required(event, prefix, "call_id")?.to_owned(),
        success: event["success"].as_bool().ok_or_else(|| errors::missing(&format!("{prefix}success")))?,
        output: event["output"].clone(),
        error: event["error"].clone(),
    }))
}

impl Session {
    /// `POST S/events`. A batch is applied whole or not at all, and a refusal does not use up its key.
    pub(super) fn submit(&mut self, exchange: &Exchange, stage: &mut Stage) -> Result<Handled, Refusal> {
        let accepted = Ok(Handled::Now(Answer::empty(202)));
        let body = exchange.request.json();
        let inputs = events(&body["events"])?;
        let key = exchange.request.header("idempotency-key");
        if key.is_some_and(|key| !(1..=256).contains(&key.len())) {
            return Err(errors::invalid(None, "Idempotency-Key must be between 1 and 256 characters"));
        }
        match key.and_then(|key| self.keys.get(key)) {
            Some(earlier) if earlier == body => {
                let waits = !exchange.deaf && self.joins_held(key, exchange.seq);
                return if waits { Ok(Handled::Later) } else { accepted };
            }
            Some(_) => {
                return Err(errors::conflict("Idempotency-Key was already used with a different request"));
            }
            None => {}
        }
        self.check(&inputs)?;
        self.keys.extend(key.map(|key| (key.to_owned(), body.clone())));
        let held = self.lacks_compute_for(&inputs);
        match held {
            // A reply that will be lost anyway is not waited for.
            true => self.hold(inputs, exchange, !exchange.deaf, stage),
            false => self.accept(inputs, (exchange.seq, exchange.side), stage),
        }
        self.look_for_audience(exchange, stage);
        self.play(stage);
        if held && !exchange.deaf { Ok(Handled::Later) } else { accepted }
    }

    pub(super) fn check(&self, inputs: &[Input]) -> Result<(), Refusal> {
        for input in inputs {
            if let Input::Approval { request, decision } = input {
                self.check_approval(request, decision)?;
            }
            let Input::Result(result) = input else { continue };
            let id = &result.call_id;
            let call = self
                .calls
                .get(id)
                .ok_or_else(|| errors::invalid(None, &format!("Unknown pending tool call: {id}")))?;
            let turn = &self.turns[call.turn];
            if turn.id != result.turn_id {
                return Err(errors::invalid(
                    None,
                    &format!("function call {id} belongs to a different managed agent turn"),
                ));
            }
            match &call.result {
                Some(earlier) if earlier != result => {
                    return Err(errors::conflict(&format!(
                        "function call {id} already has a different result"
                    )));
                }
                None if turn.closing => {
                    return Err(errors::conflict(&format!(
                        "the turn of function call {id} has already ended"
                    )));
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn check_approval(&self, request: &str, decision: &str) -> Result<(), Refusal> {
        let unknown = || errors::invalid(None, &format!("Unknown pending approval request: {request}"));
        let approval = self.approvals.get(request).ok_or_else(unknown)?;
        match approval
            .decision
            .as_ref()
            .map_or(!self.turns[approval.turn].closing, |earlier| earlier == decision)
        {
            true => Ok(()),
            false => Err(errors::conflict(&format!("approval request {request} is no longer pending"))),
        }
    }

    /// Input is saved at once, so that reading back never loses a race; only its events wait.
    pub(super) fn accept(&mut self, inputs: Vec<Input>, (request, side): (Seq, bool), stage: &mut Stage) {
        for input in inputs {
            match input {
                Input::Message(contents) => self.take_messages(contents, (request, side), stage),
                Input::Approval { request, decision } => self.take_approval(&request, decision, stage),
                Input::Result(result) => self.take_result(result, stage),
                Input::Cancel if self.open_turn().is_some() => {
                    self.interrupt(TurnStatus::Cancelled, None, false);
                    self.curtain.raise();
                }
                Input::Cancel => {
                    self.cancel_held(stage);
                    self.beats.extend(std::mem::take(&mut self.lingering).then_some(Beat::Lull));
                }
            }
        }
    }

    /// A message starts a turn on an idle session, and steers the running one otherwise.
    fn take_messages(&mut self, contents: Vec<Value>, (request, side): (Seq, bool), stage: &mut Stage) {
        (self.side, self.lingering) = (side, false);
        let starts_turn = self.open_turn().is_none();
        if starts_turn {
            self.turns.push(Turn::new(stage));
            self.beats.push_back(Beat::TurnCreated(self.turns.len() - 1));
            self.unwatched_message = !stage.any_open(&self.streams);
            self.curtain.lower_briefly(&self.id, stage);
        }
        let turn = self.turns.len() - 1;
        for content in contents {
            let text = text_of(&content);
            if let Some((task, Purpose::Task)) = stage.model.recognise(&text).pop().filter(|_| !self.side) {
                let (conversation, turn) = (self.id.clone(), Some(self.turns[turn].id.clone()));
                let message = Message { conversation, turn, request, task: task.to_owned() };
                stage.record(EntryKind::Message(message));
            }
            self.turns[turn].unread.push(text);
            self.turns[turn].request = request;
            let fields = json!({"type": "message", "role": "user", "content": content, "status": "completed", "phase": null});
            let item = self.add_item(turn, stage.ids.mint("msg_", 48), fields, false);
            self.beats.push_back(Beat::InputAdded(item));
        }
        if starts_turn {
            self.beats.extend([Beat::InProgress, Beat::TurnInProgress(turn)]);
        }
    }

    fn take_approval(&mut self, request: &str, decision: String, stage: &mut Stage) {
        let Some(approval) = self.approvals.get_mut(request).filter(|approval| approval.decision.is_none())
        else {
            return;
        };
        let (call, slot) = (approval.call.clone(), Slot { subagent: None, item: approval.item });
        if approval.decision.insert(decision) == "approve" {
            self.call_mcp(&call, slot, stage);
        } else {
            self.begin_errand(Errand::Mcp { call: call.id, slot }, stage);
            self.finish_mcp(&Err(DENIED.to_owned()), stage);
        }
        self.beats.extend([Beat::InProgress, Beat::OpenItemDone]);
        self.curtain.lower_briefly(&self.id, stage);
    }

    fn take_result(&mut self, result: Submitted, stage: &mut Stage) {
        let Some(call) = self.calls.get_mut(&result.call_id).filter(|call| call.result.is_none()) else {
            return;
        };
        call.result = Some(result.clone());
        let (turn, call_item) = (call.turn, call.item);
        let output = text_of(if result.output.is_null() { &result.error } else { &result.output });
        let failed = !result.success || stage.model.reports_failure(&output);
        stage.record(EntryKind::ToolResult(ToolResult { call: result.call_id.clone(), output, failed }));
        self.context.push(Said::Result { id: result.call_id.clone(), failed });
        let status = if result.success { "completed" } else { "failed" };
        self.items[call_item].json["status"] = status.into();
        let fields = json!({
            "type": "function_call_output", "call_id": result.call_id, "output": result.output, "error": result.error,
            "status": status,
        });
        let item = self.add_item(turn, stage.ids.mint("fco_", 48), fields, false);
        if self.pending_calls().next().is_none() {
            self.beats.push_back(Beat::InProgress);
            self.curtain.lower_briefly(&self.id, stage);
        }
        self.beats.extend([Beat::InputAdded(item), Beat::ItemDone(call_item)]);
    }
}
