//! A generation together with its protocol's events, as a turn for the engine.

use boundary::{DueFault, Frame};
use scenarios::fault::{Keeps, ModelFault, TurnFault};
use scenarios::history::{EventText, TurnStatus};
use scenarios::point::{Point, Role, Trait};

use super::call_kind::CallKind;
use super::event::PendingEvent;
use super::item::OutputItem;
use super::mcp::McpItem;
use super::sandbox::Sandbox;
use super::state::Generation;
use crate::context::Context;
use crate::model::{label_announced, label_answer_middle, label_answer_start};
use crate::turn::{CHATTER_ITEMS, EventCursor, Turn, engine};

pub(crate) trait EventFormat {
    /// The event's type, if this protocol sends it. `item` is what it is about.
    fn name(
        &self,
        event: &PendingEvent,
        item: Option<&OutputItem>,
        generation: &Generation,
    ) -> Option<&'static str>;

    /// The frame of an event that has just been committed.
    fn frame(&self, name: &'static str, event: &PendingEvent, generation: &Generation) -> Frame;

    /// A frame that goes just before that one. It is no point of its own.
    fn lead(&self, _event: &PendingEvent, _generation: &Generation) -> Option<Frame> {
        None
    }

    /// One that goes just after it.
    fn trail(&self, _event: &PendingEvent, _generation: &Generation) -> Option<Frame> {
        None
    }

    /// Adds what only this protocol knows to an event's point.
    fn label(&self, point: Point, _event: &PendingEvent) -> Point {
        point
    }

    /// The model's whole texts in that frame, for the history.
    fn whole_texts(&self, _event: &PendingEvent, _generation: &Generation) -> Vec<String> {
        Vec::new()
    }

    /// Called with each frame, before it is sent.
    fn sent(&mut self, _frame: &Frame) {}

    /// The protocol's own harmless event, if it has one.
    fn keepalive(&self) -> Option<Frame> {
        None
    }
}

/// Continues until the generation ends or has to wait.
pub(crate) fn run(generation: &mut Generation, format: &mut impl EventFormat, context: &mut Context<'_>) {
    engine::run(&mut Formatted { generation, format }, context);
}

struct Formatted<'a, F> {
    generation: &'a mut Generation,
    format: &'a mut F,
}

