//! Driving programs that we did not write: their processes, their environment and their actions.

mod action;
mod azure;
mod capture;
mod cookies;
pub mod environment;
pub mod executor;
mod family;
pub mod guardian;
pub mod load;
pub mod mark;
mod port;
mod request;
pub mod scratch;
mod server;
pub mod trust;
pub mod warm;

pub use action::{Deadline, Driver};
pub use capture::Onlooker;
pub use cookies::Cookies;
pub use family::{Family, Process};
pub use port::{LONGEST_START, free_port, wait_until_listening};
pub use request::url_of;
pub use server::{Launch, Server};
