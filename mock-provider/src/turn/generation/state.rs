//! A generation's output so far, and what each event does to it.

use boundary::{Exchange, Framing, Replies};
use scenarios::fault::Keeps;
use scenarios::history::{EntryKind, Seq, TurnEnd, TurnStatus};
use scenarios::point::Trait;

use super::call_kind::{json_arguments, text_events};
use super::citation::cited_deltas;
use super::event::PendingEvent;
use super::input::ModelInput;
use super::item::{ItemKind, ItemStatus, NewId, OutputItem};
use super::mcp::McpJob;
use super::planning::Planner;
use crate::context::Context;
use crate::mcp::McpResult;
use crate::model::{ContextItem, Delta};
use crate::task::WakeReason;
use crate::turn::{EventCursor, TurnHold};

/// The usual rule of thumb, which is all that usage figures and thresholds need.
pub(crate) const BYTES_PER_TOKEN: usize = 4;

pub(crate) fn estimated_tokens(text: impl AsRef<[u8]>) -> usize {
    text.as_ref().len().div_ceil(BYTES_PER_TOKEN)
}

/// How the application gets the output.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Mode {
    pub streamed: bool,
    /// The generation outlives its request.
    pub background: bool,
}

pub(crate) struct Failure {
    /// The vendor's default, if absent.
    pub code: Option<String>,
    /// The MCP server that could not list its tools, if that is the cause.
    pub unlisted_server: Option<String>,
}

pub(crate) struct Generation {
    pub cursor: EventCursor<PendingEvent>,
    pub hold: TurnHold,
    pub planner: Planner,
    pub request: Seq,
    pub mode: Mode,
    /// What holds at each of its events.
    pub traits: Vec<Trait>,
    pub output: Vec<OutputItem>,
    /// The place in `output` of the item that is being generated.
    pub open: usize,
    /// What a `compact` fault puts into the output, where the application allows compaction.
    pub compaction: Option<OutputItem>,
    /// Set once it can no longer complete: it fails with this code instead.
    pub forced_error: Option<&'static str>,
    /// A queued generation starts when it is first read, and runs when it is read again.
    pub(super) was_read: bool,
    pub started: bool,
    pub ended: Option<TurnStatus>,
    pub ended_at: u64,
    pub failure: Option<Failure>,
    /// How it ends is decided, though the events may be still to come.
    pub(super) closing: bool,
    reply_lost: bool,
    /// The application has closed the connection of the request.
    pub disconnected: bool,
    /// It is paused for its voice session to have the user speak.
    pub talked_over: bool,
    /// It ends early, for a successor with more of the user's input.
    pub steered: bool,
    /// Its protocol sends a call whole or not at all, and has no event that opens a message.
    pub has_whole_parts: bool,
}

/// What a generation answers.
#[derive(Clone, Copy)]
struct Origin {
    request: Seq,
    side: bool,
}

impl Generation {
    pub fn new(
        id: String,
        input: ModelInput,
        mode: Mode,
        new_id: NewId,
        exchange: &Exchange,
        context: &mut Context<'_>,
    ) -> Self {
        let origin = Origin { request: exchange.seq, side: exchange.side };
        let mut generation = Self::begin(id, input, mode, new_id, origin, context);
        (generation.cursor.keeps, generation.reply_lost) = (exchange.keeps, exchange.reply_lost);
        generation.traits.extend(mode.background.then_some(Trait::Cancellable));
        generation.traits.extend(exchange.point.has(Trait::Reread).then_some(Trait::Reread));
        if mode.streamed {
            context.replies.open_stream(exchange, Framing::Sse);
            generation.cursor.streams.push(exchange.seq);
        }
        generation
    }

