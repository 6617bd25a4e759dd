//! The record of one run. It embeds all that the checks need, so that it can be judged again.

mod entry;
mod header;
mod origin;
mod payload;
mod provenance;
mod sighting;

use std::io::{self, Write};

pub use entry::{
    Ask, Call, Change, Commit, Delivery, Entry, FileChange, Happening, Heard, Message, Mounted, Notice,
    Purpose, Reply, Request, Seq, ToolResult, TurnEnd, TurnStatus, Via,
};
pub use header::{Baseline, Header};
pub use origin::{Command, Origin, Shard};
pub use payload::Payload;
pub use provenance::{Git, Provenance};
pub use sighting::{Sighting, Tool, text_of};

use crate::FORMAT_VERSION;
use crate::point::{Point, Role, Trait};

/// A header, then entries in the order in which they happened. An entry's `seq` is its index.
#[derive(Debug, Clone, PartialEq)]
pub struct History {
    pub header: Header,
    pub entries: Vec<Entry>,
}

impl History {
    pub fn write(&self, mut out: impl Write) -> io::Result<()> {
        serde_json::to_writer(&mut out, &self.header)?;
        for entry in &self.entries {
            out.write_all(b"\n")?;
            serde_json::to_writer(&mut out, entry)?;
        }
        out.write_all(b"\n")
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        let mut lines = text.lines();
        let header: serde_json::Value = serde_json::from_str(lines.next().unwrap_or_default())
            .map_err(|error| format!("line 1 is no history header: {error}"))?;
        if header["version"] != FORMAT_VERSION {
            return Err(format!("this faultdrill does not know history version {}", header["version"]));
        }
        let header = serde_json::from_value(header).map_err(|error| format!("line 1: {error}"))?;
        let entry = |(index, line)| match serde_json::from_str::<Entry>(line) {
            Ok(entry) if entry.seq == index => Ok(entry),
            Ok(_) => Err(format!("line {}: the entry is out of order", index + 2)),
            Err(error) => Err(format!("line {}: {error}", index + 2)),
        };
        Ok(Self { header, entries: lines.enumerate().map(entry).collect::<Result<_, _>>()? })
    }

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
