//! A turn's way past each of its events: the point, the faults that strike there, and the frame.

use bytes::Bytes;
use scenarios::fault::{Family, Fault, Keeps, Kind};
use scenarios::history::{EntryKind, Payload, Seq};
use scenarios::point::{Point, Trait};

use super::{Ending, Frame, Output, Stage, Wake};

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

impl Stage {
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
            self.record(EntryKind::Event {
                point,
                streams,
                side: venue.side,
                text: None,
                data: Payload::new(frame.data.as_bytes()),
            });
        }
    }
}
