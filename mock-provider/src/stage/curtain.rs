//! When a turn begins.

use std::time::Duration;

use super::{Output, Stage, Wake};

/// A turn takes seconds to begin in production, so here it waits for someone to watch it.
#[derive(Default)]
pub(crate) struct Curtain {
    down: bool,
    round: u32,
    /// The reads since it came down.
    polls: Vec<String>,
}

impl Curtain {
    pub const PATIENCE: Duration = Duration::from_secs(2);

    pub fn is_down(&self) -> bool {
        self.down
    }

    /// Holds the turn until it is watched, for as long as that takes.
    pub fn lower(&mut self) {
        self.down = true;
        self.round += 1;
        self.polls.clear();
    }

    /// Holds the turn until it is watched, or two seconds have passed.
    pub fn lower_briefly(&mut self, id: &str, stage: &mut Stage) {
        self.lower();
        stage.outbox.push(Output::After(Self::PATIENCE, self.cue(id)));
        // An application that takes webhooks is always watching, once it has got to its waiting.
        stage.outbox.extend(stage.sends_webhooks.then(|| Output::WhenQuiet(self.cue(id))));
    }

    /// The signal that raises it, unless it has been lowered again by then.
    pub fn cue(&self, id: &str) -> Wake {
        Wake::Begin { id: id.to_owned(), round: self.round }
    }

    pub fn raise(&mut self) {
        self.down = false;
    }

    /// One read is a look; the same read again is polling, which is a way to watch.
    pub fn polled(&mut self, target: &str) {
        if self.polls.iter().any(|earlier| earlier == target) {
            self.raise();
        } else if self.down {
            self.polls.push(target.to_owned());
        }
    }

    pub fn time_is_up(&mut self, round: u32) {
        self.down &= round != self.round;
    }
}
