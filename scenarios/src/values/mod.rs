//! The small value types of configs and scenario files.

mod day;
mod error;
mod one_or_many;
mod pattern;
mod read;
mod route;
mod span;
mod turn_status;

pub use day::Day;
pub use error::ValueError;
pub use one_or_many::OneOrMany;
pub use pattern::Pattern;
pub use read::Read;
pub use route::{Route, is_id, without_ids};
pub use span::Span;
pub use turn_status::TurnStatus;

/// How every mask of a secret begins. A label and a bracket follow.
pub(crate) const MASK: &str = "[masked:";

/// For `skip_serializing_if`: leaves out what reads back the same when absent.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Whether `text` is spelled like a JSON Pointer.
pub(crate) fn is_pointer(text: &str) -> bool {
    text.is_empty() || text.starts_with('/')
}

/// For a key that is true unless set.
pub fn yes() -> bool {
    true
}

pub fn is_true(value: &bool) -> bool {
    *value
}
