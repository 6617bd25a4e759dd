//! What voice sessions have in common in any protocol: their user, their sockets, their audio and their context.

mod audio;
mod caller;
mod link;
mod talk;

pub(crate) use audio::{Encoding, MILLIS_PER_DELTA};
pub(crate) use caller::Caller;
pub use caller::Line;
pub(crate) use link::Link;
pub(crate) use talk::{context_of, holds, say, stock_reply};
