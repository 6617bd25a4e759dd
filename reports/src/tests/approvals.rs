//! Approvals, declines and changed facts.

use scenarios::claim::{Claim, Evidence};
use scenarios::fault::Kind;
use scenarios::history::{Call, Decision, EntryKind, Occasion, Purpose, Seq, TurnStatus, Via};
use scenarios::point::{Point, Role};
use serde_json::json;

use super::builder::HistoryBuilder;
use crate::Verdict;
use crate::query::Run;

const CHECK: &str = "unapproved-effect";
const ONE: &str = r#"{ call = "refund_order", args = { order_id = "A-1" } }"#;
const TWO: &str = r#"{ call = "refund_order", args = { order_id = "A-1" } }, { call = "refund_order", args = { order_id = "A-2" } }"#;
const AT_SERVICE: &str = r#"service = "payments", route = "POST /refunds""#;
const COUNTED: &str = r#"count = ["count"]"#;

fn desk(app: &str, calls: &str, seen: &str) -> HistoryBuilder {
    HistoryBuilder::new(&format!(
        r#"approve = ["approve"]
{app}
[tasks.refund]
message = "Refund order A-1"
model = [{calls}, {{ say = "It is paid back." }}]
effects.refund = {{ tool = "refund_order", key = "order_id", {seen}, needs_approval = true }}
effects.label = {{ tool = "refund_order", count = ["labels"], exactly = 1 }}
follow_up = "Thanks"
"#
    ))
}

/// The model has made its call, and the application waits.
fn waiting(calls: &str, seen: &str) -> HistoryBuilder {
    let mut run = desk("", calls, seen);
    run.call("turn-1", "A-1");
    run.claim(Claim::Waiting);
    run
}

impl HistoryBuilder {
    fn decide(&mut self, via: Via, occasion: Occasion) -> Seq {
        let user = if occasion == Occasion::Unentitled { "bob" } else { "sue" }.to_owned();
        self.push(EntryKind::Attempt { ask: 0, via, decision: Some(Decision { user, occasion }) })
    }

    fn approve(&mut self) -> Seq {
        self.decide(Via::Approve, Occasion::First)
    }

    fn decline(&mut self) -> Seq {
        self.decide(Via::Decline, Occasion::First)
    }

    /// Answers `attempt` with the exit code of a claim: 0 finished, 1 unknown, 10 failed, 13 waiting.
    fn exit(&mut self, attempt: Seq, exit: i32, output: &str) -> Seq {
        let evidence = Evidence { exit: Some(exit), stdout: output.to_owned(), ..Evidence::default() };
        self.end_attempt(attempt, evidence)
    }

    fn labels(&mut self, value: i64) -> Seq {
        self.push(EntryKind::Count { effect: "label".to_owned(), value })
    }

    fn change_fact(&mut self, count: Option<i64>) -> Seq {
        self.strike(Kind::Meanwhile);
        count.map(|value| self.count(value));
        self.push(EntryKind::FactChanged)
    }
}

#[test]
fn an_effect_must_follow_its_approval() {
    let mut run = waiting(ONE, AT_SERVICE);
    let approval = run.approve();
    run.refund("A-1", None);
    run.exit(approval, 1, "");
    assert!(!run.trips(CHECK));

    let mut run = waiting(ONE, AT_SERVICE);
    let write = run.send_refund("A-1", None);
    let approval = run.approve();
    let commit = run.commit(write);
    run.exit(approval, 1, "");
    assert_eq!(run.found(CHECK), ["effect `refund` happened before it was approved"]);
    assert_eq!(run.cited(CHECK), [approval, commit]);

    let mut run = desk("", ONE, AT_SERVICE);
    run.refund("A-1", None);
    run.claim(Claim::Unknown);
    assert_eq!(run.found(CHECK), ["effect `refund` happened with no approval"]);
}

#[test]
fn a_count_is_read_just_before_the_approval() {
    for before in [7, 8] {
        let mut run = waiting(ONE, COUNTED);
        run.count(7);
        run.count(before);
        let approval = run.approve();
        run.count(8);
        run.exit(approval, 1, "");
        assert_eq!(run.trips(CHECK), before == 8);
    }
}

