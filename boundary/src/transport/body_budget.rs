//! Bounds the sum of the request bodies in memory, over all the runs of this process.

use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::Bytes;
use scenarios::limits::BODIES;

/// Smaller bodies are not counted, so that one flooding run cannot have the others' requests refused.
const UNCOUNTED_BYTES: usize = 64 * 1024;

static IN_MEMORY: AtomicUsize = AtomicUsize::new(0);

pub(super) struct OverBudget;

/// A body that counts against the budget for as long as it lives.
#[derive(Default)]
pub(super) struct CountedBody {
    bytes: Vec<u8>,
    counted: usize,
}

impl CountedBody {
    pub fn of(bytes: Vec<u8>) -> Result<Self, OverBudget> {
        let mut body = Self { bytes, counted: 0 };
        body.count(body.len()).map(|()| body)
    }

    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    /// Makes room for `more` bytes.
    pub fn reserve(&mut self, more: usize) -> Result<(), OverBudget> {
        self.count(self.len() + more)?;
        self.bytes.reserve(more);
        Ok(())
    }

    pub fn push(&mut self, data: &[u8]) -> Result<(), OverBudget> {
        self.reserve(data.len())?;
        self.bytes.extend_from_slice(data);
        Ok(())
    }

    pub fn into_bytes(mut self) -> Bytes {
        if self.counted == 0 { std::mem::take(&mut self.bytes).into() } else { Bytes::from_owner(self) }
    }

    fn count(&mut self, size: usize) -> Result<(), OverBudget> {
        if size > UNCOUNTED_BYTES.max(self.counted) {
            let add = |sum: usize| Some(sum + size - self.counted).filter(|sum| *sum <= BODIES.bytes());
            IN_MEMORY.fetch_update(Ordering::SeqCst, Ordering::SeqCst, add).map_err(|_| OverBudget)?;
            self.counted = size;
        }
        Ok(())
    }
}

impl AsRef<[u8]> for CountedBody {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Drop for CountedBody {
    fn drop(&mut self) {
        IN_MEMORY.fetch_sub(self.counted, Ordering::SeqCst);
    }
}
