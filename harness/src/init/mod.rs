//! From one look at an application to a config that describes it.

mod arguments;
mod draft;
mod invocation;
mod lesson;
pub mod look;
pub mod telling;
mod transcript;

pub use draft::{Draft, SCHEMA_FILE};
pub use invocation::Invocation;
use lesson::Lesson;
pub use transcript::Turn;

/// The name of the one task in a new config.
pub const TASK: &str = "main";
