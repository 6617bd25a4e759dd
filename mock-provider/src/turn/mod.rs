//! How a turn runs in any protocol.

mod cursor;
mod engine;
pub(crate) mod generation;
mod hold;

pub(crate) use cursor::EventCursor;
pub(crate) use engine::{Turn, run};
pub(crate) use hold::TurnHold;

/// How many items the `chatter` fault adds: more than a default page holds.
pub(crate) const CHATTER_ITEMS: usize = 25;