    /// For a voice session. It ends with the socket `primary`, if the session has one, and `opened` is the
    /// request that began the session.
    pub fn in_session(
        id: String,
        input: ModelInput,
        (opened, primary): (Seq, Option<Seq>),
        new_id: NewId,
        context: &mut Context<'_>,
    ) -> Self {
        let mode = Mode { streamed: true, background: primary.is_none() };
        let side = context.model.is_side(&input.prompt()) && !input.is_voiced;
        let origin = Origin { request: primary.unwrap_or(opened), side };
        let mut generation = Self::begin(id, input, mode, new_id, origin, context);
        generation.traits.push(Trait::Voice);
        generation
    }

    fn begin(
        id: String,
        input: ModelInput,
        mode: Mode,
        new_id: NewId,
        origin: Origin,
        context: &mut Context<'_>,
    ) -> Self {
        if !origin.side && context.recorder.keeps_history() {
            let (heard, compacted) = (context.model.heard(&input.context), input.compacted);
            context.record(EntryKind::Prompt {
                turn: id.clone(),
                request: Some(origin.request),
                heard,
                compacted,
            });
        }
        let mut cursor = EventCursor::new(id, origin.side);
        let queued = mode.background.then_some(PendingEvent::Queued);
        cursor.pending.extend(
            [Some(PendingEvent::Created), queued, Some(PendingEvent::InProgress)].into_iter().flatten(),
        );
        Self {
            cursor,
            hold: TurnHold::default(),
            planner: Planner::new(input, new_id),
            request: origin.request,
            mode,
            traits: Vec::new(),
            output: Vec::new(),
            open: 0,
            compaction: None,
            forced_error: None,
            was_read: false,
            started: !mode.background,
            ended: None,
            ended_at: 0,
            failure: None,
            closing: false,
            reply_lost: false,
            disconnected: false,
            talked_over: false,
            steered: false,
            has_whole_parts: false,
        }
    }

    pub fn id(&self) -> &str {
        &self.cursor.id
    }

    pub fn open_item(&self) -> Option<&OutputItem> {
        self.output.get(self.open)
    }

    pub fn failure_code(&self) -> Option<&str> {
        self.failure.as_ref()?.code.as_deref()
    }

    pub fn output_tokens(&self) -> usize {
        self.output.iter().map(|item| estimated_tokens(&item.text)).sum()
    }

    /// The output's messages and calls' arguments, for the history.
    pub fn model_texts(&self) -> Vec<String> {
        self.output.iter().filter_map(OutputItem::model_text).collect()
    }

    pub fn wake(&mut self, reason: &WakeReason, context: &mut Context<'_>) {
        match reason {
            WakeReason::Watched { .. } | WakeReason::HoldExpired { .. } => self.hold.wake(reason, context),
            WakeReason::Resume => self.cursor.paused = false,
            WakeReason::McpAnswered(result) => self.take_mcp_result(result, context),
            WakeReason::Timer => {}
        }
    }

    /// The application has read its state.
    pub fn note_read(&mut self) {
        self.was_read = true;
        self.hold.note_read(&self.cursor.id);
    }

    pub fn cancel(&mut self) {
        self.interrupt(TurnStatus::Cancelled);
        self.hold.release();
    }

    /// Ends it at once, with no further event.
    pub fn abandon(&mut self) {
        self.ended = self.ended.or(Some(TurnStatus::Cancelled));
    }

    /// A turn of a voice session ends with its socket, and the words that the socket did not carry were not said.
    pub(super) fn end_if_session_is_lost(&mut self, last: &PendingEvent, replies: &Replies) {
        if self.traits.contains(&Trait::Voice) && !self.mode.background && !replies.is_open(self.request) {
            if let PendingEvent::Delta(delta) = last {
                let text = &mut self.output[self.open].text;
                text.truncate(text.len() - delta.text.len());
            }
            self.abandon();
        }
    }

    /// Ends it as incomplete, if it is between two items.
    pub fn steer(&mut self) {
        if !self.closing && matches!(self.cursor.pending.front(), Some(PendingEvent::ItemAdded)) {
            self.steered = true;
            self.interrupt(TurnStatus::Incomplete);
        }
    }

