//! One run of the model inside one request, under Responses, Chat Completions and Invocations.
//!
//! The generation plans the output, labels its points and suffers the faults. A [`Dialect`] only
//! names and writes the events.

mod brief;
mod failure;
mod foreground;
mod mcp;
mod piece;
mod steps;

use std::collections::VecDeque;

use bytes::Bytes;
use scenarios::fault::{Fault, Keeps, Kind};
use scenarios::history::{EntryKind, Seq, TurnEnd, TurnStatus};
use scenarios::point::{Point, Trait};

use crate::http_message::Exchange;
use crate::model::{Speech, Word};
use crate::stage::{Curtain, Frame, Playhead, Stage, Venue, Wake};
pub(crate) use brief::{Brief, Function, call_said, label_input, record_result};
pub(crate) use failure::{LOCKED, QUICK_RETRY, failure_json, failure_message, failure_reply};
pub(crate) use foreground::{Conclusion, Foreground};
pub(crate) use mcp::{Job, McpPiece, McpSaid};
pub(crate) use piece::{Piece, Progress, Shape, quoted};

/// The usual rule of thumb, which is all that usage figures and thresholds need.
pub(crate) const BYTES_PER_TOKEN: usize = 4;

/// An event that is decided but has not happened. Those about a piece mean the open one.
pub(crate) enum Beat {
    Created,
    Queued,
    InProgress,
    Added,
    PartAdded,
    Delta(Word),
    TextDone,
    PartDone,
    Compacting,
    McpBegun,
    /// The provider turns to the server, which no event shows.
    McpAsked,
    McpEnded,
    Done,
    /// Comes before the end of a failed turn.
    Error,
    Ended(TurnStatus),
}

pub(crate) trait Dialect {
    /// The type of the beat's event, if this protocol has one for it. `piece` is what it is about.
    fn name(&self, beat: &Beat, piece: Option<&Piece>, generation: &Generation) -> Option<&'static str>;
    /// The event of a beat that has just happened.
    fn frame(&mut self, name: &'static str, beat: &Beat, generation: &Generation) -> Frame;
    fn keepalive(&mut self) -> Bytes;
}

/// How the application gets the output.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Delivery {
    pub streamed: bool,
    /// The generation outlives its request.
    pub background: bool,
}

pub(crate) struct Generation {
    pub id: String,
    pub request: Seq,
    pub delivery: Delivery,
    pub side: bool,
    pub streams: Vec<Seq>,
    /// What holds at each of its events.
    pub traits: Vec<Trait>,
    pub output: Vec<Piece>,
    /// The place in `output` of the piece that is being generated.
    pub open: usize,
    /// The pieces that are planned and not yet begun.
    pub upcoming: VecDeque<Piece>,
    /// What a `compact` fault puts into the output, where the application allows compaction.
    pub compaction: Option<Piece>,
    /// Set once the generation can no longer complete: it fails with this code instead.
    pub doom: Option<&'static str>,
    pub started: bool,
    pub ended: Option<TurnStatus>,
    pub ended_at: u64,
    /// The code of the failure.
    pub error: Option<String>,
    pub curtain: Curtain,
    /// A queued generation starts at the first look, and runs at the second.
    pub looked_at: bool,
    brief: Brief,
    beats: VecDeque<Beat>,
    playhead: Playhead,
    /// The model has had its last word.
    exhausted: bool,
    /// How it ends is decided, though the events may be still to come.
    closing: bool,
    /// The connection ended before the reply began.
    deaf: bool,
    hung_up: bool,
}

impl Generation {
    pub fn new(id: String, brief: Brief, delivery: Delivery, exchange: &Exchange, stage: &mut Stage) -> Self {
        if !exchange.side {
            let (heard, compacted) = (stage.model.heard(&brief.context), brief.compacted);
            stage.record(EntryKind::Prompt {
                turn: id.clone(),
                request: Some(exchange.seq),
                heard,
                compacted,
            });
        }
        if delivery.streamed {
            stage.open_stream(exchange);
        }
        let mut playhead = Playhead::default();
        playhead.keeps = exchange.keeps;
        let queued = delivery.background.then_some(Beat::Queued);
        Self {
            id,
            request: exchange.seq,
            delivery,
            side: exchange.side,
            streams: delivery.streamed.then_some(exchange.seq).into_iter().collect(),
            traits: delivery.background.then_some(Trait::Cancellable).into_iter().collect(),
            output: Vec::new(),
            open: 0,
            upcoming: VecDeque::new(),
            compaction: None,
            doom: None,
            started: !delivery.background,
            ended: None,
            ended_at: 0,
            error: None,
            curtain: Curtain::default(),
            looked_at: false,
            brief,
            beats: [Some(Beat::Created), queued, Some(Beat::InProgress)].into_iter().flatten().collect(),
            playhead,
            exhausted: false,
            closing: false,
            deaf: exchange.deaf,
            hung_up: false,
        }
    }

