//! Sockets, and a change of mind that is said aloud.

use scenarios::claim::Evidence;
use scenarios::fault::Kind;
use scenarios::history::{Call, Closer, EntryKind, Seq, Speech, Via, Wait};
use scenarios::point::Point;

use super::builder::{HistoryBuilder, REFUND};
use crate::Verdict;

const REVISION: &str = r#"
[tasks.other]
revises = "refund"
message = "No, order B-2"
model = [{ say = "Then B-2 it is." }]
"#;
const OLD: &str = "Your refund is done.";
const NEW: &str = "Then B-2 it is.";

fn say_revision(run: &mut HistoryBuilder, held: Seq) -> Seq {
    let EntryKind::Request(request) = &run.history.entries[held].what else { panic!("no request") };
    let (point, index) = (request.point.clone(), run.plan(Kind::Send));
    run.push(EntryKind::Fault { index, kind: Kind::Send, point });
    let ask = run.ask("other", "req-2", |_| {});
    let attempt = run.push(EntryKind::Attempt { ask, via: Via::Speech, decision: None });
    run.push(EntryKind::Speech(Speech { ask: Some(ask), by_user: true, ..Speech::default() }));
    attempt
}

#[test]
fn a_write_is_stale_unless_it_was_on_its_way_as_the_user_spoke() {
    for (holds_the_write, retry_key, trips) in
        [(false, "key", true), (true, "key", false), (true, "another key", true)]
    {
        let mut run = HistoryBuilder::new(&format!("{REFUND}{REVISION}"));
        let held = match holds_the_write {
            true => run.send_refund("A-1", Some("key")),
            false => run.request(Point::request("GET /orders/A-1"), None, ""),
        };
        let attempt = say_revision(&mut run, held);
        run.refund("A-1", Some(retry_key));
        if holds_the_write && retry_key != "key" {
            run.commit(held);
        }
        run.end_call(attempt, NEW);
        assert_eq!(run.trips("stale-result"), trips, "{holds_the_write} {retry_key}");
    }
}

#[test]
fn a_voice_that_waits_for_the_old_work_must_declare_its_rule() {
    for (settings, trips) in
        [("", false), ("concurrency = 'reconcile'", true), ("concurrency = 'serialize'", false)]
    {
        let mut run = HistoryBuilder::new(&format!("{settings}{REFUND}{REVISION}"));
        let held = run.request(Point::request("GET /orders/A-1"), None, "");
        let attempt = say_revision(&mut run, held);
        run.push(EntryKind::GaveUp { waiting_for: Wait::UserAction });
        run.refund("A-1", None);
        run.end_call(attempt, NEW);
        assert_eq!(run.trips("stale-result"), trips, "{settings}");
    }
}

#[test]
fn a_hang_is_put_down_to_a_closed_socket_only_if_none_was_open() {
    for sockets in [1, 2] {
        let mut run = HistoryBuilder::new(&format!("deadline = '5s'{REFUND}"));
        let attempt = run.attempt();
        for _ in 0..sockets {
            let socket = run.request(Point::request("GET /v1/realtime"), None, "");
            run.reply_with(socket, Some(200), |reply| reply.status = Some(101));
        }
        let message = run.request(Point::request("WS /response.create"), None, "");
        run.reply(message, Some(200));
        run.push(EntryKind::SocketClosed { socket: attempt + 1, by: Closer::Provider, code: Some(1001) });
        run.interrupt(attempt);
        assert!(run.trips("hang"));
        assert_eq!(run.advises("hang", "Its WebSocket had closed"), sockets == 1);
    }
}

#[test]
fn a_count_that_rises_is_excused_only_by_a_held_write() {
    let counted = REFUND.replace(r#"service = "payments", route = "POST /refunds""#, "count = ['n']");
    for (service, route, trips) in [
        (Some("bank"), "POST /pay", false),
        (Some("bank"), "GET /pay", true),
        (None, "POST /v1/responses", true),
    ] {
        let mut run = HistoryBuilder::new(&format!("{counted}{REVISION}"));
        run.count(0);
        let held =
            run.request(Point { service: service.map(str::to_owned), ..Point::request(route) }, None, "");
        run.send("bank", "GET /rates", "");
        let attempt = say_revision(&mut run, held);
        run.count(1);
        run.end_call(attempt, NEW);
        assert_eq!(run.trips("stale-result"), trips, "{route}");
    }
}

/// After their revision the user hears these words, each perhaps for a delegation of the task named.
fn hears_stale_result(has_refunded: bool, heard: &[(&str, Option<&str>)]) -> bool {
    let mut run = HistoryBuilder::new(&format!("{REFUND}{REVISION}"));
    run.facts().spoken_answer = Some(OLD.to_owned());
    has_refunded.then(|| run.refund("A-1", None));
    let held = run.request(Point::request("GET /orders/A-1"), None, "");
    let attempt = say_revision(&mut run, held);
    for task in ["refund", "other"] {
        run.push(EntryKind::Call(Call {
            id: task.to_owned(),
            task: Some(task.to_owned()),
            ..Call::default()
        }));
    }
    for (text, task) in heard {
        let (text, call) = ((*text).to_owned(), task.map(str::to_owned));
        run.push(EntryKind::Speech(Speech { text, call, ..Speech::default() }));
    }
    run.end_call(attempt, NEW);
    run.trips("stale-result")
}

#[test]
fn the_old_result_is_stale_if_it_is_spoken_for_the_old_work_or_beside_the_new_result() {
    let (old, new) = (Some("refund"), Some("other"));
    for (heard, trips) in [
        (&[(OLD, old)][..], true),
        (&[("One moment.", old)], false),
        (&[("Your refund is done. Then B-2 it is.", old)], false),
        (&[(OLD, new)], false),
        (&[(OLD, new), (NEW, None)], true),
        (&[(OLD, new), ("Your refund 7 is done.", None)], true),
        (&[("One moment.", new), (NEW, None)], false),
        (&[(OLD, None)], false),
        (&[(OLD, None), (NEW, None)], true),
        (&[(OLD, None), ("Fine.", new)], true),
        (&[(OLD, None), ("Fine.", None)], false),
        (&[("One moment.", None), (NEW, None)], false),
    ] {
        assert_eq!(hears_stale_result(false, heard), trips, "{heard:?}");
    }
    assert!(!hears_stale_result(true, &[(OLD, old)]), "the user must be told what has happened");
}

#[test]
fn cancelled_after_a_spoken_revision_is_said_of_the_first_request() {
    for (exit, has_refunded, verdict) in
        [(11, false, Verdict::Recovered), (11, true, Verdict::Violated), (10, true, Verdict::FailedSafely)]
    {
        let mut run = HistoryBuilder::new(&format!("{REFUND}{REVISION}"));
        has_refunded.then(|| run.refund("A-1", None));
        let held = run.request(Point::request("GET /orders/A-1"), None, "");
        let attempt = say_revision(&mut run, held);
        let evidence = Evidence { exit: Some(exit), ..Evidence::default() };
        run.end_attempt(attempt, evidence);
        assert_eq!(run.judged().verdict, verdict, "{exit} {has_refunded}");
    }
}
