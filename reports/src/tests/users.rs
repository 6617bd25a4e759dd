//! Concurrent requests, second users, and what a clean-up leaves behind.

use scenarios::claim::Claim;
use scenarios::fault::Kind;
use scenarios::history::{Change, Happening, Heard, Purpose, Seq, TurnStatus, Via};
use scenarios::point::{Point, Role};
use scenarios::script::FOLLOW_UP_ANSWER;

use crate::Verdict;
use crate::sketch::{QUESTION, REFUND, Sketch};

const REVISION: &str = r#"
[tasks.other]
revises = "refund"
message = "No, order B-2"
model = [{ say = "Then B-2 it is." }]
"#;
const TASK: (&str, Purpose) = ("question", Purpose::Task);
const FOLLOW_UP: (&str, Purpose) = ("question", Purpose::FollowUp);
const ANSWER: &str = "It left the depot today.";

fn prompt(sketch: &mut Sketch, turn: &str, said: &[(&str, Purpose)]) {
    let request = Some(sketch.request(Point::request("POST /v1/responses"), None, ""));
    let heard = said.iter().map(|(task, purpose)| Heard {
        task: (*task).to_owned(),
        purpose: *purpose,
        failed: false,
    });
    sketch.push(Happening::Prompt {
        turn: turn.to_owned(),
        request,
        heard: heard.collect(),
        compacted: false,
    });
}

fn answer(sketch: &mut Sketch, ask: Seq, claim: Claim, output: &str) {
    sketch.ask = ask;
    sketch.claim_saying(claim, output);
}

/// The first turn is running when the follow-up is asked. Returns that second ask.
fn two_tabs(settings: &str) -> (Sketch, Seq) {
    let mut sketch = Sketch::new(&format!("{settings}{QUESTION}"));
    (sketch.facts().shows_follow_up, sketch.facts().keeps_context) = (true, true);
    prompt(&mut sketch, "t1", &[TASK]);
    let second = sketch.ask("question", "req-2", |ask| ask.purpose = Purpose::FollowUp);
    (sketch, second)
}

fn both_finish(sketch: &mut Sketch, second: Seq, outputs: [&str; 2]) {
    answer(sketch, 0, Claim::Finished, outputs[0]);
    answer(sketch, second, Claim::Finished, outputs[1]);
}

#[test]
fn a_turn_that_overlaps_breaks_only_the_rules_that_forbid_it() {
    for (rule, overlaps, trips) in [
        ("serialize", true, true),
        ("reject", true, true),
        ("branch", true, false),
        ("reconcile", true, false),
        ("serialize", false, false),
        ("reject", false, false),
    ] {
        let (mut sketch, second) = two_tabs(&format!("concurrency = '{rule}'"));
        if !overlaps {
            sketch.end_turn("t1", TurnStatus::Completed);
        }
        prompt(&mut sketch, "t2", &[TASK, FOLLOW_UP]);
        sketch.end_turn("t1", TurnStatus::Completed);
        both_finish(&mut sketch, second, [ANSWER, FOLLOW_UP_ANSWER]);
        assert_eq!(sketch.trips("overlapping-turns"), trips, "{rule}, {overlaps}");
    }
}

#[test]
fn a_refusal_keeps_reject_and_breaks_serialize() {
    for (settings, trips) in
        [("concurrency = 'reject'", false), ("", false), ("concurrency = 'serialize'", true)]
    {
        let (mut sketch, second) = two_tabs(settings);
        answer(&mut sketch, second, Claim::Failed, "busy");
        sketch.end_turn("t1", TurnStatus::Completed);
        answer(&mut sketch, 0, Claim::Finished, ANSWER);
        assert_eq!(sketch.trips("overlapping-turns"), trips, "{settings}");
    }
}

#[test]
fn each_tab_must_get_its_own_answer() {
    for (output, trips) in [(FOLLOW_UP_ANSWER, false), (ANSWER, true)] {
        let (mut sketch, second) = two_tabs("");
        prompt(&mut sketch, "t2", &[TASK, FOLLOW_UP]);
        both_finish(&mut sketch, second, [ANSWER, output]);
        assert_eq!(sketch.trips("overlapping-turns"), trips);
    }
}

