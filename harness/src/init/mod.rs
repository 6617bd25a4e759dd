//! From one look at an application to a config that describes it.

mod arguments;
mod draft;
mod invocation;
mod lesson;
mod transcript;

pub use draft::{Draft, SCHEMA_FILE};
pub use invocation::Invocation;
pub use lesson::Lesson;
pub use transcript::Turn;