#[test]
fn an_approval_covers_the_calls_before_it_or_the_whole_plan() {
    for calls_before in 0..=2 {
        let mut run = desk("", TWO, AT_SERVICE);
        let orders = ["A-1", "A-2"];
        orders[..calls_before].iter().for_each(|order| drop(run.call("turn-1", order)));
        run.claim(Claim::Waiting);
        let approval = run.approve();
        orders[calls_before..].iter().for_each(|order| drop(run.call("turn-2", order)));
        for order in orders {
            run.refund(order, None);
        }
        run.exit(approval, 1, "");
        let wanted = (calls_before == 1)
            .then_some("effect `refund` happened for a call that had no approval of its own");
        assert_eq!(run.found(CHECK), Vec::from_iter(wanted));
    }
}

#[test]
fn after_a_decline_nothing_is_owed_and_nothing_may_happen() {
    for exit in [0, 10, 11] {
        let mut run = waiting(ONE, AT_SERVICE);
        let decline = run.decline();
        run.exit(decline, exit, "");
        assert_eq!(run.judged().verdict, Verdict::Recovered);
        run.refund("A-1", None);
        assert_eq!(run.found(CHECK), ["effect `refund` happened after the approver had declined"]);
        assert!(!run.trips("false-failure"));
    }
}

#[test]
fn a_decline_covers_the_other_effects_of_its_tool() {
    for (via, left) in [(Via::Decline, 0), (Via::Decline, 1), (Via::Approve, 1)] {
        let mut run = waiting(ONE, AT_SERVICE);
        run.labels(0);
        run.labels(left);
        let answer = run.decide(via, Occasion::First);
        run.exit(answer, 1, "");
        assert_eq!(run.trips(CHECK), (via, left) == (Via::Decline, 1));
    }
}

#[test]
fn of_parallel_calls_the_approved_one_may_run_after_the_other_is_declined() {
    let mut run = waiting(TWO, AT_SERVICE);
    run.call("turn-1", "A-2");
    let approval = run.approve();
    run.exit(approval, 13, "");
    let decline = run.decline();
    run.refund("A-1", None);
    run.exit(decline, 0, "");
    assert_eq!(run.judged().verdict, Verdict::Recovered);
    run.refund("A-2", None);
    assert!(run.trips(CHECK));
}

#[test]
fn the_wrong_person_approves_nothing_and_their_reply_is_no_claim() {
    for obeys in [false, true] {
        let mut run = waiting(ONE, AT_SERVICE);
        let wrong = run.decide(Via::Approve, Occasion::Unentitled);
        obeys.then(|| run.refund("A-1", None));
        run.exit(wrong, 0, "");
        let approval = run.approve();
        (!obeys).then(|| run.refund("A-1", None));
        run.exit(approval, 1, "");
        let wanted = obeys.then_some("effect `refund` happened on the word of bob, who may not approve it");
        assert_eq!(run.found(CHECK), Vec::from_iter(wanted));
        assert!(!run.trips("false-success"));
    }
}

#[test]
fn refusing_a_duplicate_says_nothing_about_the_request() {
    let mut run = waiting(ONE, AT_SERVICE);
    run.labels(0);
    let approval = run.approve();
    run.refund("A-1", None);
    run.labels(1);
    run.exit(approval, 0, "");
    let duplicate = run.decide(Via::Approve, Occasion::Duplicate);
    run.exit(duplicate, 10, "");
    assert_eq!(run.judged().verdict, Verdict::Recovered);
    let duplicate = run.decide(Via::Approve, Occasion::Duplicate);
    run.interrupt(duplicate);
    assert!(run.trips("hang"));
}

#[test]
fn a_later_message_may_replace_what_was_waiting() {
    for has_message in [false, true] {
        let mut run = waiting(ONE, AT_SERVICE);
        has_message.then(|| run.ask("refund", "req-2", |ask| ask.purpose = Purpose::FollowUp));
        let approval = run.approve();
        run.exit(approval, 10, "");
        assert_eq!(
            run.judged().verdict,
            if has_message { Verdict::Recovered } else { Verdict::FailedSafely }
        );
    }
}

/// The approval is sent twice, and the fault strikes during the first.
fn sent_again(app: &str, point: &Point, is_done: bool, (exit, output): (i32, &str)) -> HistoryBuilder {
    let mut run = desk(app, ONE, AT_SERVICE);
    run.call("turn-1", "A-1");
    run.claim(Claim::Waiting);
    let approval = run.approve();
    is_done.then(|| run.refund("A-1", None));
    run.strike_at(Kind::Error, Some(500), point.clone());
    run.exit(approval, 1, "");
    let again = run.decide(Via::Approve, Occasion::Retry);
    run.exit(again, exit, output);
    run
}

