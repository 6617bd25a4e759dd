use scenarios::history::Purpose;

use super::{Check, CheckResult, Harm, Layer, Rank, found};
use crate::query::Run;
use crate::text::times;

pub(super) const CHECK: Check = Check {
    name: "duplicate-message",
    harm: Some(Harm {
        rank: Rank::Other,
        summary: "The user's message was repeated in the conversation",
        state: Some("conversation-history"),
    }),
    layer: Layer::Conversation,
    about: "one user request stands twice in a conversation",
    fix: "Before you send or save the message again, look whether it is there; SDKs resend on their own unless max_retries is 0. On the Agents API, an Idempotency-Key made from the user's request does it for you.",
    examine,
};

fn examine(run: &Run<'_>) -> Vec<CheckResult> {
    let heard = || run.header.script.tasks.keys().find_map(|task| heard_twice(run, task));
    saved_twice(run).or_else(heard).into_iter().collect()
}

/// The copies in a session or a conversation, which the provider keeps.
fn saved_twice(run: &Run<'_>) -> Option<CheckResult> {
    let messages = run.messages();
    for (position, &(seq, later)) in messages.iter().enumerate().rev() {
        let standing = messages[..position].iter().filter(|(_, earlier)| {
            earlier.conversation == later.conversation
                && earlier.task == later.task
                && !run.is_superseded(earlier, (seq, later))
        });
        let copies: Vec<_> = standing.map(|(seq, _)| *seq).chain([seq]).collect();
        if copies.len() > run.times_asked(&later.task) {
            return Some(found(
                format!("the user's message stands {} in one conversation", times(copies.len())),
                copies,
            ));
        }
    }
    None
}

/// The copies in a history or a chain, which show only in what the model was last given.
fn heard_twice(run: &Run<'_>, task: &str) -> Option<CheckResult> {
    let mut prompts = run.prompts().filter(|prompt| prompt.copies(task, Purpose::Task) > 0);
    // A prompt may repeat the question on purpose, and then does so from the start.
    let usual = prompts.next()?.copies(task, Purpose::Task);
    let last = prompts.next_back().filter(|last| run.conversation_of(last).is_none())?;
    let copies = last.copies(task, Purpose::Task);
    let doubled = run.prompts().find(|prompt| prompt.copies(task, Purpose::Task) == copies)?;
    let excused = run.failed_turns(task, 0..doubled.seq)
        + usize::from(run.a_tool_failed(task, doubled.seq))
        + usize::from(run.lost_files_in(doubled.seq).next().is_some());
    let message = format!("the user's message stands {} in what the model is given", times(copies));
    (copies > usual * (run.times_asked(task) + excused)).then(|| found(message, [doubled.seq, last.seq]))
}