    pub fn piece(&self) -> Option<&Piece> {
        self.output.get(self.open)
    }

    pub fn output_tokens(&self) -> usize {
        self.output.iter().map(|piece| piece.text.len().div_ceil(BYTES_PER_TOKEN)).sum()
    }

    pub fn wake(&mut self, wake: &Wake, stage: &mut Stage) {
        match wake {
            Wake::Begin { round, .. } => self.curtain.time_is_up(*round),
            Wake::Release { .. } => self.playhead.held = false,
            Wake::Mcp { result, .. } => self.hear_mcp_server(result, stage),
            Wake::Look { .. } => {}
        }
    }

    /// The application has closed the connection of the request that began this generation.
    pub fn hang_up(&mut self) {
        self.hung_up = true;
    }

    /// What survives, given what has become of the connection so far. Closing a stream cancels
    /// its response; a request that was applied before its reply was lost runs to the end.
    pub fn keeps(&self, stage: &Stage) -> Keeps {
        let stream_lost = self.delivery.streamed && !self.deaf && !stage.is_open(self.request);
        match self.playhead.keeps {
            _ if self.delivery.background => Keeps::Everything,
            Some(chosen) if stream_lost || self.deaf || self.hung_up => chosen,
            _ if stream_lost => Keeps::Nothing,
            _ => Keeps::Everything,
        }
    }

    /// Runs on until the generation ends or has to wait.
    pub fn play(&mut self, dialect: &mut impl Dialect, stage: &mut Stage) {
        while self.ended.is_none() && !self.playhead.held {
            if self.keeps(stage) == Keeps::Nothing {
                self.ended = Some(TurnStatus::Cancelled);
                break;
            }
            let Some(beat) = self.beats.pop_front() else {
                self.plan(stage);
                continue;
            };
            if self.waits_for_a_watcher(&beat) {
                self.beats.push_front(beat);
                return;
            }
            if let (Beat::Ended(TurnStatus::Completed), Some(code)) = (&beat, self.doom) {
                self.fail(code, false);
                continue;
            }
            let piece = if matches!(beat, Beat::Added) { self.upcoming.front() } else { self.piece() };
            let Some(name) = dialect.name(&beat, piece, self) else {
                self.commit(&beat, stage);
                continue;
            };
            if self.playhead.reached.is_none() && stage.heeds_points() {
                let point = self.label(name, &beat, piece, stage);
                self.beats.push_front(beat);
                let venue = Venue { id: &self.id, streams: &self.streams, side: self.side };
                for fault in stage.reach(point, &venue, &mut self.playhead) {
                    self.suffer(&fault, dialect, stage);
                }
                continue;
            }
            if self.playhead.take_keepalive() {
                stage.send(&self.streams, &dialect.keepalive());
            }
            self.commit(&beat, stage);
            if self.delivery.streamed || stage.heeds_points() {
                let frame = self.frame(name, &beat, dialect);
                let venue = Venue { id: &self.id, streams: &self.streams, side: self.side };
                stage.emit(&frame, Bytes::new, &venue, &mut self.playhead);
            }
        }
    }

    /// Records the end of a generation that has ended, and returns what survives of it.
    pub fn conclude(&mut self, stage: &mut Stage) -> Keeps {
        let keeps = self.keeps(stage);
        let status = self.ended.filter(|_| keeps != Keeps::Nothing).unwrap_or(TurnStatus::Cancelled);
        self.ended = Some(status);
        (self.brief, self.beats, self.upcoming) = Default::default();
        if !self.side {
            stage.record(EntryKind::TurnEnd(TurnEnd { turn: self.id.clone(), status }));
        }
        keeps
    }

    pub fn cancel(&mut self) {
        self.interrupt(TurnStatus::Cancelled);
        self.curtain.raise();
    }

    fn waits_for_a_watcher(&self, beat: &Beat) -> bool {
        match beat {
            Beat::Created | Beat::Queued => false,
            Beat::InProgress => self.curtain.is_down() && !self.looked_at,
            _ => self.curtain.is_down(),
        }
    }

    /// An event that nobody can ever receive is still a point, but is not worth writing.
    fn frame(&self, name: &'static str, beat: &Beat, dialect: &mut impl Dialect) -> Frame {
        match self.delivery.streamed {
            true => dialect.frame(name, beat, self),
            false => Frame { name: None, data: String::new() },
        }
    }