impl<F: EventFormat> Turn for Formatted<'_, F> {
    type Event = PendingEvent;

    fn cursor(&self) -> &EventCursor<PendingEvent> {
        &self.generation.cursor
    }

    fn cursor_mut(&mut self) -> &mut EventCursor<PendingEvent> {
        &mut self.generation.cursor
    }

    fn is_ready(&mut self, context: &mut Context<'_>) -> bool {
        let generation = &mut *self.generation;
        if generation.ended.is_none() && generation.keeps(context.replies) == Keeps::Nothing {
            generation.ended = Some(TurnStatus::Cancelled);
        }
        match generation.cursor.pending.front() {
            _ if generation.ended.is_some() => false,
            None | Some(PendingEvent::Created | PendingEvent::Queued) => true,
            Some(PendingEvent::InProgress) if generation.was_read => true,
            Some(_) if generation.hold.is_held() => false,
            Some(PendingEvent::Ended(TurnStatus::Completed)) if generation.forced_error.is_some() => {
                generation.fail(generation.forced_error, false);
                true
            }
            Some(_) => true,
        }
    }

    fn plan(&mut self, context: &mut Context<'_>) -> bool {
        let Generation { planner, cursor, .. } = &mut *self.generation;
        cursor.pending.push_back(match planner.has_more(&cursor.id, context) {
            true => PendingEvent::ItemAdded,
            false => PendingEvent::Ended(TurnStatus::Completed),
        });
        true
    }

    fn name(&self, event: &PendingEvent) -> Option<&'static str> {
        self.format.name(event, self.subject(event), self.generation)
    }

    fn label(&self, mut point: Point, event: &PendingEvent, context: &Context<'_>) -> Point {
        let generation = &*self.generation;
        point.traits.extend(&generation.traits);
        let point = point
            .with(Trait::Running, !generation.closing)
            .with(Trait::Hosted, self.sandbox(context).is_some());
        let write =
            self.subject(event).and_then(|item| item.hosted()?.write.as_ref()).map(|write| &write.path);
        let writing = |when: &str, point: Point| {
            write.iter().fold(point, |point, path| point.role(Role::Write).detail(format!("{when} {path}")))
        };
        let announcing = |point, call| context.model.label_call(point, call);
        let calls_in = |items: &[OutputItem], point| {
            let point = items
                .iter()
                .filter_map(OutputItem::tool_call)
                .fold(point, |point, call| context.model.label_call(point, call));
            let repeats = !point.calls.is_empty();
            point.with(Trait::Echo, repeats)
        };
        let point = match (event, self.subject(event)) {
            _ if generation.closing => point,
            (PendingEvent::Delta(delta), _) if delta.halfway && write.is_some() => {
                writing("halfway through", point)
            }
            (PendingEvent::ItemDone, _) if write.is_some() => writing("after writing", point),
            (PendingEvent::ItemAdded, Some(item)) if item.is_answer() => label_answer_start(point),
            (PendingEvent::Delta(_), Some(item))
                if generation.has_whole_parts && item.is_answer() && item.text.is_empty() =>
            {
                label_answer_start(point)
            }
            (PendingEvent::Delta(delta), Some(item)) if delta.halfway && item.is_answer() => {
                label_answer_middle(point)
            }
            (PendingEvent::Delta(delta), Some(item)) if delta.halfway || delta.in_last_value => {
                match item.tool_call() {
                    Some(call) => context.model.label_arguments(point, call, delta),
                    None => point,
                }
            }
            (PendingEvent::ItemAdded, Some(item)) if item.call().is_some() => {
                let is_json = item.call_kind() == Some(CallKind::Function) && !point.has(Trait::Speech);
                item.call().into_iter().fold(point.with(Trait::JsonArguments, is_json), announcing)
            }
            (PendingEvent::ItemAdded, Some(item)) => item
                .tool_call()
                .or(item.mcp().and_then(McpItem::announced_call))
                .into_iter()
                .fold(point, announcing),
            // Applications act on a call at either of these.
            (PendingEvent::ItemDone, Some(item)) => calls_in(std::slice::from_ref(item), point),
            (PendingEvent::Ended(_), _) => label_announced(calls_in(&generation.output, point)),
            _ => point,
        };
        self.format.label(point, event)
    }

    fn after_emit(&mut self, event: &PendingEvent, _: &Frame, context: &mut Context<'_>) {
        if let Some(trail) = self.format.trail(event, self.generation) {
            context.replies.send(&self.generation.cursor.streams, &trail);
        }
        self.generation.end_if_session_is_lost(event, context.replies);
    }

    fn commit(
        &mut self,
        event: &PendingEvent,
        name: Option<&'static str>,
        context: &mut Context<'_>,
    ) -> Option<Frame> {
        self.generation.commit(event, context);
        // An event that no stream can ever carry is still a point, but is not worth writing.
        let Some(name) = name.filter(|_| self.generation.mode.streamed) else {
            return name.map(|_| Frame::default());
        };
        if let Some(lead) = self.format.lead(event, self.generation) {
            context.replies.send(&self.generation.cursor.streams, &lead);
        }
        let mut frame = self.format.frame(name, event, self.generation);
        frame.text = context.for_history(|| match event {
            PendingEvent::Delta(delta) => Some(EventText::Delta(delta.text.clone())),
            _ => Some(self.format.whole_texts(event, self.generation))
                .filter(|texts| !texts.is_empty())
                .map(EventText::Whole),
        });
        self.format.sent(&frame);
        Some(frame)
    }

    #[deny(clippy::wildcard_enum_match_arm)]
    fn apply_fault(&mut self, fault: TurnFault, due: &DueFault, context: &mut Context<'_>) {
        let generation = &mut *self.generation;
        match fault {
            // An earlier fault has already decided how it ends.
            TurnFault::Fail
            | TurnFault::CutShort
            | TurnFault::Cancel
            | TurnFault::DropSpeech
            | TurnFault::TalkOver
                if generation.closing => {}
            TurnFault::Fail => {
                context.fire(due);
                generation.fail(due.fault().code.as_deref(), due.fault().error_event);
            }
            TurnFault::CutShort => {
                context.fire(due);
                generation.interrupt(TurnStatus::Incomplete);
            }
            TurnFault::TalkOver => {
                context.fire(due);
                (generation.talked_over, generation.cursor.paused) = (true, true);
            }
            TurnFault::Cancel | TurnFault::DropSpeech => {
                context.fire(due);
                generation.interrupt(TurnStatus::Cancelled);
            }
            TurnFault::Chatter => {
                context.fire(due);
                for _ in 0..CHATTER_ITEMS {
                    self.insert_item(self.generation.planner.reasoning_item("", context), context);
                }
            }
            TurnFault::ReplaceCompute => {
                if let Some(sandbox) = self.sandbox(context) {
                    context.fire(due);
                    sandbox.replace(context);
                }
            }
            TurnFault::DropArtifact => {
                if self.sandbox(context).is_some() {
                    context.fire(due);
                    self.generation.planner.input.hosted.withhold_files(context);
                }
            }
            // A generation has no executor or subagent, and is never retried.
            TurnFault::Retry | TurnFault::KillExecutor | TurnFault::EndSubagent => {}
        }
    }

    fn after_model_fault(&mut self, fault: ModelFault, context: &mut Context<'_>) {
        // The item stands for the context as it was given, so it would hide an earlier call.
        if fault == ModelFault::Compact
            && self.generation.output.iter().all(|item| item.call().is_none())
            && let Some(compaction) = self.generation.compaction.take()
        {
            self.insert_item(compaction, context);
        }
    }

    fn has_sent_whole_call(&self) -> bool {
        let Generation { output, open, cursor, .. } = &*self.generation;
        let is_growing = |at: usize| {
            at == *open
                && matches!(cursor.pending.front(), Some(PendingEvent::Delta(_) | PendingEvent::CommandAdded))
        };
        output.iter().enumerate().any(|(at, item)| item.tool_call().is_some() && !is_growing(at))
    }

    fn keepalive(&mut self) -> Option<Frame> {
        self.format.keepalive().inspect(|frame| self.format.sent(frame))
    }
}

