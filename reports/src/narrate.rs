//! History entries as sentences.

use scenarios::claim::Evidence;
use scenarios::history::{
    Closer, Delivery, EntryKind, History, Notice, Occasion, Outcome, Reply, Request, Seq, Via, Wait,
};
use scenarios::point::Role;
use scenarios::script::DELEGATION;
use scenarios::values::is_id;

use crate::text::{EXCERPT_CHARS, excerpt};

const OUTPUT_LINES: usize = 15;
/// An id of more than twice this length is cut to it.
const ID_CHARS: usize = 14;

pub(crate) fn last_output(evidence: &Evidence) -> Vec<String> {
    let tail = |text: &str| {
        let lines: Vec<&str> = text.lines().collect();
        let tail = &lines[lines.len().saturating_sub(OUTPUT_LINES)..];
        tail.iter().map(|line| line.chars().take(4 * EXCERPT_CHARS).collect::<String>()).collect::<Vec<_>>()
    };
    [&evidence.stdout, &evidence.stderr, &evidence.log].into_iter().flat_map(|text| tail(text)).collect()
}

/// Ids are too long to read; their first digits still tell them apart.
fn short(text: &str) -> String {
    let shorten = |part: &str| match part.char_indices().nth(ID_CHARS) {
        Some((end, _)) if is_id(part) && part.len() > 2 * ID_CHARS && !part.contains(['?', '.', ' ']) => {
            format!("{}…", &part[..end])
        }
        _ => part.to_owned(),
    };
    text.split('/').map(shorten).collect::<Vec<_>>().join("/")
}

fn route(request: &Request) -> String {
    if let Some(message) = &request.message {
        return excerpt(&message.kind);
    }
    if request.point.tool.is_some() || request.point.plays(Role::Stdio) {
        return short(&request.operation.name);
    }
    format!("{} {}", request.method, short(request.target.split('?').next().unwrap_or_default()))
}

fn target(request: &Request) -> &str {
    request.point.service.as_deref().unwrap_or("the provider")
}

fn keyed(request: &Request) -> String {
    request.key.as_ref().map_or(String::new(), |key| format!(" with key {}", excerpt(key)))
}

fn reply(request: &Request, reply: &Reply) -> String {
    let (target, route) = (target(request), route(request));
    match reply.answer() {
        None => format!("{route} to {target} gets no reply"),
        Some(_) if reply.status == Some(101) => format!("{target} opens the WebSocket"),
        Some(_) if request.message.is_some() => match reply.outcome {
            Outcome::Accepted => format!("{target} accepts {route}"),
            _ => format!("{target} refuses {route}: {}", excerpt(&reply.body)),
        },
        Some(status) if reply.cut => format!("{target} answers {status} to {route}, and the body breaks off"),
        Some(status) if reply.status >= Some(400) || reply.outcome == Outcome::Rejected => {
            format!("{target} answers {status} to {route}: {}", excerpt(&reply.body))
        }
        Some(status) => format!("{target} answers {status} to {route}"),
    }
}

fn awaited(wait: Wait) -> &'static str {
    match wait {
        Wait::Watcher => "the application to watch the turn, and starts the turn",
        Wait::Audio => "the application's audio, and plays the user without it",
        Wait::Idle => "the application's processes to be idle",
        Wait::Quiet => "the application to stop sending requests",
        Wait::Settling => "all activity to end, and settles the run",
        Wait::StreamRead => "the application to read its stream, and resets the stream",
        Wait::RequestBody => "the rest of a request that is too large",
        Wait::WebhookReply => "the application to answer a webhook",
        Wait::McpReply => "an MCP server to answer a call",
        Wait::Query => "a database to answer a query",
        Wait::Count => "a `count` probe, and kills the server",
        Wait::UserAction => "the user's second message or cancel to reach the provider",
        Wait::CleanUp => "the application to remove its sessions and compute",
        Wait::Exit => "a process to exit",
    }
}

/// A fault or a notice, as one line, where no history is kept.
pub fn narrate_alone(what: &EntryKind) -> Option<String> {
    match what {
        EntryKind::Fault { kind, point, .. } => {
            Some(format!("fault `{kind}` strikes at {}", short(&point.to_string())))
        }
        EntryKind::Notice { about: Notice::UnknownRoute, text } => {
            Some(format!("faultdrill does not model {}", excerpt(text)))
        }
        EntryKind::Notice { text, .. } | EntryKind::Trouble { text } => Some(excerpt(text)),
        _ => None,
    }
}

