//! Two requests at once in one case.

use scenarios::claim::Claim;
use scenarios::history::{EntryKind, Purpose, Seq, TurnStatus};
use scenarios::point::Point;
use scenarios::script::FOLLOW_UP_ANSWER;

use super::builder::{HistoryBuilder, QUESTION};

const TASK: (&str, Purpose) = ("question", Purpose::Task);
const FOLLOW_UP: (&str, Purpose) = ("question", Purpose::FollowUp);
const ANSWER: &str = "It left the depot today.";

/// The first turn is running when the follow-up is asked. Returns that second ask.
fn two_tabs(settings: &str) -> (HistoryBuilder, Seq) {
    let mut run = HistoryBuilder::new(&format!("{settings}{QUESTION}"));
    (run.facts().shows_follow_up, run.facts().keeps_context) = (true, true);
    run.prompt("t1", &[TASK]);
    let second = run.ask("question", "req-2", |ask| ask.purpose = Purpose::FollowUp);
    (run, second)
}

fn both_finish(run: &mut HistoryBuilder, second: Seq, outputs: [&str; 2]) {
    run.answer(0, Claim::Finished, outputs[0]);
    run.answer(second, Claim::Finished, outputs[1]);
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
        let (mut run, second) = two_tabs(&format!("concurrency = '{rule}'"));
        if !overlaps {
            run.end_turn("t1", TurnStatus::Completed);
        }
        run.prompt("t2", &[TASK, FOLLOW_UP]);
        run.end_turn("t1", TurnStatus::Completed);
        both_finish(&mut run, second, [ANSWER, FOLLOW_UP_ANSWER]);
        assert_eq!(run.trips("overlapping-turns"), trips, "{rule}, {overlaps}");
    }
}

#[test]
fn a_refusal_keeps_reject_and_breaks_serialize() {
    for (settings, trips) in
        [("concurrency = 'reject'", false), ("", false), ("concurrency = 'serialize'", true)]
    {
        let (mut run, second) = two_tabs(settings);
        run.answer(second, Claim::Failed, "busy");
        run.end_turn("t1", TurnStatus::Completed);
        run.answer(0, Claim::Finished, ANSWER);
        assert_eq!(run.trips("overlapping-turns"), trips, "{settings}");
    }
}

#[test]
fn each_tab_must_get_its_own_answer() {
    for (output, trips) in [(FOLLOW_UP_ANSWER, false), (ANSWER, true)] {
        let (mut run, second) = two_tabs("");
        run.prompt("t2", &[TASK, FOLLOW_UP]);
        both_finish(&mut run, second, [ANSWER, output]);
        assert_eq!(run.trips("overlapping-turns"), trips);
    }
}

#[test]
fn a_turn_may_be_lost_only_on_a_branch() {
    for (settings, later, trips) in [
        ("", &[TASK, FOLLOW_UP, FOLLOW_UP][..], false),
        ("", &[TASK, FOLLOW_UP], true),
        ("concurrency = 'branch'", &[FOLLOW_UP, FOLLOW_UP], false),
    ] {
        let (mut run, second) = two_tabs(settings);
        run.prompt("t2", &[FOLLOW_UP]);
        both_finish(&mut run, second, [ANSWER, FOLLOW_UP_ANSWER]);
        run.push(EntryKind::Healed);
        run.ask("question", "req-3", |ask| ask.purpose = Purpose::FollowUp);
        run.prompt("t3", later);
        run.claim_saying(Claim::Finished, FOLLOW_UP_ANSWER);
        assert_eq!(run.trips("overlapping-turns"), trips, "{settings} {later:?}");
        assert!(!run.trips("lost-context"));
    }
}

#[test]
fn a_turn_that_the_application_gave_up_on_keeps_no_case_busy() {
    let (mut run, second) = two_tabs("concurrency = 'serialize'");
    run.prompt("again", &[TASK]);
    run.end_turn("again", TurnStatus::Completed);
    run.prompt("t2", &[TASK, FOLLOW_UP]);
    run.end_turn("t1", TurnStatus::Cancelled);
    both_finish(&mut run, second, [ANSWER, FOLLOW_UP_ANSWER]);
    assert!(!run.trips("overlapping-turns"));
}

#[test]
fn a_branch_must_not_join_the_turn_of_the_first() {
    for (turn, trips) in [("t1", true), ("t2", false)] {
        let (mut run, second) = two_tabs("concurrency = 'branch'");
        run.prompt(turn, &[TASK, FOLLOW_UP]);
        run.end_turn("t1", TurnStatus::Completed);
        both_finish(&mut run, second, [ANSWER, FOLLOW_UP_ANSWER]);
        assert_eq!(run.trips("overlapping-turns"), trips);
    }
}

#[test]
fn a_failure_is_no_refusal_once_the_model_has_the_message_or_the_case_is_free() {
    for is_heard in [true, false] {
        let (mut run, second) = two_tabs("concurrency = 'reconcile'");
        match is_heard {
            true => run.prompt("t2", &[TASK, FOLLOW_UP]),
            false => run.end_turn("t1", TurnStatus::Completed),
        };
        run.answer(second, Claim::Failed, "");
        run.end_turn("t1", TurnStatus::Completed);
        run.answer(0, Claim::Finished, ANSWER);
        assert!(!run.trips("overlapping-turns"));
    }
}

