//! Runs a session's turns on the engine: what each event changes, and what each fault does.

use boundary::{DueFault, Ending, Frame};
use scenarios::fault::TurnFault;
use scenarios::history::{Call, EntryKind, FileChange, Seq, TurnEnd, TurnStatus};
use scenarios::point::Point;

use super::events::{self, Content, EventData, with_prefix};
use super::items::{ItemKind, ItemStatus};
use super::objects::TurnError;
use super::pending::{OutputEvent, PendingEvent, SubagentStep};
use super::state::SessionState;
use super::subagents::SubagentWork;
use super::watching::Watching;
use super::work::{ItemIndex, PendingWork};
use super::{output, plan, points, webhooks};
use crate::context::Context;
use crate::model::ContextItem;
use crate::task::{Task, Wake, WakeReason};
use crate::turn::{self, CHATTER_ITEMS, EventCursor, Turn};

pub(super) struct Runner {
    pub state: SessionState,
    pub cursor: EventCursor<PendingEvent>,
    pub watching: Watching,
    pub work: PendingWork,
    /// This stream ends with the first turn.
    pub creation_stream: Option<Seq>,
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
        self.work.is_none() && self.watching.may_continue()
    }

    fn plan(&mut self, context: &mut Context<'_>) -> bool {
        let transcript = &self.state.transcript;
        let Some(turn) = transcript.open_turn().filter(|_| !transcript.is_waiting()) else { return false };
        self.cursor.pending.extend(plan::next_events(&mut self.state, turn, self.cursor.side, context));
        true
    }

    fn name(&self, event: &PendingEvent) -> Option<&'static str> {
        event.name()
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
        if name.is_some() {
            self.state.last_active_at = context.unix_time;
        }
        let frame = self.apply(event, context)?.frame(name?, context);
        self.watching.before_event(&self.state.id, &self.cursor.streams, context);
        Some(frame)
    }

    fn after_emit(&mut self, event: &PendingEvent, frame: &Frame, context: &mut Context<'_>) {
        let pauses = matches!(event, PendingEvent::RequiresAction | PendingEvent::Idle);
        self.watching.after_event(frame, pauses, self.has_stream(context));
        if matches!(event, PendingEvent::Idle) {
            context.replies.end_streams(self.creation_stream.take().as_slice(), Ending::Clean);
        }
    }

    fn apply_fault(&mut self, fault: TurnFault, due: &DueFault, context: &mut Context<'_>) {
        let options = due.fault();
        match fault {
            TurnFault::Fail => {
                let error = TurnError::server_error(options.code.as_deref());
                self.end_by_fault(TurnStatus::Failed, Some(error), options.error_event, due, context);
            }
            // This API has no incomplete turns: one that runs out of tokens fails.
            TurnFault::CutShort => {
                self.end_by_fault(TurnStatus::Failed, Some(TurnError::output_limit()), false, due, context);
            }
            TurnFault::Cancel => self.end_by_fault(TurnStatus::Cancelled, None, false, due, context),
            TurnFault::ReplaceCompute => self.replace_compute(due, context),
            TurnFault::DropArtifact => {
                let Some(environment) = &mut self.state.environment else { return };
                context.fire(due);
                environment.sandbox.withholds = true;
            }
            TurnFault::KillExecutor => {
                let Some(executor) = self.state.executor() else { return };
                context.fire(due);
                self.work.kill_executor(executor, &mut self.state, context);
            }
            TurnFault::Chatter => self.chatter(due, context),
            TurnFault::Retry | TurnFault::DropSpeech | TurnFault::TalkOver => {}
            TurnFault::EndSubagent => self.end_subagent(due, context),
        }
    }
}

impl Runner {
    pub fn new(state: SessionState, side: bool) -> Self {
        let cursor = EventCursor::new(state.id.clone(), side);
        Self { state, cursor, watching: Watching::default(), work: PendingWork::None, creation_stream: None }
    }

    /// Continues until the session needs the application.
    pub fn run(&mut self, context: &mut Context<'_>) {
        // The root still has seconds of work to do, so an application that has left does not find it done.
        if !self.cursor.paused
            && std::mem::take(&mut self.watching.saw_subagent_end)
            && !self.has_stream(context)
        {
            self.hold_with_timeout(context);
        }
        turn::run(self, context);
    }

    pub fn has_stream(&self, context: &Context<'_>) -> bool {
        context.replies.any_open(&self.cursor.streams)
    }

    pub fn hold_with_timeout(&mut self, context: &mut Context<'_>) {
        self.watching.hold.hold_with_timeout(&self.state.id, context);
    }