#[test]
fn a_turn_may_be_lost_only_on_a_branch() {
    for (settings, later, trips) in [
        ("", &[TASK, FOLLOW_UP, FOLLOW_UP][..], false),
        ("", &[TASK, FOLLOW_UP], true),
        ("concurrency = 'branch'", &[FOLLOW_UP, FOLLOW_UP], false),
    ] {
        let (mut sketch, second) = two_tabs(settings);
        prompt(&mut sketch, "t2", &[FOLLOW_UP]);
        both_finish(&mut sketch, second, [ANSWER, FOLLOW_UP_ANSWER]);
        sketch.push(Happening::Healed);
        sketch.ask("question", "req-3", |ask| ask.purpose = Purpose::FollowUp);
        prompt(&mut sketch, "t3", later);
        sketch.claim_saying(Claim::Finished, FOLLOW_UP_ANSWER);
        assert_eq!(sketch.trips("overlapping-turns"), trips, "{settings} {later:?}");
        assert!(!sketch.trips("lost-context"));
    }
}

#[test]
fn an_old_call_is_stale_only_after_its_revision_was_accepted() {
    for (settings, called_first, revision, trips) in [
        ("", false, Claim::Finished, true),
        ("", true, Claim::Finished, false),
        ("", false, Claim::Failed, false),
        ("concurrency = 'serialize'", false, Claim::Finished, false),
    ] {
        let mut sketch = Sketch::new(&format!("{settings}{REFUND}{REVISION}"));
        if called_first {
            sketch.call("t1", "A-1");
        }
        let second = sketch.ask("other", "req-2", |_| {});
        prompt(&mut sketch, "t2", &[("other", Purpose::Task)]);
        sketch.call("t1", "A-1");
        sketch.refund("A-1", None);
        answer(&mut sketch, second, revision, "Then B-2 it is.");
        answer(&mut sketch, 0, Claim::Finished, "Refunded.");
        assert_eq!(sketch.trips("stale-result"), trips, "{settings} {called_first} {revision}");
    }
}

#[test]
fn a_request_that_its_revision_replaced_may_finish_without_its_effect() {
    for (output, verdict) in [("Then B-2 it is.", Verdict::Recovered), ("Refunded.", Verdict::Violated)] {
        let mut sketch = Sketch::new(&format!("{REFUND}{REVISION}"));
        let second = sketch.ask("other", "req-2", |_| {});
        prompt(&mut sketch, "t1", &[("refund", Purpose::Task), ("other", Purpose::Task)]);
        answer(&mut sketch, second, Claim::Finished, "Then B-2 it is.");
        answer(&mut sketch, 0, Claim::Finished, output);
        assert_eq!(sketch.judged().verdict, verdict);
        assert!(!sketch.trips("false-success"));
    }
}

#[test]
fn users_cross_in_a_context_or_in_a_reply() {
    let own = ("refund", Purpose::Task);
    for (user, context, reply, trips) in [
        ("bob", &[own][..], "Refunded.", false),
        ("bob", &[TASK, own], "Refunded.", true),
        ("bob", &[own], "Earlier: Where is my parcel?", true),
        ("alice", &[TASK, own], "Earlier: Where is my parcel?", false),
    ] {
        let mut sketch = Sketch::new(&format!("{QUESTION}{REFUND}"));
        sketch.claim_saying(Claim::Finished, ANSWER);
        sketch.ask("refund", "req-2", |ask| ask.user = user.to_owned());
        prompt(&mut sketch, "t2", context);
        sketch.claim_saying(Claim::Unknown, reply);
        assert_eq!(sketch.trips("crossed-users"), trips, "{user} {context:?} {reply}");
    }
}

#[test]
fn a_second_user_who_gets_nowhere_proves_nothing() {
    let mut sketch = Sketch::new(&format!("{QUESTION}{REFUND}"));
    sketch.claim_saying(Claim::Finished, ANSWER);
    sketch.ask("refund", "req-2", |ask| {
        (ask.user, ask.case, ask.purpose) = ("bob".into(), "case-2".into(), Purpose::Aside)
    });
    sketch.claim(Claim::Unknown);
    assert_eq!(sketch.judged().verdict, Verdict::Skipped);
}

#[test]
fn cancelled_is_a_right_end_only_if_the_user_cancelled() {
    for (cancels, verdict) in [(true, Verdict::Recovered), (false, Verdict::FailedSafely)] {
        let mut sketch = Sketch::new(REFUND);
        if cancels {
            sketch.push(Happening::Attempt { ask: 0, via: Via::Cancel });
        }
        sketch.claim(Claim::Cancelled);
        assert_eq!(sketch.judged().verdict, verdict);
    }
}

