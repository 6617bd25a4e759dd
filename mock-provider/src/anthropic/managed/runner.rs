//! Runs a session's turns on the engine: where each event goes, how a turn ends, and what each fault does.

use boundary::{DueFault, Frame};
use scenarios::fault::{ModelFault, TurnFault};
use scenarios::history::{EntryKind, EventText, Seq, TurnEnd, TurnStatus};
use scenarios::point::Point;
use serde_json::Value;

use super::call::{OpenCall, ToolKind};
use super::files::{File, OUTPUT_FOLDERS};
use super::input::INTERRUPT;
use super::pending::{PendingEvent, StopReason};
use super::state::SessionState;
use super::watching::{Watching, ping};
use super::wire::text;
use super::{commit, log, plan, points};
use crate::context::Context;
use crate::mcp::McpResult;
use crate::model::ContextItem;
use crate::task::{Task, Wake, WakeReason};
use crate::turn::{self, CHATTER_ITEMS, EventCursor, Turn};

const INTERRUPTED: &str = "Tool execution was interrupted before it finished.";

pub(super) struct Runner {
    pub state: SessionState,
    pub cursor: EventCursor<PendingEvent>,
    pub watching: Watching,
    /// The streams that have asked for previews.
    pub preview_streams: Vec<Seq>,
    /// Those of them that have had the start of the current preview.
    previewing: Vec<Seq>,
    /// The call that an MCP server is at.
    mcp_call: Option<OpenCall>,
    /// The `end-subagent` fault: the application gets the time to react to this thread's end.
    pauses_after: Option<usize>,
}

impl Turn for Runner {
    type Event = PendingEvent;

    fn cursor(&self) -> &EventCursor<PendingEvent> {
        &self.cursor
    }

    fn cursor_mut(&mut self) -> &mut EventCursor<PendingEvent> {
        &mut self.cursor
    }

    fn is_ready(&mut self, _: &mut Context<'_>) -> bool {
        self.mcp_call.is_none() && !self.watching.hold.is_held()
    }

    fn plan(&mut self, context: &mut Context<'_>) -> bool {
        let runnable = self.state.calls.iter().position(OpenCall::is_runnable);
        if let Some(place) = runnable.filter(|_| self.state.is_busy()) {
            let open = self.state.calls.remove(place);
            self.run_tool(open, context);
            return true;
        }
        let has_previews = context.replies.any_open(&self.preview_streams);
        self.cursor.pending.extend(plan::next_events(&mut self.state, has_previews, context));
        self.cursor.side = self.state.turn.as_ref().map_or(self.cursor.side, |turn| turn.side);
        !self.cursor.pending.is_empty()
    }