    /// Sends an event at once. It is no fault point.
    pub fn announce(&self, name: &'static str, data: &EventData<'_>, context: &mut Context<'_>) {
        let frame = data.frame(name, context);
        self.cursor.emit_unfaulted(with_prefix(Point::event(name)), &frame, context);
    }

    /// Ends `turn` early. Its input is still announced; its planned output is not.
    pub fn interrupt(
        &mut self,
        turn: usize,
        status: TurnStatus,
        error: Option<TurnError>,
        error_event: bool,
    ) {
        self.cursor.retain(|event| event.survives_end_of(turn));
        let pending = &mut self.cursor.pending;
        if matches!(pending.back(), Some(PendingEvent::Idle)) {
            pending.pop_back();
        }
        pending.extend(self.state.transcript.interrupt(turn, status, error).map(PendingEvent::ItemDone));
        pending.extend(error_event.then_some(PendingEvent::Error(turn)));
        pending.extend([PendingEvent::TurnEnded(turn, status), PendingEvent::Idle]);
    }

    /// Makes `event` happen, and returns its data if it has a name.
    fn apply(&mut self, event: &PendingEvent, context: &mut Context<'_>) -> Option<EventData<'_>> {
        let side = self.cursor.side;
        Some(match event {
            PendingEvent::Created | PendingEvent::ComputeRequested => self.state.session_event(),
            PendingEvent::InProgress => {
                webhooks::status_changed(events::IN_PROGRESS, &self.state, side, context);
                // A turn takes seconds in production, so a handler of this webhook never finds it ended.
                if context.sends_webhooks {
                    self.pause_until_quiet(context);
                }
                self.state.session_event()
            }
            PendingEvent::RequiresAction => {
                let approves = self.state.transcript.pending_approvals().next().is_some();
                let action = if approves { webhooks::MCP_APPROVAL } else { webhooks::FUNCTION_CALL };
                webhooks::action_required(action, &self.state, side, context);
                self.state.session_event()
            }
            PendingEvent::Idle | PendingEvent::IdleWithoutTurn => {
                webhooks::status_changed(events::IDLE, &self.state, side, context);
                self.state.idle_event()
            }
            PendingEvent::Environment(status) => self.state.environment_event(*status),
            PendingEvent::TurnCreated(turn) => self.state.transcript.turn_event(*turn),
            PendingEvent::TurnInProgress(turn) => {
                self.state.transcript.turns[*turn].started_at = Some(context.unix_time);
                self.state.transcript.turn_event(*turn)
            }
            PendingEvent::Error(turn) => self.state.transcript.error_event(*turn),
            PendingEvent::TurnEnded(turn, status) => self.end_turn(*turn, *status, context),
            PendingEvent::InputAdded(item) | PendingEvent::ItemDone(item) => {
                self.state.transcript.item_event(*item)
            }
            PendingEvent::Output(event) => output::apply(event, &mut self.state, context),
            PendingEvent::McpCallAdded(call) => self.add_mcp_call(call.clone(), context),
            PendingEvent::CommandOutput { path, text } => {
                let (_, item) = self.state.transcript.streaming();
                self.work.write(path, text, ItemIndex::Root(item), &mut self.state, context);
                let transcript = &self.state.transcript;
                transcript
                    .content_event(item, Content::Delta(transcript.item(item).command_output().to_owned()))
            }
            PendingEvent::SubagentWorks(index) => {
                self.step_subagent(*index, context);
                return None;
            }
            PendingEvent::SubagentEnded(index) => {
                self.announce_subagent_end(*index, context);
                return None;
            }
        })
    }

    fn pause_until_quiet(&mut self, context: &mut Context<'_>) {
        self.cursor.paused = true;
        context.start(Task::WhenQuiet(Wake::new(&self.state.id, WakeReason::Resume)));
    }

    fn add_mcp_call(&mut self, mut call: Call, context: &mut Context<'_>) -> EventData<'_> {
        let transcript = &mut self.state.transcript;
        let (turn, _) = transcript.streaming();
        context.record_call(&mut call);
        transcript.model_context.push(ContextItem::call(&call));
        let item = transcript.open_item(turn, call.id.clone(), ItemKind::mcp_call(&call));
        if context.model.wants_approval(&call) {
            transcript.request_approval(call, item, context);
            self.cursor.pending.push_back(PendingEvent::RequiresAction);
        } else {
            self.work.call_mcp(&call, ItemIndex::Root(item), &mut self.state, context);
            self.cursor.pending.push_back(OutputEvent::OpenItemDone.into());
        }
        self.state.transcript.item_event(item)
    }

    fn end_turn(&mut self, index: usize, status: TurnStatus, context: &mut Context<'_>) -> EventData<'_> {
        let state = &mut self.state;
        let turn = &mut state.transcript.turns[index];
        turn.ended = Some((status, context.unix_time));
        let hosted = state.environment.as_mut().filter(|environment| environment.is_hosted());
        if let Some(environment) = hosted.filter(|_| status == TurnStatus::Completed) {
            environment.publish(&state.id, &turn.id, context);
        }
        state
            .subagents
            .iter_mut()
            .for_each(|subagent| subagent.end(TurnStatus::Cancelled, context.unix_time));
        context.record(EntryKind::TurnEnd(TurnEnd { turn: turn.id.clone(), status }));
        state.transcript.turn_ended_event(index)
    }

    /// Lets the subagent take one step, and queues its next.
    fn step_subagent(&mut self, index: usize, context: &mut Context<'_>) {
        let state = &mut self.state;
        let subagent = &mut state.subagents[index];
        let item = ItemIndex::Subagent { subagent: index, item: subagent.items.len() };
        match subagent.step(&state.settings.agent, state.environment.is_some(), context) {
            None => return,
            Some(SubagentWork::None) => {}
            Some(SubagentWork::Write { path, text }) => self.work.write(&path, &text, item, state, context),
            Some(SubagentWork::McpCall(call)) => self.work.call_mcp(&call, item, state, context),
        }
        self.cursor.pending.push_front(PendingEvent::SubagentWorks(index));
    }

    fn announce_subagent_end(&mut self, index: usize, context: &mut Context<'_>) {
        let Some(status) = self.state.subagents[index].status() else { return };
        if self.has_stream(context) {
            self.watching.saw_subagent_end = true;
            self.pause_until_quiet(context);
        }
        let turn = self.state.subagents[index].turn_object();
        let data = EventData::TurnEnded { session_id: turn.session_id, turn_id: turn.id, turn, usage: () };
        self.announce(events::turn_ended(status), &data, context);
    }

    fn end_by_fault(
        &mut self,
        status: TurnStatus,
        error: Option<TurnError>,
        error_event: bool,
        due: &DueFault,
        context: &mut Context<'_>,
    ) {
        let Some(turn) = self.state.transcript.unended_turn() else { return };
        context.fire(due);
        self.interrupt(turn, status, error, error_event);
    }

    fn replace_compute(&mut self, due: &DueFault, context: &mut Context<'_>) {
        let SessionState { id, transcript, environment: Some(environment), .. } = &mut self.state else {
            return;
        };
        context.fire(due);
        environment.sandbox.replace(id, context.recorder);
        let turn = transcript.unended_turn();
        // A command that was writing dies with its compute.
        if let (Some(PendingEvent::CommandOutput { path, .. }), Some(item)) =
            (self.cursor.pending.front(), turn.and_then(|turn| transcript.turns[turn].open_item))
        {
            transcript.item_mut(item).set_status(ItemStatus::Failed);
            context.record(EntryKind::File {
                conversation: id.clone(),
                path: path.clone(),
                change: FileChange::Lost,
            });
        }
        let (environment_id, reset_count) = (&environment.id.clone(), environment.sandbox.resets);
        let turn_id = turn.map(|turn| self.state.transcript.turns[turn].id.as_str());
        let data =
            EventData::EnvironmentReset { session_id: &self.state.id, turn_id, environment_id, reset_count };
        self.announce(events::ENVIRONMENT_RESET, &data, context);
    }

    fn chatter(&mut self, due: &DueFault, context: &mut Context<'_>) {
        let Some(turn) = self.state.transcript.latest_turn() else { return };
        context.fire(due);
        for _ in 0..CHATTER_ITEMS {
            let (id, reasoning) = (context.ids.generate("rs_", 48), ItemKind::Reasoning { summary: [] });
            let item = self.state.transcript.add_output(turn, id, reasoning, ItemStatus::Completed);
            for name in [events::ITEM_ADDED, events::ITEM_DONE] {
                self.announce(name, &self.state.transcript.item_event(item), context);
            }
        }
    }

    /// Acts where the root begins to wait. The terminal event follows that event and the subagent's work.
    fn end_subagent(&mut self, due: &DueFault, context: &mut Context<'_>) {
        let Some(&PendingEvent::Output(OutputEvent::Subagent(index, SubagentStep::Wait))) =
            self.cursor.pending.front()
        else {
            return;
        };
        context.fire(due);
        if let Some(status) = due.fault().ending.filter(|status| *status != TurnStatus::Completed) {
            self.state.subagents[index].end(status, context.unix_time);
        }
        self.cursor.pending.insert(2, PendingEvent::SubagentEnded(index));
    }
}
