//! The sessions and the compute that an application has left running.

use scenarios::history::{Baseline, Change, Entry, Happening, Seq};

/// A session or an executor, by the entry at which it began and the session's id.
pub(crate) type Standing<'a> = Vec<(Seq, &'a str)>;

#[derive(Default)]
pub(crate) struct Leftovers<'a> {
    pub sessions: Standing<'a>,
    pub executors: Standing<'a>,
    pub had_sessions: bool,
    pub had_executors: bool,
}

impl<'a> Leftovers<'a> {
    /// What stands at the end of `entries`, or when the application had been stopped.
    pub fn after(entries: &'a [Entry]) -> Self {
        let (mut left, mut connections) = (Self::default(), Vec::new());
        for Entry { seq, what, .. } in entries.iter().take_while(|entry| entry.what != Happening::Stopped) {
            match what {
                Happening::Conversation { id, change: Change::Created, request }
                    if is_known(entries, id, *request) =>
                {
                    left.had_sessions = true;
                    left.sessions.push((*seq, id));
                }
                Happening::Conversation { id, .. } => left.sessions.retain(|(_, standing)| standing != id),
                Happening::Executor { conversation, connection, running: true } => {
                    left.had_executors = true;
                    connections.push((connection, (*seq, conversation.as_str())));
                }
                Happening::Executor { connection, .. } => connections.retain(|(open, _)| *open != connection),
                _ => {}
            }
        }
        left.executors = connections.into_iter().map(|(_, executor)| executor).collect();
        left
    }

    /// Less what the application leaves on a good day too.
    pub fn unusual(mut self, baseline: &Baseline) -> Self {
        self.sessions.retain(|_| baseline.deletes_sessions);
        self.executors.retain(|_| baseline.stops_compute);
        self
    }
}

/// Nobody can delete a session whose id never reached them.
fn is_known(entries: &[Entry], id: &str, creation: Option<Seq>) -> bool {
    entries.iter().any(|entry| match &entry.what {
        Happening::Reply(reply) => {
            Some(reply.request) == creation && reply.acknowledges() && reply.body.contains(id)
        }
        Happening::Request(request) => request.target.contains(id) || request.body.contains(id),
        _ => false,
    })
}

/// Whether something still stands that the application removed in its baseline.
pub fn leaves_behind(entries: &[Entry], baseline: &Baseline) -> bool {
    let left = Leftovers::after(entries).unusual(baseline);
    !(left.sessions.is_empty() && left.executors.is_empty())
}