    fn name(&self, event: &PendingEvent) -> Option<&'static str> {
        event.kind().filter(|_| event.is_on_main_stream())
    }

    fn label(&self, point: Point, event: &PendingEvent, context: &Context<'_>) -> Point {
        points::label_event(point, event, &self.state, context.model)
    }

    fn commit(
        &mut self,
        event: &PendingEvent,
        name: Option<&'static str>,
        context: &mut Context<'_>,
    ) -> Option<Frame> {
        let members = commit::apply(event, &mut self.state, self.cursor.side, context);
        match event {
            PendingEvent::AwaitWatcher => self.watching.await_watcher(&self.state.id, context),
            PendingEvent::Abort(status) => self.abort(*status),
            PendingEvent::TurnEnded(status) => self.end_turn(*status, context),
            PendingEvent::Idle(_) => self.watching.is_fresh = false,
            PendingEvent::PreviewStart { .. } => self.previewing.clone_from(&self.preview_streams),
            PendingEvent::ThreadIdle(thread, _) if self.pauses_after.take_if(|of| of == thread).is_some() => {
                self.pause_until_quiet(context);
            }
            _ => {}
        }
        let kind = event.kind()?;
        if event.is_preview() {
            let text =
                members["delta"]["content"]["text"].as_str().map(|text| EventText::Delta(text.to_owned()));
            return Some(Frame { text, ..Frame::json(name, &members) });
        }
        let logged = log::event(kind, &members, context);
        if let Some(thread) = event.subagent().map(|thread| &mut self.state.threads[thread]) {
            let frame = log::frame(kind, &thread.log.add(logged.clone(), context.now));
            thread.subagent.iter().for_each(|subagent| context.replies.send(&subagent.streams, &frame));
        }
        Some(log::frame(name?, &self.state.threads[0].log.add(logged, context.now)))
    }

    fn receivers(&self, event: &PendingEvent) -> Option<&[Seq]> {
        event.is_preview().then_some(&self.previewing)
    }

    #[deny(clippy::wildcard_enum_match_arm)]
    fn apply_fault(&mut self, fault: TurnFault, due: &DueFault, context: &mut Context<'_>) {
        match fault {
            TurnFault::Fail
            | TurnFault::Retry
            | TurnFault::CutShort
            | TurnFault::Cancel
            | TurnFault::Chatter
                if !self.state.has_open_turn() => {}
            TurnFault::Fail => {
                context.fire(due);
                self.fail(error_kind(due.fault().code.as_deref()), true);
            }
            TurnFault::Retry => {
                context.fire(due);
                let failed = PendingEvent::RequestEnd { failed: true, follows_answer: false };
                let events = [failed].into_iter().chain(retry(error_kind(due.fault().code.as_deref())));
                events
                    .chain([PendingEvent::RequestStart])
                    .for_each(|event| self.commit_unfaulted(&event, context));
                self.pause_until_quiet(context);
            }
            // No stop reason says that the tokens ran out, so such a turn fails.
            TurnFault::CutShort => {
                context.fire(due);
                self.fail("model_request_failed_error", false);
            }
            TurnFault::Cancel => {
                context.fire(due);
                let event = log::event(INTERRUPT, &Value::Null, context);
                self.queue_input(INTERRUPT, event);
                self.interrupt();
            }
            TurnFault::ReplaceCompute | TurnFault::DropArtifact if self.state.is_self_hosted => {}
            TurnFault::ReplaceCompute => {
                context.fire(due);
                self.state.sandbox.replace(&self.state.id, context.recorder);
            }
            TurnFault::DropArtifact => {
                context.fire(due);
                self.state.sandbox.withholds = true;
            }
            TurnFault::Chatter => {
                context.fire(due);
                (0..CHATTER_ITEMS).for_each(|_| self.announce("agent.thinking", context));
            }
            TurnFault::EndSubagent => self.end_subagent(due, context),
            // A worker is the user's own program, which only `kill-app` kills.
            TurnFault::KillExecutor | TurnFault::DropSpeech | TurnFault::TalkOver => {}
        }
    }

    fn after_model_fault(&mut self, fault: ModelFault, context: &mut Context<'_>) {
        if fault == ModelFault::Compact {
            self.announce("agent.thread_context_compacted", context);
        }
    }

    fn keepalive(&mut self) -> Option<Frame> {
        Some(ping())
    }
}

impl Runner {
    pub fn new(state: SessionState, side: bool) -> Self {
        let (cursor, watching) = (EventCursor::new(state.id.clone(), side), Watching::default());
        Self {
            state,
            cursor,
            watching,
            preview_streams: Vec::new(),
            previewing: Vec::new(),
            mcp_call: None,
            pauses_after: None,
        }
    }

    /// Continues until the session needs the application.
    pub fn run(&mut self, context: &mut Context<'_>) {
        turn::run(self, context);
    }

    /// Logs and sends an event with no members at once. It is no fault point.
    pub fn announce(&mut self, kind: &'static str, context: &mut Context<'_>) {
        let event = self.state.threads[0].log.add(log::event(kind, &Value::Null, context), context.now);
        self.cursor.emit_unfaulted(Point::event(kind), &log::frame(kind, &event), context);
    }

    /// Makes an event happen at once. It is no fault point.
    pub fn commit_unfaulted(&mut self, event: &PendingEvent, context: &mut Context<'_>) {
        if let Some((frame, kind)) = self.commit(event, event.kind(), context).zip(event.kind()) {
            self.cursor.emit_unfaulted(Point::event(kind), &frame, context);
        }
    }

    /// For an input that is processed next, unlike a message.
    pub fn queue_input(&mut self, name: &'static str, event: Value) {
        self.cursor.pending.push_back(PendingEvent::Input { name, id: text(&event["id"]).to_owned() });
        self.state.threads[0].log.queue(event);
    }

    /// The turn ends as one that has succeeded does. Only the interrupt in the log tells them apart.
    pub fn interrupt(&mut self) {
        self.watching.hold.release();
        if self.close(false) {
            self.cursor.pending.push_back(PendingEvent::Abort(TurnStatus::Cancelled));
        }
    }

    /// Closes a call with a result of the service's.
    pub fn finish_call(
        &mut self,
        open: OpenCall,
        output: String,
        failed: bool,
        context: &mut Context<'_>,
    ) -> PendingEvent {
        self.state.learn_result(&open, output.clone(), failed, context);
        PendingEvent::ToolResult { open, output, failed }
    }