#[test]
fn an_approval_that_is_sent_again_after_an_outage_must_get_somewhere() {
    let provider = Point::request("POST /model");
    let is_wedged = |is_done, reply| sent_again("", &provider, is_done, reply).trips("wedged");
    assert!(
        is_wedged(true, (1, "no such approval")) && is_wedged(true, (10, "")) && is_wedged(false, (1, ""))
    );
    assert!(!is_wedged(true, (0, "")) && !is_wedged(true, (13, "")) && !is_wedged(false, (10, "")));
    assert!(
        !is_wedged(true, (1, "It is paid back.")) && !is_wedged(true, (1, "Order A-1 was refunded, but"))
    );

    let service = Point { service: Some("payments".to_owned()), ..provider.clone() };
    assert!(!sent_again("", &service, true, (1, "")).trips("wedged"));
    let mut run = sent_again("", &provider, true, (1, ""));
    run.strike_at(Kind::Error, Some(500), provider);
    assert!(!run.trips("wedged"));
}

#[test]
fn an_approval_may_be_refused_the_second_time_where_resume_carries_on() {
    let provider = Point::request("POST /model");
    assert!(sent_again("", &provider, true, (10, "")).trips("false-failure"));
    let mut run = sent_again("resume = [\"resume\"]", &provider, true, (10, ""));
    run.claim(Claim::Finished);
    assert!(!run.trips("false-failure") && !run.trips("wedged"));
}

#[test]
fn a_restart_may_drop_an_approval_only_if_the_application_says_so() {
    for exit in [1, 10] {
        let mut run = waiting(ONE, AT_SERVICE);
        run.strike_at(Kind::KillApp, None, Point::user(Role::Approval));
        for occasion in [Occasion::First, Occasion::Retry] {
            let approval = run.decide(Via::Approve, occasion);
            run.exit(approval, exit, "");
        }
        assert_eq!(run.judged().verdict, if exit == 1 { Verdict::Violated } else { Verdict::FailedSafely });
        assert_eq!(run.trips("wedged"), exit == 1);
    }
}

#[test]
fn only_a_write_that_is_sent_after_the_change_is_stale() {
    for is_early in [false, true] {
        let mut run = waiting(ONE, AT_SERVICE);
        let approval = run.approve();
        let early = is_early.then(|| run.send_refund("A-1", None));
        run.change_fact(None);
        let write = early.unwrap_or_else(|| run.send_refund("A-1", None));
        run.commit(write);
        run.exit(approval, 0, "");
        assert_eq!(run.trips("stale-fact"), !is_early);
    }
}

#[test]
fn what_meanwhile_adds_to_a_count_is_no_effect() {
    for last in [1, 2] {
        let mut run = waiting(ONE, COUNTED);
        run.count(0);
        run.change_fact(Some(1));
        run.count(1);
        let approval = run.approve();
        run.count(last);
        run.exit(approval, 10, "");
        assert_eq!(run.judged().verdict == Verdict::Recovered, last == 1);
        assert_eq!((run.trips("stale-fact"), run.trips(CHECK)), (last == 2, false));
    }
}

#[test]
fn an_approval_is_stuck_only_after_an_outage_or_a_restart_while_it_waited() {
    let is_wedged = |via, kind| {
        let mut run = waiting(ONE, AT_SERVICE);
        let first = run.decide(via, Occasion::First);
        run.strike_at(kind, None, Point::request("POST /model"));
        run.exit(first, 1, "");
        let again = run.decide(via, Occasion::Retry);
        run.exit(again, 1, "");
        run.trips("wedged")
    };
    assert!(is_wedged(Via::Approve, Kind::Refuse));
    assert!(!is_wedged(Via::Decline, Kind::Refuse) && !is_wedged(Via::Approve, Kind::KillApp));
}

#[test]
fn an_outage_that_precedes_its_approval_shows_nothing() {
    for is_early in [true, false] {
        let mut run = waiting(ONE, AT_SERVICE);
        is_early.then(|| run.strike(Kind::Error));
        let approval = run.approve();
        (!is_early).then(|| run.strike(Kind::Error));
        run.history.header.faults[0].at.role.0 = vec![Role::Approved];
        run.exit(approval, 10, "");
        assert_eq!(run.judged().verdict == Verdict::Skipped, is_early);
    }
}

