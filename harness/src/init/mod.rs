//! Observes an application once, and writes a config that describes it.

mod addresses;
mod approval;
mod arguments;
pub mod baseline;
mod captures;
mod claims;
mod config_text;
mod draft;
mod effects;
mod imports;
mod invocation;
mod observation;
mod sign_in;
pub mod speed;
pub mod summary;
mod transcript;
pub mod trial;
mod vendors;
mod wiring;

pub use config_text::SCHEMA_FILE;
pub use draft::Draft;
pub use invocation::Invocation;
use observation::Observation;
pub use transcript::read_turn;

/// The name of the one task in a new config.
pub const TASK: &str = "main";
/// Long enough that a truncated copy is easy to tell from the whole.
const ANSWER: &str = "That is done, and nothing more is needed from you.";
