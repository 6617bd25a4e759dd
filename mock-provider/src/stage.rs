//! What all protocols share: the history, the injector, the model and the open streams.
//!
//! A protocol labels each event and calls [`Stage::reach`] before it and [`Stage::emit`] to send
//! it. Whatever needs a socket, a clock or the harness leaves through the outbox.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::time::Duration;

use bytes::Bytes;
use scenarios::fault::{Family, Fault, Keeps, Kind};
use scenarios::history::{Entry, Happening, Notice, Payload, Seq};
use scenarios::point::{Point, Trait};
use scenarios::script::Script;
use scenarios::secrets::Secrets;

use crate::foundry::Sessions;
use crate::http_message::{Answer, Exchange};
use crate::ids::Ids;
use crate::injector::Injector;
use crate::mcp::{McpRequest, McpResult};
use crate::model::Model;
use crate::webhooks::Parcel;

/// The bytes of a short response's events.
const USUAL_BURST: usize = 8 * 1024;

/// How a stream stops.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Clean,
    Reset,
    Stall,
}

/// Names the work that goes on when a timer or an action is over.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Wake {
    /// Nobody came to watch: the turn of this session or response begins anyway.
    Begin { id: String, round: u32 },
    /// The action that held this session or response is done.
    Release { id: String },
    /// The MCP server has answered its request.
    Mcp { id: String, result: McpResult },
    /// It is time to look whether its executor is still there, or has come.
    Look { id: String },
}

impl Wake {
    pub(crate) fn id(&self) -> &str {
        let (Self::Begin { id, .. } | Self::Release { id } | Self::Mcp { id, .. } | Self::Look { id }) = self;
        id
    }
}

/// Work for the layer that has sockets and a clock.
#[derive(Debug)]
pub enum Output {
    /// One or more frames.
    Frames(Seq, Vec<u8>),
    End(Seq, Ending),
    /// The reply to a request that was left for later.
    Reply(Seq, Answer),
    After(Duration, Wake),
    /// Wakes if one of these streams has its next frame read, and is still open that much later.
    IfRead(Vec<Seq>, Duration, Wake),
    /// Faults for the harness to perform.
    Act(Vec<Fault>, Wake),
    /// Wakes once the application has digested all that it has been sent, webhooks included.
    WhenQuiet(Wake),
    Webhook(Parcel),
    /// For the session or response with this id.
    Mcp(Box<McpRequest>, String),
}

/// One event as it goes over the wire.
pub(crate) struct Frame {
    /// The `event:` line, if the protocol has them.
    pub name: Option<Cow<'static, str>>,
    pub data: String,
}

impl Frame {
    fn parts(&self) -> [&[u8]; 5] {
        let [label, name, before_data] =
            self.name.as_ref().map_or(["", "", "data: "], |name| ["event: ", name, "\ndata: "]);
        [label, name, before_data, &self.data, "\n\n"].map(str::as_bytes)
    }

    pub fn bytes(&self) -> Bytes {
        self.parts().concat().into()
    }
}

/// Where a turn stands in relation to its next event.
#[derive(Default)]
pub(crate) struct Playhead {
    /// The point of the next event, once it has been reached.
    pub reached: Option<Point>,
    /// The harness is acting, and the turn waits for it.
    pub held: bool,
    /// Stream faults that need the event's bytes.
    on_frame: Vec<Kind>,
    /// A fault's choice of what survives the connection that it ends.
    pub keeps: Option<Keeps>,
}

impl Playhead {
    /// For a protocol whose harmless frame is numbered, and so must be written before the event.
    pub fn take_keepalive(&mut self) -> bool {
        self.on_frame.extract_if(.., |kind| *kind == Kind::Keepalive).count() > 0
    }
}

/// The turn whose event is at hand.
pub(crate) struct Venue<'a> {
    /// The session or response, for [`Wake`].
    pub id: &'a str,
    pub streams: &'a [Seq],
    pub side: bool,
}

pub(crate) struct Stage {
    pub model: Model,
    pub ids: Ids,
    pub sessions: Sessions,
    pub entries: Vec<Entry>,
    /// Without it, `entries` holds only faults and remarks, and only until they have been seen.
    pub keeps_history: bool,
    next_seq: Seq,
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

    pub fn record(&mut self, what: Happening) -> Seq {
        let seq = self.next_seq;
        self.next_seq += 1;
        tracing::debug!(seq, what = %self.loggable(&what));
        if self.keeps_history
            || matches!(what, Happening::Fault { .. } | Happening::Notice { .. } | Happening::Trouble { .. })
        {
            self.entries.push(Entry { seq, ms: self.now.as_millis() as u64, what });
        }
        seq
    }

    /// Whether anything depends on what the points are. If not, they need no labels.
    pub fn heeds_points(&self) -> bool {
        self.keeps_history || !self.injector.is_empty()
    }

    /// A copy of `bytes` for the history.
    pub fn payload(&self, bytes: &[u8]) -> Payload {
        if self.keeps_history { Payload::new(bytes) } else { Payload::default() }
    }

