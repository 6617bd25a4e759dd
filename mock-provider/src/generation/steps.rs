//! From the model's steps to beats, and what each beat does to the output.

use scenarios::history::{Call, EntryKind, TurnStatus};
use serde_json::Value;

use super::{BYTES_PER_TOKEN, Beat, Generation, Piece, Progress, Shape};
use crate::model::{Next, Said, Speech};
use crate::stage::Stage;
use crate::stage::hosted::Sessions;

impl Generation {
    /// Queues the next piece, or the end.
    pub(super) fn plan(&mut self, stage: &mut Stage) {
        if self.upcoming.is_empty() && !self.exhausted {
            self.consult(stage);
        }
        self.beats.push_back(match self.upcoming.is_empty() {
            true => Beat::Ended(TurnStatus::Completed),
            false => Beat::Added,
        });
    }

    fn consult(&mut self, stage: &mut Stage) {
        if self.prepare_mcp(stage) {
            return;
        }
        let (mut next, mut written) = (stage.model.next(&self.brief.prompt()), Vec::new());
        // A hosted agent writes inside its container, which no event shows.
        while let (Next::Write { path, text }, Some(session)) = (&next, &self.brief.session) {
            Sessions::write(session, path.clone(), text.clone(), stage);
            written.push(path.clone());
            self.brief.context.push(Said::Wrote(path.clone()));
            next = stage.model.next(&self.brief.prompt());
        }
        self.exhausted = !matches!(next, Next::Say { last: false, .. });
        match (next, self.brief.answer_tool.clone()) {
            (Next::Say { text, last: true }, Some(tool)) => {
                let args = serde_json::from_str(&text).unwrap_or_default();
                self.queue_call(Call { tool, args, ..Call::default() }, true, stage);
            }
            (Next::Say { text, last }, _) => {
                self.upcoming.push_back(Piece::new(Shape::Message { last }, text, &mut stage.ids));
            }
            (Next::Calls(mut calls), _) if calls[0].mcp.is_some() => {
                self.queue_mcp_call(calls.swap_remove(0), stage)
            }
            (Next::Calls(calls), _) => {
                let most = if self.brief.one_call_at_a_time { 1 } else { usize::MAX };
                calls.into_iter().take(most).for_each(|call| self.queue_call(call, false, stage));
            }
            // Nothing else can be done inside one request.
            _ => {}
        }
        if let Some(piece) = self.upcoming.front() {
            stage.sessions.note_writes(&piece.id, written);
        }
    }

    fn queue_call(&mut self, mut call: Call, answers: bool, stage: &mut Stage) {
        (call.id, call.turn) = (stage.ids.mint("call_", 24), self.id.clone());
        let shape = Shape::Call { call: Box::new(call), answers };
        self.upcoming.push_back(Piece::new(shape, String::new(), &mut stage.ids));
    }

    pub(super) fn commit(&mut self, beat: &Beat, stage: &mut Stage) {
        match beat {
            Beat::InProgress => self.started = true,
            Beat::Added => self.begin_piece(stage),
            Beat::McpAsked => self.ask_mcp_server(stage),
            Beat::Delta(word) => {
                self.output[self.open].text.push_str(&word.text);
                let spent = self.brief.token_limit.is_some_and(|limit| {
                    self.output.iter().map(|piece| piece.text.len()).sum::<usize>() / BYTES_PER_TOKEN >= limit
                });
                if spent && matches!(self.beats.front(), Some(Beat::Delta(_))) {
                    let reached = self.playhead.reached.take();
                    self.interrupt(TurnStatus::Incomplete);
                    self.playhead.reached = reached;
                }
            }
            Beat::Done if self.output[self.open].progress == Progress::Open => {
                self.output[self.open].progress = Progress::Whole;
                if !self.exhausted {
                    self.brief.context.extend(self.output[self.open].said());
                    self.output[self.open]
                        .mcp()
                        .into_iter()
                        .for_each(|piece| piece.said().tell(&mut self.brief));
                }
            }
            Beat::Ended(status) => (self.ended, self.ended_at) = (Some(*status), stage.unix_time()),
            _ => {}
        }
    }

    fn begin_piece(&mut self, stage: &mut Stage) {
        let Some(mut piece) = self.upcoming.pop_front() else { return };
        let mut text = std::mem::take(&mut piece.text);
        if let Shape::Call { call, answers } = &mut piece.shape {
            if !*answers {
                stage.model.announce(call);
                stage.record(EntryKind::Call((**call).clone()));
            }
            text = Value::Object(call.args.clone()).to_string();
        }
        let deltas = Speech::words(&text).into_iter().map(Beat::Delta);
        match &mut piece.shape {
            Shape::Mcp(mcp) => self.beats.extend(mcp.begin(stage)),
            Shape::Compaction { .. } => self.beats.push_back(Beat::Compacting),
            Shape::Call { .. } => self.beats.extend(deltas.chain([Beat::TextDone])),
            Shape::Reasoning { .. } if text.is_empty() => {}
            Shape::Message { .. } | Shape::Reasoning { .. } => {
                self.beats.push_back(Beat::PartAdded);
                self.beats.extend(deltas.chain([Beat::TextDone, Beat::PartDone]));
            }
        }
        self.beats.push_back(Beat::Done);
        self.open = self.output.len();
        self.output.push(piece);
    }
}