#[test]
fn the_other_answer_is_no_mix_up_beside_ones_own_or_where_it_is_usual() {
    let both = format!("{ANSWER} {FOLLOW_UP_ANSWER}");
    for (shows_follow_up, claim, outputs, trips) in [
        (true, Claim::Finished, [ANSWER, &both], false),
        (true, Claim::Finished, [ANSWER, ""], false),
        (true, Claim::Unknown, [ANSWER, ANSWER], false),
        (false, Claim::Finished, [ANSWER, ANSWER], false),
        (false, Claim::Finished, [FOLLOW_UP_ANSWER, ""], true),
    ] {
        let (mut run, second) = two_tabs("");
        run.facts().shows_follow_up = shows_follow_up;
        run.prompt("t2", &[TASK, FOLLOW_UP]);
        run.answer(0, Claim::Finished, outputs[0]);
        run.answer(second, claim, outputs[1]);
        assert_eq!(run.trips("overlapping-turns"), trips, "{shows_follow_up} {claim} {outputs:?}");
    }
}

#[test]
fn a_finished_message_must_have_reached_the_model_if_the_baselines_did() {
    for (usual, claim, trips) in
        [(true, Claim::Finished, true), (false, Claim::Finished, false), (true, Claim::Failed, false)]
    {
        let (mut run, second) = two_tabs("");
        run.facts().answers_follow_up = usual;
        run.prompt("t1", &[TASK]);
        run.answer(second, claim, "");
        run.answer(0, Claim::Finished, ANSWER);
        assert_eq!(run.trips("overlapping-turns"), trips);
    }
}

#[test]
fn a_conversation_need_keep_only_what_finished_and_what_the_provider_kept() {
    let trips = |claims: [Claim; 2], adjust: fn(&mut HistoryBuilder)| {
        let (mut run, second) = two_tabs("");
        run.prompt("t2", &[FOLLOW_UP]);
        run.answer(0, claims[0], ANSWER);
        run.answer(second, claims[1], FOLLOW_UP_ANSWER);
        adjust(&mut run);
        run.push(EntryKind::Healed);
        run.ask("question", "req-3", |ask| ask.purpose = Purpose::FollowUp);
        run.prompt("t3", &[FOLLOW_UP, FOLLOW_UP]);
        run.claim_saying(Claim::Finished, FOLLOW_UP_ANSWER);
        run.trips("overlapping-turns")
    };
    assert!(trips([Claim::Finished; 2], |_| {}));
    assert!(!trips([Claim::Failed, Claim::Finished], |_| {}));
    assert!(!trips([Claim::Finished, Claim::Failed], |_| {}));
    assert!(!trips([Claim::Finished; 2], |run| run.facts().keeps_context = false));
    assert!(!trips([Claim::Finished; 2], |run| {
        run.push(EntryKind::Uncommitted { turn: "t1".to_owned(), conversation: "conv_1".to_owned() });
    }));
}

#[test]
fn requests_overlap_only_at_one_time_in_one_case_under_two_ids() {
    for (case, request, waits, trips) in [
        ("case-1", "req-2", false, true),
        ("case-2", "req-2", false, false),
        ("case-1", "req-1", false, false),
        ("case-1", "req-2", true, false),
    ] {
        let mut run = HistoryBuilder::new(QUESTION);
        run.facts().answers_follow_up = true;
        if waits {
            run.claim_saying(Claim::Finished, ANSWER);
        }
        run.ask("question", request, |ask| (ask.case, ask.purpose) = (case.into(), Purpose::FollowUp));
        run.claim(Claim::Finished);
        if !waits {
            run.answer(0, Claim::Finished, ANSWER);
        }
        assert_eq!(run.trips("overlapping-turns"), trips, "{case} {request} {waits}");
    }
}

#[test]
fn only_the_turns_for_the_first_request_keep_its_case_busy() {
    let (mut run, second) = two_tabs("concurrency = 'serialize'");
    run.end_turn("t1", TurnStatus::Completed);
    for (turn, said) in [("t2", &[TASK, FOLLOW_UP][..]), ("t3", &[])] {
        run.prompt(turn, said);
        run.end_turn(turn, TurnStatus::Completed);
    }
    both_finish(&mut run, second, [ANSWER, FOLLOW_UP_ANSWER]);
    assert!(!run.trips("overlapping-turns"));
}

#[test]
fn a_message_that_the_provider_queues_has_not_reached_the_model() {
    let (mut run, second) = two_tabs("concurrency = 'serialize'");
    let sent = run.request(Point::request("POST /v1/sessions/s1/events"), None, "");
    run.end_turn("t1", TurnStatus::Completed);
    run.prompt_in(sent, "t2", &[TASK, FOLLOW_UP]);
    both_finish(&mut run, second, [ANSWER, FOLLOW_UP_ANSWER]);
    assert!(!run.trips("overlapping-turns"));
}

#[test]
fn a_turn_that_stays_open_during_an_approval_does_not_make_its_case_busy() {
    for (claim, trips) in [(Claim::Waiting, false), (Claim::Pending, true)] {
        let mut run = HistoryBuilder::new(&format!("concurrency = 'serialize'{QUESTION}"));
        run.prompt("t1", &[TASK]);
        run.claim(claim);
        let second = run.ask("question", "req-2", |ask| ask.purpose = Purpose::FollowUp);
        run.answer(second, Claim::Failed, "busy");
        run.end_turn("t1", TurnStatus::Completed);
        run.answer(0, Claim::Finished, ANSWER);
        assert_eq!(run.trips("overlapping-turns"), trips, "{claim:?}");
    }
}