    pub fn take_mcp_result(&mut self, result: &McpResult, context: &mut Context<'_>) {
        let Some(open) = self.mcp_call.take() else { return };
        let output = result.as_ref().map_or_else(ToString::to_string, |output| output.text().to_owned());
        let event = self.finish_call(open, output, result.is_err(), context);
        self.cursor.pending.push_front(event);
    }

    /// Gives the application the time to react to what it was just sent.
    fn pause_until_quiet(&mut self, context: &mut Context<'_>) {
        self.cursor.paused = true;
        context.start(Task::WhenQuiet(Wake::new(&self.state.id, WakeReason::Resume)));
    }

    /// The hosted tools do nothing but write files.
    fn run_tool(&mut self, open: OpenCall, context: &mut Context<'_>) {
        if let Some(label) = open.call.mcp.as_deref().filter(|_| open.kind == ToolKind::Mcp) {
            let server = self.state.threads[open.thread].agent.mcp_server(label, context.model);
            context.call_mcp(&server, Some(&open.call), &self.state.id);
            self.mcp_call = Some(open);
        } else {
            let event = self.finish_call(open, "Done.".to_owned(), false, context);
            self.cursor.pending.push_back(event);
        }
    }

    /// Drops what the open turn has planned. False if there is none.
    fn close(&mut self, failed: bool) -> bool {
        let Some(turn) = self.state.turn.as_mut().filter(|turn| !turn.is_closing) else { return false };
        turn.is_closing = true;
        self.cursor.retain(PendingEvent::survives_end);
        let end = PendingEvent::RequestEnd { failed, follows_answer: false };
        self.cursor.pending.extend(self.state.open_request.is_some().then_some(end));
        true
    }

    /// The service tries again before it gives up, if `is_retried`.
    fn fail(&mut self, kind: &str, is_retried: bool) {
        self.close(true);
        self.cursor.pending.extend(retry(kind).into_iter().filter(|_| is_retried));
        let error = PendingEvent::Error { kind: kind.to_owned(), is_retrying: false };
        self.cursor.pending.extend([error, PendingEvent::Abort(TurnStatus::Failed)]);
    }

    /// The service answers the open calls itself, and the model is shown none of those answers.
    fn abort(&mut self, status: TurnStatus) {
        let SessionState { calls, threads, .. } = &mut self.state;
        threads[0].context.push(ContextItem::Interrupted);
        let results = calls.drain(..).map(|open| PendingEvent::ToolResult {
            open,
            output: INTERRUPTED.to_owned(),
            failed: true,
        });
        let at_work = (1..threads.len()).filter(|thread| threads[*thread].is_running);
        let closing =
            results.chain(at_work.map(|thread| PendingEvent::ThreadIdle(thread, StopReason::EndTurn)));
        self.cursor.pending.extend(closing.chain([PendingEvent::TurnEnded(status)]));
    }

    fn end_turn(&mut self, status: TurnStatus, context: &mut Context<'_>) {
        let state = &mut self.state;
        let Some(turn) = state.turn.take() else { return };
        if !state.is_self_hosted {
            for (path, content) in state.sandbox.publish(&OUTPUT_FOLDERS, &state.id, context.recorder) {
                state.outputs.push(File::output(&path, content, &state.id, context));
            }
        }
        if !turn.side {
            context.record(EntryKind::TurnEnd(TurnEnd { turn: turn.id, status }));
        }
        state.is_stalled = status == TurnStatus::Failed;
        let reason = if state.is_stalled { StopReason::RetriesExhausted } else { StopReason::EndTurn };
        self.cursor.pending.extend(plan::idle(state, reason));
    }

    /// A subagent's end is always on the session's stream. The fault chooses how it ends.
    fn end_subagent(&mut self, due: &DueFault, context: &mut Context<'_>) {
        let Some(&PendingEvent::ThreadRunning(thread)) = self.cursor.pending.front() else { return };
        let Some(subagent) = &mut self.state.threads[thread].subagent else { return };
        context.fire(due);
        subagent.ended = due.fault().ending.filter(|status| *status != TurnStatus::Completed);
        self.pauses_after = Some(thread);
    }
}

fn retry(kind: &str) -> [PendingEvent; 3] {
    [
        PendingEvent::Error { kind: kind.to_owned(), is_retrying: true },
        PendingEvent::Rescheduled,
        PendingEvent::Running,
    ]
}

/// A fault's `code` is one of this API's own types, or a code that a scenario gives for every vendor.
fn error_kind(code: Option<&str>) -> &str {
    match code {
        Some("rate_limit_exceeded") => "model_rate_limited_error",
        Some("insufficient_quota") => "billing_error",
        Some("server_error") | None => "model_overloaded_error",
        Some(kind) if kind.ends_with("_error") => kind,
        Some(_) => "model_request_failed_error",
    }
}
