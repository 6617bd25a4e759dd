//! One run's lock, clock and tasks. The lock orders each decision, its commit and its history entry.

mod endpoints;
mod injected_waits;
mod traffic;

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use scenarios::fault::{Fault, HarnessFault, Performer};
use scenarios::history::{Entry, EntryKind, Seq, Wait};
use scenarios::point::{Point, Role};
use scenarios::secrets::Secrets;
use tokio::sync::{RwLock, RwLockReadGuard};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing::Instrument;

use crate::clock;
use crate::endpoint::Endpoint;
use crate::injector::DueFault;
use crate::state::State;
use crate::timing::{QUERY_TIMEOUT, QUIET_ROUNDS, SETTLE_ROUNDS};
use endpoints::Endpoints;
pub use injected_waits::InjectedWaits;
pub(crate) use traffic::RunningQuery;
use traffic::Traffic;

/// What only the harness can do, since it has the application's processes and plays its users.
pub trait Harness: Send + Sync + 'static {
    /// Performs a kill or a user's action, and fires the user's action if it can be played.
    fn perform(self: Arc<Self>, fault: HarnessFault, due: DueFault) -> BoxFuture<'static, ()>;

    /// Completes when the application's processes are all waiting for something.
    fn wait_until_idle(self: Arc<Self>) -> BoxFuture<'static, ()>;
}

/// The requests that a `commit-late` fault holds back at one endpoint.
pub(crate) trait HeldRequests: Send + Sync {
    fn apply_all(&self) -> BoxFuture<'_, ()>;
}

type Observer = Box<dyn Fn(&[Entry]) + Send>;

struct Locked {
    state: State,
    endpoints: Endpoints,
    held: Vec<Weak<dyn HeldRequests>>,
    harness: Option<Weak<dyn Harness>>,
    observer: Option<Observer>,
    /// Still set on the next entry if the last one panicked.
    in_use: bool,
}

struct Shared {
    locked: Mutex<Locked>,
    began: Instant,
    /// Read-held from a kill until the request that it struck has been applied.
    killing: RwLock<()>,
    tasks: TaskTracker,
    traffic: Traffic,
    injected_waits: InjectedWaits,
    settling: CancellationToken,
    span: tracing::Span,
    secrets: OnceLock<Secrets>,
}

/// Clones share one run.
#[derive(Clone)]
pub struct Runtime(Arc<Shared>);

impl Runtime {
    pub fn new(faults: Vec<Fault>) -> Self {
        let locked = Locked {
            state: State::new(faults),
            endpoints: Endpoints::default(),
            held: Vec::new(),
            harness: None,
            observer: None,
            in_use: false,
        };
        Self(Arc::new(Shared {
            locked: Mutex::new(locked),
            began: clock::now(),
            killing: RwLock::new(()),
            tasks: TaskTracker::new(),
            traffic: Traffic::default(),
            injected_waits: InjectedWaits::default(),
            settling: CancellationToken::new(),
            span: tracing::Span::current(),
            secrets: OnceLock::new(),
        }))
    }

    pub fn set_harness(&self, harness: Weak<dyn Harness>) {
        self.0.locked.lock().harness = Some(harness);
    }

    /// Shows `observer` the history after each change, before anything of that change is sent.
    pub fn observe(&self, observer: impl Fn(&[Entry]) + Send + 'static) {
        self.with_locked(|locked| locked.observer = Some(Box::new(observer)));
    }

    /// From here on, the credentials in headers are added to `secrets`, and the log masks them all.
    pub fn collect_secrets(&self, secrets: &Secrets) {
        self.0.secrets.get_or_init(|| secrets.clone());
        self.with(|state| state.recorder.secrets = Some(secrets.clone()));
    }

    pub fn secrets(&self) -> Secrets {
        self.0.secrets.get().cloned().unwrap_or_default()
    }

    /// Does `work` under the lock, and then sends what it wrote.
    pub fn with<T>(&self, work: impl FnOnce(&mut State) -> T) -> T {
        self.with_locked(|locked| work(&mut locked.state))
    }

    /// Completes when the application's next request arrives.
    pub async fn next_request(&self) {
        self.0.traffic.next_request().await;
    }

