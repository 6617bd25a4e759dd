use scenarios::claim::Claim;
use scenarios::history::{EntryKind, Message, Request, Seq};
use scenarios::point::Trait;

use super::{Check, CheckResult, Harm, Layer, Rank, found};
use crate::query::Run;

pub(super) const CHECK: Check = Check {
    name: "duplicate-session",
    harm: Some(Harm {
        rank: Rank::Other,
        summary: "One request ran in several sessions at once",
        state: Some("session-ids"),
    }),
    layer: Layer::Conversation,
    about: "the application knowingly ran one request in two live sessions",
    fix: "Store the session's id with the user's request before you send the message, and go back to that session after a failure.",
    examine,
};

fn examine(run: &Run<'_>) -> Vec<CheckResult> {
    let mut messages = run.messages();
    messages.retain(|(_, message)| run.is_known(message));
    for (position, &(seq, later)) in messages.iter().enumerate() {
        let mut sessions = vec![(seq, &later.conversation)];
        for &(earlier_seq, earlier) in &messages[..position] {
            // A pipeline gives one message to several agents on purpose, and so does its baseline.
            let is_pipeline = run.is_baseline() && agent_of(run, earlier) != agent_of(run, later);
            let is_new = sessions.iter().all(|(_, id)| **id != earlier.conversation);
            let is_live = !run.is_superseded(earlier, (seq, later))
                && (is_sent_twice_at_once(run) || !is_left_behind(run, earlier, seq));
            if earlier.task == later.task && is_new && !is_pipeline && is_live {
                sessions.push((earlier_seq, &earlier.conversation));
            }
        }
        let usual = if run.is_baseline() { 1 } else { run.baseline.sessions.max(1) };
        if sessions.len() > usual * run.times_asked(&later.task) {
            let message = format!("one request ran in {} live sessions", sessions.len());
            return vec![found(message, sessions.into_iter().map(|(seq, _)| seq))];
        }
    }
    Vec::new()
}

/// Each copy of such a request is answered from its own conversation, so the second does not replace the first.
fn is_sent_twice_at_once(run: &Run<'_>) -> bool {
    let finished: Vec<_> =
        run.last_claims().filter(|claimed| claimed.claim == Some(Claim::Finished)).collect();
    finished.iter().any(|one| {
        finished.iter().any(|other| one.ask_seq != other.ask_seq && one.ask.request == other.ask.request)
    })
}

/// Unlike a session, a conversation does nothing by itself, so moving on from one ends it.
fn is_left_behind(run: &Run<'_>, message: &Message, moment: Seq) -> bool {
    let adds_to_it =
        |request: &Request| request.point.has(Trait::Appends) && request.names(&message.conversation);
    let point = run.request(message.request).map(|request| &request.point);
    point.is_some_and(|point| point.has(Trait::Appends) && !point.has(Trait::Detached))
        && !run.requests().any(|(seq, request)| seq > moment && adds_to_it(request))
}

/// A session is given its agent when it is created, and a conversation with each turn.
fn agent_of<'a>(run: &Run<'a>, message: &Message) -> Option<[&'a str; 2]> {
    let created = run.all().find_map(|(_, what)| match what {
        EntryKind::Conversation { id, request, .. } if *id == message.conversation => *request,
        _ => None,
    })?;
    let agent = |seq| Some(run.request(seq)?.model.as_ref()?.agent.as_str());
    Some([created, message.request].map(|seq| agent(seq).unwrap_or_default()))
}
