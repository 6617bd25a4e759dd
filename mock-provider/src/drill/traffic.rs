//! Waiting for the application: until it has sent something, or has digested what it was sent.

use std::sync::atomic::{AtomicIsize, AtomicUsize, Ordering};
use std::time::Duration;

use scenarios::history::Entry;
use tokio::sync::Notify;

use super::Drill;

/// An application that polls without a pause is never quiet, and must not hold us for ever.
const MOST_LOOKS: usize = 25;

#[derive(Default)]
pub(super) struct Traffic {
    arrived: AtomicUsize,
    /// The requests whose reply is about to be sent.
    serving: AtomicIsize,
    news: Notify,
}

/// Adds to the requests that are being served for as long as it lives.
pub(super) struct Serving<'a>(&'a AtomicIsize, isize);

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

impl Drill {
    pub(super) fn begin_serving(&self) -> Serving<'_> {
        Serving::new(&self.0.traffic.serving, 1)
    }

    /// Lets a request wait for `cause`, during which no reply is about to be sent.
    pub(super) async fn aside<T>(&self, cause: impl Future<Output = T>) -> T {
        let _aside = Serving::new(&self.0.traffic.serving, -1);
        cause.await
    }

    pub(super) fn tell_of_request(&self) {
        self.0.traffic.arrived.fetch_add(1, Ordering::SeqCst);
        self.0.traffic.news.notify_waiters();
    }

    /// Completes once `holds`, which is asked again after each request.
    pub async fn until(&self, holds: impl Fn(&[Entry]) -> bool) {
        loop {
            let news = self.0.traffic.news.notified();
            if self.with(|provider| holds(provider.entries())) {
                return;
            }
            news.await;
        }
    }

    /// Completes when the application has done what it had to do about all that it was sent.
    pub async fn quiet(&self) {
        let (Some(director), traffic) = (self.director(), &self.0.traffic) else { return };
        let state = || (traffic.arrived.load(Ordering::SeqCst), traffic.serving.load(Ordering::SeqCst) > 0);
        for _ in 0..MOST_LOOKS {
            let (arrived, serving) = state();
            director.clone().idle().await;
            if !serving && state() == (arrived, false) {
                return;
            }
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }
}
