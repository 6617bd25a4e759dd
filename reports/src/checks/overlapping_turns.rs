use scenarios::claim::Claim;
use scenarios::config::Concurrency;
use scenarios::history::{EntryKind, Purpose, Seq};
use scenarios::script::FOLLOW_UP_ANSWER;

use super::{Check, CheckResult, Harm, Layer, Rank, found};
use crate::query::{ClaimRecord, Overlap, Prompt, Run};

pub(super) const CHECK: Check = Check {
    name: "overlapping-turns",
    harm: Some(Harm {
        rank: Rank::State,
        summary: "Two messages at once were mishandled",
        state: Some("conversation-history"),
    }),
    layer: Layer::Conversation,
    about: "concurrent requests lost or mixed a turn, or broke [app] concurrency",
    fix: "Choose one rule for a message that arrives while its case is busy, and keep it with a lock on the case that spans reading the history, the turn and saving it.",
    examine,
};

fn examine(run: &Run<'_>) -> Vec<CheckResult> {
    let mut results = Vec::new();
    for overlap in run.overlaps() {
        let mut faults = vec![broken_rule(run, &overlap)];
        // A revision is meant to take the place of the first request.
        if !run.is_revision(&overlap) {
            faults.extend([mixed(run, &overlap), lost(run, &overlap)]);
        }
        let asks = [overlap.first.ask_seq, overlap.second.ask_seq];
        results.extend(
            faults
                .into_iter()
                .flatten()
                .map(|(message, proof)| found(message, asks.into_iter().chain([proof]))),
        );
    }
    results
}

fn hears(prompt: &Prompt<'_>, claimed: &ClaimRecord<'_>) -> bool {
    prompt.copies(&claimed.ask.task, claimed.ask.purpose) > 0
}

/// The first context in which the model was given the request.
fn first_prompt<'a>(run: &Run<'a>, claimed: &ClaimRecord<'_>) -> Option<Prompt<'a>> {
    run.prompts()
        .find(|prompt| (claimed.ask_seq..claimed.seq).contains(&prompt.seq) && hears(prompt, claimed))
}

fn broken_rule(run: &Run<'_>, Overlap { first, second }: &Overlap<'_, '_>) -> Option<(String, Seq)> {
    let rule = run.header.config.app.concurrency?;
    // A case that waits for an approval need not count as busy, so only the work between two answers does.
    let answers = || run.answers_before(first).map(|answer| answer.seq);
    let began = answers().rfind(|seq| *seq < second.ask_seq).unwrap_or(first.ask_seq);
    let ended = answers().find(|seq| *seq > second.ask_seq).unwrap_or(first.seq);
    let latest =
        run.claims.iter().rfind(|claimed| claimed.ask_seq == first.ask_seq && claimed.seq < second.ask_seq);
    if latest.is_some_and(|claimed| claimed.claim == Some(Claim::Waiting) && claimed.seq > began) {
        return None;
    }
    let for_first = |prompt: &Prompt<'_>| {
        (began..ended).contains(&prompt.seq) && hears(prompt, first) && !hears(prompt, second)
    };
    let begun = first_prompt(run, second);
    let turns: Vec<_> = run.prompts().filter(for_first).collect();
    let busy_from = turns.first()?.request?;
    // An earlier turn may end later, if the application gave up on it while it was held.
    let (busy_until, _) = run.turn_end(turns.last()?.turn)?;
    // A provider may keep a message from the model until the running turn has ended.
    let heard_meanwhile = begun.as_ref().filter(|begun| begun.seq < busy_until);
    let sent_meanwhile = heard_meanwhile.and_then(|begun| begun.request).filter(|sent| *sent >= busy_from);
    let joined = begun.as_ref().is_some_and(|begun| turns.iter().any(|prompt| prompt.turn == begun.turn));
    let refused = matches!(second.claim, Some(Claim::Failed | Claim::Unknown))
        && second.seq < busy_until
        && begun.is_none();
    let (what, proof) = match (rule, sent_meanwhile) {
        (Concurrency::Serialize | Concurrency::Reject, Some(sent)) => {
            ("reached the model while the first was running", sent)
        }
        (Concurrency::Branch, Some(sent)) if joined => ("was put into the turn of the first", sent),
        (Concurrency::Serialize | Concurrency::Branch | Concurrency::Reconcile, _) if refused => {
            ("was refused", second.seq)
        }
        _ => return None,
    };
    Some((format!("`concurrency` is `{rule}`, and the second message {what}"), proof))
}

fn mixed(run: &Run<'_>, Overlap { first, second }: &Overlap<'_, '_>) -> Option<(String, Seq)> {
    let answer = |claimed: &ClaimRecord<'_>| match claimed.ask.purpose {
        Purpose::FollowUp => Some(FOLLOW_UP_ANSWER),
        _ => run.task(&claimed.ask.task)?.answer(),
    };
    [(first, second), (second, first)].into_iter().find_map(|(own, other)| {
        let swapped = run.has_shown(own, answer(other)?) && !run.has_shown(own, answer(own)?);
        // An application may confirm the task from its records, whatever it is asked.
        let is_usual = own.ask.purpose == Purpose::FollowUp && !run.baseline.shows_follow_up;
        // After an approval the scripted model answers the latest message, where a real one would report the call too.
        (own.claim == Some(Claim::Finished) && swapped && !is_usual && !run.was_overtaken(own))
            .then(|| ("one request was given the answer to the other".to_owned(), own.seq))
    })
}

fn lost(run: &Run<'_>, Overlap { first, second }: &Overlap<'_, '_>) -> Option<(String, Seq)> {
    let finished = |claimed: &ClaimRecord<'_>| claimed.claim == Some(Claim::Finished);
    if finished(second) && first_prompt(run, second).is_none() && run.baseline.answers_follow_up {
        return Some((
            "`finished` was claimed for a message that the model was never given".to_owned(),
            second.seq,
        ));
    }
    let must_keep = run.baseline.keeps_context
        && !run.header.config.app.summarises()
        && run.header.config.app.concurrency != Some(Concurrency::Branch);
    let dropped_silently = run.all().any(|(_, what)| matches!(what, EntryKind::Uncommitted { .. }));
    let later = run
        .follow_ups()
        .next()
        .filter(|_| must_keep && !dropped_silently && finished(first) && finished(second))?;
    let prompts = run.prompts_for(later);
    let keeps = |claimed: &ClaimRecord<'_>| {
        let own = usize::from(claimed.ask.purpose == Purpose::FollowUp);
        prompts.iter().any(|prompt| prompt.copies(&claimed.ask.task, claimed.ask.purpose) > own)
    };
    let last = prompts.last().filter(|_| !(keeps(first) && keeps(second)))?;
    Some(("both requests finished, and the conversation went on without one of them".to_owned(), last.seq))
}
