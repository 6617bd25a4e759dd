use scenarios::claim::Claim;
use scenarios::history::{Occasion, Seq};

use super::advice::possible_compensation;
use super::harm::noun;
use super::{Check, CheckResult, Harm, Layer, Rank, found};
use crate::query::Run;

pub(super) const CHECK: Check = Check {
    name: "false-failure",
    harm: Some(Harm {
        rank: Rank::Claim,
        summary: "The user was told that nothing had happened, and it had",
        state: Some("external-effects"),
    }),
    layer: Layer::Business,
    about: "failed or cancelled was claimed, and the effect happened",
    fix: "After a failed turn or a lost reply, read the system of record before you say that nothing happened; while a write may still land, say that the outcome is unknown.",
    examine,
};

const LATE: &str = "The write was sent after the claim. Stop its retries before you say that nothing happened, or say `pending` while they go on.";

fn examine(run: &Run<'_>) -> Vec<CheckResult> {
    let mut results = Vec::new();
    for claimed in run.task_claims() {
        let Some(claim @ (Claim::Failed | Claim::Cancelled)) = claimed.claim else { continue };
        // Refusing a repeat of a request that is being served says nothing about that request, and
        // where a task was asked for twice, its effect may be the other one's.
        if run.asks().any(|(seq, other)| {
            seq != claimed.ask_seq && (&other.task, other.purpose) == (&claimed.ask.task, claimed.ask.purpose)
        }) {
            continue;
        }
        // The same goes for an approval, where its copy got the result or `resume` is what carries on.
        let is_repeat = (claimed.occasion == Some(Occasion::Retry) && run.header.config.app.resume.is_some())
            || run.claims.iter().any(|other| run.finishes_duplicate(other) && other.attempt < claimed.seq);
        if is_repeat || run.is_refused(claimed) {
            continue;
        }
        for expected in run
            .header
            .script
            .effects()
            .filter(|each| each.task_name == run.subject_of(claimed) && each.exactly() > 0)
        {
            // A compensation that was still to come leaves nothing behind either.
            let is_undone =
                expected.effect.undone_by.is_some() && run.effect_count(&expected, run.end()).count == 0;
            let mut counts = run
                .moments(claimed)
                .filter(|_| !is_undone)
                .map(|moment| (moment, run.effect_count(&expected, moment)));
            let Some((moment, observed)) =
                counts.find(|(_, observed)| observed.count + observed.in_flight.len() > 0)
            else {
                continue;
            };
            let when = if observed.count > 0 && moment == claimed.seq {
                "had happened"
            } else {
                "happened afterwards"
            };
            let is_sent_later = |commit: &Seq| {
                run.ledger(&expected)
                    .writes
                    .iter()
                    .any(|write| write.commit == *commit && write.request_seq > claimed.seq)
            };
            let is_late = observed.proof.iter().any(is_sent_later);
            let proof = observed.proof.into_iter().chain(observed.in_flight).chain([claimed.seq]);
            let message = format!("`{claim}` was claimed, and effect `{}` {when}", expected.id);
            let told = if claim == Claim::Failed { "had failed" } else { "was cancelled" };
            let summary = format!("The user was told that it {told}, and {} happened", noun(&expected));
            results.push(
                found(message, proof)
                    .on_effect(&expected, summary)
                    .fixed_by(is_late.then_some(LATE))
                    .with_advice(possible_compensation(run, &expected)),
            );
        }
    }
    results
}
