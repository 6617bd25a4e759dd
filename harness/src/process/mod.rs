//! Child processes: starting them, reading their output, observing their load and killing them all.

pub mod capture;
pub mod cleanup;
pub mod environment;
pub mod fork;
pub mod guardian;
mod kill;
pub mod lag;
pub mod limits;
pub mod load;
pub mod mark;
pub mod proc;
pub mod scratch;
mod set;
pub mod signals;

pub use capture::OutputObserver;
pub use set::{Process, ProcessSet, SpawnError};
