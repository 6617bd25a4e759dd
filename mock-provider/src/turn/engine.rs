//! The one loop of every protocol's turns: reach an event's point, apply its faults, commit it, emit it.

use boundary::{DueFault, Ending, Frame};
use scenarios::fault::{ModelFault, Performer, StreamFault, TurnFault};
use scenarios::history::Seq;
use scenarios::point::{Point, Trait};

use super::cursor::EventCursor;
use crate::context::Context;
use crate::task::{Task, Wake, WakeReason};

/// What a protocol supplies to the engine.
pub(crate) trait Turn {
    type Event;

    fn cursor(&self) -> &EventCursor<Self::Event>;

    fn cursor_mut(&mut self) -> &mut EventCursor<Self::Event>;

    /// Asked before each step. False while the turn waits for anything but the end of a pause.
    fn is_ready(&mut self, context: &mut Context<'_>) -> bool;

    /// Called when no event is pending. False if there is nothing to do until the application acts.
    fn plan(&mut self, context: &mut Context<'_>) -> bool;

    /// The event's name on the wire. One without a name is only committed, and is no fault point.
    fn name(&self, event: &Self::Event) -> Option<&'static str>;

    /// Adds the event's roles and traits to its point.
    fn label(&self, point: Point, event: &Self::Event, context: &Context<'_>) -> Point;

    /// Makes the event happen. Returns its frame, if it has a `name`.
    fn commit(
        &mut self,
        event: &Self::Event,
        name: Option<&'static str>,
        context: &mut Context<'_>,
    ) -> Option<Frame>;

    /// Performs a fault just before the first pending event. Match with no wildcard arm, and fire
    /// `due` only where it is performed.
    fn apply_fault(&mut self, fault: TurnFault, due: &DueFault, context: &mut Context<'_>);

    /// The streams that get `event`, if only some of them do.
    fn receivers(&self, _event: &Self::Event) -> Option<&[Seq]> {
        None
    }

    /// For a protocol whose events show that the model has been changed by this fault.
    fn after_model_fault(&mut self, _fault: ModelFault, _context: &mut Context<'_>) {}

    fn after_emit(&mut self, _event: &Self::Event, _frame: &Frame, _context: &mut Context<'_>) {}

    /// Whether a call's arguments are complete before the first pending event, in a stream that the
    /// application has to answer with a new request.
    fn has_sent_whole_call(&self) -> bool {
        false
    }

    /// The protocol's own harmless event. Without one, the transport's is sent.
    fn keepalive(&mut self) -> Option<Frame> {
        None
    }
}

/// Continues until the turn ends or has to wait.
pub(crate) fn run(turn: &mut impl Turn, context: &mut Context<'_>) {
    while !turn.cursor().paused && turn.is_ready(context) {
        let deferred = std::mem::take(&mut turn.cursor_mut().deferred);
        if !deferred.is_empty() {
            apply_faults(turn, deferred, context);
            continue;
        }
        let Some(event) = turn.cursor().pending.front() else {
            if turn.plan(context) {
                continue;
            }
            return;
        };
        match turn.name(event) {
            Some(name) if turn.cursor().reached.is_none() && context.needs_points() => {
                let point = turn.label(Point::event(name), event, context);
                reach(turn, point, context);
            }
            Some(name) => commit_and_emit(turn, name, context),
            None => {
                let event = turn.cursor_mut().pending.pop_front();
                event.and_then(|event| turn.commit(&event, None, context));
            }
        }
    }
}

/// Applies the faults that are due before the first pending event. They may replace that event.
fn reach(turn: &mut impl Turn, point: Point, context: &mut Context<'_>) {
    let cursor = turn.cursor_mut();
    let point = point
        .with(Trait::Heard, context.replies.any_open(&cursor.streams))
        .with(Trait::Socket, context.replies.any_socket(&cursor.streams));
    let faults = if cursor.side { Vec::new() } else { context.injector.due_at(&point) };
    cursor.reached = Some(point);
    let breaks_off = |due: &DueFault| {
        matches!(
            due.performer(),
            Performer::Stream(StreamFault::Reset | StreamFault::End | StreamFault::Tear)
                | Performer::Turn(TurnFault::TalkOver)
        )
    };
    if faults.is_empty() || !faults.iter().all(breaks_off) || !turn.has_sent_whole_call() {
        return apply_faults(turn, faults, context);
    }
    // In production the application has the time to run the call. Here that would be a race, so the stream
    // goes silent now, and ends once the application is idle.
    let cursor = turn.cursor_mut();
    fire_if_open(&faults[0], cursor, context);
    (cursor.deferred, cursor.paused) = (faults, true);
    context.start(Task::WhenQuiet(Wake::new(&cursor.id, WakeReason::Resume)));
}

fn apply_faults(turn: &mut impl Turn, faults: Vec<DueFault>, context: &mut Context<'_>) {
    let cursor = turn.cursor_mut();
    // Streams end first, so that they get none of the events that the other faults cause.
    for due in &faults {
        if let Performer::Stream(fault) = due.performer() {
            apply_stream_fault(fault, due, cursor, context);
        }
    }
    let mut for_harness = Vec::new();
    for due in faults {
        match due.performer() {
            Performer::Turn(fault) => turn.apply_fault(fault, &due, context),
            Performer::Model(fault) => {
                context.model.apply_fault(fault, &due, context.recorder);
                turn.after_model_fault(fault, context);
            }
            Performer::Forget => context.forget(&due),
            Performer::Harness(_) => {
                due.fire_if_kill(context.recorder);
                for_harness.push(due);
            }
            // The first are done, and the others are never due at an event.
            Performer::Stream(_)
            | Performer::FaultLayer(_)
            | Performer::Protocol(_)
            | Performer::Socket(_) => {}
        }
    }
    if !for_harness.is_empty() {
        let cursor = turn.cursor_mut();
        cursor.keeps = for_harness.iter().rev().find_map(|due| due.fault().keeps).or(cursor.keeps);
        cursor.paused = true;
        context.start(Task::Perform(for_harness, Wake::new(&cursor.id, WakeReason::Resume)));
    }
}

fn apply_stream_fault<E>(
    fault: StreamFault,
    due: &DueFault,
    cursor: &mut EventCursor<E>,
    context: &mut Context<'_>,
) {
    let ending = match fault {
        StreamFault::Reset => Ending::Reset,
        StreamFault::End => due.fault().close_code().map_or(Ending::Clean, |code| Ending::Closed(code, "")),
        StreamFault::Stall if due.fault().pings => Ending::Pings,
        StreamFault::Stall => Ending::Stall,
        StreamFault::Tear | StreamFault::Repeat | StreamFault::Keepalive => {
            return cursor.frame_faults.push((fault, due.clone()));
        }
    };
    if fire_if_open(due, cursor, context) {
        context.replies.break_streams(&cursor.streams, ending);
    }
}

/// An earlier fault may have ended the streams, and then this one has nothing to act on.
fn fire_if_open<E>(due: &DueFault, cursor: &mut EventCursor<E>, context: &mut Context<'_>) -> bool {
    let is_open = context.replies.any_open(&cursor.streams);
    if is_open {
        context.fire(due);
        cursor.keeps = due.fault().keeps.or(cursor.keeps);
    }
    is_open
}

fn commit_and_emit(turn: &mut impl Turn, name: &'static str, context: &mut Context<'_>) {
    let cursor = turn.cursor_mut();
    let Some(event) = cursor.pending.pop_front() else { return };
    let (point, faults) =
        (cursor.reached.take().unwrap_or_default(), std::mem::take(&mut cursor.frame_faults));
    let mut performs = |wanted: StreamFault| {
        let due = faults.iter().find(|(fault, _)| *fault == wanted);
        due.is_some_and(|(_, due)| fire_if_open(due, cursor, context))
    };
    let (keepalive, tears) = (performs(StreamFault::Keepalive), performs(StreamFault::Tear));
    let repeats = !tears && performs(StreamFault::Repeat);
    // It comes first, since a protocol may number it.
    if keepalive {
        match turn.keepalive() {
            Some(frame) => context.replies.send(&turn.cursor().streams, &frame),
            None => context.replies.send_keepalive(&turn.cursor().streams),
        }
    }
    let Some(frame) = turn.commit(&event, Some(name), context) else { return };
    let EventCursor { streams, side, .. } = turn.cursor();
    let streams = turn.receivers(&event).unwrap_or(streams);
    if tears {
        context.replies.send_torn(streams, &frame);
        context.replies.break_streams(streams, Ending::Torn);
    }
    context.emit(point, &frame, streams, *side);
    if repeats {
        context.replies.send(streams, &frame);
    }
    turn.after_emit(&event, &frame, context);
}
