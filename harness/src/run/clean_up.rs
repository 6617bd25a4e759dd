//! Waiting for a running application to remove the sessions and compute that it removed in the baseline.

use std::time::Duration;

use boundary::timing::{CLEAN_UP_POLL_INTERVAL, CLEAN_UP_TIMEOUT};
use boundary::{Runtime, clock};
use scenarios::history::{Baseline, Header, History, Wait};

use super::application::Application;
use crate::app::Deadline;

pub async fn wait(application: &Application, header: &Header, runtime: &Runtime) {
    let Some(baseline) = header.baseline.as_ref().filter(|baseline| baseline.cleans_up_early) else { return };
    let mut is_done = wait_at_most(CLEAN_UP_TIMEOUT, application, baseline, runtime).await;
    // A declared deadline is long, so it is waited out only if the application would otherwise be blamed.
    let would_be_blamed = || {
        let entries = runtime.with(|state| state.recorder.entries().to_vec());
        reports::leaks(&History { header: header.clone(), entries })
    };
    let rest = application.settings().deadline.and_then(|deadline| deadline.0.checked_sub(CLEAN_UP_TIMEOUT));
    if let Some(rest) = rest.filter(|_| would_be_blamed()) {
        is_done = wait_at_most(rest, application, baseline, runtime).await;
    }
    if !is_done {
        runtime.gave_up(Wait::CleanUp);
    }
}

/// Returns whether the application has cleaned up or exited within `limit`.
async fn wait_at_most(
    limit: Duration,
    application: &Application,
    baseline: &Baseline,
    runtime: &Runtime,
) -> bool {
    let (deadline, process_sets) = (Deadline::new(limit, runtime), application.process_sets());
    let cleaned = async {
        while process_sets.iter().any(|processes| processes.has_members()) {
            runtime.check_connections(|_| ());
            if !runtime.with(|state| reports::leaves_behind(state.recorder.entries(), baseline)) {
                break;
            }
            clock::sleep(CLEAN_UP_POLL_INTERVAL).await;
        }
    };
    tokio::select! {
        biased;
        () = cleaned => true,
        () = deadline.passed(&process_sets) => false,
    }
}
