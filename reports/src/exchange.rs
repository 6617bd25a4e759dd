//! Who speaks to whom in each history entry, for the sequence diagram.

use scenarios::history::{Happening, History, Seq};
use scenarios::point::Role;

/// One lifeline of the diagram.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Party<'a> {
    User,
    Application,
    Provider,
    Compute,
    Service(&'a str),
}

/// An arrow between two parties, a note on one if both are the same, or with none a line across all.
pub(crate) fn parties(history: &History, seq: Seq) -> Option<(Party<'_>, Party<'_>)> {
    use Party::{Application, Compute, Provider, User};
    let point = |seq: Seq| match &history.entries.get(seq)?.what {
        Happening::Request(request) => Some(&request.point),
        _ => None,
    };
    let asked = |seq| point(seq).and_then(|point| point.service.as_deref()).map_or(Provider, Party::Service);
    let asker =
        |seq| if point(seq).is_some_and(|point| point.plays(Role::Mcp)) { Provider } else { Application };
    Some(match &history.entries.get(seq)?.what {
        Happening::Ask(_) | Happening::Mark { .. } => (User, User),
        Happening::Attempt { .. } => (User, Application),
        Happening::Outcome { .. } => (Application, User),
        Happening::Request(_) => (asker(seq), asked(seq)),
        Happening::Reply(reply) => (asked(reply.request), asker(reply.request)),
        Happening::Webhook { .. } => (Provider, Application),
        Happening::WebhookReply { .. } => (Application, Provider),
        Happening::Executor { running: true, .. } => (Compute, Provider),
        Happening::Executor { .. } => (Compute, Compute),
        Happening::Event { streams, .. } if !streams.is_empty() => (Provider, Application),
        Happening::Held { request } => (asked(*request), asked(*request)),
        Happening::Commit(commit) => (asked(commit.request), asked(commit.request)),
        Happening::File { .. } => (Compute, Compute),
        Happening::Count { .. } | Happening::Artifact { .. } | Happening::Stopped => {
            (Application, Application)
        }
        Happening::Fault { .. } | Happening::Trouble { .. } | Happening::Healed | Happening::Settled => {
            return None;
        }
        // All else happens inside the provider.
        _ => (Provider, Provider),
    })
}
