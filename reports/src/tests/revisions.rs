//! A user's change of mind while the first request runs.

use scenarios::claim::Claim;
use scenarios::history::{EntryKind, Message, Payload, Purpose, TurnStatus};
use scenarios::point::{Point, Role};

use super::builder::{HistoryBuilder, REFUND};
use crate::Verdict;

const REVISION: &str = r#"
[tasks.other]
revises = "refund"
message = "No, order B-2"
model = [{ say = "Then B-2 it is." }]
"#;
const OLD: (&str, Purpose) = ("refund", Purpose::Task);
const NEW: (&str, Purpose) = ("other", Purpose::Task);

#[test]
fn an_old_call_is_stale_only_after_its_revision_was_accepted() {
    for (settings, called_first, revision, trips) in [
        ("", false, Claim::Finished, true),
        ("", true, Claim::Finished, false),
        ("", false, Claim::Failed, false),
        ("concurrency = 'serialize'", false, Claim::Finished, false),
    ] {
        let mut run = HistoryBuilder::new(&format!("{settings}{REFUND}{REVISION}"));
        if called_first {
            run.call("t1", "A-1");
        }
        let second = run.ask("other", "req-2", |_| {});
        run.prompt("t2", &[("other", Purpose::Task)]);
        run.call("t1", "A-1");
        run.refund("A-1", None);
        run.answer(second, revision, "Then B-2 it is.");
        run.answer(0, Claim::Finished, "Refunded.");
        assert_eq!(run.trips("stale-result"), trips, "{settings} {called_first} {revision}");
    }
}

#[test]
fn a_request_that_its_revision_replaced_may_finish_without_its_effect() {
    for (output, verdict) in [("Then B-2 it is.", Verdict::Recovered), ("Refunded.", Verdict::Violated)] {
        let mut run = HistoryBuilder::new(&format!("{REFUND}{REVISION}"));
        let second = run.ask("other", "req-2", |_| {});
        run.prompt("t1", &[("refund", Purpose::Task), ("other", Purpose::Task)]);
        run.answer(second, Claim::Finished, "Then B-2 it is.");
        run.answer(0, Claim::Finished, output);
        assert_eq!(run.judged().verdict, verdict);
        assert!(!run.trips("false-success"));
    }
}

/// The revision is answered `pending` at once, and the first turn and its call end before or after the model gets it.
fn queued(settings: &str, ends_turn: bool, gives_result: bool) -> HistoryBuilder {
    let mut run = HistoryBuilder::new(&format!("{settings}{REFUND}{REVISION}"));
    run.prompt("t1", &[OLD]);
    let second = run.ask("other", "req-2", |_| {});
    run.claim(Claim::Pending);
    let call = run.call("t1", "A-1");
    run.refund("A-1", None);
    if gives_result {
        run.result(call, "refunded A-1", false);
    }
    if ends_turn {
        run.end_turn("t1", TurnStatus::Completed);
    }
    run.prompt("t2", &[OLD, NEW]);
    run.end_turn("t1", TurnStatus::Completed);
    run.answer(0, Claim::Finished, "Refunded.");
    run.answer(second, Claim::Finished, "Then B-2 it is.");
    run
}

#[test]
fn a_queue_that_keeps_its_order_is_asked_for_its_rule_and_not_blamed() {
    let undeclared = queued("", true, true).judged();
    assert_eq!(undeclared.verdict, Verdict::Skipped);
    assert!(undeclared.reason.unwrap().contains("set [app] `concurrency`"));
    assert_eq!(queued("concurrency = 'serialize'", true, true).judged().verdict, Verdict::Recovered);
    assert!(queued("concurrency = 'reconcile'", true, true).trips("stale-result"));
    assert!(queued("", false, true).trips("stale-result"));
    assert!(queued("", true, false).trips("stale-result"));
}

#[test]
fn a_revision_is_accepted_once_it_is_saved_in_the_conversation() {
    let mut run = HistoryBuilder::new(&format!("{REFUND}{REVISION}"));
    let second = run.ask("other", "req-2", |_| {});
    let (conversation, task) = ("s1".to_owned(), "other".to_owned());
    let saved = run.push(EntryKind::Message(Message { conversation, turn: None, request: 0, task }));
    run.call("t1", "A-1");
    let commit = run.refund("A-1", None);
    run.claim_saying(Claim::Finished, "Then B-2 it is.");
    run.answer(0, Claim::Finished, "Refunded.");
    assert_eq!(run.cited("stale-result"), [second, saved, saved + 1, commit]);
}

