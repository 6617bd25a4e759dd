//! When a turn may begin.

use boundary::timing::WATCHER_TIMEOUT;
use scenarios::history::Wait;

use crate::context::Context;
use crate::task::{Task, Wake, WakeReason};

/// A turn takes seconds to begin in production, so here it waits until the application watches it.
#[derive(Default)]
pub(crate) struct TurnHold {
    held: bool,
    /// Counts the holds, so that the timer of one cannot release the next.
    round: u32,
    /// The targets of the reads during this hold.
    reads: Vec<String>,
}

impl TurnHold {
    pub fn is_held(&self) -> bool {
        self.held
    }

    /// Holds the turn until it is watched, however long that takes.
    pub fn hold(&mut self) {
        self.held = true;
        self.round += 1;
        self.reads.clear();
    }

    /// Holds the turn of the session or response `id` until it is watched, or [`WATCHER_TIMEOUT`] has passed.
    pub fn hold_with_timeout(&mut self, id: &str, context: &mut Context<'_>) {
        self.hold();
        context.start(Task::After(
            WATCHER_TIMEOUT,
            Wake::new(id, WakeReason::HoldExpired { round: self.round }),
        ));
        // An application that takes webhooks is watching as soon as it is idle.
        if context.sends_webhooks {
            context.start(Task::WhenQuiet(self.watched(id)));
        }
    }

    /// The wake-up that releases this hold, and no later one.
    pub fn watched(&self, id: &str) -> Wake {
        Wake::new(id, WakeReason::Watched { round: self.round })
    }

    pub fn release(&mut self) {
        self.held = false;
    }

    /// The same read for the second time is polling, which is a way to watch.
    pub fn note_read(&mut self, target: &str) {
        if self.reads.iter().any(|earlier| earlier == target) {
            self.release();
        } else if self.held {
            self.reads.push(target.to_owned());
        }
    }

    /// Releases the turn if `reason` is about this hold.
    pub fn wake(&mut self, reason: &WakeReason, context: &mut Context<'_>) {
        if self.held && *reason == (WakeReason::HoldExpired { round: self.round }) {
            context.recorder.gave_up(Wait::Watcher);
            self.release();
        } else if *reason == (WakeReason::Watched { round: self.round }) {
            self.release();
        }
    }
}
