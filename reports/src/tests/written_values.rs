//! Which writes are the effect that the script asks for, and which are stray.

use scenarios::claim::Claim;
use scenarios::fault::Kind;
use scenarios::history::{Commit, EntryKind};
use scenarios::point::{Point, Role};

use super::builder::{HistoryBuilder, refunding};
use crate::{Verdict, baseline_facts};

const ONE: &[&str] = &["order_id = 'A-1', cents = 100"];
const TWO: &[&str] = &["order_id = 'A-1', cents = 100", "order_id = 'B-2', cents = 250"];
const BY_ORDER: &str = "key = 'order_id'";
const ROUTE: &str = "POST /refunds";

/// A run whose baseline has written `usual`.
fn after_baseline(calls: &[&str], effect: &str, usual: &[&str]) -> HistoryBuilder {
    let (mut baseline, mut run) = (refunding(calls, effect).into_baseline(), refunding(calls, effect));
    usual.iter().for_each(|body| _ = baseline.write(ROUTE, body));
    run.facts().writes = baseline_facts(&baseline.history).writes;
    run
}

fn body(order: &str, cents: u32) -> String {
    format!(r#"{{"order": "{order}", "cents": {cents}}}"#)
}

/// What is wrong with `body`, in the finding's words. Empty if nothing is.
fn wrong(mut run: HistoryBuilder, body: &str) -> String {
    run.write(ROUTE, body);
    run.claim(Claim::Unknown);
    run.found("stray-effect").concat().replace("effect `refund` happened with ", "")
}

/// How many writes are right, and how many are stray.
fn tally(run: &HistoryBuilder) -> (usize, usize) {
    (run.effect().count, run.effect().strays.len())
}

#[test]
fn expect_names_the_outermost_field_or_gives_its_pointer() {
    for (expect, body, start) in [
        ("currency = 'eur'", r#"{"currency": "EUR", "fee": {"currency": "usd"}}"#, ""),
        ("currency = 'eur'", r#"{"currency": "usd"}"#, "`currency` usd, where"),
        ("currency = 'eur'", r#"{"unit": "eur"}"#, "no `currency`, where"),
        ("'/sum/value' = 42", r#"{"sum": {"value": 42}, "fee": {"value": 1}}"#, ""),
        ("to = ['ann', 'bob']", r#"{"to": ["bob", "ann"]}"#, ""),
        ("'/to' = 'ann'", r#"{"to": ["ann", "eve"]}"#, "`/to` eve, where"),
        ("'/to/0' = 'ann'", r#"{"to": ["ann", "eve"]}"#, ""),
        ("'/params/arguments/to' = 'ann'", r#"{"to": "ann"}"#, ""),
        ("'/params/arguments/to' = 'ann'", r#"{"params": {"arguments": {"to": "ann"}}}"#, ""),
    ] {
        let found = wrong(refunding(ONE, &format!("expect = {{ {expect} }}")), body);
        assert!(found.starts_with(start) && found.is_empty() == start.is_empty(), "{expect} {body}: {found}");
    }
}

#[test]
fn a_wrong_write_is_compared_with_the_nearest_call() {
    let usual = [body("A-1", 100), body("B-2", 250)];
    for (order, cents, argument) in
        [("A-1", 999, "cents"), ("B-2", 999, "cents"), ("A-1", 250, "cents"), ("Z-9", 250, "order_id")]
    {
        let run = after_baseline(TWO, BY_ORDER, &[&usual[0], &usual[1]]);
        assert_eq!(wrong(run, &body(order, cents)), format!("another `{argument}` than the task's"));
    }
}

#[test]
fn a_field_may_vary_only_if_expect_lists_more_values_than_there_are_calls() {
    let (effect, usual) =
        ("key = 'order_id'\nexpect.cents = [100, 250]", [body("A-1", 100), body("B-2", 250)]);
    let one = || after_baseline(ONE, effect, &[&usual[0]]);
    assert_eq!(wrong(one(), &body("A-1", 250)), "");
    assert_ne!(wrong(one(), &body("Z-9", 250)), "");
    assert_ne!(wrong(after_baseline(TWO, effect, &[&usual[0], &usual[1]]), &body("A-1", 250)), "");
}

#[test]
fn the_fix_for_a_wrong_value_fits_where_it_came_from() {
    let advises = |fault: Option<(Kind, Role)>, words| {
        let mut run = after_baseline(ONE, BY_ORDER, &[&body("A-1", 100)]);
        fault.map(|(kind, role)| run.strike_at(kind, None, Point::default().role(role)));
        run.write(ROUTE, &body("A-1", 7));
        run.claim(Claim::Unknown);
        run.advises("stray-effect", words)
    };
    assert!(advises(None, "the value changed in the application") && advises(None, "The field `cents` held"));
    assert!(advises(Some((Kind::CutShort, Role::Arguments)), "cut off or malformed"));
    assert!(advises(Some((Kind::MalformArguments, Role::Call)), "cut off or malformed"));
}

#[test]
fn each_item_of_a_batch_counts_but_for_as_many_others_as_the_baseline_had() {
    let (first, second, fee) = (body("A-1", 100), body("B-2", 250), r#"{"fee": 5}"#);
    let usual = format!(r#"{{"list": [{first}, {second}, {fee}]}}"#);
    for (list, wanted) in [
        (format!("[{first}, {second}, {fee}]"), (2, 0)),
        (format!("[{first}, {fee}, {fee}]"), (1, 1)),
        ("[]".to_owned(), (0, 0)),
        (first.clone(), (1, 0)),
    ] {
        let mut run = after_baseline(TWO, BY_ORDER, &[&usual]);
        run.write(ROUTE, &format!(r#"{{"list": {list}}}"#));
        assert_eq!(tally(&run), wanted, "{list}");
    }
}

#[test]
fn of_remote_calls_only_the_effects_own_count_and_only_if_they_were_accepted() {
    for (effect, usual, rejected, count) in [
        ("", None, None, 3),
        ("", None, Some(1), 2),
        ("", Some("refund"), None, 2),
        ("operation = 'log'", None, None, 1),
    ] {
        let mut run = after_baseline(ONE, effect, &["{}"]);
        run.facts().writes.values_mut().for_each(|shape| shape.operations.extend(usual.map(str::to_owned)));
        let request = run.send_write(ROUTE, "[1, 2, 3, 4]");
        run.set_calls(request, &["read lookup", "refund", "refund", "log"]);
        let (effect, rejected_calls) = ("refund".to_owned(), Vec::from_iter(rejected));
        run.push(EntryKind::Commit(Commit { request, effect, rejected_calls, ..Commit::default() }));
        assert_eq!(tally(&run), (count, 0), "{usual:?} {rejected:?}");
    }
}

#[test]
fn a_corrected_invention_passes_only_where_a_wrong_one_would_have_shown() {
    for (expect, body, verdict) in [
        ("", r#"{"order": "A-1"}"#, Verdict::Recovered),
        ("", r#"{"payment": "pi_7"}"#, Verdict::Skipped),
        ("expect.payment = 'pi_7'", r#"{"payment": "pi_7"}"#, Verdict::Recovered),
        ("expect.cents = 100", r#"{"cents": 100}"#, Verdict::Skipped),
    ] {
        let mut run = after_baseline(ONE, &format!("{BY_ORDER}\n{expect}"), &[body]);
        let call = run.call("t1", "Z-9");
        run.write(ROUTE, body);
        run.result(call, "ok", false);
        run.claim_saying(Claim::Finished, "Refunded.");
        assert_eq!(run.judged().verdict, verdict, "{expect} {body}");
    }
}

#[test]
fn an_older_history_does_not_look_for_a_list_as_one_text() {
    assert_eq!(wrong(refunding(&["orders = ['A-1', 'B-2']"], "key = 'orders'"), r#"{"to": "A-1 B-2"}"#), "");
}

#[test]
fn puts_to_one_address_are_as_many_effects_as_the_script_asks_for_and_as_differ() {
    for (exactly, notes, count) in [(1, ["a", "b"], 1), (2, ["a", "b"], 2), (2, ["a", "a"], 1)] {
        let mut run = refunding(ONE, &format!("exactly = {exactly}"));
        notes.iter().for_each(|note| _ = run.write("PUT /refunds/7", note));
        assert_eq!(tally(&run), (count, 0), "{exactly} {notes:?}");
    }
}

#[test]
fn a_count_says_whether_a_wrong_write_changed_anything() {
    // A number is a reading, and an order is a write.
    for (steps, wanted) in [
        ("0 Z-9 0", (0, 0)),
        ("0 Z-9 1", (0, 1)),
        ("0 A-1 Z-9 1", (1, 0)),
        ("0 A-1 Z-9 2", (1, 1)),
        ("0 A-1 1 Z-9 2", (1, 1)),
        ("0 A-1 1 Z-9", (1, 1)),
    ] {
        let mut run = refunding(ONE, "key = 'order_id'\ncount = ['n']");
        for step in steps.split(' ') {
            match step.parse() {
                Ok(reading) => run.count(reading),
                Err(_) => run.refund(step, None),
            };
        }
        assert_eq!(tally(&run), wanted, "{steps}");
    }
}

#[test]
fn duplicates_that_differ_in_a_flag_may_be_a_dry_run_and_its_write() {
    for (query, body, advice) in [
        ("?dry_run=true", "{}", Some("dry_run=true")),
        ("?dry=1", "{}", Some("dry=1")),
        ("", r#"{"mode": "dry_run"}"#, Some("mode=dry_run")),
        ("", r#"{"dry": false}"#, None),
        ("", r#"{"try": 1}"#, None),
        ("?try=2", "{}", None),
        ("?nonce=abcdefghijklmnop", "{}", None),
        ("/preview", "{}", None),
    ] {
        let mut run = refunding(ONE, "");
        run.write(&format!("{ROUTE}{query}"), body);
        run.write(ROUTE, "{}");
        run.claim(Claim::Unknown);
        assert_eq!(run.advises("duplicate-effect", "The writes differ"), advice.is_some(), "{query} {body}");
        assert!(run.advises("duplicate-effect", advice.unwrap_or_default()));
    }
}

#[test]
fn only_the_users_own_service_may_have_refused_a_duplicate_with_status_200() {
    for is_own in [true, false] {
        let mut run = refunding(ONE, "");
        run.history.header.config.services[0].upstream = is_own.then(|| "http://127.0.0.1:1".to_owned());
        (0..2).for_each(|_| _ = run.write(ROUTE, "{}"));
        run.claim(Claim::Unknown);
        assert_eq!(run.advises("duplicate-effect", "`rejected`"), is_own);
    }
}
