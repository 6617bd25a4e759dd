//! The sessions and the compute that an application has left running.

use scenarios::history::{Baseline, Change, Entry, EntryKind, Outcome, Seq};

/// A session or an executor, by the entry at which it began and the session's id.
pub(crate) type LiveResources<'a> = Vec<(Seq, &'a str)>;

#[derive(Default)]
pub(crate) struct Leftovers<'a> {
    pub sessions: LiveResources<'a>,
    pub executors: LiveResources<'a>,
    pub had_sessions: bool,
    pub had_executors: bool,
}

impl<'a> Leftovers<'a> {
    /// What is still running at the end of `entries`, or when the application had been stopped.
    pub fn after(entries: &'a [Entry]) -> Self {
        let (mut left, mut connections) = (Self::default(), Vec::new());
        let (mut has_settled, mut is_following_up) = (false, false);
        for Entry { seq, what, .. } in entries.iter().take_while(|entry| entry.what != EntryKind::Stopped) {
            match what {
                EntryKind::Settled => has_settled = true,
                EntryKind::Ask(_) => is_following_up = has_settled,
                // What the built-in follow-up starts is no part of the run.
                EntryKind::Conversation { change: Change::Created, .. }
                | EntryKind::Executor { running: true, .. }
                    if is_following_up => {}
                // Nobody can delete a session whose id never reached them.
                EntryKind::Conversation { id, change: Change::Created, request }
                    if knowledge_of(entries, id, *request) == Knowledge::Certain =>
                {
                    left.had_sessions = true;
                    left.sessions.push((*seq, id));
                }
                EntryKind::Conversation { id, .. } => left.sessions.retain(|(_, live)| live != id),
                EntryKind::Executor { conversation, connection, running: true } => {
                    left.had_executors = true;
                    connections.push((connection, (*seq, conversation.as_str())));
                }
                EntryKind::Executor { connection, .. } => connections.retain(|(open, _)| *open != connection),
                _ => {}
            }
        }
        left.executors = connections.into_iter().map(|(_, executor)| executor).collect();
        left
    }

    /// Without what the application leaves in its baseline too.
    pub fn unusual(mut self, baseline: &Baseline) -> Self {
        self.sessions.retain(|_| baseline.deletes_sessions);
        self.executors.retain(|_| baseline.stops_compute);
        self
    }
}

/// Whether the id of a session has reached the application. Neither end is blamed on a `Possible`.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Knowledge {
    Impossible,
    /// It was in a header or on a stream, which the application may not have read.
    Possible,
    Certain,
}

pub(crate) fn knowledge_of(entries: &[Entry], id: &str, creation: Option<Seq>) -> Knowledge {
    let shown_by = |entry: &Entry| match &entry.what {
        EntryKind::Request(request) if request.names(id) => Knowledge::Certain,
        EntryKind::Reply(reply) if Some(reply.request) == creation && reply.outcome == Outcome::Accepted => {
            if reply.conversations.iter().any(|told| told == id) {
                Knowledge::Certain
            } else {
                Knowledge::Possible
            }
        }
        _ => Knowledge::Impossible,
    };
    entries.iter().map(shown_by).max().unwrap_or(Knowledge::Impossible)
}

/// Whether something is still running that the application removed in its baseline.
pub fn leaves_behind(entries: &[Entry], baseline: &Baseline) -> bool {
    let left = Leftovers::after(entries).unusual(baseline);
    !(left.sessions.is_empty() && left.executors.is_empty())
}
