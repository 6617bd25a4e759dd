//! How a turn runs: it asks the model for a step, plays its events, and suffers faults between them.

use bytes::Bytes;
use scenarios::fault::{Fault, Kind};
use scenarios::history::{EntryKind, FileChange, Seq, TurnStatus};
use scenarios::point::{Point, Trait};
use serde_json::{Value, json};

use super::agent::{offered, with_prompt};
use super::events::{Beat, PREFIX};
use super::session::Session;
use super::subagents::Stint;
use crate::model::{CHATTER_ITEMS, Next, Said, Speech};
use crate::stage::{Ending, Frame, Stage, Venue};

#[derive(Default)]
pub(super) struct Turn {
    pub id: String,
    /// The request that brought its latest message.
    pub request: Seq,
    pub created_at: u64,
    pub started_at: Option<u64>,
    /// How it ends is decided, though the events may be still to come.
    pub closing: bool,
    pub ended: Option<(TurnStatus, u64)>,
    pub error: Option<Value>,
    /// Messages that the model takes up at its next step.
    pub unread: Vec<String>,
    /// The output item that is being streamed.
    pub open_item: Option<usize>,
    /// The model has read a message, and not answered it yet.
    at_work: bool,
    answered: bool,
    outputs: usize,
}

impl Turn {
    pub fn new(stage: &mut Stage) -> Self {
        Self { id: stage.ids.mint("turn_", 32), created_at: stage.unix_time(), ..Self::default() }
    }

    pub fn next_output_index(&mut self) -> usize {
        self.outputs += 1;
        self.outputs - 1
    }
}

impl Session {
    /// Runs on to the next point that needs the application.
    pub(super) fn play(&mut self, stage: &mut Stage) {
        self.pause_if_misled(stage);
        while !self.playhead.held && self.errand.is_none() && self.may_play() {
            let Some(beat) = self.beats.pop_front() else {
                match self.open_turn().filter(|_| !self.is_waiting()) {
                    Some(turn) => self.plan(turn, stage),
                    None => break,
                }
                continue;
            };
            match beat {
                Beat::Subagent(index, Stint::Work) => self.work(index, stage),
                Beat::SubagentEnded(index) => self.announce_subagent_end(index, stage),
                beat => self.perform(beat, stage),
            }
        }
    }

    /// Reaches the point of `beat`, or sends its event if that has been done.
    fn perform(&mut self, beat: Beat, stage: &mut Stage) {
        if self.playhead.reached.is_none() {
            let point = self.label(&beat, stage);
            self.beats.push_front(beat);
            let venue = Venue { id: &self.id, streams: &self.streams, side: self.side };
            for fault in stage.reach(point, &venue, &mut self.playhead) {
                self.suffer(&fault, stage);
            }
            return;
        }
        let (name, ends_first_turn) = (beat.name(), matches!(beat, Beat::Idle));
        let pauses = matches!(beat, Beat::RequiresAction | Beat::Idle);
        let fields = self.commit(beat, stage);
        let frame = frame(name, fields, stage);
        self.before_event(stage);
        let venue = Venue { id: &self.id, streams: &self.streams, side: self.side };
        stage.emit(&frame, || Bytes::from_static(b": keep-alive\n\n"), &venue, &mut self.playhead);
        self.after_event(&frame, pauses, stage);
        if ends_first_turn {
            stage.end_streams(self.creation_stream.take().as_slice(), Ending::Clean);
        }
    }

    /// Turns the model's next step into beats.
    fn plan(&mut self, turn: usize, stage: &mut Stage) {
        let unread = &self.turns[turn].unread;
        if !(self.turns[turn].at_work && unread.iter().all(|text| stage.model.is_small_talk(text))) {
            self.read_messages(turn, stage);
        }
        let tools = offered(&self.agent, &stage.model);
        let next = match self.turns[turn].answered {
            true => Next::Stop,
            false => with_prompt(&self.agent, &self.context, self.environment.is_some(), &tools, |prompt| {
                stage.model.next(prompt)
            }),
        };
        match next {
            Next::Say { text, last } => {
                (self.turns[turn].answered, self.turns[turn].at_work) = (last, !last);
                self.beats.extend([Beat::MessageAdded { last }, Beat::PartAdded]);
                self.beats.extend(Speech::words(&text).into_iter().map(|word| Beat::Delta { word, last }));
                self.beats.extend([Beat::TextDone, Beat::PartDone, Beat::MessageDone]);
            }
            Next::Calls(mut calls) if calls[0].mcp.is_some() => {
                (calls[0].id, calls[0].turn) = (stage.ids.mint("mcp_", 32), self.turns[turn].id.clone());
                self.beats.push_back(Beat::McpAdded(calls.swap_remove(0)));
            }
            Next::Spawn { task, steps } => self.plan_subagents(task, steps, turn, stage),
            Next::Stop if !self.turns[turn].unread.is_empty() => self.turns[turn].at_work = false,
            Next::Calls(calls) => {
                for mut call in calls {
                    (call.id, call.turn) = (stage.ids.mint("exec_", 32), self.turns[turn].id.clone());
                    self.beats.push_back(Beat::CallAdded(call));
                }
                self.beats.push_back(Beat::RequiresAction);
            }
            Next::Write { path, text } => self.beats.extend([
                Beat::CommandAdded { path: path.clone() },
                Beat::CommandOutput { path: path.clone(), text },
                Beat::CommandDone { path },
            ]),
            Next::Stop => {
                self.turns[turn].closing = true;
                self.beats.extend([Beat::TurnEnded(turn, TurnStatus::Completed), Beat::Idle]);
            }
        }
    }

