//! The application's time. It is real time, except on the thread of a run whose clock skips.
//!
//! Such a run has a thread and a tokio runtime of its own, and its clock jumps only while that runtime has no
//! timer. So a wait on `tokio::time` is a real one, and a wait that may be skipped has to use this module.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashSet};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};
use std::thread::Thread;
use std::time::{Duration, Instant, UNIX_EPOCH};

use parking_lot::Mutex;
use tokio::sync::Notify;

thread_local! {
    static CURRENT: OnceCell<Arc<SkippingClock>> = const { OnceCell::new() };
}

fn current() -> Option<Arc<SkippingClock>> {
    CURRENT.with(|clock| clock.get().cloned())
}

/// Whether the clock of this thread's run skips.
pub fn skips() -> bool {
    current().is_some()
}

/// The sum of its jumps so far.
pub fn skipped() -> Duration {
    current().map_or(Duration::ZERO, |clock| clock.skipped())
}

pub fn now() -> Instant {
    Instant::now() + skipped()
}

pub fn since_epoch() -> Duration {
    UNIX_EPOCH.elapsed().unwrap_or_default() + skipped()
}

/// The time at which the latest jump ended.
pub fn last_jump() -> Option<Instant> {
    current()?.0.lock().last_jump
}

/// Completes once something has kept the clock from jumping for some seconds. Never, if it does not skip.
pub async fn blocked() {
    match current() {
        Some(clock) => clock.1.notified().await,
        None => std::future::pending().await,
    }
}

/// A jump may pass its end by a small part of the time that nothing has happened.
pub fn sleep(length: Duration) -> Sleep {
    Sleep::new(now() + length, false)
}

/// No jump passes `end`.
pub fn sleep_exactly_until(end: Instant) -> Sleep {
    Sleep::new(end, true)
}

/// Keeps the clock from jumping until it is dropped. It is for a real wait that has no timer.
#[must_use]
pub struct Hold(Option<Arc<SkippingClock>>);

pub fn hold() -> Hold {
    Hold(current().inspect(|clock| clock.0.lock().holds += 1))
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.0.iter().for_each(|clock| clock.0.lock().holds -= 1);
    }
}

/// Notes that a request has been passed to a user's own service, whose clock does not jump.
pub fn note_upstream_request() {
    current().inspect(|clock| clock.0.lock().upstream_requests += 1);
}

pub(crate) fn note_listener(port: u16) {
    current().inspect(|clock| _ = clock.0.lock().ports.insert(port));
}

/// The run's side of a clock that skips. Another thread decides on its jumps, and fires its timers.
#[derive(Default)]
pub struct SkippingClock(Mutex<ClockState>, Notify);

#[derive(Default)]
struct ClockState {
    skipped: Duration,
    last_jump: Option<Instant>,
    /// By their end and a number of their own, with whether each is exact.
    timers: BTreeMap<(Instant, u64), (bool, Waker)>,
    timers_made: u64,
    holds: usize,
    upstream_requests: u64,
    ports: HashSet<u16>,
    /// It is unparked when a timer is added.
    driver: Option<Thread>,
}

impl SkippingClock {
    /// Makes this the clock of the calling thread, for as long as the thread lives.
    pub fn install(self: &Arc<Self>) {
        CURRENT.with(|clock| clock.set(self.clone()).ok());
    }

    pub fn set_driver(&self, driver: Thread) {
        self.0.lock().driver = Some(driver);
    }

    pub fn skipped(&self) -> Duration {
        self.0.lock().skipped
    }

    pub fn now(&self) -> Instant {
        Instant::now() + self.skipped()
    }

    pub fn jump(&self, length: Duration) {
        let mut state = self.0.lock();
        state.skipped += length;
        state.last_jump = Some(Instant::now() + state.skipped);
    }

    /// Fires the timers that are due, and returns whether there were any.
    pub fn fire_timers(&self) -> bool {
        let due = {
            let mut state = self.0.lock();
            let first_later = (Instant::now() + state.skipped, u64::MAX);
            let later = state.timers.split_off(&first_later);
            std::mem::replace(&mut state.timers, later)
        };
        due.values().for_each(|(_, waker)| waker.wake_by_ref());
        !due.is_empty()
    }

    pub fn next_timer(&self) -> Option<Instant> {
        self.0.lock().timers.keys().next().map(|(end, _)| *end)
    }

    pub fn next_exact_timer(&self) -> Option<Instant> {
        self.0.lock().timers.iter().find_map(|((end, _), (is_exact, _))| is_exact.then_some(*end))
    }

    pub fn report_blocked(&self) {
        self.1.notify_waiters();
    }

    pub fn is_held(&self) -> bool {
        self.0.lock().holds > 0
    }

    pub fn upstream_requests(&self) -> u64 {
        self.0.lock().upstream_requests
    }

    /// Whether the run's provider or one of its services listens on `port`.
    pub fn listens_on(&self, port: u16) -> bool {
        self.0.lock().ports.contains(&port)
    }
}

/// A wait in the application's time.
pub struct Sleep(Timer);

enum Timer {
    Real(Pin<Box<tokio::time::Sleep>>),
    Skipping { clock: Arc<SkippingClock>, key: (Instant, u64), is_exact: bool },
}

impl Sleep {
    fn new(end: Instant, is_exact: bool) -> Self {
        let Some(clock) = current() else {
            return Self(Timer::Real(Box::pin(tokio::time::sleep_until(end.into()))));
        };
        let mut state = clock.0.lock();
        state.timers_made += 1;
        let key = (end, state.timers_made);
        drop(state);
        Self(Timer::Skipping { clock, key, is_exact })
    }
}

impl Future for Sleep {
    type Output = ();

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        let (clock, key, is_exact) = match &mut self.get_mut().0 {
            Timer::Real(sleep) => return sleep.as_mut().poll(context),
            Timer::Skipping { clock, key, is_exact } => (clock, *key, *is_exact),
        };
        let mut state = clock.0.lock();
        if Instant::now() + state.skipped >= key.0 {
            return Poll::Ready(());
        }
        if state.timers.insert(key, (is_exact, context.waker().clone())).is_none() {
            state.driver.iter().for_each(Thread::unpark);
        }
        Poll::Pending
    }
}

impl Drop for Sleep {
    fn drop(&mut self) {
        if let Timer::Skipping { clock, key, .. } = &self.0 {
            // The waker may own a task, which must not be dropped under the lock.
            let _removed = clock.0.lock().timers.remove(key);
        }
    }
}

/// Ticks a period after its previous tick.
pub(crate) struct Ticker {
    period: Duration,
    is_exact: bool,
    next: Sleep,
}

impl Ticker {
    pub fn new(period: Duration, is_exact: bool) -> Self {
        Self { period, is_exact, next: Sleep::new(now() + period, is_exact) }
    }

    pub fn poll_tick(&mut self, context: &mut Context<'_>) -> Poll<()> {
        ready!(Pin::new(&mut self.next).poll(context));
        *self = Self::new(self.period, self.is_exact);
        Poll::Ready(())
    }

    pub async fn tick(&mut self) {
        std::future::poll_fn(|context| self.poll_tick(context)).await;
    }
}
