//! The warnings on how an application repeats a request or a call.

use scenarios::claim::{Claim, Evidence};
use scenarios::fault::Kind;
use scenarios::history::{EntryKind, Request, Via};
use scenarios::point::{Point, Role, Trait};

use super::builder::{HistoryBuilder, REFUND, refunding};

/// The refund fails `times` times, `gap` milliseconds apart.
fn failing(times: usize, gap: u64, permanent: bool) -> HistoryBuilder {
    let mut run = HistoryBuilder::new(REFUND);
    for _ in 0..times {
        let request = run.send_refund("A-1", Some("key"));
        run.reply_with(request, Some(if permanent { 422 } else { 503 }), |reply| reply.permanent = permanent);
    }
    run.claim(Claim::Unknown);
    run.history.entries.iter_mut().for_each(|entry| entry.ms = entry.seq as u64 / 2 * gap);
    run
}

#[test]
fn a_storm_is_dozens_of_repeats_with_no_room_for_a_back_off() {
    assert!(failing(24, 43, false).trips("retry-storm"));
    assert!(!failing(24, 44, false).trips("retry-storm"));
    assert!(!failing(23, 1, false).trips("retry-storm"));
}

#[test]
fn a_refusal_may_be_tried_twice() {
    assert!(failing(3, 100, true).trips("retried-refusal"));
    assert!(!failing(2, 100, true).trips("retried-refusal"));
    assert!(!failing(3, 100, false).trips("retried-refusal"));
}

#[test]
fn a_result_may_not_look_like_success_when_all_its_requests_failed() {
    let warns = |statuses: &[u16], failed: bool, goes_on: bool| {
        let mut run = HistoryBuilder::new(REFUND);
        let call = run.call("turn-1", "A-1");
        for status in statuses {
            let request = run.send_refund("A-1", Some("key"));
            run.reply(request, Some(*status));
        }
        run.result(call, "{}", failed);
        goes_on.then(|| run.refund("A-1", Some("key")));
        run.claim(Claim::Unknown);
        run.trips("swallowed-failure")
    };
    assert!(warns(&[503, 503], false, false));
    assert!(!warns(&[503, 503], true, false) && !warns(&[503, 503], false, true));
    assert!(!warns(&[503, 201], false, false) && !warns(&[409], false, false) && !warns(&[], false, false));
}

#[test]
fn two_orders_need_two_keys() {
    let warns = |order, key| {
        let mut run = HistoryBuilder::new(REFUND);
        run.refund("A-1", Some("key"));
        run.send_refund(order, Some(key));
        run.claim(Claim::Unknown);
        run.trips("shared-operation-id")
    };
    assert!(warns("B-2", "key") && !warns("B-2", "other") && !warns("A-1", "key"));
}

#[test]
fn a_turn_is_unbounded_at_two_hundred_repeats_of_a_call() {
    let warns = |attempts: &[usize]| {
        let mut run = HistoryBuilder::new(REFUND);
        for calls in attempts {
            (0..*calls).for_each(|_| drop(run.call("turn-1", "A-1")));
            run.claim(Claim::Unknown);
        }
        run.trips("unbounded-turn")
    };
    assert!(warns(&[200]) && !warns(&[199]) && !warns(&[100, 100]));
}

#[test]
fn an_invariant_is_broken_only_if_it_is_false_after_the_run() {
    let trips = |holds| {
        let mut run = HistoryBuilder::new(REFUND);
        run.claim(Claim::Unknown);
        run.push(EntryKind::Invariant { name: "books".to_owned(), holds, output: String::new() });
        run.trips("broken-invariant")
    };
    assert!(trips(false) && !trips(true));
}

#[test]
fn queries_between_the_tries_do_not_hide_that_a_refused_write_is_retried() {
    let hangs = |tries: usize| {
        let mut run = HistoryBuilder::new(&format!("poll = [\"poll\"]\n{REFUND}"));
        run.strike(Kind::Error);
        run.history.header.faults[0].status = Some(403);
        run.attempt();
        for round in 0..6 {
            if round < tries {
                let write = run.send_refund("A-1", None);
                run.reply(write, Some(403));
            }
            let query = run.request(Point::request("select jobs").with(Trait::Sql, true), None, "");
            run.reply(query, Some(200));
        }
        let attempt = run.push(EntryKind::Attempt { ask: run.ask, via: Via::Poll, decision: None });
        let evidence = Evidence { exit: Some(12), ..Evidence::default() };
        run.end_attempt(attempt, evidence);
        run.trips("hang")
    };
    assert_eq!([hangs(6), hangs(1)], [false, true]);
}

