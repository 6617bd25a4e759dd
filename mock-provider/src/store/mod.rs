//! Storage that any protocol can use.

mod ids;
mod recent;
mod workspaces;

pub(crate) use ids::Ids;
pub(crate) use recent::{KEPT, Recent};
pub(crate) use workspaces::{File, Files, Workspaces, relative_path};
