//! Driving the user's programs: their environment, their actions and their server.

mod action;
mod cookies;
pub mod environment;
pub mod executor;
mod port;
mod request;
mod server;
mod sql;
pub mod trust;
pub mod vendors;
mod wait;
pub mod warm;

pub use action::{ActionError, Driver, captures, unfilled};
pub use cookies::Cookies;
pub use port::{ListenError, free_port, wait_until_listening};
pub use request::url_of;
pub use server::{Launch, Server, ServerError};
pub use wait::{Deadline, kill_processes, wait_until_idle};
