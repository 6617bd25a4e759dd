//! A provider with a clock and tasks around it. One lock orders decision, commit and history.

mod director;
mod gate;
mod outputs;
mod ports;
mod settling;
mod traffic;
mod webhooks;

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::{Duration, Instant, SystemTime};

use futures_util::FutureExt;
use scenarios::fault::Fault;
use scenarios::history::{Entry, EntryKind, Seq};
use scenarios::script::Script;
use scenarios::secrets::Secrets;
use tokio::sync::RwLock;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing::Instrument;

use crate::provider::Provider;
pub use director::Director;
pub use gate::Backend;
pub(crate) use gate::Gate;
use outputs::Outlet;
use traffic::Traffic;

struct Core {
    provider: Provider,
    outlets: HashMap<Seq, Outlet>,
    director: Option<Weak<dyn Director>>,
    gates: Vec<Weak<Gate>>,
    injected_wait: Duration,
    /// The latest place in the order of webhooks.
    last_ticket: Option<CancellationToken>,
    watcher: Option<Watcher>,
}

type Watcher = Box<dyn Fn(&[Entry]) + Send>;

struct Shared {
    core: Mutex<Core>,
    began: Instant,
    /// Read-held from a kill until the request that it struck has been applied.
    acting: RwLock<()>,
    requests: TaskTracker,
    traffic: Traffic,
    settling: CancellationToken,
    span: tracing::Span,
    secrets: OnceLock<Secrets>,
}

/// One run's provider, faults and history. Clones share them.
#[derive(Clone)]
pub struct Drill(Arc<Shared>);

impl Drill {
    pub fn new(script: Script, faults: Vec<Fault>, seed: u64) -> Self {
        let unix_time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let core = Core {
            provider: Provider::new(script, faults, seed, unix_time),
            outlets: HashMap::new(),
            director: None,
            gates: Vec::new(),
            injected_wait: Duration::ZERO,
            last_ticket: None,
            watcher: None,
        };
        Self(Arc::new(Shared {
            core: Mutex::new(core),
            began: Instant::now(),
            acting: RwLock::new(()),
            requests: TaskTracker::new(),
            traffic: Traffic::default(),
            settling: CancellationToken::new(),
            span: tracing::Span::current(),
            secrets: OnceLock::new(),
        }))
    }

    /// From here on, the credentials that pass are added to `secrets`, and the log masks them all.
    pub fn guard(&self, secrets: &Secrets) {
        self.0.secrets.get_or_init(|| secrets.clone());
        self.with(|provider| provider.guard(secrets.clone()));
    }

    pub fn secrets(&self) -> Secrets {
        self.0.secrets.get().cloned().unwrap_or_default()
    }

    fn learn_credentials(&self, headers: &http::HeaderMap) {
        let Some(secrets) = self.0.secrets.get() else { return };
        for (name, value) in headers {
            secrets.learn_header(name.as_str(), &String::from_utf8_lossy(value.as_bytes()));
        }
    }

    /// Shows `watcher` the history so far after each change, under the lock and before anything
    /// of that change has been sent.
    pub fn watch(&self, watcher: impl Fn(&[Entry]) + Send + 'static) {
        self.with_core(|core| core.watcher = Some(Box::new(watcher)));
    }

    /// Works on the provider under the lock, then carries out what it asked for.
    pub fn with<T>(&self, work: impl FnOnce(&mut Provider) -> T) -> T {
        self.with_core(|core| work(&mut core.provider))
    }

    pub fn record(&self, what: EntryKind) -> Seq {
        self.with(|provider| provider.record(what))
    }

    /// How long `delay` faults have made the application wait so far.
    pub fn injected_wait(&self) -> Duration {
        self.with_core(|core| core.injected_wait)
    }

    /// Leaves a wait of our own making out of the application's deadline.
    pub fn excuse(&self, wait: Duration) {
        self.with_core(|core| core.injected_wait += wait);
    }

    fn spawn_request<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> tokio::task::JoinHandle<T> {
        self.0.requests.spawn(work.instrument(self.0.span.clone()))
    }

    /// Does `work` to its end even if the caller is dropped. Most requests never wait, and are
    /// spared a task of their own.
    async fn see_through<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> Option<T> {
        let _in_flight = self.0.requests.token();
        let mut work = Box::pin(AssertUnwindSafe(work).catch_unwind());
        match self.0.span.in_scope(|| work.as_mut().now_or_never()) {
            Some(done) => done.ok(),
            None => self.spawn_request(work).await.ok()?.ok(),
        }
    }

    async fn delay(&self, length: Duration) {
        self.excuse(length);
        self.pause(length).await;
    }

    /// Returns false if settling cut it short.
    async fn pause(&self, length: Duration) -> bool {
        self.0.settling.run_until_cancelled(tokio::time::sleep(length)).await.is_some()
    }

    fn with_core<T>(&self, work: impl FnOnce(&mut Core) -> T) -> T {
        let _span = self.0.span.enter();
        let mut core = self.0.core.lock().unwrap_or_else(|poisoned| {
            // A turn that a panic has stranded would otherwise pass for the application's hang.
            self.0.core.clear_poison();
            let mut core = poisoned.into_inner();
            core.provider.record(EntryKind::Trouble { text: "faultdrill failed in its provider".to_owned() });
            core
        });
        core.provider.set_time(self.0.began.elapsed());
        let result = work(&mut core);
        let outputs = core.provider.take_outputs();
        core.watcher.iter().for_each(|watcher| watcher(core.provider.entries()));
        core.provider.tidy();
        for output in outputs {
            self.carry_out(output, &mut core);
        }
        result
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_under_the_lock_is_recorded_once_as_trouble() {
        let drill = Drill::new(Script::default(), Vec::new(), 0);
        std::panic::catch_unwind(AssertUnwindSafe(|| drill.with(|_| panic!("on purpose")))).unwrap_err();
        drill.record(EntryKind::Settled);
        let entries = drill.with(Provider::take_entries);
        assert!(matches!(entries[..], [Entry { what: EntryKind::Trouble { .. }, .. }, _]), "{entries:?}");
    }
}