impl<F: EventFormat> Formatted<'_, F> {
    /// The turn's sandbox, while it has a container.
    fn sandbox(&self, context: &Context<'_>) -> Option<&Sandbox> {
        self.generation.planner.input.hosted.sandbox.as_ref().filter(|sandbox| sandbox.is_alive(context))
    }

    /// The item that a pending event is about.
    fn subject(&self, event: &PendingEvent) -> Option<&OutputItem> {
        match event {
            PendingEvent::ItemAdded => self.generation.planner.upcoming.front(),
            _ => self.generation.open_item(),
        }
    }

    /// Adds a fault's own item, whole and with no fault points. Before the output has begun, it only goes first.
    fn insert_item(&mut self, item: OutputItem, context: &mut Context<'_>) {
        self.generation.planner.upcoming.push_front(item);
        let pending = &mut self.generation.cursor.pending;
        if matches!(
            pending.front(),
            Some(PendingEvent::Created | PendingEvent::Queued | PendingEvent::InProgress)
        ) {
            return;
        }
        let (planned, open) =
            (std::mem::replace(pending, [PendingEvent::ItemAdded].into()), self.generation.open);
        while let Some(event) = self.generation.cursor.pending.pop_front() {
            let name = self.name(&event);
            if let Some((frame, name)) = self.commit(&event, name, context).zip(name) {
                self.generation.cursor.emit_unfaulted(Point::event(name), &frame, context);
            }
        }
        (self.generation.cursor.pending, self.generation.open) = (planned, open);
    }
}
