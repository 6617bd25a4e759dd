//! Writes a run's history, within its limits.

use std::time::Duration;

use scenarios::history::{Entry, EntryKind, Notice, Payload, Seq, Wait};
use scenarios::limits::{HISTORY_ENTRIES, HISTORY_TEXT};
use scenarios::secrets::Secrets;

use crate::open_calls::OpenCalls;

#[derive(Default)]
pub struct Recorder {
    entries: Vec<Entry>,
    next_seq: Seq,
    text_bytes: usize,
    /// The limit that the history has reached. Its last entry says so, and it takes no more.
    overflow: Option<String>,
    /// Only faults and remarks are kept, and only until they have been shown.
    transient: bool,
    pub(crate) open_calls: OpenCalls,
    /// Time since the run began, as the caller last set it.
    pub now: Duration,
    /// What the log must not show.
    pub(crate) secrets: Option<Secrets>,
}

impl Recorder {
    /// For a mock that serves without end.
    pub fn keep_no_history(&mut self) {
        self.transient = true;
    }

    /// If not, endpoints can skip the work of describing what happens.
    pub fn keeps_history(&self) -> bool {
        !self.transient
    }

    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// The size of the bodies, events and output that have been recorded.
    pub fn text_bytes(&self) -> usize {
        self.text_bytes
    }

    pub fn take_entries(&mut self) -> Vec<Entry> {
        std::mem::take(&mut self.entries)
    }

    /// Why the history takes no more entries, if so.
    pub(crate) fn overflow(&self) -> Option<&str> {
        self.overflow.as_deref()
    }

    pub fn record(&mut self, what: EntryKind) -> Seq {
        let seq = self.next_seq;
        self.next_seq += 1;
        tracing::debug!(seq, what = %self.loggable(&what));
        let kept = match what {
            _ if self.keeps_history() => self.within_limits(what),
            EntryKind::Fault { .. } | EntryKind::Notice { .. } | EntryKind::Trouble { .. } => Some(what),
            _ => None,
        };
        kept.iter().for_each(|what| self.open_calls.note(what));
        self.entries.extend(kept.map(|what| Entry { seq, ms: self.now.as_millis() as u64, what }));
        seq
    }

    pub fn notice(&mut self, about: Notice, text: String) {
        self.record(EntryKind::Notice { about, text });
    }

    pub fn gave_up(&mut self, waiting_for: Wait) {
        self.record(EntryKind::GaveUp { waiting_for });
    }

    /// A copy of `bytes` for the history.
    pub fn payload(&self, bytes: &[u8]) -> Payload {
        if self.keeps_history() { Payload::new(bytes) } else { Payload::default() }
    }

    /// `what` itself, or the entry that reports a limit, and after that nothing.
    fn within_limits(&mut self, what: EntryKind) -> Option<EntryKind> {
        self.text_bytes += what.text_bytes();
        let limit = match self.overflow {
            Some(_) => return None,
            None if self.entries.len() + 1 == HISTORY_ENTRIES => format!("{HISTORY_ENTRIES} entries"),
            None if self.text_bytes > HISTORY_TEXT.bytes() => format!("{HISTORY_TEXT} of bodies and output"),
            None => return Some(what),
        };
        let text = format!("the run's history has reached faultdrill's limit of {limit}");
        self.overflow = Some(text.clone());
        Some(EntryKind::Trouble { text })
    }

    fn loggable(&self, what: &EntryKind) -> String {
        match (&self.secrets, what) {
            // Its data may hold part of a secret, which can be masked only once the rest is known.
            (Some(secrets), EntryKind::Event { point, streams, .. }) => {
                secrets.mask(&format!("Event {point} on {streams:?}"))
            }
            (secrets, _) => secrets.clone().unwrap_or_default().mask(&format!("{what:?}")),
        }
    }
}