/// The entry at `seq`, as one line. It may hold any text that the application produced.
pub fn narrate(history: &History, seq: Seq) -> String {
    let at = |seq: Seq| history.entries.get(seq).map(|entry| &entry.what);
    let about = |seq: Seq, tell: &dyn Fn(&Request) -> String| match at(seq) {
        Some(EntryKind::Request(request)) => tell(request),
        _ => String::new(),
    };
    let Some(what) = at(seq) else { return String::new() };
    match what {
        EntryKind::Ask(ask) => format!("{} asks \"{}\"", ask.user, excerpt(&ask.message)),
        EntryKind::Attempt { via: Via::Cancel, .. } => "the user cancels the request".to_owned(),
        EntryKind::Attempt { via, decision: Some(decision), .. } => {
            let (user, verb) = (&decision.user, if *via == Via::Decline { "declines" } else { "approves" });
            match decision.occasion {
                Occasion::First => format!("{user} {verb}"),
                Occasion::Retry => format!("{user} {verb} again, since the last try had no result"),
                Occasion::Duplicate => format!("{user} {verb} a second time"),
                Occasion::Unentitled => format!("{user} {verb}, and has no right to"),
            }
        }
        EntryKind::Attempt { via: Via::Speech, .. } => {
            "the user is about to say it, while the work is held".to_owned()
        }
        EntryKind::Attempt { via, .. } => format!("the harness uses the application's `{via}`"),
        EntryKind::Outcome { evidence, values, .. } => {
            let last_line = |output: &str| output.lines().rfind(|line| !line.trim().is_empty()).map(excerpt);
            // Node ends a crash with the error's members and its own version, so the last line says nothing.
            let is_error = |line: &&str| {
                line.split_once(": ")
                    .is_some_and(|(name, _)| name.contains("Error") && !line.starts_with(' '))
            };
            let [output, errors] = evidence.outputs();
            let said = match [
                last_line(output),
                errors.lines().rfind(is_error).map(excerpt).or(last_line(errors)),
            ] {
                _ if let Some(heard) = last_line(&evidence.spoken) => {
                    format!(", and the user last heard \"{heard}\"")
                }
                [Some(line), _] => format!(": {line}"),
                [None, Some(line)] => {
                    format!(", with nothing on standard output and this on standard error: {line}")
                }
                [None, None] => String::new(),
            };
            match history.header.config.app.claims.read(evidence, values) {
                Some(claim) => format!("the application claims `{claim}` ({}){said}", evidence.ending()),
                None => format!("the application is {}{said}", evidence.ending()),
            }
        }
        EntryKind::Mark { point } => format!("the user's request is at `{point}`"),
        EntryKind::Request(request) if request.point.plays(Role::Mcp) => {
            format!("the provider calls {}", request.point)
        }
        EntryKind::Request(request) if request.point.plays(Role::Socket) => {
            format!("the application asks for a WebSocket with {}", route(request))
        }
        EntryKind::Request(request) if request.message.is_some() => {
            let said =
                request.model.iter().filter(|model| model.inherits).find_map(|model| model.messages.last());
            let said = said.map_or(String::new(), |message| format!(": {}", excerpt(&message.text)));
            format!("the application sends {} on its socket{said}", route(request))
        }
        EntryKind::Request(request) => {
            format!("the application sends {} to {}{}", route(request), target(request), keyed(request))
        }
        EntryKind::Reply(answer) => about(answer.request, &|request| reply(request, answer)),
        EntryKind::Event { point, streams, .. } if streams.is_empty() => {
            format!("{point} happens with no stream open")
        }
        EntryKind::Event { point, .. } => format!("the provider streams {point}"),
        EntryKind::Subscribed { conversation, .. } => {
            format!("the application subscribes to {}", short(conversation))
        }
        EntryKind::Conversation { id, change, .. } => format!("{} is {change}", short(id)),
        EntryKind::Message(message) => {
            format!("the user's message is saved in {}", short(&message.conversation))
        }
        EntryKind::Retracted { .. } => "the application deletes a copy of the user's message".to_owned(),
        EntryKind::Uncommitted { conversation, .. } => {
            format!("the turn's items do not reach {}", short(conversation))
        }
        EntryKind::Prompt { heard, .. } => {
            format!("the model is given a context with {} of the user's messages", heard.len())
        }
        EntryKind::Speech(speech) => {
            let (verb, end) = (
                if speech.by_user { "says" } else { "hears" },
                if speech.cut { ", which breaks off" } else { "" },
            );
            format!("the user {verb} \"{}\"{end}", excerpt(&speech.text))
        }
        EntryKind::Audio { bytes, .. } => format!("the application has sent {bytes} bytes of audio"),
        EntryKind::SocketClosed { by, code, .. } => {
            let who = if *by == Closer::Provider { "provider" } else { "application" };
            code.map_or_else(
                || format!("the {who} drops the WebSocket"),
                |code| format!("the {who} closes the WebSocket with {code}"),
            )
        }
        EntryKind::Call(call) if call.tool == DELEGATION => {
            "the voice delegates to the application".to_owned()
        }
        EntryKind::Call(call) => {
            let invented =
                call.invented.as_ref().map_or(String::new(), |key| format!(", with an invented `{key}`"));
            format!(
                "the model calls {} {}{invented}",
                call.tool,
                excerpt(&serde_json::Value::from(call.args.clone()).to_string())
            )
        }
        EntryKind::ToolResult(result) => {
            format!(
                "the tool reports {}: {}",
                if result.failed { "failure" } else { "success" },
                excerpt(&result.output)
            )
        }
        EntryKind::TurnEnd(end) => format!("the turn ends as {}", end.status),
        EntryKind::File { path, change, .. } => format!("{path} is {change}"),
        EntryKind::Mounted(mounted) => {
            let lack = mounted.missing.iter().map(|path| format!(", without the upload {}", excerpt(path)));
            format!("the turn runs in session {}{}", short(&mounted.session), lack.collect::<String>())
        }
        EntryKind::Held { request } => about(*request, &|request| {
            format!("{} is held on its way to {}", route(request), target(request))
        }),
        EntryKind::Commit(commit) => about(commit.request, &|request| {
            format!(
                "{} saves {} {}{}{}",
                target(request),
                route(request),
                excerpt(&request.body),
                keyed(request),
                if commit.undoes {
                    format!(", which undoes effect `{}`", commit.effect)
                } else {
                    String::new()
                }
            )
        }),
        EntryKind::Count { effect, value } => format!("the `count` of effect `{effect}` reads {value}"),
        EntryKind::Invariant { name, holds: true, .. } => format!("invariant `{name}` holds"),
        EntryKind::Invariant { name, output, .. } => {
            format!("invariant `{name}` is false ({})", excerpt(output))
        }
        EntryKind::Artifact { name, delivery, .. } => match delivery {
            Delivery::Whole => format!("artifact `{name}` is in place"),
            Delivery::Different => format!("artifact `{name}` holds other bytes than were written"),
            Delivery::Missing => format!("artifact `{name}` is not there"),
        },
        EntryKind::Fault { .. } | EntryKind::Notice { .. } | EntryKind::Trouble { .. } => {
            narrate_alone(what).unwrap_or_default()
        }
        EntryKind::Webhook { point, .. } => format!("the provider sends {point}"),
        EntryKind::WebhookReply { webhook, status } => {
            let Some(EntryKind::Webhook { point, .. }) = at(*webhook) else { return String::new() };
            match status {
                Some(status) => format!("the application answers {status} to {point}"),
                None => format!("{point} gets no answer"),
            }
        }
        EntryKind::Executor { conversation, running, .. } => {
            format!("an executor of {} {}", short(conversation), if *running { "connects" } else { "stops" })
        }
        EntryKind::GaveUp { waiting_for } => {
            format!("faultdrill stops waiting for {}", awaited(*waiting_for))
        }
        EntryKind::Stopped => "the application has cleaned up and is stopped".to_owned(),
        EntryKind::FactChanged => {
            "`meanwhile` has run, so the task's effects must no longer happen".to_owned()
        }
        EntryKind::OutageEnded
            if matches!(at(seq + 1), Some(EntryKind::Attempt { decision: Some(_), .. })) =>
        {
            "the outage ends".to_owned()
        }
        EntryKind::OutageEnded => {
            "the request is still pending at its deadline, so the outage ends".to_owned()
        }
        EntryKind::Healed => "the faults end".to_owned(),
        EntryKind::Settled => "the run has settled".to_owned(),
    }
}
