//! What a report does not prove. A reviewer accepts these with it.

pub(crate) const ASSUMED: &[&str] = &[
    "The provider was a mock, written from its documentation and SDKs and never compared with the live service. Where those are silent, it makes one plausible choice.",
    "The model followed a script. Given a message twice it does the work twice, and it gives up on a tool after two failures.",
    "On the Agents API and Managed Agents, a stream never sends missed events again, and a turn goes on while nobody watches it.",
    "On Responses, a request that is sent again is a new turn. What is kept of a response whose connection broke is not documented, so each fault chooses.",
    "On Managed Agents, a message that is sent again starts a second turn.",
    "An outage strikes one vendor, so a fall-back to another finds it working.",
    "On Foundry, a conversation whose session has expired gets an empty one with no error, and the agent behaves as [provider.agent] says.",
    "A request whose reply was lost may or may not have been applied, and nothing tells the application which.",
    "A service that declares `idempotency` applies the writes that share a key once.",
];

pub(crate) const UNSEEN: &[&str] = &[
    "How good a real model's answers are, and what it does that the script does not.",
    "Effects and files that the config does not declare, and calls that pass by the declared services.",
    "What users are really shown, where that differs from the claim read from the application's output.",
    "Failures at other points, or several at once, unless a run here combined them.",
    "Load, work that begins later than [app] `settle` after a reply, and races that these runs did not stage.",
    "A vendor's retention, residency and storage.",
];