    fn label(&self, name: &str, beat: &Beat, piece: Option<&Piece>, stage: &Stage) -> Point {
        let mut point = Point::event(name);
        point.traits.extend(&self.traits);
        let point = point.with(Trait::Running, !self.closing);
        let call_of = |piece: &'_ Piece| piece.call().filter(|_| !piece.is_answer()).cloned();
        let announcing = |point, call| stage.model.label_call(point, &call);
        match (beat, piece) {
            _ if self.closing => point,
            (Beat::Added, Some(piece)) if piece.is_answer() => Speech::opening(point),
            (Beat::Delta(word), Some(piece)) if word.halfway && piece.is_answer() => Speech::halfway(point),
            (Beat::Added, Some(piece)) => call_of(piece)
                .or(piece.mcp().and_then(McpPiece::announced).cloned())
                .into_iter()
                .fold(point, announcing),
            // Applications act on a call at either of these.
            (Beat::Done | Beat::Ended(_), _) => {
                let pieces = if matches!(beat, Beat::Done) {
                    &self.output[self.open..=self.open]
                } else {
                    &self.output
                };
                let point = pieces.iter().filter_map(call_of).fold(point, announcing);
                let repeats = !point.calls.is_empty();
                point.with(Trait::Echo, repeats)
            }
            _ => point,
        }
    }

    fn suffer(&mut self, fault: &Fault, dialect: &mut impl Dialect, stage: &mut Stage) {
        match fault.kind {
            Kind::FailTurn => self.fail(fault.code.as_deref().unwrap_or("server_error"), fault.error_event),
            Kind::CutShort => self.interrupt(TurnStatus::Incomplete),
            Kind::CancelTurn => self.interrupt(TurnStatus::Cancelled),
            // The item stands for the context as it was given, so it would hide an earlier call.
            Kind::Compact if self.output.iter().all(|piece| piece.call().is_none()) => {
                if let Some(compaction) = self.compaction.take() {
                    self.interject(compaction, dialect, stage);
                }
            }
            Kind::Chatter => {
                for _ in 0..crate::model::CHATTER_ITEMS {
                    let piece = Piece::new(Shape::Reasoning { sealed: None }, String::new(), &mut stage.ids);
                    self.interject(piece, dialect, stage);
                }
            }
            _ => {}
        }
    }

    /// Adds a fault's own piece, whole, without offering its events to the injector. Before the
    /// output has begun, it only goes first.
    fn interject(&mut self, piece: Piece, dialect: &mut impl Dialect, stage: &mut Stage) {
        self.upcoming.push_front(piece);
        if matches!(self.beats.front(), Some(Beat::Created | Beat::Queued | Beat::InProgress)) {
            return;
        }
        let (open, planned) = (self.open, std::mem::replace(&mut self.beats, [Beat::Added].into()));
        while let Some(beat) = self.beats.pop_front() {
            self.commit(&beat, stage);
            if let Some(name) = dialect.name(&beat, self.piece(), self) {
                let frame = self.frame(name, &beat, dialect);
                let venue = Venue { id: &self.id, streams: &self.streams, side: self.side };
                stage.announce(Point::event(name).with(Trait::Replayed, true), &frame, &venue);
            }
        }
        (self.open, self.beats) = (open, planned);
    }

    fn fail(&mut self, code: &str, error_event: bool) {
        if self.closing {
            return;
        }
        self.interrupt(TurnStatus::Failed);
        self.error = Some(code.to_owned());
        if error_event {
            self.beats.insert(self.beats.len() - 1, Beat::Error);
        }
    }

    /// Ends the generation early. What was generated stays; what was only planned is dropped.
    fn interrupt(&mut self, status: TurnStatus) {
        if std::mem::replace(&mut self.closing, true) {
            return;
        }
        // Clients insist on the first event, and on the parts of a piece coming in their order.
        let open = self.output.get_mut(self.open).filter(|piece| piece.progress == Progress::Open);
        let closes =
            open.as_ref().is_some_and(|piece| piece.mcp().is_none()) && status == TurnStatus::Incomplete;
        open.into_iter().for_each(|piece| piece.progress = Progress::Broken);
        let survives = |beat: &Beat| match beat {
            Beat::Created => true,
            Beat::PartAdded | Beat::TextDone | Beat::PartDone | Beat::Done => closes,
            _ => false,
        };
        if !self.beats.front().is_some_and(survives) {
            self.playhead.reached = None;
        }
        self.beats.retain(survives);
        self.beats.push_back(Beat::Ended(status));
    }
}
