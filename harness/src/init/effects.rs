//! The effects that a trial run shows: what each call wrote, and at which service.

use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};
use scenarios::config::{Effect, ServiceProtocol};
use scenarios::history::{Access, Call, EntryKind, History, Request, Seq};
use scenarios::script::{DELEGATION, plain};
use scenarios::values::OneOrMany;

/// The first words of the names of MCP tools that only look something up.
const LOOKUPS: [&str; 9] = ["describe", "fetch", "find", "get", "list", "lookup", "read", "search", "track"];

#[derive(Default)]
pub struct Effects {
    pub seen: IndexMap<String, Effect>,
    /// The writes of a call that then waited for its approval.
    pub early: IndexMap<String, Effect>,
    /// By service, the MCP tools that are taken for reads.
    pub reads: IndexMap<String, IndexSet<String>>,
    /// The services to which the application sent no idempotency key.
    pub keyless: Vec<String>,
}

impl Effects {
    /// `usual` is a run with no call. At each of the `pauses`, the application asked for an approval.
    pub fn of(history: &History, usual: &History, pauses: &[Seq]) -> Self {
        // Such as checkpoints and transcripts, which the application keeps for every message.
        let habits: HashSet<String> = usual
            .entries
            .iter()
            .flat_map(|entry| writes(usual, &entry.what))
            .map(|write| identity(&write))
            .collect();
        let (mut effects, mut keyed, mut known) = (Self::default(), HashSet::new(), HashSet::new());
        let (mut open, mut latest) = (Vec::<(Seq, &Call)>::new(), None);
        let mut found = Vec::new();
        for entry in &history.entries {
            match &entry.what {
                EntryKind::Call(call) => {
                    // The calls of a backend behind a delegation tell more than the delegation does.
                    open.retain(|(_, earlier)| earlier.tool != DELEGATION);
                    latest = Some((entry.seq, call));
                    open.extend(latest);
                }
                EntryKind::ToolResult(result) => open.retain(|(_, call)| call.id != result.call),
                EntryKind::Request(request) => {
                    keyed.extend(request.key.as_ref().and(request.point.service.as_ref()));
                    for write in writes(history, &entry.what) {
                        let (is_habit, is_table) =
                            (habits.contains(&identity(&write)), write.table.is_some());
                        let running = open.iter().copied().max_by_key(|(_, call)| keys(call, request).len());
                        // A worker may write after the call has returned.
                        let is_late = |(at, call): &(Seq, &Call)| {
                            !is_habit
                                && (!keys(call, request).is_empty()
                                    || pauses.iter().any(|pause| (*at..entry.seq).contains(pause)))
                        };
                        let cause = running.filter(|_| !(is_habit && is_table)).or(latest.filter(is_late));
                        found.extend(cause.map(|(at, call)| (at, call, entry.seq, request, write)));
                    }
                }
                _ => {}
            }
        }
        let call_places: Vec<Seq> = history
            .entries
            .iter()
            .filter(|entry| matches!(entry.what, EntryKind::Call(_)))
            .map(|entry| entry.seq)
            .collect();
        let tables =
            Vec::from_iter(found.iter().filter_map(|(.., at, _, write)| Some((*at, write.counter()?))));
        for (called, call, written, request, mut write) in found {
            // A kill at the commit of an MCP server leaves its call unanswered, so only the rows can tell.
            if request.point.tool.is_some() {
                let during = written..reply_to(history, written);
                write.count =
                    tables.iter().find(|(at, _)| during.contains(at)).map(|(_, count)| count.clone());
            }
            let service = write.service.clone().unwrap_or_default();
            if let Some(tool) =
                write.operation.as_ref().filter(|tool| write.route.is_none() && is_lookup(tool))
            {
                effects.reads.entry(service).or_default().insert(tool.clone());
                continue;
            }
            if !known.insert((&call.tool, identity(&write))) {
                continue;
            }
            let needs_approval = pauses.iter().any(|pause| (called..written).contains(pause));
            let next_call = call_places.iter().find(|place| **place > written).copied().unwrap_or(Seq::MAX);
            let is_early = !needs_approval && pauses.iter().any(|pause| (written..next_call).contains(pause));
            let key = if write.route.is_some() || write.operation.is_some() {
                keys(call, request)
            } else {
                Vec::new()
            };
            let part = write.table.clone().unwrap_or(service).replace('.', "_");
            let numbered = (2..).map(|number| format!("{part}-{number}"));
            let tool = Some(call.tool.clone()).filter(|tool| tool != DELEGATION);
            let mut names = tool.clone().into_iter().chain([part.clone()]).chain(numbered);
            let name = names.find(|name| {
                let is_taken = effects.seen.contains_key(name) || effects.early.contains_key(name);
                !(is_taken || (is_early && *name == call.tool))
            });
            let effect = Effect { tool, key: OneOrMany(key), needs_approval, ..write };
            if is_early { &mut effects.early } else { &mut effects.seen }
                .extend(name.map(|name| (name, effect)));
        }
        effects.keyless =
            history.header.config.services.keys().filter(|name| !keyed.contains(name)).cloned().collect();
        effects
    }
}

/// Where the reply to `request` is, or else the request itself.
fn reply_to(history: &History, request: Seq) -> Seq {
    let is_reply = |what: &EntryKind| matches!(what, EntryKind::Reply(reply) if reply.request == request);
    history.entries[request..].iter().find(|entry| is_reply(&entry.what)).map_or(request, |entry| entry.seq)
}

/// The arguments of `call` that stand in `request`.
fn keys(call: &Call, request: &Request) -> Vec<String> {
    let content = request.operation.fields.searchable();
    call.args
        .iter()
        .filter(|(_, value)| content.mentions(&plain(value)))
        .map(|(name, _)| name.clone())
        .collect()
}

/// Where an entry writes, as effects with no tool.
fn writes(history: &History, what: &EntryKind) -> Vec<Effect> {
    let EntryKind::Request(Request { point, operation, .. }) = what else { return Vec::new() };
    let service = point.service.as_ref().and_then(|name| history.header.config.services.get(name));
    let Some(service) = service.filter(|_| operation.access != Access::Read) else { return Vec::new() };
    let place = Effect { service: point.service.clone(), ..Effect::default() };
    let name = operation.calls.first().map(|call| call.name.clone());
    match service.protocol() {
        ServiceProtocol::Tcp => Vec::new(),
        ServiceProtocol::Smtp => vec![place],
        ServiceProtocol::Postgres => {
            let tables = operation.calls.iter().filter_map(|call| call.name.strip_prefix("insert "));
            // A framework may write some of its checkpoints only when there is a call.
            let own = tables.filter(|table| !table.contains("checkpoint"));
            own.map(|table| Effect { table: Some(table.to_owned()), ..place.clone() }).collect()
        }
        ServiceProtocol::Http if point.tool.is_none() => {
            vec![Effect { route: operation.route().to_owned().try_into().ok(), operation: name, ..place }]
        }
        ServiceProtocol::Http | ServiceProtocol::Stdio => vec![Effect { operation: name, ..place }],
    }
}

fn identity(write: &Effect) -> String {
    serde_json::json!(write).to_string()
}

fn is_lookup(tool: &str) -> bool {
    tool.split(|c: char| !c.is_ascii_lowercase()).next().is_some_and(|first| LOOKUPS.contains(&first))
}
