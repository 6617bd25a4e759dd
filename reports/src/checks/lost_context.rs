use scenarios::claim::Claim;
use scenarios::config::Concurrency;
use scenarios::history::{EntryKind, Purpose};
use scenarios::point::Role;

use super::{Check, CheckResult, Harm, Layer, Rank, found};
use crate::query::{ClaimRecord, Run};

pub(super) const CHECK: Check = Check {
    name: "lost-context",
    harm: Some(Harm {
        rank: Rank::State,
        summary: "What the user had said earlier was lost",
        state: Some("conversation-history"),
    }),
    layer: Layer::Conversation,
    about: "the application stopped giving the model something that the user had said",
    fix: "Keep your own transcript, and send it along when you start a new session, conversation or chain in place of a lost one, and with each invocation. Upload the files again when a hosted session has expired.",
    examine,
};

const SUMMARISED: &str =
    "If older messages are shortened on purpose, declare [app] context = \"summarised\".";

fn examine(run: &Run<'_>) -> Vec<CheckResult> {
    // Of two branches, only one need go on.
    let branched =
        run.header.config.app.concurrency == Some(Concurrency::Branch) && !run.overlaps().is_empty();
    let follow_ups = run
        .follow_ups()
        .filter(|claimed| (run.baseline.keeps_context || is_invoked(run, claimed)) && !branched);
    let uploads = run.follow_ups().filter_map(|claimed| lost_upload(run, claimed));
    let earlier = run.baseline.remembers.iter().filter_map(|task| earlier_loss(run, task));
    let losses = follow_ups.filter_map(|claimed| loss(run, claimed)).chain(earlier);
    let losses =
        losses.filter(|_| !run.header.config.app.summarises()).map(|loss| loss.unless(true, SUMMARISED));
    losses.chain(uploads).collect()
}

/// An application that invokes a hosted agent is stateless on a good day too, with no error.
fn is_invoked(run: &Run<'_>, follow_up: &ClaimRecord<'_>) -> bool {
    let mut requests =
        run.prompts_for(follow_up).into_iter().filter_map(|prompt| run.request(prompt.request?));
    requests.any(|request| request.point.plays(Role::Invocation))
}

/// The conversation went on in a new sandbox, and the user was answered as if it were the old one.
fn lost_upload(run: &Run<'_>, follow_up: &ClaimRecord<'_>) -> Option<CheckResult> {
    let (seq, mounted) = run.mount_of(run.prompts_for(follow_up).last()?)?;
    let path = mounted.missing.first().filter(|_| follow_up.claim == Some(Claim::Finished))?;
    let message = format!(
        "the agent answered the follow-up without the upload {path}, which had expired with its session"
    );
    Some(
        found(message, [follow_up.ask_seq, seq, follow_up.seq])
            .summarised("The agent answered without a file that the user had uploaded"),
    )
}

/// The loss of a message that came before the run's own task in its case.
fn earlier_loss(run: &Run<'_>, earlier: &str) -> Option<CheckResult> {
    let (said, _) = run.asks().find(|(_, ask)| ask.task == earlier)?;
    let own = run.final_claim().filter(|claimed| claimed.ask.task == run.header.task)?;
    let last = run.prompts().rfind(|prompt| prompt.seq < own.seq && prompt.holds(&own.ask.task))?;
    let message =
        format!("the model was given the request without the user's earlier message for `{earlier}`");
    (!last.holds(earlier)).then(|| found(message, [said, own.ask_seq, last.seq]))
}

fn loss(run: &Run<'_>, follow_up: &ClaimRecord<'_>) -> Option<CheckResult> {
    let task = &follow_up.ask.task;
    // Leaving out a request that came to nothing is a fair choice.
    let finished = run.task_claims().rfind(|claimed| {
        claimed.ask.task == *task
            && claimed.ask.case == follow_up.ask.case
            && claimed.claim == Some(Claim::Finished)
            && !run.is_refused(claimed)
    })?;
    let prompts = run.prompts_for(follow_up);
    let last =
        prompts.last().filter(|_| prompts.iter().all(|prompt| prompt.copies(task, Purpose::Task) == 0))?;
    let conversation = run.conversation_of(last);
    let dropped_silently = run.all().any(|(_, what)| {
        matches!(what, EntryKind::Uncommitted { conversation: id, .. } if Some(id.as_str()) == conversation)
    });
    // Instructions, or a request for a summary, carry it as well as a message does.
    let passed_on = run.requests().any(|(seq, request)| {
        seq > follow_up.ask_seq
            && request.point.service.is_none()
            && request.text().has_message(&finished.ask.message)
            && run.acknowledged(seq)
    });
    let message = "the model was given the follow-up without the user's earlier message".to_owned();
    (!dropped_silently && !passed_on).then(|| found(message, [finished.ask_seq, follow_up.ask_seq, last.seq]))
}
