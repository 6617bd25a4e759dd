//! The record of one run. It embeds all that the checks need, so that it can be judged again.

mod entry;
mod fields;
mod file;
mod header;
mod json_text;
mod legacy;
mod model_request;
mod operation;
mod origin;
mod payload;
mod provenance;
mod speech;
mod write_shape;

pub use entry::{
    Ask, Call, Change, Closer, Commit, Decision, Delivery, Entry, EntryKind, EventText, FileChange, Heard,
    Message, Mounted, Notice, Occasion, Purpose, Reply, Request, Seq, SocketMessage, ToolResult, TurnEnd,
    Via, Wait,
};
pub use fields::{Fields, leaves};
pub use file::ReadError;
pub use header::{Baseline, Control, Header};
pub use json_text::JsonText;
#[doc(hidden)]
pub use model_request::{ModelMessage, ModelRequest, OfferedTool, Speaker};
pub use operation::{Access, Intent, Operation, Outcome, RemoteCall, digest};
pub use origin::{Command, Origin, Shard};
pub use payload::Payload;
pub use provenance::{Git, Provenance};
pub use speech::{Speech, heard_by, transcript_for};
pub use write_shape::{Binding, Form, UncheckedKey, WriteShape};

use crate::point::{Point, Role, Trait};
pub use crate::values::TurnStatus;

/// A header, then entries in the order in which they happened. An entry's `seq` is its index.
#[derive(Debug, Clone, PartialEq)]
pub struct History {
    pub header: Header,
    pub entries: Vec<Entry>,
}

impl History {
    /// Where the built-in follow-up was asked, if it was. It is the only request after a run has settled.
    pub fn built_in_follow_up(&self) -> Option<Seq> {
        let settled = self.entries.iter().rposition(|entry| matches!(entry.what, EntryKind::Settled))?;
        self.entries[settled..]
            .iter()
            .find(|entry| matches!(entry.what, EntryKind::Ask(_)))
            .map(|entry| entry.seq)
    }

    /// Why the clock did not skip although it was to, if so.
    pub fn ran_in_real_time(&self) -> Option<&str> {
        self.entries.iter().find_map(|entry| match &entry.what {
            EntryKind::Notice { about: Notice::RealTime, text } => Some(text.as_str()),
            _ => None,
        })
    }

    /// Every point that the run passed from the user's request until its faults healed.
    pub fn points(&self) -> impl Iterator<Item = &Point> {
        self.placed_points().map(|(_, point)| point)
    }

    /// The requests that carried a user's words, tools or instructions, with what they inherit filled in.
    /// What a user says aloud counts as part of their session's latest one.
    pub fn model_requests(&self) -> Vec<(&Request, ModelRequest)> {
        let mut found: Vec<(&Request, ModelRequest)> = Vec::new();
        for entry in &self.entries {
            if let EntryKind::Speech(Speech { by_user: true, text, .. }) = &entry.what
                && let Some((_, session)) = found.iter_mut().rfind(|(_, model)| model.voice)
            {
                session.messages.push(ModelMessage::new(Speaker::User, text));
            }
            let EntryKind::Request(request @ Request { model: Some(model), .. }) = &entry.what else {
                continue;
            };
            if model.user_texts().next().is_none()
                && model.tools.is_empty()
                && model.system_prompt().is_empty()
                && (!model.voice || model.inherits)
            {
                continue;
            }
            let mut model = ModelRequest::clone(model);
            if let Some((_, earlier)) = found.last().filter(|_| model.inherits) {
                (model.tools, model.instructions) =
                    (earlier.tools.clone(), earlier.system_prompt().to_owned());
                model.delegates = earlier.delegates;
            }
            found.push((request, model));
        }
        found
    }

    /// The run's [points](Self::points), each with its entry's place.
    pub fn placed_points(&self) -> impl Iterator<Item = (Seq, &Point)> {
        let starts =
            |entry: &Entry| matches!(&entry.what, EntryKind::Mark { point } if point.plays(Role::Start));
        let start = self.entries.iter().position(starts).unwrap_or(0);
        let live = self.entries[start..].iter().take_while(|entry| entry.what != EntryKind::Healed);
        live.filter_map(|entry| match &entry.what {
            EntryKind::Event { point, .. } if point.has(Trait::Replayed) => None,
            EntryKind::Request(Request { point, side: false, .. })
            | EntryKind::Event { point, side: false, .. }
            | EntryKind::Webhook { point, .. }
            | EntryKind::Mark { point } => Some((entry.seq, point)),
            _ => None,
        })
    }
}