    fn read_messages(&mut self, turn: usize, stage: &mut Stage) {
        let unread = std::mem::take(&mut self.turns[turn].unread);
        if unread.is_empty() {
            return;
        }
        // Asked again, a model looks, and finds that a file it wrote has gone.
        if let Some(environment) = &self.environment {
            let is_lost = |said: &Said| matches!(said, Said::Wrote(path) if !environment.sandbox.holds(path));
            let in_vain = |name: &str| {
                self.subagents.iter().any(|each| each.name() == name && each.context.iter().any(is_lost))
            };
            self.context.retain(|said| {
                !is_lost(said) && !matches!(said, Said::Spawned { name, .. } if in_vain(name))
            });
        }
        self.context.extend(unread.into_iter().map(Said::User));
        let turn = &mut self.turns[turn];
        (turn.answered, turn.at_work) = (false, true);
        if !self.side {
            let heard = stage.model.heard(&self.context);
            stage.record(EntryKind::Prompt {
                turn: turn.id.clone(),
                request: Some(turn.request),
                heard,
                compacted: false,
            });
        }
    }

    fn suffer(&mut self, fault: &Fault, stage: &mut Stage) {
        let error = |code: &str, message: &str| Some(json!({"code": code, "message": message}));
        match fault.kind {
            Kind::FailTurn => {
                let code = fault.code.as_deref().unwrap_or("server_error");
                self.interrupt(
                    TurnStatus::Failed,
                    error(code, "The server had an error while running the turn."),
                    fault.error_event,
                );
            }
            // This API has no incomplete turns: one that runs out of tokens fails.
            Kind::CutShort => self.interrupt(
                TurnStatus::Failed,
                error("max_output_tokens", "The model reached its output limit."),
                false,
            ),
            Kind::CancelTurn => self.interrupt(TurnStatus::Cancelled, None, false),
            Kind::ReplaceCompute => self.replace_compute(stage),
            Kind::DropArtifact => {
                self.environment.iter_mut().for_each(|environment| environment.withholding = true)
            }
            Kind::Chatter => self.chatter(stage),
            Kind::KillExecutor => self.kill_executor(stage),
            Kind::EndSubagent => self.end_subagent(fault.ending.unwrap_or(TurnStatus::Completed), stage),
            _ => {}
        }
    }

    /// Ends the latest turn early. Its input is still announced; its planned output is not.
    pub(super) fn interrupt(&mut self, status: TurnStatus, error: Option<Value>, error_event: bool) {
        let Some(index) = self.turns.len().checked_sub(1).filter(|last| self.turns[*last].ended.is_none())
        else {
            return;
        };
        if !self.beats.front().is_some_and(|beat| beat.survives_end_of(index)) {
            self.playhead.reached = None;
        }
        self.beats.retain(|beat| beat.survives_end_of(index));
        if matches!(self.beats.back(), Some(Beat::Idle)) {
            self.beats.pop_back();
        }
        let turn = &mut self.turns[index];
        (turn.closing, turn.error) = (true, error);
        self.context.extend(turn.unread.drain(..).map(Said::User));
        self.context.push(Said::Interrupted);
        for call in self.calls.values().filter(|call| call.turn == index && call.result.is_none()) {
            self.items[call.item].json["status"] = "incomplete".into();
            self.items[call.item].listed = false;
        }
        if let Some(item) = turn.open_item.take() {
            self.items[item].json["status"] = "incomplete".into();
            self.items[item].listed = status == TurnStatus::Failed;
            self.beats.push_back(Beat::ItemDone(item));
        }
        self.beats.extend(error_event.then_some(Beat::Error(index)));
        self.beats.extend([Beat::TurnEnded(index, status), Beat::Idle]);
    }

    fn replace_compute(&mut self, stage: &mut Stage) {
        let Some(environment) = &mut self.environment else { return };
        let mut lost = environment.sandbox.replace();
        let turn = self.turns.last().filter(|turn| turn.ended.is_none());
        // A command that was writing dies with its compute.
        if let (Some(Beat::CommandOutput { path, .. }), Some(item)) =
            (self.beats.front(), turn.and_then(|turn| turn.open_item))
        {
            self.items[item].json["status"] = "failed".into();
            lost.push(path.clone());
        }
        for path in lost {
            stage.record(EntryKind::File { conversation: self.id.clone(), path, change: FileChange::Lost });
        }
        let fields = json!({
            "session_id": self.id, "turn_id": turn.map(|turn| &turn.id), "environment_id": environment.id,
            "reset_count": environment.sandbox.resets,
        });
        self.announce("environment.reset", fields, stage);
    }

    fn chatter(&mut self, stage: &mut Stage) {
        let Some(turn) = self.turns.len().checked_sub(1) else { return };
        for _ in 0..CHATTER_ITEMS {
            let item = self.add_item(
                turn,
                stage.ids.mint("rs_", 48),
                json!({"type": "reasoning", "summary": [], "status": "completed"}),
                true,
            );
            self.items[item].listed = true;
            self.announce("turn.item.added", self.item_fields(item), stage);
            self.announce("turn.item.done", self.item_fields(item), stage);
        }
    }

    pub(super) fn announce(&self, name: &str, fields: Value, stage: &mut Stage) {
        let name = format!("{PREFIX}{name}");
        let frame = frame(name.clone(), fields, stage);
        stage.announce(
            Point::event(name).with(Trait::Replayed, true),
            &frame,
            &Venue { id: &self.id, streams: &self.streams, side: self.side },
        );
    }
}

fn frame(name: String, fields: Value, stage: &mut Stage) -> Frame {
    let mut event = json!({"type": name, "event_id": stage.ids.mint("evt_", 32)});
    if let (Value::Object(event), Value::Object(fields)) = (&mut event, fields) {
        event.extend(fields);
    }
    Frame { name: Some(name.into()), data: event.to_string() }
}
