use scenarios::claim::Claim;
use scenarios::history::{Happening, Purpose};

use super::{Check, Layer, Severity, Sign, found};
use crate::run::{Claimed, Run};

pub(super) const CHECK: Check = Check {
    name: "lost-context",
    severity: Severity::Violation,
    layer: Layer::Conversation,
    about: "the application stopped giving the model something that the user had said",
    fix: "Keep your own transcript, and send it along when you start a new session, conversation or chain in place of a lost one.",
    examine,
};

fn examine(run: &Run<'_>) -> Vec<Sign> {
    run.follow_ups().filter(|_| run.baseline.keeps_context).filter_map(|claimed| loss(run, claimed)).collect()
}

fn loss(run: &Run<'_>, follow_up: &Claimed<'_>) -> Option<Sign> {
    let task = &follow_up.ask.task;
    // Leaving out a request that came to nothing is a fair choice.
    let finished = run.task_claims().rfind(|claimed| {
        claimed.ask.task == *task && claimed.ask.case == follow_up.ask.case && claimed.claim == Some(Claim::Finished)
    })?;
    let prompts = run.prompts_for(follow_up);
    let last = prompts.last().filter(|_| prompts.iter().all(|prompt| prompt.copies(task, Purpose::Task) == 0))?;
    let conversation = run.conversation_of(last);
    let dropped_silently = run.all().any(|(_, what)| {
        matches!(what, Happening::Uncommitted { conversation: id, .. } if Some(id.as_str()) == conversation)
    });
    let message = "the model was given the follow-up without the user's earlier message".to_owned();
    (!dropped_silently).then(|| found(message, [finished.ask_seq, follow_up.ask_seq, last.seq]))
}
