//! One run's part of the page. It is packed when the run ends and unpacked when a reader opens it,
//! so that thousands of runs cost neither memory nor the time to lay them out.

use std::collections::BTreeSet;
use std::io::Read;

use base64::Engine;
use flate2::Compression;
use flate2::bufread::ZlibEncoder;
use scenarios::claim::Claim;
use scenarios::history::{Access, EntryKind, History, Outcome, Seq, Speech, TurnStatus, Via, Wait};
use scenarios::point::{Point, Role, Trait};
use serde::Serialize;

use super::final_state::FinalState;
use super::parties::{Party, parties};
use crate::narrate::narrate;
use crate::query::Run;
use crate::text::length_of_time;
use crate::verdict::RunReport;

/// Of a longer history, the entries that come after this many bytes have no payload in the page.
const PAYLOAD_BYTES: usize = 2 * 1024 * 1024;
/// A shorter pause may be no more than a program starting.
const SHOWN_PAUSE_MILLIS: u64 = 5000;
/// Makes the page 30% smaller than the fastest level does, for under 0.1 ms a run.
const COMPRESSION: Compression = Compression::new(3);

#[derive(Serialize)]
struct Sheet<'a> {
    lanes: Vec<&'a str>,
    steps: Vec<Step>,
    truths: FinalState,
}

#[derive(Serialize)]
struct Step {
    text: String,
    /// The lanes from and to which it goes; none if it concerns them all.
    lanes: Option<(usize, usize)>,
    /// What stands on its arrow.
    label: String,
    tone: Tone,
    /// Hidden until the reader asks for every entry.
    minor: bool,
    /// The time since the last entry that is not minor, if that is long.
    #[serde(skip_serializing_if = "Option::is_none")]
    pause: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
enum Tone {
    Plain,
    Reply,
    /// A reply that never came, or came only in part.
    Lost,
    Fault,
}

/// A line of `run`'s digest, its packed sheet and its words for the search. `saved` is the history as it is on disk.
pub fn sheet(history: &History, saved: &[u8], run: &RunReport) -> String {
    let judged = Run::new(history);
    let exchanges: Vec<_> = (0..history.entries.len()).map(|seq| parties(history, seq)).collect();
    let speakers = exchanges.iter().flatten().flat_map(|(from, to)| [*from, *to]);
    let lanes: BTreeSet<Party<'_>> = speakers.chain([Party::Application, Party::Provider]).collect();
    let lane = |party: Party<'_>| lanes.iter().position(|known| *known == party).unwrap_or_default();
    let mut last_shown_ms = 0;
    let steps = history.entries.iter().zip(exchanges).map(|(entry, exchange)| {
        let (label, tone) = arrow(&entry.what);
        let minor = is_minor(&judged, entry.seq);
        let pause =
            (!minor).then(|| entry.ms.saturating_sub(std::mem::replace(&mut last_shown_ms, entry.ms)));
        Step {
            pause: pause.filter(|millis| *millis >= SHOWN_PAUSE_MILLIS).map(length_of_time),
            text: narrate(history, entry.seq),
            lanes: exchange.map(|(from, to)| (lane(from), lane(to))),
            label,
            tone,
            minor,
        }
    });
    let sheet = Sheet { steps: steps.collect(), lanes: names(&lanes), truths: FinalState::of(&judged) };
    // The sheet takes the header's line, and the entries follow as they were saved.
    let first_line = serde_json::to_vec(&sheet).unwrap_or_default();
    let is_break = |byte: &u8| *byte == b'\n';
    let entries = &saved[saved.iter().position(is_break).unwrap_or(saved.len())..];
    let kept = &entries[..entries.len().min(PAYLOAD_BYTES)];
    let lines = first_line.as_slice().chain(&kept[..kept.iter().rposition(is_break).unwrap_or(0)]);
    let mut packed = Vec::new();
    ZlibEncoder::new(lines, COMPRESSION).read_to_end(&mut packed).expect("reading from memory cannot fail");
    let packed = base64::engine::general_purpose::STANDARD.encode(packed);
    format!("{} {packed} {}\n", run.digest, super::words::of(history))
}

fn names<'a>(lanes: &BTreeSet<Party<'a>>) -> Vec<&'a str> {
    let users = lanes.iter().filter(|party| matches!(party, Party::User(_))).count();
    let name = |party: &Party<'a>| match party {
        Party::User(_) if users == 1 => "user",
        Party::Application => "application",
        Party::Provider => "provider",
        Party::Compute => "compute",
        Party::User(name) | Party::Service(name) => name,
    };
    lanes.iter().map(name).collect()
}