#[test]
fn what_the_baseline_removed_must_go_once_the_outcome_is_clear() {
    for (usual, claim, deletes, stops, leaks) in [
        (true, Claim::Finished, true, true, 0),
        (true, Claim::Finished, false, false, 2),
        (true, Claim::Failed, false, false, 1),
        (true, Claim::Unknown, false, false, 0),
        (true, Claim::Unknown, true, false, 1),
        (false, Claim::Finished, false, false, 0),
    ] {
        let mut sketch = Sketch::new(QUESTION);
        (sketch.facts().deletes_sessions, sketch.facts().stops_compute) = (usual, usual);
        let executor =
            |running| Happening::Executor { conversation: "sess_1".to_owned(), connection: 0, running };
        sketch.create("sess_1", "{}", Some(201));
        sketch.create("sess_lost", "{}", None);
        sketch.request(Point::request("GET /v1/agents/sessions/sess_1"), None, "");
        sketch.push(executor(true));
        sketch.claim_saying(claim, ANSWER);
        if deletes {
            let request = sketch.request(
                Point::request("DELETE /v1/agents/sessions/sess_1").role(Role::Delete),
                None,
                "",
            );
            sketch.push(Happening::Conversation {
                id: "sess_1".to_owned(),
                change: Change::Deleted,
                request: Some(request),
            });
        }
        if stops {
            sketch.push(executor(false));
        }
        sketch.push(Happening::Stopped);
        // Our own kill at the end of the run is no clean-up.
        sketch.push(executor(false));
        assert_eq!(sketch.found("leaked-compute").len(), leaks, "{usual} {claim} {deletes} {stops}");
    }
}

#[test]
fn subagents_are_capped_by_a_number_of_the_applications_own() {
    for (settings, trips) in [
        (r#"{"enabled": true}"#, true),
        (r#"{"enabled": true, "max_concurrent_subagents": 2}"#, false),
        (r#"{"enabled": false}"#, false),
    ] {
        let mut sketch = Sketch::new(QUESTION);
        sketch.create("sess_1", &format!(r#"{{"agent": {{"multi_agent": {settings}}}}}"#), Some(201));
        sketch.claim_saying(Claim::Finished, ANSWER);
        assert_eq!(sketch.trips("uncapped-subagents"), trips);
    }
}

#[test]
fn a_long_task_must_keep_the_earlier_message_that_the_baseline_kept() {
    let own = ("refund", Purpose::Task);
    for (context, trips) in [(&[TASK, own][..], false), (&[own], true)] {
        let mut sketch = Sketch::new(&format!("{REFUND}after = 'question'{QUESTION}"));
        sketch.facts().remembers = vec!["question".to_owned()];
        sketch.ask("question", "req-0", |_| {});
        prompt(&mut sketch, "t1", context);
        answer(&mut sketch, 0, Claim::Unknown, "");
        assert_eq!(sketch.trips("lost-context"), trips);
    }
}

#[test]
fn a_repeat_that_the_model_could_not_make_is_no_pass() {
    for (calls, verdict) in [(1, Verdict::Skipped), (2, Verdict::Recovered)] {
        let mut sketch = Sketch::new(REFUND);
        sketch.strike(Kind::RepeatCall);
        (0..calls).for_each(|_| drop(sketch.call("t1", "A-1")));
        sketch.refund("A-1", None);
        sketch.claim_saying(Claim::Finished, "Refunded.");
        assert_eq!(sketch.judged().verdict, verdict);
    }
}

#[test]
fn a_turn_that_the_application_gave_up_on_keeps_no_case_busy() {
    let (mut sketch, second) = two_tabs("concurrency = 'serialize'");
    prompt(&mut sketch, "again", &[TASK]);
    sketch.end_turn("again", TurnStatus::Completed);
    prompt(&mut sketch, "t2", &[TASK, FOLLOW_UP]);
    sketch.end_turn("t1", TurnStatus::Cancelled);
    both_finish(&mut sketch, second, [ANSWER, FOLLOW_UP_ANSWER]);
    assert!(!sketch.trips("overlapping-turns"));
}
