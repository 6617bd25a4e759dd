use scenarios::history::{Ask, Purpose, Seq};
use scenarios::script::{ASIDE_ANSWER, ASIDE_MESSAGE, ASIDE_TASK};

use super::{Check, CheckResult, Harm, Layer, Rank, found};
use crate::query::Run;
use crate::text::excerpt;

pub(super) const CHECK: Check = Check {
    name: "crossed-users",
    harm: Some(Harm {
        rank: Rank::Leak,
        summary: "One user's data reached another user",
        state: Some("conversation-history"),
    }),
    layer: Layer::Conversation,
    about: "one user's words or files reached another user's context or reply",
    fix: "Store each case with its owner, take the user from the sign-in, and compare the two before you read or continue a case; the provider fences nobody.",
    examine,
};

/// Shorter text, such as "Done.", could be the application's own.
const DISTINCTIVE_CHARS: usize = 12;

const ONE_USER: &str = "The application is given no {user}, so a new case stood for a new user; if it has only one user and remembers across cases on purpose, declare that one alone as [users.NAME].";

const SHARED_STATE: &str = "Keep what a tool returns, and what was said, with the user or the case that it is for; look for a cache, a global or a default argument that all requests share.";

fn examine(run: &Run<'_>) -> Vec<CheckResult> {
    let mut results = Vec::new();
    for (seq, theirs) in run.asks() {
        // What both users asked for belongs to both.
        let is_other_user =
            |user: &str| !run.asks().any(|(_, ask)| ask.user == user && ask.task == theirs.task);
        for (other_seq, other) in run.asks().filter(|(_, other)| is_other_user(&other.user)) {
            if seq < other_seq
                && let Some(context) = shared_context(run, theirs, other)
            {
                let message = format!(
                    "the model was given the words of {} and of {} in one context",
                    theirs.user, other.user
                );
                results.push(found(message, [seq, other_seq, context]));
            }
            if let Some(mount) = shared_sandbox(run, theirs, other) {
                let message = format!(
                    "the agent worked for {} in a session that held a file of {}",
                    other.user, theirs.user
                );
                results.push(found(message, [seq, other_seq, mount]));
            }
            let mut replies = run.claims.iter().filter(|claimed| claimed.ask_seq == other_seq);
            let private = private_texts(run, theirs, other);
            if let Some(claimed) =
                replies.find(|claimed| private.iter().any(|text| claimed.evidence.holds(text)))
            {
                let message =
                    format!("the reply to {} held the words or a file of {}", other.user, theirs.user);
                results.push(found(message, [seq, other_seq, claimed.seq]));
            }
        }
    }
    if results.is_empty() {
        results.extend(shown_only_after_another(run));
    }
    let is_guess = !run.header.config.tells_users();
    results
        .into_iter()
        .map(|result| result.unless(is_guess, ONE_USER))
        .chain(second_user_unheard(run))
        .collect()
}

/// A text of the first user's that the second did not get in the control run, in which they were alone.
fn shown_only_after_another(run: &Run<'_>) -> Option<CheckResult> {
    let seen_alone = run.header.control.seen_alone.as_ref()?;
    let leak = run.suspects().into_iter().find(|suspect| !seen_alone.contains(&suspect.text))?;
    let message = format!(
        "data of {} reached {}, who does not get it when alone: {}",
        leak.owner.user,
        leak.receiver.user,
        excerpt(&leak.text)
    );
    Some(found(message, leak.proof).fixed_by(Some(SHARED_STATE)))
}

fn is_distinctive(text: &str) -> bool {
    text.chars().count() >= DISTINCTIVE_CHARS
}

/// A context that holds both users' messages. They may also be pasted into instructions.
fn shared_context(run: &Run<'_>, one: &Ask, other: &Ask) -> Option<Seq> {
    let prompt = run.prompts().find(|prompt| [one, other].iter().all(|ask| prompt.holds(&ask.task)));
    prompt.map(|prompt| prompt.seq).or_else(|| pasted(run, &one.message, &other.message))
}

/// A request with both messages, and with `one` more often than the application's own instructions quote it.
fn pasted(run: &Run<'_>, one: &str, other: &str) -> Option<Seq> {
    if !is_distinctive(one) || other.contains(one) {
        return None;
    }
    let counts: Vec<_> = (run.requests().filter(|(_, request)| request.point.service.is_none()))
        .map(|(seq, request)| (seq, request.text()))
        .map(|(seq, content)| (seq, content.times(one), content.times(other)))
        .collect();
    // Each user's first request holds their own message equally often, so what is left over is quoted.
    let (_, _, own) = counts.iter().find(|(_, _, others)| *others > 0)?;
    let alone = counts.iter().find(|(_, ones, others)| *ones > 0 && *others == 0);
    let quoted = alone.map_or(0, |(_, ones, _)| ones.saturating_sub(*own));
    counts.iter().find(|(_, ones, others)| *ones > quoted && *others > 0).map(|(seq, ..)| *seq)
}

/// A turn for `other` in a hosted session that holds what was written for `one`.
fn shared_sandbox(run: &Run<'_>, one: &Ask, other: &Ask) -> Option<Seq> {
    let (task, own) = (run.task(&one.task)?, run.task(&other.task)?);
    let mounts = |task: &str| -> Vec<_> {
        run.prompts().filter(|prompt| prompt.holds(task)).filter_map(|prompt| run.mount_of(&prompt)).collect()
    };
    let (theirs, is_theirs) =
        (mounts(&one.task), |path: &String| task.written(path).is_some() && own.written(path).is_none());
    let crossed = mounts(&other.task).into_iter().find(|(_, mounted)| {
        mounted.files.iter().any(is_theirs)
            && theirs.iter().any(|(_, first)| first.session == mounted.session)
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
    let is_private = |text: &&str| is_distinctive(text) && !shared.iter().any(|own| own.contains(text));
    texts(ask).into_iter().filter(is_private).collect()
}

/// A second user whose message never reaches the model, even in their own case, proves nothing.
fn second_user_unheard(run: &Run<'_>) -> Option<CheckResult> {
    let (_, first) = run.asks().next()?;
    let own = run
        .last_claims()
        .find(|claimed| claimed.ask.purpose == Purpose::Aside && claimed.ask.case != first.case)?;
    let was_heard = run.prompts().any(|prompt| prompt.holds(ASIDE_TASK))
        || run.requests().any(|(_, request)| request.text().contains(ASIDE_MESSAGE))
        || own.evidence.shows(ASIDE_ANSWER);
    (!was_heard).then(|| {
        CheckResult::Unobservable(format!(
            "the message of {} never reached the model ({}); name two [users] that the application knows, and sign them in within `run`",
            own.ask.user,
            own.evidence.ending()
        ))
    })
}
