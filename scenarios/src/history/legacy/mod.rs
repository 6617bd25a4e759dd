//! Derives the typed facts of a history that was saved without them, from its raw bodies.
//!
//! This is the only module here that knows a vendor's wire format. It needs no new protocol, since
//! protocols record their own facts.

mod model_request;
mod model_text;

use serde_json::Value;

use super::{Change, Command, Entry, EntryKind, Fields, Header, Intent, Operation, Outcome, Reply, Request};
use crate::catalogue;
use crate::group::Group;
use crate::point::{Point, Role};
use crate::values::without_ids;

const EVENT_PREFIX: &str = "agent.session.";
const INPUT_PREFIX: &str = "agent.session.input.";

/// The modelled routes whose names have no `*`.
const FIXED_ROUTES: [&str; 10] = [
    "POST /v1/agents/sessions",
    "GET /v1/agents/sessions",
    "POST /v1/agents",
    "GET /v1/agents",
    "GET /v1/models",
    "POST /v1/responses",
    "POST /v1/responses/compact",
    "POST /v1/responses/input_tokens",
    "POST /v1/conversations",
    "POST /v1/chat/completions",
];

/// Adds what reports rank and group by, unless `header` was recorded with it.
pub(super) fn upgrade_header(header: &mut Header) {
    if header.seen.is_some() {
        return;
    }
    let built_in = catalogue::find(&header.scenario);
    header.seen = Some(built_in.is_some_and(|scenario| !scenario.seen.is_empty()));
    header.group = match header.origin.command {
        Command::Sweep | Command::Explore => Group::of(&header.faults),
        Command::Run | Command::Replay => built_in.and_then(|scenario| scenario.group),
    };
    // Advice came after a semicolon, and a role that the baseline lacked has advice too.
    let roles = || header.faults.iter().flat_map(|fault| fault.at.role.iter());
    let lacks_config =
        |reason: &String| reason.contains("; ") && roles().all(|role| role.absence() != reason);
    header.needs_config = header.skipped.as_ref().map(lacks_config);
}

/// Adds the facts to `entries`, unless they were recorded with them.
pub(super) fn upgrade(entries: &mut [Entry]) {
    let lacks_facts = |entry: &Entry| matches!(&entry.what, EntryKind::Request(request) if request.operation.name.is_empty());
    if !entries.iter().any(lacks_facts) {
        return;
    }
    let ids = conversation_ids(entries);
    for seq in 0..entries.len() {
        let (earlier, rest) = entries.split_at_mut(seq);
        derive(&mut rest[0].what, earlier, &ids);
    }
}

fn conversation_ids(entries: &[Entry]) -> Vec<String> {
    let created = entries.iter().filter_map(|entry| match &entry.what {
        EntryKind::Conversation { id, change: Change::Created, .. } => Some(id.clone()),
        _ => None,
    });
    created.collect()
}

fn derive(what: &mut EntryKind, earlier: &[Entry], ids: &[String]) {
    match what {
        EntryKind::Request(request) => describe_request(request, ids),
        EntryKind::Reply(reply) => describe_reply(reply, earlier),
        EntryKind::Event { point, text, data, .. } => {
            add_prefixes(point);
            *text = model_text::in_event(&parse(data));
        }
        EntryKind::Webhook { point, .. } | EntryKind::Fault { point, .. } => add_prefixes(point),
        _ => {}
    }
}

fn add_prefixes(point: &mut Point) {
    let is_used =
        |prefix: &&str| point.inputs.iter().chain([&point.name]).any(|name| name.starts_with(*prefix));
    point.prefixes = [EVENT_PREFIX, INPUT_PREFIX].into_iter().filter(is_used).map(Into::into).collect();
}

fn describe_request(request: &mut Request, ids: &[String]) {
    add_prefixes(&mut request.point);
    let point = &request.point;
    let to_provider = point.service.is_none() && !point.plays(Role::Mcp);
    let mut operation = Operation::of_http(&request.method, &request.target, request.body.as_bytes());
    if to_provider && (point.name.contains("/*") || FIXED_ROUTES.contains(&point.name.as_str())) {
        operation.name = point.name.clone();
    } else {
        operation.name = without_ids(&point.name);
        operation.fields = Fields::decode(&request.target, &request.body);
    }
    if to_provider {
        let body = parse(&request.body);
        if point.inputs.iter().chain([&point.name]).any(|name| name.ends_with("cancel")) {
            operation.intent = Some(Intent::Cancel);
        }
        operation.conversations = named_conversations(request, &body, ids);
        request.model = model_request::read(request, &body).map(Box::new);
    }
    *request.operation = operation;
}

fn named_conversations(request: &Request, body: &Value, ids: &[String]) -> Vec<String> {
    let is_named = |id: &&String| request.target.contains(*id) || request.body.contains(*id);
    let mut named: Vec<String> = ids.iter().filter(is_named).cloned().collect();
    // On Foundry, a request may choose the id of the session that it creates.
    let query = Fields::decode(&request.target, "").query;
    let in_query = query.iter().find(|(name, _)| name == "agent_session_id").map(|(_, id)| id.as_str());
    named.extend(in_query.or(body["agent_session_id"].as_str()).map(Into::into));
    named.retain(|id| !id.is_empty());
    named.sort();
    named.dedup();
    named
}

fn describe_reply(reply: &mut Reply, earlier: &[Entry]) {
    reply.outcome = Outcome::of_http(reply.status, reply.cut);
    reply.unavailable = matches!(reply.status, Some(429 | 500..));
    let Some([Entry { what: EntryKind::Request(request), .. }, since @ ..]) = earlier.get(reply.request..)
    else {
        return;
    };
    if reply.outcome != Outcome::Accepted || request.point.service.is_some() || request.point.plays(Role::Mcp)
    {
        return;
    }
    let created = since.iter().filter_map(|entry| match &entry.what {
        EntryKind::Conversation { id, change: Change::Created, request }
            if *request == Some(reply.request) && reply.body.contains(id) =>
        {
            Some(id.clone())
        }
        _ => None,
    });
    reply.conversations = created.collect();
    reply.texts = match request.point.plays(Role::Invocation) {
        // The agent defines the body, so the answer may be anywhere in it.
        true => all_strings(&reply.body),
        false => model_text::in_document(&parse(&reply.body)),
    };
}

fn parse(body: &str) -> Value {
    serde_json::from_str(body).unwrap_or_default()
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// The strings in a JSON body, or any other body whole.
fn all_strings(body: &str) -> Vec<String> {
    let mut strings =
        serde_json::from_str(body).map_or_else(|_| vec![body.to_owned()], |json| strings(&json));
    strings.retain(|text| !text.is_empty());
    strings
}

fn strings(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => vec![text.clone()],
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        Value::Object(members) => members.values().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}