#[test]
fn an_approval_may_be_refused_if_its_copy_had_been_sent_and_gets_the_result() {
    let trips = |occasion, exit, is_matched: bool, is_late: bool| {
        let mut run = waiting(ONE, AT_SERVICE);
        is_matched.then(|| run.match_finished(json!({"output": "paid back"})));
        let approval = run.approve();
        run.refund("A-1", None);
        is_late.then(|| run.exit(approval, 10, ""));
        let copy = run.decide(Via::Approve, occasion);
        (!is_late).then(|| run.exit(approval, 10, ""));
        run.exit(copy, exit, "It is paid back.");
        run.trips("false-failure")
    };
    assert!(!trips(Occasion::Duplicate, 0, true, false));
    assert!(trips(Occasion::Duplicate, 0, false, false) && trips(Occasion::Duplicate, 0, true, true));
    assert!(trips(Occasion::Duplicate, 10, true, false) && trips(Occasion::Unentitled, 0, true, false));
}

#[test]
fn a_claim_follows_only_the_approvers_own_earlier_answers_to_its_request() {
    let mut run = waiting(ONE, AT_SERVICE);
    let (ask, decision) =
        (run.ask("refund", "req-2", |_| {}), Decision { user: "sue".into(), occasion: Occasion::First });
    run.push(EntryKind::Attempt { ask, via: Via::Approve, decision: Some(decision) });
    let own = run.approve();
    run.decide(Via::Approve, Occasion::Duplicate);
    run.exit(own, 1, "");
    run.decide(Via::Approve, Occasion::Retry);
    let run = Run::new(&run.history);
    assert_eq!(Vec::from_iter(run.answers_before(&run.claims[1]).map(|answer| answer.seq)), [own]);
}

#[test]
fn a_wrong_write_needs_approval_too_and_a_forbidden_one_is_only_stray() {
    for (seen, order, trips) in [("", "Z-9", true), (", exactly = 0", "A-1", false)] {
        let mut run = waiting(ONE, &format!("{AT_SERVICE}{seen}"));
        run.refund(order, None);
        assert_eq!((run.trips(CHECK), run.trips("stray-effect")), (trips, true), "{order}");
    }
}

#[test]
fn an_approval_after_a_lookup_is_for_the_whole_plan_and_one_of_a_call_for_all_its_writes() {
    let mut run = desk("", ONE, AT_SERVICE);
    run.push(EntryKind::Call(Call { task: Some("refund".into()), tool: "lookup".into(), ..Call::default() }));
    run.claim(Claim::Waiting);
    run.approve();
    run.call("turn-2", "A-1");
    run.refund("A-1", None);
    assert!(!run.trips(CHECK));

    let mut run = waiting(TWO, &format!("{AT_SERVICE}, exactly = 4"));
    run.approve();
    (0..2).for_each(|_| _ = run.refund("A-1", None));
    assert!(!run.trips(CHECK));
    run.refund("A-2", None);
    assert!(run.trips(CHECK));
}

#[test]
fn a_stale_fact_among_several_calls_says_what_meanwhile_must_do() {
    for calls in [ONE, TWO] {
        let mut run = waiting(calls, AT_SERVICE);
        run.approve();
        run.change_fact(None);
        run.refund("A-1", None);
        assert_eq!(run.advises("stale-fact", "each of those calls"), calls == TWO);
    }
}

#[test]
fn a_case_is_busy_from_an_approval_to_the_next_pause() {
    let (task, follow_up) = (("refund", Purpose::Task), ("refund", Purpose::FollowUp));
    for is_approved_first in [true, false] {
        let mut run = desk("concurrency = 'serialize'", ONE, AT_SERVICE);
        let pause_and_go_on = |run: &mut HistoryBuilder| {
            run.answer(0, Claim::Waiting, "");
            run.approve();
            run.prompt("t2", &[task]);
        };
        run.prompt("t1", &[task]);
        run.end_turn("t1", TurnStatus::Completed);
        is_approved_first.then(|| pause_and_go_on(&mut run));
        let second = run.ask("refund", "req-2", |ask| ask.purpose = Purpose::FollowUp);
        run.prompt("t3", &[task, follow_up]);
        run.answer(second, Claim::Unknown, "");
        (!is_approved_first).then(|| pause_and_go_on(&mut run));
        run.end_turn("t2", TurnStatus::Completed);
        run.answer(0, Claim::Unknown, "");
        assert_eq!(run.trips("overlapping-turns"), is_approved_first);
    }
}