fn arrow(what: &EntryKind) -> (String, Tone) {
    match what {
        EntryKind::Attempt { via, .. } => (via.to_string(), Tone::Plain),
        EntryKind::Outcome { evidence, .. } if evidence.interrupted.is_some() => (String::new(), Tone::Lost),
        EntryKind::Outcome { .. } => ("claim".to_owned(), Tone::Reply),
        EntryKind::Request(request) => {
            let carries =
                (!request.point.calls.is_empty() && request.point.service.is_none()).then_some(Role::Result);
            let role = carries.or(request.point.roles.last().copied());
            (role.map_or_else(|| request.method.clone(), |role| role.to_string()), Tone::Plain)
        }
        EntryKind::Event { point, .. } if !point.calls.is_empty() => ("call".to_owned(), Tone::Reply),
        EntryKind::Reply(reply) => {
            let tone = if reply.cut || reply.status.is_none() { Tone::Lost } else { Tone::Reply };
            (reply.answer().unwrap_or("no reply".to_owned()), tone)
        }
        EntryKind::Event { .. } => ("event".to_owned(), Tone::Reply),
        EntryKind::Speech(Speech { by_user: true, .. }) => ("says".to_owned(), Tone::Plain),
        EntryKind::Speech(speech) => ("hears".to_owned(), if speech.cut { Tone::Lost } else { Tone::Reply }),
        EntryKind::Audio { .. } => ("audio".to_owned(), Tone::Plain),
        EntryKind::SocketClosed { code: Some(code), .. } => (format!("close {code}"), Tone::Plain),
        EntryKind::SocketClosed { .. } => ("dropped".to_owned(), Tone::Lost),
        EntryKind::Webhook { .. } => ("webhook".to_owned(), Tone::Plain),
        EntryKind::WebhookReply { status: Some(status), .. } => (status.to_string(), Tone::Reply),
        EntryKind::WebhookReply { .. } => ("no reply".to_owned(), Tone::Lost),
        EntryKind::Fault { kind, .. } => (kind.to_string(), Tone::Fault),
        _ => (String::new(), Tone::Plain),
    }
}

/// Whether the run can be followed without this entry.
fn is_minor(run: &Run<'_>, seq: Seq) -> bool {
    let at = |seq: Seq| run.at(seq);
    let is_poll = |seq: Seq| matches!(at(seq), Some(EntryKind::Attempt { via: Via::Poll, .. }));
    match at(seq) {
        Some(EntryKind::Request(request)) if has_fault(run, seq, &request.point) => false,
        Some(EntryKind::Attempt { .. }) => is_poll(seq),
        Some(EntryKind::Outcome { attempt, .. }) => {
            is_poll(*attempt)
                && run.claims.iter().any(|claimed| {
                    claimed.seq == seq && !claimed.last && claimed.claim == Some(Claim::Pending)
                })
        }
        Some(EntryKind::WebhookReply { status, .. }) => status.is_some_and(|status| status < 300),
        Some(EntryKind::Count { effect, value }) => run
            .readings(effect)
            .iter()
            .rfind(|(earlier, _)| *earlier < seq)
            .is_none_or(|(_, before)| before == value),
        Some(EntryKind::Event { point, .. }) => point.calls.is_empty() || point.has(Trait::Echo),
        Some(EntryKind::Request(request)) => {
            request.side
                || (request.point.service.is_none()
                    && request.operation.access == Access::Read
                    && request.point.roles.is_empty())
        }
        Some(EntryKind::Reply(reply)) => {
            let from_service =
                matches!(at(reply.request), Some(EntryKind::Request(to)) if to.point.service.is_some());
            reply.outcome == Outcome::Accepted && !from_service
        }
        // An application that polls or stays busy causes these in every run.
        Some(EntryKind::GaveUp { waiting_for }) => {
            matches!(waiting_for, Wait::Watcher | Wait::Idle | Wait::Quiet)
        }
        Some(EntryKind::Mark { .. } | EntryKind::Prompt { .. } | EntryKind::Subscribed { .. }) => true,
        Some(EntryKind::Invariant { holds, .. }) => *holds,
        Some(EntryKind::TurnEnd(end)) => {
            end.status == TurnStatus::Completed && run.baseline.spoken_answer.is_some()
        }
        Some(
            EntryKind::Artifact { .. } | EntryKind::Audio { .. } | EntryKind::Healed | EntryKind::Settled,
        ) => true,
        _ => false,
    }
}

/// Whether a fault was performed on the request at `seq`, before the next request came.
fn has_fault(run: &Run<'_>, seq: Seq, wanted: &Point) -> bool {
    let later = run.history.entries[seq + 1..].iter().map(|entry| &entry.what);
    later
        .take_while(|what| !matches!(what, EntryKind::Request(_)))
        .any(|what| matches!(what, EntryKind::Fault { point, .. } if point.name == wanted.name))
}
