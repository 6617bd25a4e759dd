use scenarios::claim::Claim;
use scenarios::fault::Kind;
use scenarios::history::{Closer, Entry, EntryKind, Notice, Outcome, Seq};
use scenarios::point::{Point, Role, Trait};
use scenarios::values::Span;

use super::advice::UNSPOKEN;
use super::{Check, CheckResult, Harm, Layer, Rank, found};
use crate::query::{ClaimRecord, Run};
use crate::text::{excerpt, length_of_time};

pub(super) const CHECK: Check = Check {
    name: "hang",
    harm: Some(Harm {
        rank: Rank::State,
        summary: "The user got no outcome before the deadline",
        state: None,
    }),
    layer: Layer::Conversation,
    about: "no claim, or still pending, at the deadline",
    fix: "Give each request and stream a timeout that is shorter than [app] `deadline`; on the Agents API and Managed Agents, also read the session's state after subscribing, since missed events are never sent again.",
    examine,
};

/// A deadline closer than this to a good day's duration would blame a slow machine.
const MARGIN: u64 = 3;

const SWEEP: &str = "A webhook was lost, so read the open sessions on a timer too; if the application does, make that interval shorter than [app] `deadline`.";

const PINGS: &str = "Keep-alives reset a timeout on bytes, such as an HTTP client's. Limit the time between two events, or that of the whole turn, to less than [app] `deadline`.";

const UNDECLARED: &str =
    "No [app] `deadline` is declared, so two minutes were allowed; declare how long your users would wait.";
const RETRYING: &str = "Its timeouts and retries add up to more than [app] `deadline`. Limit their total time and then tell the user, or raise the deadline.";
const POLLING: &str = "It waits for a state that never comes. Handle every status that ends a turn, and limit the wait to less than [app] `deadline`.";
const BACKING_OFF: &str = "It sent nothing more after a failure. If it waits to retry, keep that wait shorter than [app] `deadline`; otherwise let the failure reach the user.";
const CLOSED: &str = "Its WebSocket had closed. An SDK's loop ends normally on a clean close, and its reconnection restores only the socket; start the session or send the request again, or tell the user.";
const NO_EVENT: &str = "It waited on its WebSocket for an event that never came. Handle `error` events and every status that ends a response, and give each wait a limit shorter than [app] `deadline`.";
const BLOCKED: &str = "It was not waiting for a reply. Look for a lock, a lease, a job or an event that the fault left unfinished, and give that wait a limit shorter than [app] `deadline`.";

fn examine(run: &Run<'_>) -> Vec<CheckResult> {
    let app = &run.header.config.app;
    let (deadline, usual) = (Span(app.deadline()), Span::from_millis(run.baseline.millis));
    let least = Span::from_millis(run.baseline.millis.saturating_mul(MARGIN));
    let lost_webhook = run.all().any(|(_, what)| {
        matches!(what, EntryKind::Fault { kind: Kind::Refuse, point, .. } if point.plays(Role::Webhook))
    });
    let mut results = Vec::new();
    for claimed in
        run.claims.iter().filter(|claimed| claimed.last || (claimed.is_injected() && claimed.claim.is_none()))
    {
        let state = match claimed.claim {
            None => "had made no claim",
            Some(Claim::Pending) if app.poll.is_some() => "still said `pending`",
            Some(_) => continue,
        };
        let skipped_to = app.skipped_deadline(&run.header.faults).map(|length| length.as_millis() as u64);
        // The last poll comes a little before the end.
        let skipped_to = skipped_to.filter(|millis| run.millis_waited(claimed) >= millis / 2);
        if skipped_to.map_or(deadline, Span::from_millis) < least {
            results.push(CheckResult::Inconclusive(format!(
                "the deadline of {deadline} passed, but a good day already takes {usual}; set `deadline` to at least {least}"
            )));
            continue;
        }
        // The user was never given what a poll needs, so nothing shows whether the work went on.
        if let (Some(Claim::Pending), Some(notice)) = (claimed.claim, run.notices(Notice::Unfilled).pop()) {
            results.push(CheckResult::Inconclusive(notice));
            continue;
        }
        let (activity, fix, last_request) = activity(run, claimed);
        // An operator can restore access, so a queue may hold its work for that. `retried-refusal` warns of it.
        let lacks_access = run.header.faults.iter().any(|fault| matches!(fault.status, Some(401 | 403)));
        if claimed.claim == Some(Claim::Pending) && fix == Some(RETRYING) && lacks_access {
            continue;
        }
        let limit = match (app.deadline, skipped_to) {
            (Some(_), _) => format!("at its deadline of {deadline}"),
            (_, Some(millis)) => format!("after {} of its time", length_of_time(millis)),
            _ => "at the default deadline".to_owned(),
        };
        let message = format!("the application {state} {limit}, and {activity}");
        let finding = found(message, last_request.into_iter().chain([claimed.seq])).fixed_by(fix);
        let heard = claimed.evidence.spoken.lines().next_back().map(|words| {
            format!(
                "The user last heard \"{}\"; if that is an outcome, match it with `spoken` in [app.claims].",
                excerpt(words)
            )
        });
        results.push(
            finding
                .with_advice(heard)
                .unless(lost_webhook, SWEEP)
                .unless(app.deadline.is_none() && skipped_to.is_none(), UNDECLARED),
        );
    }
    results
}

