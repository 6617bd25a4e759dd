//! Watching a running application for work that it does on a timer, after it has answered.

use boundary::timing::DAEMON_POLL_INTERVAL;
use boundary::{Runtime, clock};
use scenarios::claim::Claim;
use scenarios::history::{Access, Entry, EntryKind, Outcome, Via};
use scenarios::script::Script;

use super::application::Application;
use crate::app::Deadline;

/// Waits for `[app] settle`, if a failure may have left a retry behind and there is a process to make it.
pub async fn watch(application: &Application, script: &Script, runtime: &Runtime) {
    if runtime.with(|state| may_retry(state.recorder.entries(), application, script)) {
        wait(application, runtime).await;
    }
}

/// Waits for `[app] settle`, or until the application has no process left.
pub async fn wait(application: &Application, runtime: &Runtime) {
    let process_sets = application.process_sets();
    // The search for daemons reads all of /proc, so it comes last.
    let is_running = || {
        process_sets.iter().any(|processes| processes.has_members())
            || process_sets.iter().any(|processes| processes.adopt_daemons())
    };
    let exited = async {
        let mut pause = 10 * DAEMON_POLL_INTERVAL;
        while is_running() {
            clock::sleep(pause).await;
            // A clock that skips stops at each of these.
            pause += pause / 8;
        }
    };
    let app = application.settings();
    let deadline =
        Deadline::of_injected_wait(app.settle(), runtime, &process_sets).skipping_to(app.skipped_settle());
    tokio::select! {
        biased;
        () = exited => {}
        () = deadline.passed(&process_sets) => {}
    }
}

/// Whether a fault has failed a write to a service, forbidden an effect, or left a task with effects unfinished.
fn may_retry(entries: &[Entry], application: &Application, script: &Script) -> bool {
    let is_write = |seq: usize| {
        matches!(entries.get(seq).map(|entry| &entry.what), Some(EntryKind::Request(request))
            if request.point.service.is_some() && request.operation.access != Access::Read)
    };
    let claims = &application.settings().claims;
    let mut since_fault = entries.iter().skip_while(|entry| !matches!(entry.what, EntryKind::Fault { .. }));
    since_fault.any(|entry| match &entry.what {
        EntryKind::Reply(reply) => reply.outcome != Outcome::Accepted && is_write(reply.request),
        EntryKind::Attempt { via: Via::Decline, .. } | EntryKind::FactChanged => true,
        EntryKind::Outcome { evidence, values, .. } => {
            script.effects().next().is_some()
                && matches!(
                    claims.read(evidence, values),
                    Some(Claim::Failed | Claim::Unknown | Claim::Cancelled)
                )
        }
        _ => false,
    })
}