    /// Records the end of a generation that has ended, and returns what survives of it.
    pub fn finish(&mut self, context: &mut Context<'_>) -> Keeps {
        let keeps = self.keeps(context.replies);
        let status = self.ended.filter(|_| keeps != Keeps::Nothing).unwrap_or(TurnStatus::Cancelled);
        self.ended = Some(status);
        self.cursor.finish();
        (self.planner.input, self.planner.upcoming) = Default::default();
        if !self.cursor.side {
            context.record(EntryKind::TurnEnd(TurnEnd { turn: self.id().to_owned(), status }));
        }
        keeps
    }

    /// What survives, given what has become of the connection so far. Closing a stream cancels
    /// its generation; a request that was applied before its reply was lost runs to the end.
    pub(super) fn keeps(&self, replies: &Replies) -> Keeps {
        let stream_lost = self.mode.streamed && !self.reply_lost && !replies.is_open(self.request);
        match self.cursor.keeps {
            _ if self.mode.background => Keeps::Everything,
            Some(chosen) if stream_lost || self.reply_lost || self.disconnected => chosen,
            _ if stream_lost => Keeps::Nothing,
            _ => Keeps::Everything,
        }
    }

    pub(super) fn fail(&mut self, code: Option<&str>, error_event: bool) {
        self.interrupt(TurnStatus::Failed);
        self.failure = Some(Failure { code: code.map(str::to_owned), unlisted_server: None });
        if error_event {
            self.cursor.pending.insert(self.cursor.pending.len() - 1, PendingEvent::Error);
        }
    }

    /// Ends the generation early. What was generated stays; what was only planned is dropped.
    pub(super) fn interrupt(&mut self, status: TurnStatus) {
        if std::mem::replace(&mut self.closing, true) {
            return;
        }
        let open = self.output.get_mut(self.open).filter(|item| item.status == ItemStatus::Open);
        let closes_item =
            open.as_ref().is_some_and(|item| item.mcp().is_none()) && status == TurnStatus::Incomplete;
        open.into_iter().for_each(|item| item.status = ItemStatus::Incomplete);
        // Clients insist on the first event, and on the events of an item coming in their order.
        self.cursor.retain(|event| match event {
            PendingEvent::Created => true,
            PendingEvent::PartAdded
            | PendingEvent::TextDone
            | PendingEvent::PartDone
            | PendingEvent::ItemDone => closes_item,
            _ => false,
        });
        self.cursor.pending.push_back(PendingEvent::Ended(status));
    }

    pub(super) fn commit(&mut self, event: &PendingEvent, context: &mut Context<'_>) {
        match event {
            PendingEvent::InProgress => self.started = true,
            PendingEvent::ItemAdded => self.begin_item(context),
            PendingEvent::McpRequested => {
                if let Some(item) = self.open_item().and_then(OutputItem::mcp) {
                    context.call_mcp(&item.server, item.call(), self.id());
                    self.cursor.paused = true;
                }
            }
            PendingEvent::HostedEnded => {
                if let ItemKind::Hosted(item) = &mut self.output[self.open].kind {
                    self.planner.input.hosted.run(item, context);
                }
            }
            PendingEvent::CommandAdded => {
                let item = &mut self.output[self.open];
                item.command_starts.push(item.text.len());
            }
            PendingEvent::Cited(citation) => self.output[self.open].citations.push(citation.clone()),
            PendingEvent::Delta(delta) => {
                self.output[self.open].text.push_str(&delta.text);
                let is_delta = |event: &PendingEvent| matches!(event, PendingEvent::Delta(_));
                if self.is_at_token_limit() && self.cursor.pending.iter().any(is_delta) {
                    self.interrupt(TurnStatus::Incomplete);
                }
            }
            PendingEvent::ItemDone if self.output[self.open].status == ItemStatus::Open => {
                self.output[self.open].status = ItemStatus::Complete;
                self.planner.complete(&self.output[self.open], context);
                self.fail_if_unlisted();
            }
            PendingEvent::Ended(status) => (self.ended, self.ended_at) = (Some(*status), context.unix_time),
            _ => {}
        }
    }

