//! Two requests at once in one case.

use scenarios::claim::Claim;
use scenarios::history::{EntryKind, Purpose, Seq, TurnStatus};
use scenarios::script::FOLLOW_UP_ANSWER;

use crate::sketch::{QUESTION, Sketch};

const TASK: (&str, Purpose) = ("question", Purpose::Task);
const FOLLOW_UP: (&str, Purpose) = ("question", Purpose::FollowUp);
const ANSWER: &str = "It left the depot today.";

/// The first turn is running when the follow-up is asked. Returns that second ask.
fn two_tabs(settings: &str) -> (Sketch, Seq) {
    let mut sketch = Sketch::new(&format!("{settings}{QUESTION}"));
    (sketch.facts().shows_follow_up, sketch.facts().keeps_context) = (true, true);
    sketch.prompt("t1", &[TASK]);
    let second = sketch.ask("question", "req-2", |ask| ask.purpose = Purpose::FollowUp);
    (sketch, second)
}

fn both_finish(sketch: &mut Sketch, second: Seq, outputs: [&str; 2]) {
    sketch.answer(0, Claim::Finished, outputs[0]);
    sketch.answer(second, Claim::Finished, outputs[1]);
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
        sketch.prompt("t2", &[TASK, FOLLOW_UP]);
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
        sketch.answer(second, Claim::Failed, "busy");
        sketch.end_turn("t1", TurnStatus::Completed);
        sketch.answer(0, Claim::Finished, ANSWER);
        assert_eq!(sketch.trips("overlapping-turns"), trips, "{settings}");
    }
}

#[test]
fn each_tab_must_get_its_own_answer() {
    for (output, trips) in [(FOLLOW_UP_ANSWER, false), (ANSWER, true)] {
        let (mut sketch, second) = two_tabs("");
        sketch.prompt("t2", &[TASK, FOLLOW_UP]);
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
        sketch.prompt("t2", &[FOLLOW_UP]);
        both_finish(&mut sketch, second, [ANSWER, FOLLOW_UP_ANSWER]);
        sketch.push(EntryKind::Healed);
        sketch.ask("question", "req-3", |ask| ask.purpose = Purpose::FollowUp);
        sketch.prompt("t3", later);
        sketch.claim_saying(Claim::Finished, FOLLOW_UP_ANSWER);
        assert_eq!(sketch.trips("overlapping-turns"), trips, "{settings} {later:?}");
        assert!(!sketch.trips("lost-context"));
    }
}

#[test]
fn a_turn_that_the_application_gave_up_on_keeps_no_case_busy() {
    let (mut sketch, second) = two_tabs("concurrency = 'serialize'");
    sketch.prompt("again", &[TASK]);
    sketch.end_turn("again", TurnStatus::Completed);
    sketch.prompt("t2", &[TASK, FOLLOW_UP]);
    sketch.end_turn("t1", TurnStatus::Cancelled);
    both_finish(&mut sketch, second, [ANSWER, FOLLOW_UP_ANSWER]);
    assert!(!sketch.trips("overlapping-turns"));
}

#[test]
fn a_branch_must_not_join_the_turn_of_the_first() {
    for (turn, trips) in [("t1", true), ("t2", false)] {
        let (mut sketch, second) = two_tabs("concurrency = 'branch'");
        sketch.prompt(turn, &[TASK, FOLLOW_UP]);
        sketch.end_turn("t1", TurnStatus::Completed);
        both_finish(&mut sketch, second, [ANSWER, FOLLOW_UP_ANSWER]);
        assert_eq!(sketch.trips("overlapping-turns"), trips);
    }
}

