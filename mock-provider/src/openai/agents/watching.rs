//! Whether the application is watching a session, so that its turn may go on.
//!
//! Where a turn pauses, an application may stop reading, send its input and open a new stream. In
//! production it is back before the model has spoken. So a stream that has been through a pause
//! gets one event, and the turn goes on when that has been read or a new stream opens.

use std::time::Duration;

use boundary::timing::READ_AHEAD_GRACE;
use boundary::{Frame, HttpRequest};
use scenarios::history::Seq;

use crate::context::Context;
use crate::task::Task;
use crate::turn::TurnHold;

#[derive(Default)]
pub(super) struct Watching {
    pub hold: TurnHold,
    reader: Reader,
    /// A subagent's terminal event has been streamed, and the application may take it for the root's.
    pub saw_subagent_end: bool,
}

#[derive(Default)]
enum Reader {
    /// The newest stream was opened for what comes next.
    #[default]
    Reading,
    /// The turn has paused since then.
    MayHaveLeft,
    /// The next event shows whether anyone reads on. The stream must stay open for `grace` after it.
    Probing { grace: Duration },
    /// This event has been sent, and nobody is known to have read it.
    Probed(Frame),
}

impl Watching {
    pub fn may_continue(&self) -> bool {
        !self.hold.is_held() || matches!(self.reader, Reader::Probing { .. })
    }

    /// The input of `request` has been saved while a stream is open.
    pub fn after_input(&mut self, request: &HttpRequest) {
        match self.reader {
            Reader::Reading => self.hold.release(),
            Reader::MayHaveLeft if self.hold.is_held() => {
                let client = request.header("user-agent").unwrap_or_default();
                let reads_ahead = client.contains("/JS") || client.starts_with("node");
                self.reader =
                    Reader::Probing { grace: if reads_ahead { READ_AHEAD_GRACE } else { Duration::ZERO } };
            }
            Reader::MayHaveLeft | Reader::Probing { .. } | Reader::Probed(_) => {}
        }
    }

    pub fn before_event(&self, session_id: &str, streams: &[Seq], context: &mut Context<'_>) {
        if let Reader::Probing { grace } = self.reader {
            context.start(Task::WhenRead(streams.to_vec(), grace, self.hold.watched(session_id)));
        }
    }

    /// `pauses` is set if the turn waits for the application after this event.
    pub fn after_event(&mut self, frame: &Frame, pauses: bool, has_stream: bool) {
        match self.reader {
            Reader::Probing { .. } if has_stream => self.reader = Reader::Probed(frame.clone()),
            // A fault ended the stream, and then the turn goes on.
            Reader::Probing { .. } => {
                self.reader = Reader::MayHaveLeft;
                self.hold.release();
            }
            Reader::Reading if !pauses => {}
            Reader::Reading | Reader::MayHaveLeft | Reader::Probed(_) => self.reader = Reader::MayHaveLeft,
        }
    }

    /// A new stream gets the one event that was sent early, which is no replay.
    pub fn stream_opened(&mut self, stream: Seq, context: &mut Context<'_>) {
        if let Reader::Probed(frame) = std::mem::take(&mut self.reader) {
            context.replies.send(&[stream], &frame);
        }
        self.hold.release();
    }
}
