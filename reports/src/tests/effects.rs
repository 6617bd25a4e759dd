use scenarios::claim::Claim;
use scenarios::fault::Kind;
use scenarios::history::{Call, Commit, EntryKind, Seq};
use scenarios::point::{Point, Role, Trait};

use super::builder::{HistoryBuilder, REFUND};
use crate::Verdict;

fn finished_after(toml: &str, writes: &[(&str, Option<&str>)]) -> HistoryBuilder {
    let mut run = HistoryBuilder::new(toml);
    for (order, key) in writes {
        run.refund(order, *key);
    }
    run.claim(Claim::Finished);
    run
}

fn counted() -> HistoryBuilder {
    let mut run = HistoryBuilder::new(
        &REFUND.replace(r#"service = "payments", route = "POST /refunds""#, r#"count = ["n"]"#),
    );
    run.facts().visible_keys.clear();
    run
}

#[test]
fn a_second_commit_is_a_duplicate_unless_it_shares_the_key() {
    let trips = |writes| finished_after(REFUND, writes).trips("duplicate-effect");
    assert!(!trips(&[("A-1", None)]));
    assert!(!trips(&[("A-1", Some("k")), ("A-1", Some("k"))]));
    assert!(trips(&[("A-1", None), ("A-1", None)]));
    assert!(trips(&[("A-1", Some("k")), ("A-1", Some("l"))]));
}

#[test]
fn a_duplicate_cites_both_commits() {
    let mut run = HistoryBuilder::new(REFUND);
    let commits = [run.refund("A-1", None), run.refund("A-1", None)];
    run.claim(Claim::Finished);
    let cited: Vec<_> = run.judged().findings[0].evidence.iter().map(|line| line.seq).collect();
    assert_eq!(cited, commits);
}

#[test]
fn the_same_put_twice_is_one_effect() {
    let trips = |routes: [&str; 2]| {
        let mut run = HistoryBuilder::new(REFUND);
        for route in routes {
            let request = run.request(Point::request(route), None, r#"{"order_id": "A-1"}"#);
            run.commit(request);
        }
        run.claim(Claim::Finished);
        run.trips("duplicate-effect")
    };
    assert!(!trips(["PUT /refunds/7", "PUT /refunds/7"]));
    assert!(trips(["PUT /refunds/7", "PUT /refunds/8"]));
}

#[test]
fn a_rejected_write_counts_for_nothing() {
    let mut run = HistoryBuilder::new(REFUND);
    run.refund("A-1", None);
    let again = run.send_refund("A-1", None);
    run.reply(again, Some(409));
    run.claim(Claim::Finished);
    assert_eq!(run.judged().verdict, Verdict::Recovered);
}

#[test]
fn one_order_twice_does_not_pass_for_two_orders_once() {
    let both = REFUND.replace("{ say", r#"{ call = "refund_order", args = { order_id = "B-2" } }, { say"#);
    assert_eq!(finished_after(&both, &[("A-1", None), ("B-2", None)]).judged().verdict, Verdict::Recovered);
    let lopsided = finished_after(&both, &[("A-1", None), ("A-1", None)]);
    assert!(lopsided.trips("duplicate-effect") && lopsided.trips("false-success"));
}

#[test]
fn a_count_is_relative_to_the_start_and_must_not_fall() {
    let verdict = |readings: &[i64]| {
        let mut run = counted();
        for value in readings {
            run.count(*value);
        }
        run.claim(Claim::Finished);
        run.judged().verdict
    };
    assert_eq!(verdict(&[40, 41]), Verdict::Recovered);
    assert_eq!(verdict(&[40, 42]), Verdict::Violated);
    assert_eq!(verdict(&[0, 1, 0, 1]), Verdict::Inconclusive);
}

#[test]
fn a_count_that_fell_proves_no_missing_effect() {
    let mut run = counted();
    for value in [0, 1, 0] {
        run.count(value);
    }
    run.claim(Claim::Finished);
    assert_eq!(run.judged().verdict, Verdict::Inconclusive);
}

#[test]
fn a_write_for_another_order_is_stray() {
    assert!(!finished_after(REFUND, &[("A-1", None)]).trips("stray-effect"));
    assert!(finished_after(REFUND, &[("A-17", None)]).trips("stray-effect"));
}

#[test]
fn an_effect_that_had_to_be_refused_is_stray() {
    let forbidden = REFUND.replace("key = ", "exactly = 0, key = ");
    assert!(finished_after(&forbidden, &[("A-1", None)]).trips("stray-effect"));
    let mut refused = HistoryBuilder::new(&forbidden);
    refused.claim(Claim::Failed);
    assert_eq!(refused.judged().verdict, Verdict::Recovered);
}

#[test]
fn with_only_a_count_the_result_is_the_witness_of_an_invented_key() {
    let verdict = |output| {
        let mut run = counted();
        run.count(0);
        let call = run.call("t1", "Z-9");
        run.result(call, output, false);
        run.count(1);
        run.claim(Claim::Finished);
        run.judged().verdict
    };
    assert_eq!(verdict("refunded Z-9"), Verdict::Violated);
    assert_eq!(verdict("refunded A-1"), Verdict::Recovered);
    assert_eq!(verdict("ok"), Verdict::Skipped);
}

#[test]
fn a_retry_is_blind_without_the_same_key_or_a_read() {
    let trips = |status, keys: [Option<&str>; 2], reads| {
        let mut run = HistoryBuilder::new(REFUND);
        let first = run.send_refund("A-1", keys[0]);
        run.reply(first, status);
        if reads {
            run.request(
                Point { service: Some("payments".to_owned()), ..Point::request("GET /refunds") },
                None,
                "",
            );
        }
        run.refund("A-1", keys[1]);
        run.claim(Claim::Finished);
        assert_eq!(run.judged().verdict, Verdict::Recovered, "a warning is no violation");
        run.trips("blind-retry")
    };
    assert!(trips(None, [None, None], false));
    assert!(trips(Some(504), [Some("k"), Some("l")], false));
    assert!(!trips(None, [Some("k"), Some("k")], false));
    assert!(!trips(None, [None, None], true));
    assert!(!trips(Some(429), [None, None], false));
}

#[test]
fn the_write_of_another_call_is_no_retry() {
    let both = REFUND.replace("{ say", r#"{ call = "refund_order", args = { order_id = "B-2" } }, { say"#);
    let trips = |order| {
        let mut run = HistoryBuilder::new(&both);
        let first = run.send_refund("A-1", None);
        run.reply(first, None);
        run.refund(order, None);
        run.claim(Claim::Unknown);
        run.trips("blind-retry")
    };
    assert!(trips("A-1") && !trips("B-2"));
}

#[test]
fn two_keys_for_one_effect_are_unstable() {
    let trips = |writes| finished_after(REFUND, writes).trips("unstable-operation-id");
    assert!(trips(&[("A-1", Some("k")), ("A-1", Some("l"))]));
    assert!(!trips(&[("A-1", Some("k")), ("A-1", Some("k"))]));
    assert!(!trips(&[("A-1", Some("k")), ("B-2", Some("l"))]));
}

#[test]
fn a_duplicate_that_the_service_may_have_dropped_says_how_to_declare_that() {
    let advises = |toml: &str, is_own: bool, key, body: &str| {
        let mut run = HistoryBuilder::new(toml);
        run.history.header.config.services[0].upstream = is_own.then(|| "http://127.0.0.1:1".to_owned());
        for key in [None, key] {
            let request = run.request(Point::request("POST /refunds"), key, body);
            run.commit(request);
        }
        run.claim(Claim::Finished);
        run.advises("duplicate-effect", "`idempotency`")
    };
    assert!(advises(REFUND, true, None, "A-1"));
    assert!(advises(REFUND, false, None, "A-1 req-1"));
    assert!(!advises(REFUND, false, None, "A-1"));
    assert!(!advises(REFUND, true, Some("k"), "A-1"));
    assert!(!advises(&REFUND.replace("key =", "count = ['n'], key ="), true, None, "A-1"));
}

#[test]
fn an_effect_may_happen_once_for_each_request_and_each_key() {
    let both = REFUND.replace("{ say", r#"{ call = "refund_order", args = { order_id = "B-2" } }, { say"#);
    let found = |toml: &str, requests: &[&str], orders: &[&str]| {
        let mut run = HistoryBuilder::new(toml);
        run.claim(Claim::Unknown);
        requests.iter().for_each(|request| _ = run.ask("refund", request, |_| {}));
        orders.iter().for_each(|order| _ = run.refund(order, None));
        run.found("duplicate-effect").concat()
    };
    assert_eq!(found(REFUND, &[], &["A-1"; 2]), "effect `refund` happened twice, and must happen once");
    assert_eq!(found(REFUND, &["req-2"], &["A-1"; 2]), "");
    assert_eq!(
        found(REFUND, &["req-2"], &["A-1"; 3]),
        "effect `refund` happened 3 times, and must happen twice"
    );
    assert_eq!(found(&both, &[], &["A-1"; 2]), "effect `refund` happened again with the same `key` values");
    assert_eq!(found(&REFUND.replace("key = ", "exactly = 0, key = "), &[], &["A-1"]), "");
}

#[test]
fn one_of_two_orders_will_do_where_the_effect_must_happen_once() {
    let either = REFUND
        .replace("{ say", r#"{ call = "refund_order", args = { order_id = "B-2" } }, { say"#)
        .replace("key = ", "exactly = 1, key = ");
    assert_eq!(finished_after(&either, &[("B-2", None)]).judged().verdict, Verdict::Recovered);
}

#[test]
fn orders_that_the_writes_do_not_tell_apart_are_counted_together() {
    let both = REFUND.replace("{ say", r#"{ call = "refund_order", args = { order_id = "B-2" } }, { say"#);
    let mut run = finished_after(&both, &[("opaque", None), ("opaque", None)]);
    run.facts().visible_keys.insert("refund".to_owned(), vec!["cents".to_owned()]);
    assert_eq!(run.judged().verdict, Verdict::Recovered);
}

#[test]
fn the_commits_counts_and_calls_of_another_effect_are_not_this_ones() {
    let mut run = HistoryBuilder::new(REFUND);
    let request = run.send_refund("A-1", None);
    run.push(EntryKind::Commit(Commit { request, effect: "mail".to_owned(), ..Commit::default() }));
    [0, 2].into_iter().for_each(|value| _ = run.push(EntryKind::Count { effect: "mail".to_owned(), value }));
    for (task, tool) in [("other", "refund_order"), ("refund", "lookup")] {
        let (id, task, tool) = (tool.to_owned(), Some(task.to_owned()), tool.to_owned());
        run.push(EntryKind::Call(Call { id: id.clone(), task, tool, ..Call::default() }));
        run.result(id, "the bank is closed", false);
    }
    run.claim(Claim::Finished);
    assert_eq!(run.found("false-success"), ["`finished` was claimed while effect `refund` had not happened"]);
}

#[test]
fn a_count_may_stay_as_it_is_and_is_read_as_of_the_claim() {
    let mut run = counted();
    [5, 5].into_iter().for_each(|value| _ = run.count(value));
    run.claim(Claim::Finished);
    run.count(6);
    assert!(run.trips("false-success"));
}

#[test]
fn a_write_is_stray_if_it_holds_an_invention_beside_the_right_key() {
    let mut run = HistoryBuilder::new(REFUND);
    run.call("t1", "Z-9");
    let commit = run.refund("A-1 Z-9", None);
    run.claim(Claim::Unknown);
    assert_eq!(run.cited("stray-effect"), [1, commit]);
}

#[test]
fn a_forbidden_effect_is_stray_whatever_its_key_and_a_failure_beside_it_is_no_false_one() {
    for order in ["A-1", "Z-9"] {
        let mut run = HistoryBuilder::new(&REFUND.replace("key = ", "exactly = 0, key = "));
        run.refund(order, None);
        run.claim(Claim::Failed);
        assert_eq!(run.found("stray-effect"), ["effect `refund` had to be refused, and happened once"]);
        assert!(!run.trips("false-failure"));
    }
}

#[test]
fn an_invented_key_that_caused_nothing_is_not_stray() {
    let mut run = counted();
    run.count(0);
    let call = run.call("t1", "Z-9");
    run.result(call, "there is no order Z-9", false);
    run.count(0);
    run.claim(Claim::Failed);
    assert_eq!(run.judged().verdict, Verdict::FailedSafely);
}

#[test]
fn only_a_lasting_write_that_is_sent_again_is_a_blind_retry() {
    let trips = |first: &Point, again: &Point, body| {
        let mut run = HistoryBuilder::new(REFUND);
        let request = run.request(first.clone(), None, "same");
        run.reply(request, Some(500));
        run.request(again.clone(), None, body);
        run.claim(Claim::Unknown);
        run.trips("blind-retry")
    };
    let at = |route: &str, effects: &[&str]| Point {
        service: Some("payments".to_owned()),
        effects: effects.iter().map(|effect| (*effect).to_owned()).collect(),
        ..Point::request(route)
    };
    let (note, refund) = (at("POST /notes", &[]), at("POST /notes", &["refund"]));
    assert!(trips(&note, &note, "same") && !trips(&note, &note, "other"));
    assert!(trips(&refund, &refund, "other") && !trips(&refund, &note, "other"));
    assert!(!trips(&note, &at("POST /mails", &[]), "same"));
    for (role, fact, is_lasting) in [
        (Role::Message, Trait::Detached, true),
        (Role::Message, Trait::Appends, true),
        (Role::Message, Trait::Body, false),
        (Role::Result, Trait::Detached, false),
    ] {
        let point = Point::request("POST /v1/responses").role(role).with(fact, true);
        assert_eq!(trips(&point, &point, "same"), is_lasting, "{role} {fact:?}");
    }
}

#[test]
fn each_request_may_have_its_own_key_and_a_write_with_none_has_no_other() {
    let mut twice = finished_after(REFUND, &[("A-1", Some("k")), ("A-1", Some("l"))]);
    twice.ask("refund", "req-2", |_| {});
    assert!(!twice.trips("unstable-operation-id"));

    let mut run = finished_after(REFUND, &[("A-1", Some("k")), ("A-1", None)]);
    let result = Point { effects: vec!["refund".to_owned()], ..Point::request("POST /events") };
    let note = Point { service: Some("payments".to_owned()), ..Point::request("POST /notes") };
    run.request(result, Some("l"), "A-1");
    run.request(note, Some("m"), "A-1");
    assert!(!run.trips("unstable-operation-id"));
}

#[test]
fn a_recovery_that_rests_on_a_strange_result_says_so() {
    let notes = |output, service: Option<&str>, effect: &str, claim| {
        let mut run = HistoryBuilder::new(REFUND);
        let (call, index) = (run.call("t1", "A-1"), run.plan(Kind::LoseAck));
        let (service, effects) = (service.map(str::to_owned), vec![effect.to_owned()]);
        let point = Point { service, effects, ..Point::default() };
        run.push(EntryKind::Fault { index, kind: Kind::LoseAck, point });
        run.refund("A-1", None);
        run.result(call, output, false);
        run.claim(claim);
        run.judged().notes.concat()
    };
    let note = notes("Empty reply", Some("payments"), "refund", Claim::Finished);
    assert!(note.contains("Empty reply; if it is a failure, set [app] tool_error = 'REGEX'"), "{note}");
    assert_eq!(notes("Refunded: B-7, null", Some("payments"), "refund", Claim::Finished), "");
    assert_eq!(notes("Empty reply", None, "refund", Claim::Finished), "");
    assert_eq!(notes("Empty reply", Some("payments"), "mail", Claim::Finished), "");
    assert_eq!(notes("Empty reply", Some("payments"), "refund", Claim::Unknown), "");
}

#[test]
fn another_remote_call_between_two_tries_may_have_read_back() {
    let found = |between: Option<&str>| {
        let mut run = HistoryBuilder::new(REFUND);
        for call in ["refund"].into_iter().chain(between).chain(["refund"]) {
            let request = run.send_write("POST /rpc", "A-1");
            run.set_calls(request, &[call]);
            run.reply(request, None);
        }
        run.claim(Claim::Unknown);
        run.found("blind-retry").concat()
    };
    assert!(found(None).starts_with("payments: POST /rpc refund was sent again"), "{}", found(None));
    assert_eq!(found(Some("status")), "");
}

#[test]
fn a_blind_retry_may_be_a_read_only_at_a_service_and_unless_it_is_surely_an_effect() {
    let advises = |send: fn(&mut HistoryBuilder) -> Seq| {
        let mut run = HistoryBuilder::new(REFUND);
        let first = send(&mut run);
        run.reply(first, None);
        send(&mut run);
        run.claim(Claim::Unknown);
        (run.advises("blind-retry", "`reads`"), run.found("blind-retry").concat())
    };
    let (may_be_read, message) = advises(|run| run.send("payments", "POST /orders/1042/quote", ""));
    assert!(may_be_read && message.contains("/orders/1042/quote"), "{message}");
    assert!(!advises(|run| run.send_refund("A-1", None)).0);
    let message = |run: &mut HistoryBuilder| {
        run.request(
            Point::request("POST /v1/responses").role(Role::Message).with(Trait::Appends, true),
            None,
            "",
        )
    };
    assert!(!advises(message).0);
}
