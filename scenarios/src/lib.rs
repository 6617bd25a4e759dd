//! The vocabulary that every part of faultdrill shares: a scenario as planned (config, task,
//! fault, point) and as it played out (history).
//!
//! This crate is an internal part of faultdrill. The file formats are a promise; no item here is,
//! and any release may change them.

#![doc(hidden)]

/// Displays each of these enums by the name that it has in a file.
macro_rules! display_as_serialized {
    ($($name:ty),*) => {$(
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                serde::Serialize::serialize(self, f)
            }
        }
    )*};
}

pub mod catalogue;
pub mod claim;
pub mod config;
pub mod fault;
pub mod group;
pub mod history;
pub mod limits;
pub mod placeholders;
pub mod point;
pub mod scenario;
mod schema;
pub mod script;
pub mod secrets;
pub mod source;
pub mod text_file;
pub mod values;
pub mod version;

pub use version::FORMAT_VERSION;
