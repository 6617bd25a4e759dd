//! Whether an open stream is still being watched.
//!
//! Where a turn pauses, an application may stop reading, send its input and open a new stream. In
//! production it is back before the model has spoken. So a stream that has been through a pause
//! gets one event, and the turn goes on when that has been read or a new stream opens.

use std::time::Duration;

use bytes::Bytes;
use scenarios::history::Seq;

use super::session::Session;
use crate::http_message::Exchange;
use crate::stage::{Frame, Output, Stage};

/// Node reads from its socket whether or not the application listens, so it gets time to leave.
const READ_AHEAD_LINGER: Duration = Duration::from_millis(200);

#[derive(Default)]
pub(super) enum Audience {
    /// The newest stream was opened for what comes next.
    #[default]
    Attentive,
    /// The turn has paused since then.
    MayHaveLeft,
    /// The next event shows whether anyone reads on.
    Testing { linger: Duration },
    /// This event has been sent, and nobody is known to have read it.
    Tested(Bytes),
}

impl Session {
    /// Decides, once input has been saved, whether its events may begin.
    pub(super) fn look_for_audience(&mut self, exchange: &Exchange, stage: &Stage) {
        let open = stage.any_open(&self.streams);
        if exchange.hurried || (open && matches!(self.audience, Audience::Attentive)) {
            self.curtain.raise();
        } else if open && self.curtain.is_down() && matches!(self.audience, Audience::MayHaveLeft) {
            let client = exchange.request.header("user-agent").unwrap_or_default();
            let reads_ahead = client.contains("/JS") || client.starts_with("node");
            self.audience = Audience::Testing { linger: READ_AHEAD_LINGER * u32::from(reads_ahead) };
        }
    }

    pub(super) fn may_play(&self) -> bool {
        !self.curtain.is_down() || matches!(self.audience, Audience::Testing { .. })
    }

    pub(super) fn before_event(&self, stage: &mut Stage) {
        if let Audience::Testing { linger } = self.audience {
            stage.outbox.push(Output::IfRead(self.streams.clone(), linger, self.curtain.cue(&self.id)));
        }
    }

    pub(super) fn after_event(&mut self, frame: &Frame, pauses: bool, stage: &Stage) {
        match self.audience {
            Audience::Testing { .. } if stage.any_open(&self.streams) => {
                self.audience = Audience::Tested(frame.bytes());
            }
            // A fault took the stream, and then the turn runs on.
            Audience::Testing { .. } => {
                self.audience = Audience::MayHaveLeft;
                self.curtain.raise();
            }
            Audience::Attentive if !pauses => {}
            _ => self.audience = Audience::MayHaveLeft,
        }
    }

    /// A new stream opens. It is no replay to give it the one event that was sent ahead of time.
    pub(super) fn welcome(&mut self, stream: Seq, stage: &mut Stage) {
        if let Audience::Tested(frame) = std::mem::take(&mut self.audience) {
            stage.send(&[stream], &frame);
        }
        self.curtain.raise();
    }
}
