//! Counts the application's connections and requests, so that others can wait on them.

use std::sync::atomic::{AtomicIsize, AtomicU64, Ordering};

use tokio::sync::Notify;
use tokio::sync::futures::Notified;

use super::Runtime;

#[derive(Default)]
pub(crate) struct Traffic {
    connections: AtomicU64,
    requests: AtomicU64,
    /// The requests whose reply is about to be sent.
    serving: AtomicIsize,
    arrival: Notify,
    /// The queries that a database is at work on.
    queries: AtomicIsize,
    queries_ended: Notify,
}

/// While this lives, the application waits for a database, and so is not idle.
pub(crate) struct RunningQuery(Runtime);

impl RunningQuery {
    pub fn begin(runtime: &Runtime) -> Self {
        crate::clock::note_upstream_request();
        runtime.traffic().queries.fetch_add(1, Ordering::SeqCst);
        Self(runtime.clone())
    }
}

impl Drop for RunningQuery {
    fn drop(&mut self) {
        let traffic = self.0.traffic();
        // The application has yet to react to the reply.
        traffic.requests.fetch_add(1, Ordering::SeqCst);
        if traffic.queries.fetch_sub(1, Ordering::SeqCst) == 1 {
            traffic.queries_ended.notify_waiters();
        }
    }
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

    /// Completes at a moment when no query is running.
    pub async fn wait_for_queries(&self) {
        let ended = self.queries_ended.notified();
        if self.queries.load(Ordering::SeqCst) > 0 {
            ended.await;
        }
    }

    /// How many requests have arrived, unless a reply is about to be sent.
    pub fn requests_if_idle(&self) -> Option<u64> {
        let requests = self.requests.load(Ordering::SeqCst);
        (self.serving.load(Ordering::SeqCst) <= 0 && self.queries.load(Ordering::SeqCst) == 0)
            .then_some(requests)
    }
}