#[test]
fn a_fall_back_must_end_with_a_request_that_the_second_vendor_takes() {
    let warns = |target: &str, statuses: &[u16], is_struck: bool| {
        let mut run = HistoryBuilder::new(REFUND);
        let first = run.request(Point::request("POST /v1/responses"), None, "Refund order A-1");
        run.reply(first, Some(500));
        for status in statuses {
            let request = run.request(Point::request("POST /v1/responses"), None, "Refund order A-1");
            run.request_at(request).target = target.to_owned();
            is_struck.then(|| run.strike(Kind::Error));
            run.reply_with(request, Some(*status), |reply| reply.permanent = *status == 400);
        }
        run.claim(Claim::Unknown);
        run.trips("refused-fallback")
    };
    assert!(warns("/gemini/v1", &[400], false) && warns("/gemini/v1", &[200, 400, 500], false));
    assert!(!warns("/gemini/v1", &[400, 200], false) && !warns("/gemini/v1", &[400], true));
    assert!(!warns("/v1/chat", &[400], false));
}

#[test]
fn a_refusal_is_not_retried_by_a_new_attempt_a_new_call_or_the_closing_of_a_socket() {
    let warns = |between: fn(&mut HistoryBuilder), side, is_on_socket| {
        let mut run = HistoryBuilder::new(REFUND);
        for _ in 0..3 {
            let request =
                run.request(Point::request("WS /close").with(Trait::Socket, is_on_socket), None, "");
            run.request_at(request).side = side;
            run.reply_with(request, Some(400), |reply| reply.permanent = true);
            between(&mut run);
        }
        run.claim(Claim::Unknown);
        run.trips("retried-refusal")
    };
    assert!(warns(|_| {}, true, false) && warns(|_| {}, false, true) && !warns(|_| {}, true, true));
    assert!(
        !warns(|run| _ = run.attempt(), false, false)
            && !warns(|run| _ = run.call("t1", "A-1"), false, false)
    );
}

#[test]
fn only_the_requests_that_a_tool_needs_say_whether_it_failed() {
    type Adjust = fn(&mut Request);
    let warns = |requests: &[(Adjust, u16)]| {
        let mut run = HistoryBuilder::new(REFUND);
        let call = run.call("turn-1", "A-1");
        for (adjust, status) in requests {
            let request = run.send_refund("A-1", Some("key"));
            adjust(run.request_at(request));
            run.reply(request, Some(*status));
        }
        run.result(call, "{}", false);
        run.claim(Claim::Unknown);
        run.trips("swallowed-failure")
    };
    let commit: Adjust = |request| request.point.roles.push(Role::Commit);
    let checkpoint: Adjust =
        |request| (request.point.roles, request.point.effects) = (vec![Role::Commit], Vec::new());
    assert!(!warns(&[(|request| request.point.service = None, 503)]));
    assert!(!warns(&[(|request| request.side = true, 503)]));
    assert!(!warns(&[(|request| request.point.traits.push(Trait::Opaque), 503)]));
    assert!(!warns(&[(commit, 503)]) && !warns(&[(|_| {}, 503), (commit, 200)]));
    assert!(warns(&[(|_| {}, 503), (checkpoint, 200)]));
}

#[test]
fn a_script_may_itself_repeat_a_call_two_hundred_times() {
    let mut run = refunding(&["order_id = 'A-1'"; 200], "");
    (0..200).for_each(|_| drop(run.call("turn-1", "A-1")));
    run.claim(Claim::Unknown);
    assert!(!run.trips("unbounded-turn"));
}

#[test]
fn a_side_request_to_another_vendor_is_no_fall_back() {
    let mut run = HistoryBuilder::new(REFUND);
    run.request(Point::request("POST /v1/responses"), None, "Refund order A-1");
    let title = run.request(Point::request("POST /v1/responses"), None, "Name this chat");
    (run.request_at(title).target, run.request_at(title).side) = ("/gemini/v1".to_owned(), true);
    run.reply_with(title, Some(400), |reply| reply.permanent = true);
    run.claim(Claim::Unknown);
    assert!(!run.trips("refused-fallback"));
}
