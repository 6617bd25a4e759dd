//! The record of one run. It embeds all that the checks need, so that it can be judged again.

mod entry;
mod file;
mod header;
mod origin;
mod payload;
mod provenance;
mod sighting;

pub use entry::{
    Ask, Call, Change, Commit, Delivery, Entry, FileChange, Happening, Heard, Message, Mounted, Notice,
    Purpose, Reply, Request, Seq, ToolResult, TurnEnd, TurnStatus, Via,
};
pub use header::{Baseline, Header};
pub use origin::{Command, Origin, Shard};
pub use payload::Payload;
pub use provenance::{Git, Provenance};
pub use sighting::{Sighting, Tool, text_of};

use crate::point::{Point, Role, Trait};

/// A header, then entries in the order in which they happened. An entry's `seq` is its index.
#[derive(Debug, Clone, PartialEq)]
pub struct History {
    pub header: Header,
    pub entries: Vec<Entry>,
}

impl History {
    /// Every point that the run passed from the user's request until its faults healed.
    pub fn points(&self) -> impl Iterator<Item = &Point> {
        self.placed_points().map(|(_, point)| point)
    }

    /// The same, each with its entry's place.
    pub fn placed_points(&self) -> impl Iterator<Item = (Seq, &Point)> {
        let starts =
            |entry: &Entry| matches!(&entry.what, Happening::Mark { point } if point.plays(Role::Start));
        let start = self.entries.iter().position(starts).unwrap_or(0);
        let live = self.entries[start..].iter().take_while(|entry| entry.what != Happening::Healed);
        live.filter_map(|entry| match &entry.what {
            Happening::Event { point, .. } if point.has(Trait::Replayed) => None,
            Happening::Request(Request { point, side: false, .. })
            | Happening::Event { point, side: false, .. }
            | Happening::Webhook { point, .. }
            | Happening::Mark { point } => Some((entry.seq, point)),
            _ => None,
        })
    }
}
