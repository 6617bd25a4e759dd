//! Whether the application is watching a session, so that its model may go on.
//!
//! The events that show an input as taken are sent at once. The rest waits until an application with a new
//! stream is idle, so that it finds in the log only what it would in production, and depends on that stream.
//! A stream that has been through an idle event may have been left since, so it has to be read first.

use std::time::Duration;

use boundary::timing::READ_AHEAD_GRACE;
use boundary::{Exchange, Frame};
use scenarios::history::Seq;
use serde_json::json;

use crate::context::Context;
use crate::task::Task;
use crate::turn::TurnHold;

#[derive(Default)]
pub(super) struct Watching {
    pub hold: TurnHold,
    /// The application's own streams. A worker's says nothing about whether it watches.
    streams: Vec<Seq>,
    /// The newest of them has been through no idle event.
    pub is_fresh: bool,
    /// The `hurry` fault: the next hold is left out.
    is_hurried: bool,
    /// The latest input's reply was lost. A real turn would outlast the SDK's pause before it sends that again.
    awaits_retry: bool,
    /// How long a stream must stay open after it was read.
    grace: Duration,
}

pub(super) fn ping() -> Frame {
    Frame::json(Some("ping"), &json!({"type": "ping"}))
}

impl Watching {
    pub fn has_stream(&self, context: &Context<'_>) -> bool {
        context.replies.any_open(&self.streams)
    }

    pub fn stream_opened(&mut self, stream: Seq, session: &str, context: &mut Context<'_>) {
        self.streams.retain(|stream| context.replies.is_open(*stream));
        self.streams.push(stream);
        (self.is_fresh, self.awaits_retry) = (true, false);
        if self.hold.is_held() {
            self.release_when_waiting(session, context);
        }
    }

    pub fn note_input(&mut self, exchange: &Exchange, context: &mut Context<'_>) {
        let client = exchange.request.header("user-agent").unwrap_or_default();
        let reads_ahead = client.contains("/JS") || client.starts_with("node");
        self.grace = if reads_ahead { READ_AHEAD_GRACE } else { Duration::ZERO };
        self.is_hurried = context.take_hurry();
        self.awaits_retry |= exchange.reply_lost;
    }

    /// Called once a request that the application has had an answer to has been applied.
    pub fn after_request(&mut self, session: &str, context: &mut Context<'_>) {
        if std::mem::take(&mut self.awaits_retry) && self.hold.is_held() && self.has_stream(context) {
            self.release_when_waiting(session, context);
            context.replies.send(&self.streams, &ping());
        }
    }

    /// Holds the turn. An event has just been sent.
    pub fn await_watcher(&mut self, session: &str, context: &mut Context<'_>) {
        if std::mem::take(&mut self.is_hurried) {
            return;
        }
        self.hold.hold_with_timeout(session, context);
        // A webhook's handler must find the turn running, so then the hold lasts until that is done.
        if !self.awaits_retry && !context.sends_webhooks && self.has_stream(context) {
            self.release_when_waiting(session, context);
        }
    }

    fn release_when_waiting(&self, session: &str, context: &mut Context<'_>) {
        match self.is_fresh {
            true => context.start(Task::WhenQuiet(self.hold.watched(session))),
            false => {
                context.start(Task::WhenRead(self.streams.clone(), self.grace, self.hold.watched(session)))
            }
        }
    }
}
