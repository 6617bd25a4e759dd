//! Watching a run while it happens.

use std::sync::Arc;

use boundary::Runtime;
use scenarios::history::Header;

use crate::process::OutputObserver;

/// Sees a run's history and its application's output.
pub trait RunObserver: OutputObserver {
    /// Called once the run is set up, before the application starts.
    fn follow(self: Arc<Self>, header: &Header, runtime: &Runtime);
}
