//! Who speaks to whom in each history entry, for the sequence diagram.

use scenarios::history::{Happening, History, Seq};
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
        Happening::Ask(ask) => Some(Party::User(&ask.user)),
        _ => None,
    };
    let exchange = |request: Seq| match at(request)? {
        Happening::Request(request) => Some((
            if request.point.plays(Role::Mcp) { Provider } else { Application },
            request.point.service.as_deref().map_or(Provider, Party::Service),
        )),
        _ => None,
    };
    let note = |party| (party, party);
    Some(match at(seq)? {
        Happening::Ask(_) => note(user(seq)?),
        Happening::Attempt { ask, .. } => (user(*ask)?, Application),
        Happening::Outcome { attempt, .. } => match at(*attempt)? {
            Happening::Attempt { ask, .. } => (Application, user(*ask)?),
            _ => return None,
        },
        Happening::Request(_) => exchange(seq)?,
        Happening::Reply(reply) => exchange(reply.request).map(|(asker, asked)| (asked, asker))?,
        Happening::Held { request } => note(exchange(*request)?.1),
        Happening::Commit(commit) => note(exchange(commit.request)?.1),
        Happening::Event { streams, .. } if !streams.is_empty() => (Provider, Application),
        Happening::Webhook { .. } => (Provider, Application),
        Happening::WebhookReply { .. } => (Application, Provider),
        Happening::Executor { running: true, .. } => (Compute, Provider),
        Happening::Executor { .. } | Happening::File { .. } | Happening::Mounted(_) => note(Compute),
        Happening::Count { .. } | Happening::Artifact { .. } | Happening::Stopped => note(Application),
        Happening::Fault { .. } | Happening::Trouble { .. } => return None,
        Happening::Mark { .. } | Happening::Healed | Happening::Settled => return None,
        // All else happens inside the provider.
        _ => note(Provider),
    })
}
