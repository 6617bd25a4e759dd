//! What a session does with the application's input and streams.

use boundary::{Ending, Exchange, Framing, Handled, HttpReply, HttpRequest};
use scenarios::history::{Change, EntryKind, Message, Purpose, Seq};
use serde_json::{Value, json};

use super::call::ToolKind;
use super::input::{Input, InputKind};
use super::paging::listed;
use super::pending::{PendingEvent, StopReason};
use super::runner::Runner;
use super::state::{SessionState, Status, Turn};
use super::wire::{Result, copy_members, joined, patch_metadata, text, time};
use super::{log, webhooks};
use crate::anthropic::error::ApiError;
use crate::context::Context;
use crate::task::WakeReason;

const DENIED: &str = "The call was not approved.";

pub(super) struct Session {
    runner: Runner,
    /// The latest turn began with no stream open, and none has opened since.
    started_unwatched: bool,
}

/// A 400 whose cause passes.
fn refused_for_now(message: String) -> HttpReply {
    HttpReply { temporary: true, ..ApiError::invalid(message).reply() }
}

impl Session {
    pub fn create(
        state: SessionState,
        inputs: &[Input<'_>],
        exchange: &Exchange,
        context: &mut Context<'_>,
    ) -> Self {
        let (id, request) = (state.id.clone(), Some(exchange.seq));
        context.record(EntryKind::Conversation { id, change: Change::Created, request });
        let mut session = Self { runner: Runner::new(state, exchange.side), started_unwatched: false };
        if !inputs.is_empty() {
            session.accept(inputs, exchange, context);
        }
        session
    }

    pub fn state(&self) -> &SessionState {
        &self.runner.state
    }

    pub fn state_mut(&mut self) -> &mut SessionState {
        &mut self.runner.state
    }

    /// Whether the latest turn is a side request.
    pub fn is_side(&self) -> bool {
        self.runner.cursor.side
    }

    /// Polling is a way to watch, so a read may let the turn go on before it is answered.
    pub fn note_read(&mut self, request: &HttpRequest, context: &mut Context<'_>) {
        let runner = &mut self.runner;
        runner.watching.hold.note_read(&format!("{} {}", request.method, request.target));
        runner.watching.after_request(&runner.state.id, context);
        runner.run(context);
    }

    pub fn subscribe(
        &mut self,
        thread: usize,
        is_workers: bool,
        exchange: &Exchange,
        context: &mut Context<'_>,
    ) -> Handled {
        context.replies.open_stream(exchange, Framing::Sse);
        let runner = &mut self.runner;
        if let Some(subagent) = &mut runner.state.threads[thread].subagent {
            subagent.streams.push(exchange.seq);
        } else if !exchange.reply_lost {
            for streams in [&mut runner.cursor.streams, &mut runner.preview_streams] {
                streams.retain(|stream| context.replies.is_open(*stream));
            }
            runner.cursor.streams.push(exchange.seq);
            if listed(&exchange.request, "event_deltas").iter().any(|kind| kind == "agent.message") {
                runner.preview_streams.push(exchange.seq);
            }
            let late = !is_workers && std::mem::take(&mut self.started_unwatched);
            context.record(EntryKind::Subscribed {
                request: exchange.seq,
                conversation: runner.state.id.clone(),
                late,
            });
            if !is_workers {
                runner.watching.stream_opened(exchange.seq, &runner.state.id, context);
            }
            runner.run(context);
        }
        Handled::Stream(200, Framing::Sse)
    }

    /// A batch is applied whole or not at all. Nothing tells a repeated message from a new one.
    pub fn send(
        &mut self,
        inputs: &[Input<'_>],
        exchange: &Exchange,
        context: &mut Context<'_>,
    ) -> Result<HttpReply> {
        self.check(inputs)?;
        let waiting = self.still_waiting(inputs);
        if !waiting.is_empty() {
            let ids = waiting.join(", ");
            return Ok(refused_for_now(format!(
                "Invalid user.message event: the session is waiting on responses to events [{ids}]"
            )));
        }
        let stored = self.accept(inputs, exchange, context);
        Ok(HttpReply::json(200, &json!({"data": stored})))
    }

    pub fn update(&mut self, given: &Value, context: &mut Context<'_>) -> Result<()> {
        self.check(&[])?;
        let state = &mut self.runner.state;
        let (mut settings, mut agent) = (state.settings.clone(), state.threads[0].agent.clone());
        copy_members(&mut settings, given, &["title", "budget"]);
        patch_metadata(&mut settings, given)?;
        agent.change(&given["agent"])?;
        settings["updated_at"] = time(context.now).into();
        (state.settings, state.threads[0].agent) = (settings, agent);
        self.runner.announce("session.updated", context);
        Ok(())
    }

    pub fn wake(&mut self, reason: &WakeReason, context: &mut Context<'_>) {
        let runner = &mut self.runner;
        match reason {
            WakeReason::Watched { .. } | WakeReason::HoldExpired { .. } => {
                runner.watching.hold.wake(reason, context)
            }
            WakeReason::Resume => runner.cursor.paused = false,
            WakeReason::McpAnswered(result) => runner.take_mcp_result(result, context),
            WakeReason::Timer => {}
        }
        runner.run(context);
    }

    pub fn settle(&mut self, context: &mut Context<'_>) {
        // Each message that waits has a hold of its own.
        for _ in 0..=self.state().inbox.len() {
            self.runner.watching.hold.release();
            self.runner.run(context);
        }
    }

    /// The `keep-busy` fault: the session runs on until it is watched, interrupted or asked twice to go.
    pub fn keep_busy(&mut self, context: &mut Context<'_>) {
        let runner = &mut self.runner;
        if !runner.state.is_busy() {
            runner.commit_unfaulted(&PendingEvent::Running, context);
            let reason =
                if runner.state.turn.is_some() { StopReason::RequiresAction } else { StopReason::EndTurn };
            runner.cursor.pending.push_back(PendingEvent::Idle(reason));
        }
        runner.watching.hold.hold_with_timeout(&runner.state.id, context);
    }

    /// The refusal of a request to delete or archive it, if it is running. `verb` says which.
    pub fn refuse_if_busy(
        &mut self,
        verb: &str,
        request: &HttpRequest,
        context: &mut Context<'_>,
    ) -> Option<HttpReply> {
        self.note_read(request, context);
        self.state().is_busy().then(|| refused_for_now(format!("Cannot {verb} session while it is running.")))
    }

    /// It can still be read, and takes no more input.
    pub fn archive(&mut self, request: Seq, context: &mut Context<'_>) {
        if self.state().status != Status::Terminated {
            self.state_mut().settings["archived_at"] = time(context.now).into();
            self.end(Some(("session.status_terminated", request)), context);
        }
    }

    /// `cause` is the last event and the request. Without one, the provider has lost the session.
    pub fn end(&mut self, cause: Option<(&'static str, Seq)>, context: &mut Context<'_>) {
        let runner = &mut self.runner;
        runner.cursor.retain(|_| false);
        runner.state.turn = None;
        if let Some((event, _)) = cause {
            runner.announce(event, context);
            webhooks::send(event, &runner.state.id, None, runner.cursor.side, context);
        }
        if std::mem::replace(&mut runner.state.status, Status::Terminated) != Status::Terminated {
            let (id, request) = (runner.state.id.clone(), cause.map(|(_, request)| request));
            let change = if cause.is_some() { Change::Deleted } else { Change::Forgotten };
            context.record(EntryKind::Conversation { id, change, request });
        }
        self.end_streams(context);
    }

    pub fn end_streams(&self, context: &mut Context<'_>) {
        let of_subagents =
            self.state().threads.iter().flat_map(|thread| &thread.subagent).map(|each| &each.streams);
        for streams in of_subagents.chain([&self.runner.cursor.streams]) {
            context.replies.end_streams(streams, Ending::Clean);
        }
    }

    fn check(&self, inputs: &[Input<'_>]) -> Result<()> {
        let state = self.state();
        if state.status == Status::Terminated {
            return Err(ApiError::invalid(format!("Session {} is archived.", state.id)));
        }
        let mut confirmed = Vec::new();
        for input in inputs {
            let (id, kinds): (_, &[ToolKind]) = match input.kind {
                InputKind::Result { call, is_custom: true } => (call, &[ToolKind::Custom]),
                InputKind::Result { call, is_custom: false } if state.is_self_hosted => {
                    (call, &[ToolKind::Sandbox])
                }
                InputKind::Result { .. } => {
                    return Err(ApiError::invalid("user.tool_result is only for self-hosted environments."));
                }
                InputKind::Confirmation { call, .. } => {
                    confirmed.push(call);
                    (call, &[ToolKind::Sandbox, ToolKind::Mcp, ToolKind::Custom])
                }
                InputKind::Message(_) | InputKind::System | InputKind::Interrupt => continue,
            };
            let event = state.threads[0].log.find(id);
            if !event.is_some_and(|event| kinds.iter().any(|kind| event["type"] == kind.use_event())) {
                let kind = kinds[0].use_event().trim_start_matches("agent.");
                return Err(ApiError::invalid(format!(
                    "\"{id}\" does not match any {kind} event in this session"
                )));
            }
            if !confirmed.contains(&id)
                && state.calls.iter().any(|open| open.call.id == id && open.needs_confirmation())
            {
                return Err(ApiError::invalid(format!(
                    "\"{id}\" needs a user.tool_confirmation before its result"
                )));
            }
        }
        Ok(())
    }

    /// The calls that stand in the way of a message among `inputs`.
    fn still_waiting(&self, inputs: &[Input<'_>]) -> Vec<&str> {
        let state = self.state();
        let blocks =
            state.has_open_turn() && !state.is_busy() && state.settings["async_tools"]["type"] != "enabled";
        let mut waiting =
            Vec::from_iter(state.blocking_calls().filter(|_| blocks).map(|open| open.call.id.as_str()));
        for input in inputs {
            match input.kind {
                InputKind::Message(_) => return waiting,
                InputKind::Interrupt => waiting.clear(),
                InputKind::Result { call, .. } | InputKind::Confirmation { call, .. } => {
                    waiting.retain(|id| *id != call)
                }
                InputKind::System => {}
            }
        }
        Vec::new()
    }

    /// Returns the events that were stored. An answer to a call that has had one is dropped.
    fn accept(&mut self, inputs: &[Input<'_>], exchange: &Exchange, context: &mut Context<'_>) -> Vec<Value> {
        self.runner.watching.note_input(exchange, context);
        let (mut stored, mut messages) = (Vec::new(), Vec::new());
        for input in inputs {
            let mut event = log::event(input.name, &Value::Null, context);
            let members = [
                "content",
                "is_error",
                "custom_tool_use_id",
                "tool_use_id",
                "result",
                "deny_message",
                "description",
                "rubric",
            ];
            copy_members(&mut event, input.given, &members);
            if input.name == "user.define_outcome" {
                event["outcome_id"] = context.ids.generate("outc_", 24).into();
            }
            match &input.kind {
                InputKind::Message(said) => {
                    messages.push((input.name, text(&event["id"]).to_owned(), said.clone()));
                    self.runner.state.threads[0].log.queue(event.clone());
                }
                InputKind::System => self.runner.queue_input(input.name, event.clone()),
                InputKind::Interrupt => {
                    self.runner.queue_input(input.name, event.clone());
                    self.runner.interrupt();
                }
                InputKind::Result { .. } | InputKind::Confirmation { .. }
                    if !self.answer(input, &event, context) =>
                {
                    continue;
                }
                InputKind::Result { .. } | InputKind::Confirmation { .. } => {}
            }
            stored.push(event);
        }
        if !messages.is_empty() {
            self.queue_turn(messages, exchange, context);
        }
        let runner = &mut self.runner;
        if !exchange.reply_lost {
            runner.watching.after_request(&runner.state.id, context);
        }
        runner.run(context);
        stored
    }

    fn queue_turn(
        &mut self,
        messages: Vec<(&'static str, String, String)>,
        exchange: &Exchange,
        context: &mut Context<'_>,
    ) {
        let (state, request) = (&mut self.runner.state, exchange.seq);
        let id = messages[0].1.clone();
        for (.., said) in messages.iter().filter(|_| !exchange.side) {
            if let Some((task, Purpose::Task)) = context.model.recognise(said).pop() {
                let (conversation, turn, task) = (state.id.clone(), Some(id.clone()), task.to_owned());
                context.record(EntryKind::Message(Message { conversation, turn, request, task }));
            }
        }
        if state.turn.is_none() {
            self.started_unwatched = !self.runner.watching.has_stream(context);
        }
        state.is_stalled = false;
        state.inbox.push_back(Turn { id, request, side: exchange.side, messages, is_closing: false });
    }

    /// Takes a result or a confirmation. False if its call does not wait for one.
    fn answer(&mut self, input: &Input<'_>, event: &Value, context: &mut Context<'_>) -> bool {
        let runner = &mut self.runner;
        let mut denial = None;
        match input.kind {
            InputKind::Result { call, .. } => {
                let Some(open) = runner.state.take_call(call) else { return false };
                runner.state.learn_result(
                    &open,
                    joined(&event["content"]),
                    event["is_error"] == true,
                    context,
                );
            }
            InputKind::Confirmation { call, allows } => {
                let mut calls = runner.state.calls.iter_mut();
                let Some(open) = calls.find(|open| open.call.id == call && open.needs_confirmation()) else {
                    return false;
                };
                open.is_confirmed = true;
                if let Some(open) = (!allows).then(|| runner.state.take_call(call)).flatten() {
                    let why = event["deny_message"].as_str().unwrap_or(DENIED).to_owned();
                    denial = Some(runner.finish_call(open, why, true, context));
                }
            }
            InputKind::Message(_) | InputKind::System | InputKind::Interrupt => return false,
        }
        runner.cursor.retain(|event| !event.asks_for_action());
        runner.state.announced.clear();
        runner.queue_input(input.name, event.clone());
        runner.cursor.pending.extend(denial);
        true
    }
}
