use scenarios::claim::Claim;

use super::advice::UNSPOKEN;
use super::{Check, CheckResult, Layer, found};
use crate::query::{ClaimRecord, Run};

pub(super) const CHECK: Check = Check {
    name: "partial-answer",
    harm: None,
    layer: Layer::Conversation,
    about: "the task was done, and the user was shown only the start of the answer",
    fix: "Show the answer as final only once the turn has completed; otherwise fetch it again, or say that it was cut off.",
    examine,
};

/// Fewer would match an application's own words; more would miss an answer cut after one delta.
const OPENING_CHARS: usize = 20;

fn examine(run: &Run<'_>) -> Vec<CheckResult> {
    let cut_off = |claimed: &ClaimRecord<'_>| {
        // Where the answer is the deliverable, the same thing is a false success.
        let task = run.task(&claimed.ask.task).filter(|task| !task.only_answers())?;
        if run.misses_commentary(claimed) {
            return Some(finished_unheard(claimed));
        }
        let answer = task.answer().filter(|_| run.baseline.shows_answer && !task.delegates())?;
        let opening: String =
            answer.chars().take(OPENING_CHARS.min(answer.chars().count().div_ceil(2))).collect();
        let message = if run.has_shown(claimed, answer) {
            return None;
        } else if claimed.evidence.holds(&opening)
            || claimed.evidence.shows(opening.rsplit_once(' ').map_or(&*opening, |(words, _)| words))
        {
            "`finished` was claimed with only part of the model's answer"
        } else if claimed.evidence.stdout.trim().is_empty() && !run.has_sent(answer, claimed.seq) {
            "`finished` was claimed with no output, before the model had given its whole answer"
        } else {
            return None;
        };
        Some(found(message.to_owned(), [claimed.seq]))
    };
    let finished = run
        .task_claims()
        .filter(|claimed| claimed.claim == Some(Claim::Finished) && !run.is_refused(claimed));
    finished
        .filter_map(cut_off)
        .chain(run.task_claims().filter_map(|claimed| unheard(run, claimed)))
        .collect()
}

pub(super) fn finished_unheard(claimed: &ClaimRecord<'_>) -> CheckResult {
    let message = "`finished` was claimed, and the user had not heard the result".to_owned();
    found(message, [claimed.seq]).fixed_by(Some(UNSPOKEN))
}

/// Where only speech claims success, an application that takes its words for spoken ends with no claim at all.
fn unheard(run: &Run<'_>, claimed: &ClaimRecord<'_>) -> Option<CheckResult> {
    let is_silent = claimed.claim == Some(Claim::Unknown) && run.is_default_claim(claimed);
    let sent = run.result_sent(claimed).filter(|_| is_silent && claimed.evidence.succeeded())?;
    let message = "the application ended normally, and the user had not heard the result that it had sent";
    run.misses_commentary(claimed)
        .then(|| found(message.to_owned(), [sent, claimed.seq]).fixed_by(Some(UNSPOKEN)))
}
