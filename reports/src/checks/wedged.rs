use std::ops::Range;

use scenarios::claim::Claim;
use scenarios::config::Concurrency;
use scenarios::fault::{Fault, Kind};
use scenarios::history::{EntryKind, Occasion, Outcome, Seq};
use scenarios::placeholders::Placeholders;
use scenarios::point::{Point, Role};
use scenarios::script::{ExpectedEffect, resembles};

use super::{Check, CheckResult, Harm, Layer, Rank, found};
use crate::query::{ClaimRecord, Run, follow_up_reaches_model};

pub(super) const CHECK: Check = Check {
    name: "wedged",
    harm: Some(Harm {
        rank: Rank::State,
        summary: "The conversation could not be continued",
        state: Some("conversation-history"),
    }),
    layer: Layer::Conversation,
    about: "the follow-up or an approval no longer works",
    fix: "Before each turn, give every unanswered call a result; and keep your own transcript, from which to rebuild a conversation that the provider has lost.",
    examine,
};

const LOST_STATE: &str = "The provider refused nothing, so the application's own state did not survive the restart. Keep cases in a durable store, replace a file by renaming a new one over it, and let locks expire.";
const STUCK_STATE: &str = "The provider refused nothing, so the failure left the application's own state unusable. Release locks and clear a case's busy mark on every path out of a turn.";
const EXPIRED: &str = "The container has expired. Save its files as soon as they are written; when the provider refuses it, make a new one, and take the old one's calls out of the history.";
const BUILT_IN: &str = "The task has no `follow_up`, so a built-in one was sent, and once more after [app] `settle`; raise that if a lock takes longer to expire.";
const USED_UP: &str = "Keep an approval open until the turn that it resumes has ended, and store the tool's result, so that the same approval goes on from there. If this reply says that the work is done, match it with [app] `claims.finished`.";
const FORGOTTEN: &str = "Store the paused turn and its approval durably before you ask. If the application drops them on purpose and this reply says so, match it with [app] `claims.failed`.";

fn examine(run: &Run<'_>) -> Vec<CheckResult> {
    // Having no claim at all is a hang.
    let broken = run.follow_ups().filter(|claimed| claimed.claim.is_some() && !run.follow_up_worked(claimed));
    let finding = |claimed: &ClaimRecord<'_>| {
        let during = run.requests().filter(|(seq, _)| (claimed.ask_seq..claimed.seq).contains(seq));
        let refusal = during
            .filter_map(|(seq, _)| run.reply_to(seq))
            .rfind(|(_, reply)| reply.outcome != Outcome::Accepted);
        let fix = fix(run, claimed.ask_seq..claimed.seq);
        let proof = [claimed.ask_seq, claimed.seq].into_iter().chain(refusal.map(|(seq, _)| seq));
        found("the faults had ended, and the user's next message got no answer".to_owned(), proof)
            .fixed_by(fix)
    };
    let follow_ups = broken.map(finding).chain(after_a_kill(run)).filter(|_| user_can_continue(run));
    follow_ups.chain(stuck_approval(run)).chain(outage_came_early(run)).collect()
}

/// An approval that still gets nowhere when it is sent again, after an outage of the provider or a restart.
/// After any other fault the application may be unable to tell what has happened.
fn stuck_approval(run: &Run<'_>) -> Option<CheckResult> {
    let claimed =
        run.final_claim().filter(|claimed| !run.is_right_end(claimed) && !run.is_refused(claimed))?;
    let first = run.answers_before(claimed).rfind(|answer| answer.occasion == Occasion::First)?.seq;
    let again =
        run.answers_before(claimed).next_back().filter(|answer| answer.occasion == Occasion::Retry)?.seq;
    let faults = Vec::from_iter(faults(run));
    let &(struck, ..) = faults.last().filter(|(seq, ..)| *seq < again)?;
    let is_outage = |fault: &Fault, point: &Point| {
        let fails = fault.kind == Kind::Refuse || fault.status.is_some_and(|status| status >= 500);
        fails && point.service.is_none() && !point.plays(Role::Mcp)
    };
    let is_restart =
        |fault: &Fault, point: &Point| fault.kind == Kind::KillApp && point.plays(Role::Approval);
    let (message, fix) = if struck > first && faults.iter().all(|(_, fault, point)| is_outage(fault, point)) {
        ("the outage had ended, and the approval that was sent again did not finish the task", USED_UP)
    } else if faults.iter().all(|(_, fault, point)| is_restart(fault, point)) {
        ("after the restart, the approval that the application had asked for no longer worked", FORGOTTEN)
    } else {
        return None;
    };
    let mut effects = run.header.script.effects().filter(|each| each.task_name == claimed.ask.task);
    let done =
        effects.find(|each| run.effect_count(each, claimed.seq).count > run.effect_count(each, first).count);
    let is_stuck = match (claimed.claim?, &done) {
        (Claim::Unknown | Claim::Failed | Claim::Cancelled, Some(done)) => !says_done(run, claimed, done),
        // `failed` is true then, and the user can ask again.
        (claim, _) => claim == Claim::Unknown,
    };
    let proof = done.into_iter().flat_map(|done| run.effect_count(&done, claimed.seq).proof);
    is_stuck.then(|| {
        found(message.to_owned(), proof.chain([first, struck, again, claimed.seq]))
            .summarised("An approval no longer worked")
            .fixed_by(Some(fix))
    })
}

