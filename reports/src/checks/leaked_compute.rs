use scenarios::claim::Claim;
use scenarios::fault::Times;
use scenarios::history::{Happening, Purpose, Seq};
use scenarios::point::Role;

use super::{Check, Layer, Severity, Sign, found};
use crate::leftovers::Leftovers;
use crate::run::Run;

pub(super) const CHECK: Check = Check {
    name: "leaked-compute",
    severity: Severity::Violation,
    layer: Layer::Execution,
    about: "compute or a session outlived the clean-up that removed it in the baseline",
    fix: "Let one component own the compute: block new starts, cancel the turn, delete the session until that succeeds, and then stop the executor.",
    examine,
};

fn examine(run: &Run<'_>) -> Vec<Sign> {
    let Some((stopped, _)) = run.all().find(|(_, what)| **what == Happening::Stopped) else { return Vec::new() };
    let left = Leftovers::after(&run.history.entries).unusual(&run.baseline);
    let claims = || run.last_claims().filter(|claimed| claimed.ask.purpose == Purpose::Task).map(|claimed| claimed.claim);
    // While an outcome is open, whoever takes the request up again may need both.
    let finished = claims().all(|claim| claim == Some(Claim::Finished));
    let ended = claims().all(|claim| matches!(claim, Some(Claim::Finished | Claim::Failed | Claim::Cancelled)));
    let deletes = |id: &str| -> Vec<Seq> {
        let of_it = run.requests().filter(|(_, request)| request.point.plays(Role::Delete) && request.target.contains(id));
        of_it.map(|(seq, _)| run.reply_to(seq).map_or(seq, |(reply, _)| reply)).collect()
    };
    let mut signs = Vec::new();
    for (began, id) in left.executors {
        let deletes = deletes(id);
        if ended || !deletes.is_empty() {
            let proof = [began, stopped].into_iter().chain(deletes.last().copied());
            signs.push(found("an executor was still running after the clean-up".to_owned(), proof));
        }
    }
    for (began, id) in left.sessions.into_iter().filter(|_| !deletes_always_fail(run)) {
        let deletes = deletes(id);
        if finished || (ended && !deletes.is_empty()) {
            let proof = [began, stopped].into_iter().chain(deletes.last().copied());
            signs.push(found("a session was still there after the clean-up".to_owned(), proof));
        }
    }
    signs
}

fn deletes_always_fail(run: &Run<'_>) -> bool {
    run.all().any(|(_, what)| {
        matches!(what, Happening::Fault { index, point, .. }
            if point.plays(Role::Delete) && run.header.faults.get(*index).is_some_and(|fault| fault.times == Times::Always))
    })
}
