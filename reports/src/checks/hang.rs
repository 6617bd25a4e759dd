use scenarios::claim::Claim;
use scenarios::history::Happening;
use scenarios::values::Span;

use super::{Check, Layer, Severity, Sign, found};
use crate::run::{Run};

pub(super) const CHECK: Check = Check {
    name: "hang",
    severity: Severity::Violation,
    layer: Layer::Conversation,
    about: "no claim, or still pending, at the deadline",
    fix: "Put a read timeout on the stream, and after subscribing read the session's state, since missed events are never sent again.",
    examine,
};

/// A deadline closer than this to a good day's duration would blame a slow machine.
const MARGIN: u64 = 3;

fn examine(run: &Run<'_>) -> Vec<Sign> {
    let app = &run.header.config.app;
    let (deadline, usual) = (Span(app.deadline()), Span::from_millis(run.baseline.millis));
    let least = Span::from_millis(run.baseline.millis.saturating_mul(MARGIN));
    let mut signs = Vec::new();
    for claimed in run.claims.iter().filter(|claimed| claimed.last) {
        let state = match claimed.claim {
            None => "had made no claim",
            Some(Claim::Pending) if app.poll.is_some() => "still said `pending`",
            Some(_) => continue,
        };
        if deadline < least {
            signs.push(Sign::Doubt(format!(
                "the deadline of {deadline} passed, but a good day already takes {usual}; set `deadline` to at least {least}"
            )));
            continue;
        }
        let last_request = run.all().take(claimed.seq).filter(|(_, what)| matches!(what, Happening::Request(_))).last();
        let proof = last_request.map(|(seq, _)| seq).into_iter().chain([claimed.seq]);
        signs.push(found(format!("the application {state} at its deadline of {deadline}"), proof));
    }
    signs
}
