//! Driving programs that we did not write: their processes, their environment and their actions.

mod action;
mod capture;
pub mod environment;
mod family;
pub mod guardian;
pub mod load;
mod request;
mod server;
pub mod warm;

pub use action::{Deadline, Driver};
pub use capture::Onlooker;
pub use family::{Family, Process};
pub use server::{free_port, wait_until_listening};