    /// For a thread that only watches the run.
    pub fn read_entries<T>(&self, read: impl FnOnce(&[Entry]) -> T) -> T {
        read(self.0.locked.lock().state.recorder.entries())
    }

    pub fn record(&self, what: EntryKind) -> Seq {
        self.with(|state| state.recorder.record(what))
    }

    pub fn gave_up(&self, waiting_for: Wait) {
        self.with(|state| state.recorder.gave_up(waiting_for));
    }

    pub fn fire(&self, due: &DueFault) {
        self.with(|state| due.fire(&mut state.recorder));
    }

    /// Tells the endpoints of closed connections, and then does `work` without releasing the lock.
    pub fn check_connections<T>(&self, work: impl FnOnce(&mut State) -> T) -> T {
        self.with_endpoints(|state, endpoints| {
            endpoints.check_connections(state);
            work(state)
        })
    }

    /// Passes a point on the user's side.
    pub async fn mark(&self, role: Role) {
        self.mark_point(Point::user(role)).await;
    }

    pub async fn mark_point(&self, point: Point) {
        let actions = self.with_endpoints(|state, endpoints| {
            state.injector.paused &= !point.plays(Role::Start);
            let point = endpoints.describe_mark(point);
            state.recorder.record(EntryKind::Mark { point: point.clone() });
            let due = state.injector.due_at(&point);
            due.iter().for_each(|due| endpoints.apply_fault(due, state));
            due
        });
        self.perform(actions).await;
    }

    /// Has the harness perform those of `faults` that are its own.
    pub async fn perform(&self, faults: Vec<DueFault>) {
        for due in faults {
            if let Performer::Harness(fault) = due.performer()
                && let Some(harness) = self.harness()
            {
                harness.perform(fault, due).await;
            }
        }
    }

