//! A thread and a runtime for one run, so that the kernel shows whether faultdrill has work left for that run.

use std::io;
use std::sync::Arc;
use std::thread::JoinHandle;

use boundary::clock::{self, SkippingClock};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use crate::process::lag;
use crate::process::load::OwnWork;

/// Dropping it ends the run, and waits until its processes have been killed and its folders removed.
struct RunThread(CancellationToken, Option<JoinHandle<()>>);

impl Drop for RunThread {
    fn drop(&mut self) {
        self.0.cancel();
        self.1.take().map(JoinHandle::join);
    }
}

/// Performs `work` on a thread whose clock is the one that `work` is given.
pub async fn on_own_thread<T: Send + 'static>(
    work: impl AsyncFnOnce(Arc<SkippingClock>) -> T + Send + 'static,
) -> io::Result<T> {
    // Its timer must not be on the run's runtime.
    lag::start_measuring();
    let ((sender, result), cancel) = (oneshot::channel(), CancellationToken::new());
    let (cancelled, span) = (cancel.clone(), tracing::Span::current());
    let starting = OwnWork::begin();
    let thread = std::thread::Builder::new().stack_size(8 << 20).spawn(move || {
        let clock = Arc::new(SkippingClock::default());
        clock.install();
        let done = tokio::runtime::Builder::new_current_thread().enable_all().build().map(|runtime| {
            // Other tasks run only once `work` has first had to wait.
            runtime.spawn(async move { drop(starting) });
            let done = runtime.block_on(cancelled.run_until_cancelled(work(clock)).instrument(span));
            runtime.shutdown_background();
            done
        });
        done.transpose().map(|done| sender.send(done));
    })?;
    let _thread = RunThread(cancel, Some(thread));
    result.await.map_err(io::Error::other)?
}

/// Does work that blocks, without holding up other runs.
pub fn blocking<T>(work: impl FnOnce() -> T) -> T {
    if clock::skips() { work() } else { tokio::task::block_in_place(work) }
}
