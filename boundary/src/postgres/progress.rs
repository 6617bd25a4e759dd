//! What a database needs to know of the run so far. It reads each entry of the history once.

use std::collections::HashSet;
use std::time::Duration;

use scenarios::fault::Kind;
use scenarios::history::EntryKind;

use crate::state::State;

const REFUSAL_RECORD_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Progress {
    entries_read: usize,
    /// The tables whose reading has been recorded since the last attempt, call, result or fault.
    read: HashSet<String>,
    /// The `refuse` faults that have struck this database, by index.
    refusals: HashSet<usize>,
    last_refused_connection: Option<Duration>,
}

impl Progress {
    pub fn catch_up(&mut self, service: &str, state: &State) {
        let entries = state.recorder.entries();
        for entry in entries.get(self.entries_read..).unwrap_or_default() {
            match &entry.what {
                EntryKind::Call(_) | EntryKind::ToolResult(_) => {}
                EntryKind::Fault { index, kind, point } => {
                    if *kind == Kind::Refuse && point.service.as_deref() == Some(service) {
                        self.refusals.insert(*index);
                    }
                }
                what if what.is_new_attempt() => {}
                _ => continue,
            }
            self.read.clear();
        }
        self.entries_read = entries.len();
    }

    /// If this read of `table` is to be recorded, whether a tool may be making it.
    pub fn first_read(&mut self, table: &str, state: &State) -> Option<bool> {
        let is_first = !state.injector.is_starting() && !self.read.contains(table);
        is_first.then(|| self.read.insert(table.to_owned()) && state.recorder.open_calls.any())
    }

    /// A server that cannot start proves nothing, so the outage pauses while one does.
    pub fn is_down(&self, state: &State) -> bool {
        !state.injector.is_starting() && self.refusals.iter().any(|index| state.injector.lasts(*index))
    }

    /// Whether the history gets this refused connection. A pool tries many at once.
    pub fn records_refusal(&mut self, state: &State) -> bool {
        let now = state.recorder.now;
        let is_due = self.last_refused_connection.is_none_or(|last| now >= last + REFUSAL_RECORD_INTERVAL);
        self.last_refused_connection = if is_due { Some(now) } else { self.last_refused_connection };
        is_due
    }
}