    /// If one of `faults` is a kill, [`Self::wait_for_kills`] waits for as long as the guard lives.
    pub async fn begin_kill(&self, faults: &[DueFault]) -> Option<RwLockReadGuard<'_, ()>> {
        match faults.iter().any(|due| due.performer() == Performer::Harness(HarnessFault::KillApp)) {
            true => Some(self.0.killing.read().await),
            false => None,
        }
    }

    /// Waits until a kill is over, and the request that it struck has been applied.
    pub async fn wait_for_kills(&self) {
        drop(self.0.killing.write().await);
    }

    /// Completes once `holds`, which is checked again after each request.
    pub async fn wait_until(&self, holds: impl Fn(&[Entry]) -> bool) {
        loop {
            let request = self.0.traffic.next_request();
            if self.with(|state| holds(state.recorder.entries())) {
                return;
            }
            request.await;
        }
    }

    /// Completes when the application is idle, and has reacted to all that it was sent.
    pub async fn wait_until_quiet(&self) {
        let Some(harness) = self.harness() else { return };
        let limit = tokio::time::Instant::now() + QUERY_TIMEOUT;
        for _ in 0..QUIET_ROUNDS {
            tokio::time::timeout_at(limit, self.0.traffic.wait_for_queries()).await.ok();
            let before = self.0.traffic.requests_if_idle();
            harness.clone().wait_until_idle().await;
            if before.is_some() && self.0.traffic.requests_if_idle() == before {
                return;
            }
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        self.gave_up(Wait::Quiet);
    }

    /// Applies held requests, and lets turns continue and the application react until nothing more happens.
    pub async fn settle(&self) {
        let is_activity = |entry: &&Entry| !matches!(entry.what, EntryKind::GaveUp { .. });
        let activity = || self.with(|state| state.recorder.entries().iter().filter(is_activity).count());
        self.wait_until_quiet().await;
        // A turn that continues may cause more work, such as an MCP call or a webhook.
        for _ in 0..SETTLE_ROUNDS {
            let before = activity();
            self.release_held_work().await;
            self.wait_until_quiet().await;
            if activity() == before {
                return self.check_connections(|_| ());
            }
        }
        self.check_connections(|state| state.recorder.gave_up(Wait::Settling));
    }

    async fn release_held_work(&self) {
        self.0.settling.cancel();
        self.with_endpoints(|state, endpoints| endpoints.settle(state));
        self.0.tasks.close();
        self.0.tasks.wait().await;
        let held = self.0.locked.lock().held.clone();
        for requests in held.iter().filter_map(Weak::upgrade) {
            requests.apply_all().await;
        }
        self.with_endpoints(|state, endpoints| endpoints.settle(state));
    }

    pub fn injected_waits(&self) -> &InjectedWaits {
        &self.0.injected_waits
    }

    pub async fn inject_delay(&self, length: Duration) {
        self.0.injected_waits.add(length);
        self.sleep(length).await;
    }

    /// Returns false if settling cut it short.
    pub async fn sleep(&self, length: Duration) -> bool {
        self.0.settling.run_until_cancelled(clock::sleep(length)).await.is_some()
    }

    /// Starts a task that settling waits for.
    pub fn spawn<T: Send + 'static>(&self, work: impl Future<Output = T> + Send + 'static) -> JoinHandle<T> {
        self.0.tasks.spawn(work.instrument(self.0.span.clone()))
    }

    /// Finishes `work` even if the caller is dropped. Most requests never wait, and need no task of
    /// their own. None if it panicked.
    pub(crate) async fn run_to_completion<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> Option<T> {
        let _in_flight = self.0.tasks.token();
        let mut work = Box::pin(AssertUnwindSafe(work).catch_unwind());
        match self.0.span.in_scope(|| work.as_mut().now_or_never()) {
            Some(done) => done.ok(),
            None => self.spawn(work).await.ok()?.ok(),
        }
    }

    pub(crate) fn register(&self, endpoint: Weak<dyn Endpoint>, held: Weak<dyn HeldRequests>) {
        let mut locked = self.0.locked.lock();
        locked.endpoints.add(endpoint);
        locked.held.push(held);
    }

    /// Numbers a connection of the application's.
    pub fn next_connection(&self) -> u64 {
        self.0.traffic.next_connection()
    }

    pub(crate) fn traffic(&self) -> &Traffic {
        &self.0.traffic
    }

    pub(crate) fn learn_credentials(&self, headers: &http::HeaderMap) {
        let Some(secrets) = self.0.secrets.get() else { return };
        for (name, value) in headers {
            secrets.learn_header(name.as_str(), &String::from_utf8_lossy(value.as_bytes()));
        }
    }

    /// Takes the lock, so a task that was started under it acts only after that work has been sent.
    fn harness(&self) -> Option<Arc<dyn Harness>> {
        self.0.locked.lock().harness.as_ref()?.upgrade()
    }

    pub(crate) fn with_endpoints<T>(&self, work: impl FnOnce(&mut State, &Endpoints) -> T) -> T {
        self.with_locked(|locked| work(&mut locked.state, &locked.endpoints))
    }

    fn with_locked<T>(&self, work: impl FnOnce(&mut Locked) -> T) -> T {
        let _span = self.0.span.enter();
        let locked = &mut *self.0.locked.lock();
        locked.state.recorder.now = clock::now() - self.0.began;
        if std::mem::replace(&mut locked.in_use, true) {
            // A turn that a panic has stopped would otherwise look like the application's hang.
            let text = "faultdrill failed in its provider".to_owned();
            locked.state.recorder.record(EntryKind::Trouble { text });
        }
        let result = work(locked);
        locked.observer.iter().for_each(|observer| observer(locked.state.recorder.entries()));
        if !locked.state.recorder.keeps_history() {
            locked.state.recorder.take_entries();
        }
        locked.state.flush();
        locked.in_use = false;
        result
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_under_the_lock_is_recorded_once_as_trouble() {
        let runtime = Runtime::new(Vec::new());
        std::panic::catch_unwind(AssertUnwindSafe(|| runtime.with(|_| panic!("on purpose")))).unwrap_err();
        runtime.record(EntryKind::Settled);
        let entries = runtime.with(|state| state.recorder.take_entries());
        assert!(matches!(entries[..], [Entry { what: EntryKind::Trouble { .. }, .. }, _]), "{entries:?}");
    }
}