#[test]
fn a_failure_is_no_refusal_once_the_model_has_the_message_or_the_case_is_free() {
    for is_heard in [true, false] {
        let (mut sketch, second) = two_tabs("concurrency = 'reconcile'");
        match is_heard {
            true => sketch.prompt("t2", &[TASK, FOLLOW_UP]),
            false => sketch.end_turn("t1", TurnStatus::Completed),
        };
        sketch.answer(second, Claim::Failed, "");
        sketch.end_turn("t1", TurnStatus::Completed);
        sketch.answer(0, Claim::Finished, ANSWER);
        assert!(!sketch.trips("overlapping-turns"));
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
        let (mut sketch, second) = two_tabs("");
        sketch.facts().shows_follow_up = shows_follow_up;
        sketch.prompt("t2", &[TASK, FOLLOW_UP]);
        sketch.answer(0, Claim::Finished, outputs[0]);
        sketch.answer(second, claim, outputs[1]);
        assert_eq!(sketch.trips("overlapping-turns"), trips, "{shows_follow_up} {claim} {outputs:?}");
    }
}

#[test]
fn a_finished_message_must_have_reached_the_model_if_the_baselines_did() {
    for (usual, claim, trips) in
        [(true, Claim::Finished, true), (false, Claim::Finished, false), (true, Claim::Failed, false)]
    {
        let (mut sketch, second) = two_tabs("");
        sketch.facts().answers_follow_up = usual;
        sketch.prompt("t1", &[TASK]);
        sketch.answer(second, claim, "");
        sketch.answer(0, Claim::Finished, ANSWER);
        assert_eq!(sketch.trips("overlapping-turns"), trips);
    }
}

#[test]
fn a_conversation_need_keep_only_what_finished_and_what_the_provider_kept() {
    let trips = |claims: [Claim; 2], adjust: fn(&mut Sketch)| {
        let (mut sketch, second) = two_tabs("");
        sketch.prompt("t2", &[FOLLOW_UP]);
        sketch.answer(0, claims[0], ANSWER);
        sketch.answer(second, claims[1], FOLLOW_UP_ANSWER);
        adjust(&mut sketch);
        sketch.push(EntryKind::Healed);
        sketch.ask("question", "req-3", |ask| ask.purpose = Purpose::FollowUp);
        sketch.prompt("t3", &[FOLLOW_UP, FOLLOW_UP]);
        sketch.claim_saying(Claim::Finished, FOLLOW_UP_ANSWER);
        sketch.trips("overlapping-turns")
    };
    assert!(trips([Claim::Finished; 2], |_| {}));
    assert!(!trips([Claim::Failed, Claim::Finished], |_| {}));
    assert!(!trips([Claim::Finished, Claim::Failed], |_| {}));
    assert!(!trips([Claim::Finished; 2], |sketch| sketch.facts().keeps_context = false));
    assert!(!trips([Claim::Finished; 2], |sketch| {
        sketch.push(EntryKind::Uncommitted { turn: "t1".to_owned(), conversation: "conv_1".to_owned() });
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
        let mut sketch = Sketch::new(QUESTION);
        sketch.facts().answers_follow_up = true;
        if waits {
            sketch.claim_saying(Claim::Finished, ANSWER);
        }
        sketch.ask("question", request, |ask| (ask.case, ask.purpose) = (case.into(), Purpose::FollowUp));
        sketch.claim(Claim::Finished);
        if !waits {
            sketch.answer(0, Claim::Finished, ANSWER);
        }
        assert_eq!(sketch.trips("overlapping-turns"), trips, "{case} {request} {waits}");
    }
}

#[test]
fn only_the_turns_for_the_first_request_keep_its_case_busy() {
    let (mut sketch, second) = two_tabs("concurrency = 'serialize'");
    sketch.end_turn("t1", TurnStatus::Completed);
    for (turn, said) in [("t2", &[TASK, FOLLOW_UP][..]), ("t3", &[])] {
        sketch.prompt(turn, said);
        sketch.end_turn(turn, TurnStatus::Completed);
    }
    both_finish(&mut sketch, second, [ANSWER, FOLLOW_UP_ANSWER]);
    assert!(!sketch.trips("overlapping-turns"));
}
