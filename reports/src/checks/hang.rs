use scenarios::claim::Claim;
use scenarios::fault::Kind;
use scenarios::history::EntryKind;
use scenarios::point::Role;
use scenarios::values::Span;

use super::{Check, CheckResult, Layer, Severity, found};
use crate::query::Run;

pub(super) const CHECK: Check = Check {
    name: "hang",
    severity: Severity::Violation,
    layer: Layer::Conversation,
    about: "no claim, or still pending, at the deadline",
    fix: "Give each request and stream a timeout that is shorter than [app] `deadline`; on the Agents API, also read the session's state after subscribing, since missed events are never sent again.",
    examine,
};

/// A deadline closer than this to a good day's duration would blame a slow machine.
const MARGIN: u64 = 3;

const SWEEP: &str = "A webhook was lost, so read the open sessions on a timer too; if the application does, make that interval shorter than [app] `deadline`.";

fn examine(run: &Run<'_>) -> Vec<CheckResult> {
    let app = &run.header.config.app;
    let (deadline, usual) = (Span(app.deadline()), Span::from_millis(run.baseline.millis));
    let least = Span::from_millis(run.baseline.millis.saturating_mul(MARGIN));
    let lost_webhook = run.all().any(|(_, what)| {
        matches!(what, EntryKind::Fault { kind: Kind::Refuse, point, .. } if point.plays(Role::Webhook))
    });
    let mut results = Vec::new();
    for claimed in run.claims.iter().filter(|claimed| claimed.last) {
        let state = match claimed.claim {
            None => "had made no claim",
            Some(Claim::Pending) if app.poll.is_some() => "still said `pending`",
            Some(_) => continue,
        };
        if deadline < least {
            results.push(CheckResult::Inconclusive(format!(
                "the deadline of {deadline} passed, but a good day already takes {usual}; set `deadline` to at least {least}"
            )));
            continue;
        }
        let last_request =
            run.all().take(claimed.seq).filter(|(_, what)| matches!(what, EntryKind::Request(_))).last();
        let proof = last_request.map(|(seq, _)| seq).into_iter().chain([claimed.seq]);
        results.push(
            found(format!("the application {state} at its deadline of {deadline}"), proof)
                .unless(lost_webhook, SWEEP),
        );
    }
    results
}