    fn loggable(&self, what: &Happening) -> String {
        match (&self.secrets, what) {
            // Its data may hold a piece of a secret, which can be masked only once the rest is known.
            (Some(secrets), Happening::Event { point, streams, .. }) => {
                secrets.mask(&format!("Event {point} on {streams:?}"))
            }
            (secrets, _) => secrets.clone().unwrap_or_default().mask(&format!("{what:?}")),
        }
    }

    pub fn notice(&mut self, about: Notice, text: String) {
        self.record(Happening::Notice { about, text });
    }

    pub fn heal(&mut self) {
        self.injector = Injector::default();
        self.waiting.clear();
        self.record(Happening::Healed);
    }

    /// Decides and records which faults strike at `point`. The model takes its own at once.
    pub fn strike(&mut self, point: &Point) -> Vec<Fault> {
        if self.rehearsing || self.injector.is_empty() {
            return Vec::new();
        }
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
            self.record(Happening::Fault { index, kind: fault.kind, point: point.clone() });
            self.model.suffer(&fault);
            striking.push(fault);
        }
        striking
    }

    /// Starts a stream as the reply to `exchange`, unless that reply is to be lost.
    pub fn open_stream(&mut self, exchange: &Exchange) {
        if !exchange.deaf {
            self.open_streams.insert(exchange.seq);
        }
    }

    pub fn is_open(&self, stream: Seq) -> bool {
        self.open_streams.contains(&stream)
    }

    pub fn any_open(&self, streams: &[Seq]) -> bool {
        streams.iter().any(|stream| self.is_open(*stream))
    }

    /// The application has closed this stream.
    pub fn lose_stream(&mut self, stream: Seq) {
        self.open_streams.remove(&stream);
    }

    pub fn end_streams(&mut self, streams: &[Seq], ending: Ending) {
        for stream in streams {
            if self.open_streams.remove(stream) {
                self.outbox.push(Output::End(*stream, ending));
            }
        }
    }

    /// Arrives at the point before an event. Performs the faults that are the same in every
    /// protocol, and returns those that change what the turn means.
    pub fn reach(&mut self, point: Point, venue: &Venue<'_>, playhead: &mut Playhead) -> Vec<Fault> {
        let point = point.with(Trait::Heard, self.any_open(venue.streams));
        let faults = if venue.side { Vec::new() } else { self.strike(&point) };
        playhead.reached = Some(point);
        let (mut meaning, mut actions) = (Vec::new(), Vec::new());
        for fault in faults {
            playhead.keeps = fault.keeps.or(playhead.keeps);
            match fault.kind {
                Kind::ResetStream => self.end_streams(venue.streams, Ending::Reset),
                Kind::EndStream => self.end_streams(venue.streams, Ending::Clean),
                Kind::Stall => self.end_streams(venue.streams, Ending::Stall),
                kind if kind.family() == Family::Stream => playhead.on_frame.push(kind),
                kind if matches!(kind.family(), Family::Application | Family::User) => actions.push(fault),
                _ => meaning.push(fault),
            }
        }
        if !actions.is_empty() {
            playhead.held = true;
            self.outbox.push(Output::Act(actions, Wake::Release { id: venue.id.to_owned() }));
        }
        meaning
    }

    /// Sends the event whose point has been reached. `keepalive` is the protocol's harmless frame.
    pub fn emit(
        &mut self,
        frame: &Frame,
        keepalive: impl Fn() -> Bytes,
        venue: &Venue<'_>,
        playhead: &mut Playhead,
    ) {
        let point = playhead.reached.take().unwrap_or_default();
        let faults = std::mem::take(&mut playhead.on_frame);
        if faults.contains(&Kind::Keepalive) {
            self.send(venue.streams, &keepalive());
        }
        if faults.contains(&Kind::TearStream) {
            let bytes = frame.bytes();
            self.send(venue.streams, &bytes.slice(..bytes.len() - frame.data.len() / 2 - 2));
            self.end_streams(venue.streams, Ending::Clean);
        }
        self.announce(point, frame, venue);
        if faults.contains(&Kind::RepeatEvent) {
            self.send(venue.streams, &frame.bytes());
        }
    }

    /// Records and sends an event without offering it to the injector, as for a fault's own events.
    pub fn announce(&mut self, point: Point, frame: &Frame, venue: &Venue<'_>) {
        self.send_parts(venue.streams, &frame.parts());
        if self.keeps_history {
            let streams = venue.streams.iter().copied().filter(|stream| self.is_open(*stream)).collect();
            self.record(Happening::Event {
                point,
                streams,
                side: venue.side,
                data: Payload::new(frame.data.as_bytes()),
            });
        }
    }

    pub fn send(&mut self, streams: &[Seq], bytes: &Bytes) {
        self.send_parts(streams, &[bytes]);
    }

    /// Frames that follow one another on a stream leave in one buffer.
    fn send_parts(&mut self, streams: &[Seq], parts: &[&[u8]]) {
        for stream in streams.iter().filter(|stream| self.open_streams.contains(stream)) {
            if !matches!(self.outbox.last(), Some(Output::Frames(last, _)) if last == stream) {
                self.outbox.push(Output::Frames(*stream, Vec::with_capacity(USUAL_BURST)));
            }
            if let Some(Output::Frames(_, buffer)) = self.outbox.last_mut() {
                parts.iter().for_each(|part| buffer.extend_from_slice(part));
            }
        }
    }
}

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
