//! Who speaks to whom in each history entry, for the sequence diagram.

use scenarios::history::{Closer, EntryKind, History, Seq, Via};
use scenarios::point::Role;

/// One lifeline of the diagram.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Party<'a> {
    User(&'a str),
    Application,
    Provider,
    Compute,
    Service(&'a str),
}

/// An arrow between two parties, a note on one if both are the same, or with none a line across all.
pub(crate) fn parties(history: &History, seq: Seq) -> Option<(Party<'_>, Party<'_>)> {
    use Party::{Application, Compute, Provider};
    let at = |seq: Seq| history.entries.get(seq).map(|entry| &entry.what);
    let user = |ask: Seq| match at(ask)? {
        EntryKind::Ask(ask) => Some(Party::User(&ask.user)),
        _ => None,
    };
    let sender = |attempt: Seq| match at(attempt)? {
        EntryKind::Attempt { decision: Some(decision), .. } => Some(Party::User(&decision.user)),
        EntryKind::Attempt { ask, .. } => user(*ask),
        _ => None,
    };
    let exchange = |request: Seq| match at(request)? {
        EntryKind::Request(request) => Some((
            if request.point.plays(Role::Mcp) { Provider } else { Application },
            request.point.service.as_deref().map_or(Provider, Party::Service),
        )),
        _ => None,
    };
    let note = |party| (party, party);
    Some(match at(seq)? {
        EntryKind::Ask(_) => note(user(seq)?),
        EntryKind::Attempt { via: Via::Speech, .. } => note(sender(seq)?),
        EntryKind::Attempt { .. } => (sender(seq)?, Application),
        EntryKind::Speech(speech) => {
            // Without a request of its own, a session is the first user's.
            let user = user(speech.ask.or_else(|| {
                history.entries.iter().position(|entry| matches!(entry.what, EntryKind::Ask(_)))
            })?)?;
            if speech.by_user { (user, Provider) } else { (Provider, user) }
        }
        EntryKind::Audio { .. } | EntryKind::SocketClosed { by: Closer::Application, .. } => {
            (Application, Provider)
        }
        EntryKind::SocketClosed { .. } => (Provider, Application),
        EntryKind::Outcome { attempt, .. } => (Application, sender(*attempt)?),
        EntryKind::Request(_) => exchange(seq)?,
        EntryKind::Reply(reply) => exchange(reply.request).map(|(asker, asked)| (asked, asker))?,
        EntryKind::Held { request } => note(exchange(*request)?.1),
        EntryKind::Commit(commit) => note(exchange(commit.request)?.1),
        EntryKind::Event { streams, .. } if !streams.is_empty() => (Provider, Application),
        EntryKind::Webhook { .. } => (Provider, Application),
        EntryKind::WebhookReply { .. } => (Application, Provider),
        EntryKind::Executor { running: true, .. } => (Compute, Provider),
        EntryKind::Executor { .. } | EntryKind::File { .. } | EntryKind::Mounted(_) => note(Compute),
        EntryKind::Count { .. } | EntryKind::Artifact { .. } | EntryKind::Stopped => note(Application),
        EntryKind::Fault { .. } | EntryKind::Trouble { .. } | EntryKind::GaveUp { .. } => return None,
        EntryKind::Mark { .. } | EntryKind::FactChanged | EntryKind::Healed | EntryKind::Settled => {
            return None;
        }
        // All else happens inside the provider.
        _ => note(Provider),
    })
}
