//! A turn's pending events, and how far the engine has got with the first of them.

use std::collections::VecDeque;

use boundary::{DueFault, Frame};
use scenarios::fault::{Keeps, StreamFault};
use scenarios::history::Seq;
use scenarios::point::{Point, Trait};

use crate::context::Context;

pub(crate) struct EventCursor<E> {
    /// The session or response, for wake-ups.
    pub id: String,
    /// The streams that get its events, as long as they are open.
    pub streams: Vec<Seq>,
    /// The turn is a side request, at which no fault strikes.
    pub side: bool,
    /// The events that are decided and have not happened yet.
    pub pending: VecDeque<E>,
    /// The turn waits for a wake-up.
    pub paused: bool,
    /// A fault's choice of what survives the connection that it ends.
    pub keeps: Option<Keeps>,
    /// The point of the first pending event, once its faults have been applied.
    pub(super) reached: Option<Point>,
    /// The faults that act on that event's frame.
    pub(super) frame_faults: Vec<(StreamFault, DueFault)>,
    /// The faults that end the streams once the application has reacted to what it was sent.
    pub(super) deferred: Vec<DueFault>,
}

impl<E> EventCursor<E> {
    pub fn new(id: String, side: bool) -> Self {
        Self {
            id,
            streams: Vec::new(),
            side,
            pending: VecDeque::new(),
            paused: false,
            keeps: None,
            reached: None,
            frame_faults: Vec::new(),
            deferred: Vec::new(),
        }
    }

    /// Drops the pending events that `survives` does not pick, as when a turn ends early.
    pub fn retain(&mut self, survives: impl Fn(&E) -> bool) {
        if !self.pending.front().is_some_and(&survives) {
            self.reached = None;
        }
        self.pending.retain(survives);
    }

    /// Frees what a turn that has ended no longer needs.
    pub fn finish(&mut self) {
        (self.pending, self.frame_faults, self.deferred) = Default::default();
    }

    /// Sends an event that is no fault point, such as one that a fault causes.
    pub fn emit_unfaulted(&self, point: Point, frame: &Frame, context: &mut Context<'_>) {
        context.emit(point.with(Trait::Replayed, true), frame, &self.streams, self.side);
    }
}
