//! `[app] clock = "skip"`: moves the application's clocks forward whenever it is only waiting.
//!
//! The library in `preload/` shifts the clocks and publishes the timed waits. [`driver`] jumps when every
//! thread of the application and the run's own thread are asleep, and no [`obstacle`] stands in the way.

mod driver;
mod obstacle;
mod pace;
#[path = "../../preload/page.rs"]
mod page;
mod run_thread;
mod shared_memory;
mod sockets;
mod system_calls;
mod threads;

pub use driver::{ClockDriver, Watched};
pub use obstacle::Obstacle;
pub use run_thread::{blocking, on_own_thread};
pub use shared_memory::library_path;
