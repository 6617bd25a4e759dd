//! Why the approvals of a baseline did not work, in words that say what to mend.

use scenarios::claim::Claim;
use scenarios::history::{Notice, Purpose};

use crate::query::Run;

pub(super) fn shortfall(run: &Run<'_>) -> Option<String> {
    let app = &run.header.config.app;
    let claims = || run.last_claims().filter(|claimed| claimed.ask.purpose == Purpose::Task);
    if claims().any(|claimed| claimed.claim == Some(Claim::Waiting)) {
        return match app.approve {
            Some(_) => run.notices(Notice::Unplayable).pop().or_else(|| run.notices(Notice::Mishap).pop()),
            None => Some(
                "the application waits for an approval, and nobody gives it; add `approve` to [app]"
                    .to_owned(),
            ),
        };
    }
    claims().find_map(|claimed| {
        if let Some(answer) = run.answers_before(claimed).next() {
            let refusal = run.claims.iter().find(|reply| reply.attempt == answer.seq)?;
            let is_refused = matches!(refusal.evidence.status, Some(401 | 403)) && !run.is_right_end(claimed);
            return is_refused.then(|| {
                format!(
                    "the application refused the approval of {} ({}); name someone who may approve as `approver`, and sign them in within `approve`",
                    answer.user,
                    refusal.evidence.ending()
                )
            });
        }
        let (name, effect) = run.task(&claimed.ask.task)?.approved_effects().next()?;
        let expected = run.header.script.effects().find(|each| std::ptr::eq(each.effect, effect))?;
        let has_happened = run.effect_count(&expected, run.end()).acted(&expected) > 0;
        // Where it failed before its call, the other diagnoses say why.
        let got_there = has_happened || !run.calls_of(&expected).is_empty() || claimed.evidence.succeeded();
        match app.claims.waiting.is_empty() {
            true => got_there.then(|| format!(
                "effect `{name}` has `needs_approval`, and nothing tells when the application waits; add `claims.waiting` and `approve` to [app]"
            )),
            // If it has happened, that is a violation.
            false => (!has_happened && !run.calls_of(&expected).is_empty()).then(|| format!(
                "effect `{name}` has `needs_approval`, and the application never said `waiting` ({}); make `claims.waiting` fit the reply that asks for the approval",
                claimed.evidence.ending()
            )),
        }
    })
}
