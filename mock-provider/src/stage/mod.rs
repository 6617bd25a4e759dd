//! What all protocols share: the history, the injector, the model and the open streams.
//!
//! A protocol labels each event and calls [`Stage::reach`] before it and [`Stage::emit`] to send
//! it. Whatever needs a socket, a clock or the harness leaves through the outbox.

mod curtain;
pub(crate) mod hosted;
mod mcp;
mod output;
mod playhead;
mod streams;
mod webhooks;

use std::collections::BTreeSet;
use std::time::Duration;

use scenarios::fault::{Fault, Kind};
use scenarios::history::{Entry, EntryKind, Notice, Payload, Seq};
use scenarios::limits::{HISTORY_ENTRIES, HISTORY_TEXT};
use scenarios::point::Point;
use scenarios::script::Script;
use scenarios::secrets::Secrets;

use crate::ids::Ids;
use crate::injector::Injector;
use crate::model::Model;
pub(crate) use curtain::Curtain;
use hosted::Sessions;
pub use output::{Ending, Output, Wake};
pub(crate) use playhead::{Playhead, Venue};
pub(crate) use streams::Frame;
pub(crate) use webhooks::Parcel;

pub(crate) struct Stage {
    pub model: Model,
    pub ids: Ids,
    pub sessions: Sessions,
    pub entries: Vec<Entry>,
    /// Without it, `entries` holds only faults and remarks, and only until they have been seen.
    pub keeps_history: bool,
    next_seq: Seq,
    history_bytes: usize,
    /// The limit that the history has reached. Its last entry says so, and it takes no more.
    pub overflow: Option<String>,
    /// Roughly the bytes that writes have added to the state since it last aged.
    pub weight: usize,
    pub outbox: Vec<Output>,
    /// Time since the run began, as the caller last told it.
    pub now: Duration,
    began: u64,
    injector: Injector,
    /// Faults that were aimed at a request and strike at the next event.
    waiting: Vec<(usize, Fault)>,
    open_streams: BTreeSet<Seq>,
    /// A kill needs something to kill.
    pub app_running: bool,
    pub sends_webhooks: bool,
    /// No fault strikes, and no point counts, while the user's request is still being led up to.
    pub rehearsing: bool,
    /// What the log must not show.
    pub secrets: Option<Secrets>,
}

impl Stage {
    pub fn new(script: Script, faults: Vec<Fault>, seed: u64, unix_time: u64) -> Self {
        Self {
            model: Model::new(script),
            ids: Ids::new(seed),
            sessions: Sessions::default(),
            entries: Vec::new(),
            keeps_history: true,
            next_seq: 0,
            history_bytes: 0,
            overflow: None,
            weight: 0,
            outbox: Vec::new(),
            now: Duration::ZERO,
            began: unix_time,
            injector: Injector::new(faults),
            waiting: Vec::new(),
            open_streams: BTreeSet::new(),
            app_running: false,
            sends_webhooks: false,
            rehearsing: false,
            secrets: None,
        }
    }

    pub fn unix_time(&self) -> u64 {
        self.began + self.now.as_secs()
    }

    pub fn record(&mut self, mut what: EntryKind) -> Seq {
        if self.keeps_history || matches!(what, EntryKind::Fault { .. }) {
            scenarios::history::derive_facts(&mut what, &self.entries);
        }
        let seq = self.next_seq;
        self.next_seq += 1;
        tracing::debug!(seq, what = %self.loggable(&what));
        let kept = match what {
            _ if self.keeps_history => self.within_limits(what),
            EntryKind::Fault { .. } | EntryKind::Notice { .. } | EntryKind::Trouble { .. } => Some(what),
            _ => None,
        };
        self.entries.extend(kept.map(|what| Entry { seq, ms: self.now.as_millis() as u64, what }));
        seq
    }

    /// What the history takes for `what`: itself, word of a limit, and after that nothing.
    fn within_limits(&mut self, what: EntryKind) -> Option<EntryKind> {
        self.history_bytes += what.text_bytes();
        let limit = match self.overflow {
            Some(_) => return None,
            None if self.entries.len() + 1 == HISTORY_ENTRIES => format!("{HISTORY_ENTRIES} entries"),
            None if self.history_bytes > HISTORY_TEXT.bytes() => {
                format!("{HISTORY_TEXT} of bodies and output")
            }
            None => return Some(what),
        };
        let text = format!("the run's history has reached faultdrill's limit of {limit}");
        self.overflow = Some(text.clone());
        Some(EntryKind::Trouble { text })
    }

    /// Whether anything depends on what the points are. If not, they need no labels.
    pub fn heeds_points(&self) -> bool {
        self.keeps_history || !self.injector.is_empty()
    }

    /// A copy of `bytes` for the history.
    pub fn payload(&self, bytes: &[u8]) -> Payload {
        if self.keeps_history { Payload::new(bytes) } else { Payload::default() }
    }

    fn loggable(&self, what: &EntryKind) -> String {
        match (&self.secrets, what) {
            // Its data may hold a piece of a secret, which can be masked only once the rest is known.
            (Some(secrets), EntryKind::Event { point, streams, .. }) => {
                secrets.mask(&format!("Event {point} on {streams:?}"))
            }
            (secrets, _) => secrets.clone().unwrap_or_default().mask(&format!("{what:?}")),
        }
    }

    pub fn notice(&mut self, about: Notice, text: String) {
        self.record(EntryKind::Notice { about, text });
    }

    pub fn heal(&mut self) {
        self.injector = Injector::default();
        self.waiting.clear();
        self.record(EntryKind::Healed);
    }

    /// Decides and records which faults strike at `point`. The model takes its own at once.
    pub fn strike(&mut self, point: &Point) -> Vec<Fault> {
        if self.rehearsing || self.injector.is_empty() {
            return Vec::new();
        }
        let point = &point.clone().prefixes(&["agent.session.", "agent.session.input."]);
        let (due, waiting) = std::mem::take(&mut self.waiting)
            .into_iter()
            .partition::<Vec<_>, _>(|(_, fault)| fault.kind.obstacle(point).is_none());
        let (later, now) = self
            .injector
            .at(point)
            .into_iter()
            .partition::<Vec<_>, _>(|(_, fault)| fault.waits_for_event(point));
        self.waiting = waiting;
        self.waiting.extend(later);
        let mut striking = Vec::new();
        for (index, fault) in due.into_iter().chain(now) {
            if fault.kind == Kind::KillApp && !self.app_running {
                continue;
            }
            self.record(EntryKind::Fault { index, kind: fault.kind, point: point.clone() });
            self.model.suffer(&fault);
            striking.push(fault);
        }
        striking
    }
}
