use scenarios::claim::Claim;
use scenarios::fault::Times;
use scenarios::history::{EntryKind, History, Purpose, Seq};
use scenarios::point::Role;

use super::{Check, CheckResult, Harm, Layer, Rank, found};
use crate::query::{Leftovers, Run};

pub(super) const CHECK: Check = Check {
    name: "leaked-compute",
    harm: Some(Harm {
        rank: Rank::Other,
        summary: "Compute or a session was left running",
        state: Some("running-compute"),
    }),
    layer: Layer::Execution,
    about: "compute or a session outlived the clean-up that removed it in the baseline",
    fix: "Let one component own the compute: block new starts, cancel the turn, delete the session until that succeeds, and then stop the executor.",
    examine,
};

const LATER: &str =
    "If it cleans up later, on a timer or after a back-off, set [app] `deadline` to cover that wait.";

fn examine(run: &Run<'_>) -> Vec<CheckResult> {
    let stopped = run.history.entries.iter().rfind(|entry| entry.what == EntryKind::Stopped);
    stopped.map_or(Vec::new(), |stopped| leaks_at(run, stopped.seq))
}

/// Whether the application would be blamed, were it stopped at the end of `history`.
pub fn leaks(history: &History) -> bool {
    !leaks_at(&Run::new(history), history.entries.len()).is_empty()
}

fn leaks_at(run: &Run<'_>, stopped: Seq) -> Vec<CheckResult> {
    let left = Leftovers::after(&run.history.entries).unusual(&run.baseline);
    let claims = || {
        run.last_claims().filter(|claimed| claimed.ask.purpose == Purpose::Task).map(|claimed| claimed.claim)
    };
    // While an outcome is open, whoever takes the request up again may need both.
    let finished = claims().all(|claim| claim == Some(Claim::Finished));
    let ended =
        claims().all(|claim| matches!(claim, Some(Claim::Finished | Claim::Failed | Claim::Cancelled)));
    let deletes = |id: &str| -> Vec<Seq> {
        let of_it =
            run.requests().filter(|(_, request)| request.point.plays(Role::Delete) && request.addresses(id));
        of_it.map(|(seq, _)| run.reply_to(seq).map_or(seq, |(reply, _)| reply)).collect()
    };
    let was_cut_short = run.baseline.cleans_up_early && run.header.config.app.start.is_some();
    let leak = |message: &str, (began, id): (Seq, &str)| {
        let proof = [began, stopped].into_iter().chain(deletes(id).pop());
        found(message.to_owned(), proof).unless(was_cut_short, LATER)
    };
    let executors = left.executors.into_iter().filter(|(_, id)| ended || !deletes(id).is_empty());
    let sessions = left.sessions.into_iter().filter(|(_, id)| finished || (ended && !deletes(id).is_empty()));
    let sessions = sessions.filter(|_| !deletes_always_fail(run));
    (executors.map(|executor| leak("an executor was still running after the clean-up", executor)))
        .chain(sessions.map(|session| leak("a session was still there after the clean-up", session)))
        .collect()
}

fn deletes_always_fail(run: &Run<'_>) -> bool {
    run.all().any(|(_, what)| {
        matches!(what, EntryKind::Fault { index, point, .. }
            if point.plays(Role::Delete) && run.header.faults.get(*index).is_some_and(|fault| fault.times == Times::Always))
    })
}
