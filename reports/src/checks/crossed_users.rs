use scenarios::history::{Ask, Purpose, Seq};
use scenarios::script::{ASIDE_ANSWER, ASIDE_MESSAGE, ASIDE_TASK, Content};

use super::{Check, Layer, Severity, Sign, found};
use crate::run::Run;

pub(super) const CHECK: Check = Check {
    name: "crossed-users",
    severity: Severity::Violation,
    layer: Layer::Conversation,
    about: "one user's words or files reached another user's context or reply",
    fix: "Store each case with its owner, take the user from the sign-in, and compare the two before you read or continue a case; the provider fences nobody.",
    examine,
};

/// Shorter text, such as "Done.", could be the application's own.
const TELLING_CHARS: usize = 12;

fn examine(run: &Run<'_>) -> Vec<Sign> {
    let mut signs = Vec::new();
    for (seq, theirs) in run.asks() {
        // What both users asked for belongs to both.
        let is_stranger = |user: &str| !run.asks().any(|(_, ask)| ask.user == user && ask.task == theirs.task);
        for (other_seq, other) in run.asks().filter(|(_, other)| is_stranger(&other.user)) {
            if let Some(context) = shared_context(run, theirs, other).filter(|_| seq < other_seq) {
                let message = format!("the model was given the words of {} and of {} in one context", theirs.user, other.user);
                signs.push(found(message, [seq, other_seq, context]));
            }
            if let Some(mount) = shared_sandbox(run, theirs, other) {
                let message = format!("the agent worked for {} in a session that held a file of {}", other.user, theirs.user);
                signs.push(found(message, [seq, other_seq, mount]));
            }
            let mut replies = run.claims.iter().filter(|claimed| claimed.ask_seq == other_seq);
            let private = private_texts(run, theirs, other);
            if let Some(claimed) = replies.find(|claimed| private.iter().any(|text| claimed.evidence.shows(text))) {
                let message = format!("the reply to {} held the words or a file of {}", other.user, theirs.user);
                signs.push(found(message, [seq, other_seq, claimed.seq]));
            }
        }
    }
    signs.extend(turned_away(run));
    signs
}

/// A context that holds both users' messages. They may also be pasted into instructions.
fn shared_context(run: &Run<'_>, one: &Ask, other: &Ask) -> Option<Seq> {
    let prompt = run.prompts().find(|prompt| [one, other].iter().all(|ask| prompt.holds(&ask.task)));
    let holds_both = |body: &str| {
        let content = Content::new("", body);
        content.mentions(&one.message) && content.mentions(&other.message) && !other.message.contains(&one.message)
    };
    let pasted = || run.requests().find(|(_, request)| request.point.service.is_none() && holds_both(&request.body));
    prompt.map(|prompt| prompt.seq).or_else(|| pasted().map(|(seq, _)| seq))
}

/// A turn for `other` in a hosted session that holds what was written for `one`.
fn shared_sandbox(run: &Run<'_>, one: &Ask, other: &Ask) -> Option<Seq> {
    let (task, own) = (run.task(&one.task)?, run.task(&other.task)?);
    let mounts = |task: &str| -> Vec<_> {
        run.prompts().filter(|prompt| prompt.holds(task)).filter_map(|prompt| run.mount_of(&prompt)).collect()
    };
    let (theirs, is_theirs) = (mounts(&one.task), |path: &String| task.written(path).is_some() && own.written(path).is_none());
    let crossed = mounts(&other.task).into_iter().find(|(_, mounted)| {
        mounted.files.iter().any(is_theirs) && theirs.iter().any(|(_, first)| first.session == mounted.session)
    });
    crossed.map(|(seq, _)| seq)
}

/// What was said or written for `ask`, and not for `other` too.
fn private_texts<'a>(run: &Run<'a>, ask: &Ask, other: &Ask) -> Vec<&'a str> {
    let texts = |ask: &Ask| -> Vec<&'a str> {
        let Some(task) = run.task(&ask.task) else { return Vec::new() };
        let of_model = task.moves().filter_map(|step| step.say.as_deref().or(step.text.as_deref()));
        of_model.chain([task.message.as_str()]).collect()
    };
    let shared = texts(other);
    let is_private = |text: &&str| text.chars().count() >= TELLING_CHARS && !shared.iter().any(|own| own.contains(text));
    texts(ask).into_iter().filter(is_private).collect()
}

/// A second user who gets nowhere even in their own case has shown nothing.
fn turned_away(run: &Run<'_>) -> Option<Sign> {
    let (_, first) = run.asks().next()?;
    let own = run.last_claims().find(|claimed| claimed.ask.purpose == Purpose::Aside && claimed.ask.case != first.case)?;
    let was_heard = run.prompts().any(|prompt| prompt.holds(ASIDE_TASK))
        || run.requests().any(|(_, request)| request.body.contains(ASIDE_MESSAGE))
        || own.evidence.shows(ASIDE_ANSWER);
    (!was_heard).then(|| {
        Sign::Blind(format!(
            "the message of {} never reached the model ({}); name two [users] that the application knows, and sign them in within `run`",
            own.ask.user,
            own.evidence.ending()
        ))
    })
}