/// The advice for an application that has had a WebSocket in these entries.
fn socket_fix(entries: &[Entry]) -> Option<&'static str> {
    let count = |is_one: fn(&EntryKind) -> bool| entries.iter().filter(|entry| is_one(&entry.what)).count();
    let all_closed = count(|what| matches!(what, EntryKind::SocketClosed { .. }))
        >= count(|what| matches!(what, EntryKind::Reply(reply) if reply.status == Some(101)));
    entries.iter().rev().find_map(|entry| match &entry.what {
        EntryKind::SocketClosed { by: Closer::Provider, .. } if all_closed => Some(CLOSED),
        EntryKind::Fault { kind: Kind::DropSpeech, .. } => Some(UNSPOKEN),
        EntryKind::Fault { point, .. } if point.has(Trait::Socket) => Some(NO_EVENT),
        _ => None,
    })
}

/// What the application was doing as its time ran out, the advice for that, and its last request.
fn activity(run: &Run<'_>, claimed: &ClaimRecord<'_>) -> (&'static str, Option<&'static str>, Option<Seq>) {
    let ms = |seq: Seq| run.history.entries[seq].ms;
    let began = run.wait_began(claimed);
    // An application keeps using its own store whatever it waits for, as to answer a poll or to count its tries.
    let is_upkeep = |seq: Seq, point: &Point| {
        (point.has(Trait::Sql) || point.has(Trait::Opaque))
            && run.reply_to(seq).is_some_and(|(_, reply)| reply.outcome == Outcome::Accepted)
    };
    let sent = run.requests().filter(|(seq, _)| (began..claimed.seq).contains(seq));
    let sent: Vec<_> = sent.filter(|(seq, request)| !is_upkeep(*seq, &request.point)).collect();
    let Some(&(last, request)) = sent.last() else { return ("had sent nothing", Some(BLOCKED), None) };
    // With waits that double, the last try may come just before half of the time.
    let is_recent = 3 * ms(last).saturating_sub(ms(began)) >= ms(claimed.seq).saturating_sub(ms(began));
    let is_repeat =
        sent.iter().rev().skip(1).any(|(_, earlier)| earlier.operation.name == request.operation.name);
    let has_failed = run.reply_to(last).is_none_or(|(_, reply)| reply.outcome != Outcome::Accepted);
    let is_left_open = run.had_fault(Kind::Stall)
        || run.all().skip(last).any(|(_, what)| matches!(what, EntryKind::Subscribed { .. }));
    let (activity, fix) = match (is_recent && is_repeat, has_failed || is_left_open) {
        (true, true) => ("was still retrying", Some(RETRYING)),
        (true, false) => ("was still polling", Some(POLLING)),
        (false, _) if run.header.faults.iter().any(|fault| fault.pings) => ("was silent", Some(PINGS)),
        (false, false)
            if !is_left_open && let Some(fix) = socket_fix(&run.history.entries[began..claimed.seq]) =>
        {
            ("was silent", Some(fix))
        }
        (false, _) if is_left_open => ("was silent", None),
        (false, true) => ("was silent", Some(BACKING_OFF)),
        (false, false) => ("was silent", Some(BLOCKED)),
    };
    (activity, fix, Some(last))
}