    /// Moves the next item into the output, and queues its events.
    fn begin_item(&mut self, context: &mut Context<'_>) {
        use PendingEvent::{Compacting, McpEnded, McpRequested, McpStarted, PartAdded, PartDone, TextDone};
        let Some(mut item) = self.planner.upcoming.pop_front() else { return };
        if let Some(call) = &mut item.call_in_text {
            context.record_call(call);
            item.text = self.planner.input.text_tools.words_of(call, context.model);
        }
        let citations = if item.is_answer() {
            self.planner.input.hosted.citable.citations(&item.text)
        } else {
            Vec::new()
        };
        let has_no_use_for_deltas =
            !(self.mode.streamed || context.needs_points() || self.planner.input.token_limit.is_some());
        let (text, pending) = (std::mem::take(&mut item.text), &mut self.cursor.pending);
        match &mut item.kind {
            ItemKind::Call { call, answers, kind } => {
                if !*answers {
                    context.record_call(call);
                }
                match self.has_whole_parts {
                    true => item.text = json_arguments(call),
                    false => pending.extend(kind.input_events(call)),
                }
            }
            ItemKind::Hosted(hosted) => pending.extend(hosted.events()),
            ItemKind::Mcp(mcp) => match &mut mcp.job {
                McpJob::List => pending.extend([McpStarted, McpRequested, McpEnded]),
                McpJob::AskApproval(call) => context.record_call(call),
                McpJob::Call { call, approved } => {
                    if !*approved {
                        context.record_call(call);
                    }
                    pending.push_back(McpStarted);
                    pending.extend(
                        text_events(&json_arguments(call)).into_iter().chain([McpRequested, McpEnded]),
                    );
                }
            },
            ItemKind::Compaction { requested, .. } => pending.extend(requested.then_some(Compacting)),
            ItemKind::Reasoning { .. } if text.is_empty() => {}
            ItemKind::Message { .. } | ItemKind::Reasoning { .. } => {
                pending.push_back(PartAdded);
                match has_no_use_for_deltas && citations.is_empty() {
                    true => pending.push_back(PendingEvent::Delta(Delta::whole(text))),
                    false => pending.extend(cited_deltas(&text, citations)),
                }
                pending.extend([TextDone, PartDone]);
            }
        }
        pending.push_back(PendingEvent::ItemDone);
        self.open = self.output.len();
        let whole_call = item.call().filter(|_| self.has_whole_parts).map(|call| call.malformed);
        // Most outputs have one item, and a vector would make room for four.
        self.output.reserve_exact(usize::from(self.output.is_empty()));
        self.output.push(item);
        if whole_call.is_some_and(|is_malformed| is_malformed || self.is_at_token_limit()) {
            self.output[self.open].text.clear();
            self.interrupt(TurnStatus::Incomplete);
        }
    }

    fn is_at_token_limit(&self) -> bool {
        let bytes = || self.output.iter().map(|item| item.text.len()).sum::<usize>();
        self.planner.input.token_limit.is_some_and(|limit| bytes() / BYTES_PER_TOKEN >= limit)
    }

    fn fail_if_unlisted(&mut self) {
        let listing = self.open_item().and_then(OutputItem::mcp).filter(|item| item.is_fatal_listing());
        if let Some(listing) = listing.filter(|_| self.planner.input.mcp.must_list && !self.closing) {
            let unlisted_server = Some(listing.server.label.clone());
            self.fail(None, true);
            self.failure = Some(Failure { code: None, unlisted_server });
        }
    }

    fn take_mcp_result(&mut self, result: &McpResult, context: &mut Context<'_>) {
        self.cursor.paused = false;
        let Some(ItemKind::Mcp(item)) = self.output.get_mut(self.open).map(|item| &mut item.kind) else {
            return;
        };
        let learned = item.call().map(|call| context.record_mcp_result(&call.id, result));
        item.failed = matches!(learned, Some(ContextItem::Result { failed: true, .. }));
        item.result = Some(result.clone());
    }
}
