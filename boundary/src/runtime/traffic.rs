//! Counts the application's connections and requests, so that others can wait on them.

use std::sync::atomic::{AtomicIsize, AtomicU64, Ordering};

use tokio::sync::Notify;
use tokio::sync::futures::Notified;

#[derive(Default)]
pub(crate) struct Traffic {
    connections: AtomicU64,
    requests: AtomicU64,
    /// The requests whose reply is about to be sent.
    serving: AtomicIsize,
    arrival: Notify,
}

/// Changes the number of requests being served for as long as it lives.
pub(crate) struct Serving<'a>(&'a AtomicIsize, isize);

impl<'a> Serving<'a> {
    fn new(count: &'a AtomicIsize, step: isize) -> Self {
        count.fetch_add(step, Ordering::SeqCst);
        Self(count, step)
    }
}

impl Drop for Serving<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(self.1, Ordering::SeqCst);
    }
}

impl Traffic {
    pub fn next_connection(&self) -> u64 {
        self.connections.fetch_add(1, Ordering::SeqCst) + 1
    }

    pub fn begin_serving(&self) -> Serving<'_> {
        Serving::new(&self.serving, 1)
    }

    /// Lets a request wait for `cause`, during which its reply is not about to be sent.
    pub async fn while_waiting<T>(&self, cause: impl Future<Output = T>) -> T {
        let _waiting = Serving::new(&self.serving, -1);
        cause.await
    }

    pub fn count_request(&self) {
        self.requests.fetch_add(1, Ordering::SeqCst);
        self.arrival.notify_waiters();
    }

    pub fn next_request(&self) -> Notified<'_> {
        self.arrival.notified()
    }

    /// How many requests have arrived, unless a reply is about to be sent.
    pub fn requests_if_idle(&self) -> Option<u64> {
        let requests = self.requests.load(Ordering::SeqCst);
        (self.serving.load(Ordering::SeqCst) <= 0).then_some(requests)
    }
}
