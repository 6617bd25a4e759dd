//! Observes an application once, and writes a config that describes it.

mod arguments;
mod draft;
mod invocation;
mod observation;
pub mod summary;
mod transcript;
pub mod trial;

pub use draft::{Draft, SCHEMA_FILE};
pub use invocation::Invocation;
use observation::Observation;
pub use transcript::read_turn;

/// The name of the one task in a new config.
pub const TASK: &str = "main";
