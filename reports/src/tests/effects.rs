use scenarios::claim::Claim;
use scenarios::point::Point;

use crate::Verdict;
use crate::sketch::{REFUND, Sketch};

fn finished_after(toml: &str, writes: &[(&str, Option<&str>)]) -> Sketch {
    let mut run = Sketch::new(toml);
    for (order, key) in writes {
        run.refund(order, *key);
    }
    run.claim(Claim::Finished);
    run
}

fn counted() -> Sketch {
    let mut run =
        Sketch::new(&REFUND.replace(r#"service = "payments", route = "POST /refunds""#, r#"count = ["n"]"#));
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
    let mut run = Sketch::new(REFUND);
    let commits = [run.refund("A-1", None), run.refund("A-1", None)];
    run.claim(Claim::Finished);
    let cited: Vec<_> = run.judged().findings[0].evidence.iter().map(|line| line.seq).collect();
    assert_eq!(cited, commits);
}

#[test]
fn the_same_put_twice_is_one_effect() {
    let trips = |routes: [&str; 2]| {
        let mut run = Sketch::new(REFUND);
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
    let mut run = Sketch::new(REFUND);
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
    let mut refused = Sketch::new(&forbidden);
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
        let mut run = Sketch::new(REFUND);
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
fn two_keys_for_one_effect_are_unstable() {
    let trips = |writes| finished_after(REFUND, writes).trips("unstable-operation-id");
    assert!(trips(&[("A-1", Some("k")), ("A-1", Some("l"))]));
    assert!(!trips(&[("A-1", Some("k")), ("A-1", Some("k"))]));
    assert!(!trips(&[("A-1", Some("k")), ("B-2", Some("l"))]));
}
