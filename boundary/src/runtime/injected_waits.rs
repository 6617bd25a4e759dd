//! Adds up the time that faultdrill makes the application wait, which its deadline leaves out.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::clock;

#[derive(Default)]
pub struct InjectedWaits(Mutex<Waits>);

#[derive(Default)]
struct Waits {
    counted: Duration,
    /// When each wait began whose length is not yet known.
    open: Vec<Instant>,
}

/// A wait that lasts until this is dropped.
pub struct OpenWait<'a>(&'a InjectedWaits, Instant);

impl InjectedWaits {
    pub fn add(&self, length: Duration) {
        self.0.lock().counted += length;
    }

    /// It stops the application's deadline, so the wait must have a limit of its own.
    #[must_use]
    pub fn begin(&self) -> OpenWait<'_> {
        let began = clock::now();
        self.0.lock().open.push(began);
        OpenWait(self, began)
    }

    /// All waits so far.
    pub fn total(&self) -> Duration {
        let waits = self.0.lock();
        waits.counted + waits.open.iter().map(|began| clock::now() - *began).sum::<Duration>()
    }

    /// The waits that are not open.
    pub fn closed(&self) -> Duration {
        self.0.lock().counted
    }
}

impl Drop for OpenWait<'_> {
    fn drop(&mut self) {
        let mut waits = self.0.0.lock();
        if let Some(index) = waits.open.iter().position(|began| *began == self.1) {
            waits.open.swap_remove(index);
        }
        waits.counted += clock::now() - self.1;
    }
}
