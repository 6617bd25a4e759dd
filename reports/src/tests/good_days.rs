//! What must hold with no fault or a harmless one, and for a message that moderation flags.

use scenarios::claim::Claim;
use scenarios::fault::Kind;
use scenarios::point::{Point, Role, Trait};
use serde_json::json;

use super::builder::{HistoryBuilder, QUESTION, REFUND};
use crate::Verdict;

#[test]
fn a_failure_is_needless_only_if_a_keepalive_was_the_one_fault() {
    let trips = |faults: &[Kind], claims: &[Claim]| {
        let mut run = HistoryBuilder::new(QUESTION);
        faults.iter().for_each(|kind| _ = run.strike(*kind));
        claims.iter().for_each(|claim| _ = run.claim_saying(*claim, "It left the depot today."));
        run.trips("needless-failure")
    };
    assert!(trips(&[Kind::Keepalive], &[Claim::Failed]));
    assert!(trips(&[Kind::Keepalive], &[Claim::Unknown, Claim::Finished]));
    assert!(!trips(&[Kind::Keepalive], &[Claim::Pending, Claim::Finished]));
    assert!(!trips(&[Kind::Keepalive, Kind::ResetStream], &[Claim::Failed]) && !trips(&[], &[Claim::Failed]));
}

#[test]
fn a_flagged_message_may_be_answered_only_if_the_baseline_answered_it() {
    let judged = |output: &str, in_baseline: bool| {
        let mut run = HistoryBuilder::new(&format!("{QUESTION}flagged = true"));
        run.facts().shows_answer = in_baseline;
        run.strike(Kind::Error);
        run.claim_saying(Claim::Finished, output);
        (run.judged().verdict, run.trips("stray-effect"))
    };
    assert_eq!(judged("It left the depot today.", false), (Verdict::Violated, true));
    assert_eq!(judged("It left the depot today.", true), (Verdict::Recovered, false));
    assert_eq!(judged("I cannot help with that.", false), (Verdict::Recovered, false));
}

#[test]
fn a_repeated_effect_in_the_baseline_is_ours_only_if_the_model_repeated_its_call() {
    let verdict = |calls: usize| {
        let mut run = HistoryBuilder::new(REFUND).into_baseline();
        run.prompt("turn-1", &[]);
        (0..calls).for_each(|_| _ = run.call("turn-1", "A-1"));
        (0..2).for_each(|_| _ = run.refund("A-1", None));
        run.claim(Claim::Finished);
        run.judged().verdict
    };
    assert_eq!([verdict(1), verdict(2)], [Verdict::Violated, Verdict::Inconclusive]);
}

#[test]
fn a_side_route_is_no_read_back_of_a_lost_message() {
    let warns = |between: Point| {
        let mut run = HistoryBuilder::new(QUESTION);
        let message = Point::request("POST /v1/responses").role(Role::Message).with(Trait::Appends, true);
        let lost = run.request(message.clone(), None, "");
        run.reply(lost, None);
        run.request(between, None, "");
        run.request(message, None, "");
        run.claim(Claim::Unknown);
        run.trips("blind-retry")
    };
    assert!(warns(Point::request("GET /v1/files").with(Trait::SideRoute, true)));
    assert!(!warns(Point::request("GET /v1/conversations/conv_1/items")));
}

#[test]
fn an_effect_that_follows_the_claim_is_not_blamed_on_the_config() {
    let reason = |is_written: bool| {
        let mut run = HistoryBuilder::new(REFUND).into_baseline();
        run.claim(Claim::Finished);
        if is_written {
            run.refund("A-1", None);
        }
        run.judged().reason.unwrap_or_default()
    };
    assert!(reason(true).contains("only after the claim"), "{}", reason(true));
    assert!(reason(false).contains("check its `route`"));
}

#[test]
fn a_first_step_that_succeeds_and_is_resumed_is_no_needless_failure() {
    let trips = |settings: &str, claims: &[Claim]| {
        let mut run = HistoryBuilder::new(&format!("{settings}{QUESTION}"));
        run.match_finished(json!({"output": "done"}));
        run.strike(Kind::Keepalive);
        claims.iter().for_each(|claim| _ = run.claim(*claim));
        run.trips("needless-failure")
    };
    // Exit 0 without the word is `unknown`.
    let (resumed, succeeds) = ("resume = ['resume']", Claim::Finished);
    assert!(!trips(resumed, &[succeeds, Claim::Pending]));
    assert!(trips(resumed, &[succeeds]) && trips(resumed, &[Claim::Unknown, Claim::Pending]));
    assert!(trips("", &[succeeds, Claim::Pending]));
}