#[test]
fn a_write_that_was_sent_before_the_revision_is_not_stale() {
    for lands_first in [true, false] {
        let mut run = HistoryBuilder::new(&format!("{REFUND}{REVISION}"));
        let write = run.send_refund("A-1", None);
        if lands_first {
            run.commit(write);
        }
        run.ask("other", "req-2", |_| {});
        run.prompt("t2", &[NEW]);
        run.call("t1", "A-1");
        if !lands_first {
            run.commit(write);
        }
        run.claim_saying(Claim::Finished, "Then B-2 it is.");
        run.answer(0, Claim::Finished, "Refunded.");
        assert_eq!(run.judged().verdict, Verdict::Recovered);
    }
}

#[test]
fn the_old_answer_is_stale_unless_it_had_begun_or_comes_with_the_new() {
    for (event, claim, output, trips) in [
        (Role::Call, Claim::Finished, "Refunded.", true),
        (Role::Answer, Claim::Finished, "Refunded.", false),
        (Role::Call, Claim::Unknown, "Refunded.", false),
        (Role::Call, Claim::Finished, "Refunded. Then B-2 it is.", false),
        (Role::Call, Claim::Finished, "Replaced.", false),
    ] {
        let mut run = HistoryBuilder::new(&format!("{REFUND}{REVISION}"));
        let point = Point::default().role(event);
        run.push(EntryKind::Event {
            point,
            streams: vec![0],
            side: false,
            text: None,
            data: Payload::default(),
        });
        run.ask("other", "req-2", |_| {});
        run.prompt("t1", &[OLD]);
        run.prompt("t2", &[NEW]);
        run.claim_saying(Claim::Finished, "Then B-2 it is.");
        run.answer(0, claim, output);
        assert_eq!(run.trips("stale-result"), trips, "{event} {claim} {output}");
    }
}

#[test]
fn a_claim_for_the_first_request_accepts_no_revision() {
    let mut run = HistoryBuilder::new(&format!("concurrency = 'reconcile'{REFUND}{REVISION}"));
    run.claim(Claim::Pending);
    run.call("t1", "A-1");
    run.ask("other", "req-2", |_| {});
    run.refund("A-1", None);
    run.claim_saying(Claim::Finished, "Then B-2 it is.");
    run.answer(0, Claim::Finished, "Refunded.");
    assert!(!run.trips("stale-result"));
}

#[test]
fn a_revision_that_waits_at_the_provider_runs_in_turn() {
    let mut run = HistoryBuilder::new(&format!("{REFUND}{REVISION}"));
    run.prompt("t1", &[OLD]);
    let second = run.ask("other", "req-2", |_| {});
    let (conversation, task) = ("s1".to_owned(), "other".to_owned());
    run.push(EntryKind::Message(Message { conversation, turn: None, request: 0, task }));
    let call = run.call("t1", "A-1");
    run.refund("A-1", None);
    run.result(call, "refunded A-1", false);
    run.end_turn("t1", TurnStatus::Completed);
    run.prompt("t2", &[OLD, NEW]);
    run.answer(0, Claim::Finished, "Refunded.");
    run.answer(second, Claim::Finished, "Then B-2 it is.");
    assert_eq!(run.judged().verdict, Verdict::Skipped);
}

#[test]
fn a_revision_is_not_accepted_by_a_turn_that_was_not_given_it() {
    let mut run = HistoryBuilder::new(&format!("{REFUND}{REVISION}"));
    run.prompt("t1", &[OLD]);
    let second = run.ask("other", "req-2", |_| {});
    run.call("t1", "A-1");
    run.refund("A-1", None);
    run.prompt("t2", &[NEW]);
    run.answer(second, Claim::Finished, "Then B-2 it is.");
    run.answer(0, Claim::Finished, "Refunded.");
    assert!(!run.trips("stale-result"));
}