/// Whether the reply holds the model's answer, or the words of the tool's usual result.
fn says_done(run: &Run<'_>, claimed: &ClaimRecord<'_>, done: &ExpectedEffect<'_>) -> bool {
    let mut results = done.effect.tool.iter().filter_map(|tool| run.baseline.results.get(tool)).flatten();
    done.task.answer().is_some_and(|answer| claimed.evidence.shows(answer))
        || results.any(|usual| !resembles(usual, "") && resembles(usual, &claimed.evidence.stdout))
}

/// A tool may tell the model that its call awaits approval, and the provider then hears of nothing else.
fn outage_came_early(run: &Run<'_>) -> Option<CheckResult> {
    let (struck, ..) = faults(run).find(|(_, fault, _)| *fault.at.role == [Role::Approved])?;
    let reason =
        "the call's result goes to the provider before its approval, so the outage did not follow one";
    run.answers().all(|answer| answer.seq > struck).then(|| CheckResult::Unobservable(reason.to_owned()))
}

fn faults<'a>(run: &Run<'a>) -> impl Iterator<Item = (Seq, &'a Fault, &'a Point)> {
    run.all().filter_map(|(seq, what)| match what {
        EntryKind::Fault { index, point, .. } => Some((seq, run.header.faults.get(*index)?, point)),
        _ => None,
    })
}

/// The check's own fix is for a follow-up that the provider refused.
fn fix(run: &Run<'_>, follow_up: Range<Seq>) -> Option<&'static str> {
    let was_refused = run.history.entries[follow_up]
        .iter()
        .any(|entry| matches!(&entry.what, EntryKind::Reply(reply) if reply.outcome != Outcome::Accepted));
    let is_at_provider =
        was_refused || run.had_fault(Kind::Forget) || run.calls().any(|(_, call)| run.is_held_open(call));
    match (is_at_provider, run.had_fault(Kind::KillApp)) {
        _ if run.had_fault(Kind::ExpireContainer) => Some(EXPIRED),
        (true, _) => None,
        (false, true) => Some(LOST_STATE),
        (false, false) => Some(STUCK_STATE),
    }
}

/// The built-in follow-up need only reach the model, as it did in the control run.
fn after_a_kill(run: &Run<'_>) -> Option<CheckResult> {
    let asked = run.history.built_in_follow_up()?;
    if run.header.control.follow_up_reaches_model != Some(true) || follow_up_reaches_model(run.history)? {
        return None;
    }
    let app = &run.header.config.app;
    let (seq, claim) = run.history.entries[asked..].iter().rev().find_map(|entry| match &entry.what {
        EntryKind::Outcome { evidence, values, .. } => Some((entry.seq, app.claims.read(evidence, values))),
        _ => None,
    })?;
    // The case may rightly count as busy until a lease of the killed process ends.
    let is_busy = matches!(claim, Some(Claim::Pending | Claim::Waiting))
        || (claim == Some(Claim::Failed) && app.concurrency == Some(Concurrency::Reject));
    let message = "after the kill, the user's next message no longer reached the model".to_owned();
    (!is_busy).then(|| found(message, [asked, seq]).fixed_by(fix(run, asked..seq)).unless(true, BUILT_IN))
}

/// A user who was never told the conversation's id cannot continue it.
fn user_can_continue(run: &Run<'_>) -> bool {
    let mut captures = run.header.config.app.run.0.iter().flat_map(|operation| operation.capture.values());
    captures.all(|pattern| {
        let regex = pattern.regex(&Placeholders::default());
        let captured = |claimed: &ClaimRecord<'_>| {
            claimed.evidence.outputs().iter().any(|output| regex.is_match(output))
        };
        run.task_claims().any(|claimed| claimed.evidence.succeeded() || captured(claimed))
    })
}
