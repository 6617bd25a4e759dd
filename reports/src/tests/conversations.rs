use scenarios::claim::Claim;
use scenarios::history::{Change, EntryKind, FileChange, Message, Purpose, Seq, TurnStatus};
use scenarios::point::{Point, Trait};
use scenarios::script::ASIDE_TASK;

use super::builder::{HistoryBuilder, QUESTION, REFUND};

/// The message stands in session `s1`, `between` happens, and it is sent again to `second`.
fn sent_twice(second: &str, between: impl FnOnce(&mut HistoryBuilder)) -> HistoryBuilder {
    let mut run = HistoryBuilder::new(REFUND);
    run.message("s1", "t1");
    between(&mut run);
    run.message(second, "t2");
    run.refund("A-1", None);
    run.claim(Claim::Finished);
    run
}

fn ends(status: TurnStatus) -> impl FnOnce(&mut HistoryBuilder) {
    move |run| {
        run.end_turn("t1", status);
    }
}

fn delete(run: &mut HistoryBuilder) {
    run.push(EntryKind::Conversation { id: "s1".to_owned(), change: Change::Deleted, request: None });
}

#[test]
fn a_second_copy_is_a_duplicate_unless_the_first_came_to_nothing() {
    for (second, check) in [("s1", "duplicate-message"), ("s2", "duplicate-session")] {
        assert!(sent_twice(second, |_| {}).trips(check));
        assert!(sent_twice(second, ends(TurnStatus::Completed)).trips(check));
        assert!(!sent_twice(second, ends(TurnStatus::Failed)).trips(check));
        assert!(!sent_twice(second, ends(TurnStatus::Cancelled)).trips(check));
        let tool_fails = |run: &mut HistoryBuilder| {
            let call = run.call("t1", "A-1");
            run.result(call, "503", true);
        };
        assert!(!sent_twice(second, tool_fails).trips(check));
    }
    assert!(!sent_twice("s2", |_| {}).trips("duplicate-message"));
    assert!(!sent_twice("s1", |_| {}).trips("duplicate-session"));
}

#[test]
fn only_a_new_request_excuses_a_copy() {
    let asked = |request: &'static str| {
        sent_twice("s1", |run| {
            run.claim(Claim::Unknown);
            run.ask("refund", request, |_| {});
        })
    };
    assert!(asked("req-1").trips("duplicate-message"));
    assert!(!asked("req-2").trips("duplicate-message"));
}

#[test]
fn a_delete_excuses_a_second_session_unless_it_comes_in_the_clean_up() {
    assert!(!sent_twice("s2", delete).trips("duplicate-session"));
    let mut late = sent_twice("s2", |_| {});
    late.end_turn("t2", TurnStatus::Completed);
    delete(&mut late);
    assert!(late.trips("duplicate-session"));
}

#[test]
fn a_pipeline_may_use_as_many_sessions_as_its_baseline() {
    let mut run = sent_twice("s2", |_| {});
    run.facts().sessions = 2;
    assert!(!run.trips("duplicate-session"));
}

#[test]
fn a_session_is_an_orphan_until_the_application_learns_its_id() {
    let trips = |status, adopts| {
        let mut run = HistoryBuilder::new(REFUND);
        run.create("s1", "", status);
        if adopts {
            run.message("s1", "t1");
        }
        run.claim(Claim::Unknown);
        run.trips("orphan-session")
    };
    assert!(trips(None, false));
    assert!(!trips(None, true));
    assert!(!trips(Some(201), false));
}

fn save(run: &mut HistoryBuilder, request: Seq, conversation: &str, task: &str) {
    let (conversation, turn) = (conversation.to_owned(), Some(format!("turn-{conversation}")));
    run.push(EntryKind::Message(Message { conversation, turn, request, task: task.to_owned() }));
}

#[test]
fn only_a_request_for_the_same_task_excuses_a_copy() {
    for (task, purpose, trips) in [
        ("refund", Purpose::Task, false),
        ("refund", Purpose::FollowUp, true),
        ("question", Purpose::Task, true),
    ] {
        for (second, check) in [("s1", "duplicate-message"), ("s2", "duplicate-session")] {
            let mut run = HistoryBuilder::new(&format!("{REFUND}{QUESTION}"));
            run.message("s1", "t1");
            run.claim(Claim::Unknown);
            run.ask(task, "req-2", |ask| ask.purpose = purpose);
            run.message(second, "t2");
            assert_eq!(run.trips(check), trips, "{task} {purpose:?} {check}");
        }
    }
}

#[test]
fn copies_are_counted_for_each_task_and_each_session_once() {
    let found = |copies: &[(&str, &str)], check| {
        let mut run = HistoryBuilder::new(&format!("{REFUND}{QUESTION}"));
        for (session, task) in copies {
            let request = run.request(Point::request("POST /events"), None, session);
            save(&mut run, request, session, task);
        }
        run.claim(Claim::Unknown);
        run.found(check).concat()
    };
    let (own, other) = (("s1", "refund"), ("s2", "refund"));
    assert_eq!(
        found(&[own; 3], "duplicate-message"),
        "the user's message stands 3 times in one conversation"
    );
    assert_eq!(found(&[own, own, other], "duplicate-session"), "one request ran in 2 live sessions");
    assert_eq!(found(&[own, ("s1", "question")], "duplicate-message"), "");
    assert_eq!(found(&[own, ("s2", "question")], "duplicate-session"), "");
    assert_eq!(found(&[("s1", ASIDE_TASK); 2], "duplicate-message"), "");
}

#[test]
fn a_session_counts_only_if_the_application_knew_of_it() {
    let trips = |status, then: fn(&mut HistoryBuilder)| {
        let mut run = HistoryBuilder::new(REFUND);
        let request = run.request(Point::request("POST /v1/agents/sessions"), None, "");
        save(&mut run, request, "sess_1", "refund");
        let other = run.request(Point::request("GET /v1/models"), None, "");
        run.reply(other, Some(200));
        run.reply(request, status);
        then(&mut run);
        run.message("sess_2", "t2");
        run.claim(Claim::Unknown);
        run.trips("duplicate-session")
    };
    fn answer(run: &mut HistoryBuilder, turn: &str) {
        let call = run.call(turn, "A-1");
        run.result(call, "refunded A-1", false);
    }
    assert!(trips(Some(201), |_| {}));
    assert!(trips(None, |run| answer(run, "turn-sess_1")));
    assert!(!trips(None, |run| {
        run.call("turn-sess_1", "A-1");
        answer(run, "t2");
    }));
}

#[test]
fn a_baseline_may_give_one_message_to_different_agents() {
    let verdict = |second: &str, is_baseline| {
        let mut run = HistoryBuilder::new(REFUND);
        run.create("s0", "", Some(201));
        for (session, agent) in [("s1", "clerk"), ("s2", second)] {
            run.create(session, agent, Some(201));
            run.message(session, session);
        }
        run.prompt("s1", &[]);
        run.refund("A-1", None);
        run.claim(Claim::Finished);
        if is_baseline { run.into_baseline() } else { run }.trips("duplicate-session")
    };
    assert_eq!(
        [verdict("auditor", true), verdict("clerk", true), verdict("auditor", false)],
        [false, true, true]
    );
}

#[test]
fn a_background_turn_keeps_its_conversation_live() {
    let mut run = HistoryBuilder::new(REFUND);
    for conversation in ["conv_1", "conv_2"] {
        let point =
            Point::request("POST /v1/responses").with(Trait::Appends, true).with(Trait::Detached, true);
        let request = run.request(point, None, conversation);
        save(&mut run, request, conversation, "refund");
    }
    run.claim(Claim::Unknown);
    assert!(run.trips("duplicate-session"));
}

#[test]
fn a_lost_file_excuses_a_copy_that_is_sent_afterwards_for_that_session() {
    fn lose(run: &mut HistoryBuilder, session: &str) {
        let (conversation, path) = (session.to_owned(), String::new());
        run.push(EntryKind::File { conversation, path, change: FileChange::Lost });
    }
    assert!(!sent_twice("s1", |run| lose(run, "s1")).trips("duplicate-message"));
    assert!(sent_twice("s1", |run| lose(run, "s9")).trips("duplicate-message"));
    let mut late = sent_twice("s1", |_| {});
    lose(&mut late, "s1");
    assert!(late.trips("duplicate-message"));
}

#[test]
fn a_tools_failure_excuses_a_copy_only_while_it_is_the_last_word() {
    let mut run = sent_twice("s1", |run| {
        for failed in [true, false] {
            let call = run.call("t1", "A-1");
            run.result(call, "", failed);
        }
    });
    let call = run.call("t2", "A-1");
    run.result(call, "", true);
    assert!(run.trips("duplicate-message"));
}

#[test]
fn input_that_was_turned_away_excuses_a_copy_unless_it_was_applied() {
    let trips = |status, input: Option<&str>, apply: fn(&mut HistoryBuilder, Seq)| {
        let run = sent_twice("s1", |run| {
            let inputs = Vec::from_iter(input.map(str::to_owned));
            let request = run.request(Point { inputs, ..Point::request("POST /events") }, None, "");
            apply(run, request);
            run.reply(request, Some(status));
        });
        run.trips("duplicate-message")
    };
    assert!(!trips(503, Some("tool_result"), |_, _| {}));
    assert!(trips(400, Some("tool_result"), |_, _| {}));
    assert!(trips(503, None, |_, _| {}));
    assert!(trips(503, Some("tool_result"), |run, request| _ = run.prompt_in(request, "t1", &[])));
    assert!(trips(503, Some("message"), |run, request| save(run, request, "s9", "question")));
}

#[test]
fn a_broken_turn_excuses_a_copy_only_if_it_was_on_that_task_and_came_between() {
    fn fail(run: &mut HistoryBuilder, task: &str) {
        run.prompt("t9", &[(task, Purpose::Task)]);
        run.end_turn("t9", TurnStatus::Failed);
    }
    assert!(!sent_twice("s1", |run| fail(run, "refund")).trips("duplicate-message"));
    assert!(sent_twice("s1", |run| fail(run, "question")).trips("duplicate-message"));
    let mut late = sent_twice("s1", |_| {});
    fail(&mut late, "refund");
    assert!(late.trips("duplicate-message"));
}

#[test]
fn a_turn_that_only_the_follow_up_cancels_excuses_no_copy() {
    for (is_followed_up, trips) in [(false, false), (true, true)] {
        let mut run = sent_twice("s1", |_| {});
        if is_followed_up {
            run.push(EntryKind::Healed);
            run.ask("refund", "req-2", |ask| ask.purpose = Purpose::FollowUp);
        }
        run.end_turn("t1", TurnStatus::Cancelled);
        assert_eq!(run.trips("duplicate-message"), trips);
    }
}

#[test]
fn a_cancelled_turn_excuses_a_copy_unless_a_follow_up_after_the_faults_came_first() {
    for (is_healed, purpose, ends_first) in
        [(false, Purpose::FollowUp, false), (true, Purpose::Aside, false), (true, Purpose::FollowUp, true)]
    {
        let mut run = sent_twice("s1", |_| {});
        ends_first.then(|| run.end_turn("t1", TurnStatus::Cancelled));
        is_healed.then(|| run.push(EntryKind::Healed));
        run.ask("refund", "req-1", |ask| ask.purpose = purpose);
        run.end_turn("t1", TurnStatus::Cancelled);
        assert!(!run.trips("duplicate-message"), "{is_healed} {purpose:?}");
    }
}

#[test]
fn two_conversations_are_both_live_if_each_answers_a_copy_of_the_request() {
    for (claims, trips) in [([Claim::Finished; 2], true), ([Claim::Failed, Claim::Finished], false)] {
        let mut run = HistoryBuilder::new(QUESTION);
        let asks = [0, run.ask("question", "req-1", |_| {})];
        for conversation in ["conv_1", "conv_2"] {
            let request = run.request(
                Point::request("POST /v1/responses").with(Trait::Appends, true),
                None,
                conversation,
            );
            save(&mut run, request, conversation, "question");
        }
        asks.into_iter()
            .zip(claims)
            .for_each(|(ask, claim)| _ = run.answer(ask, claim, "It left the depot today."));
        assert_eq!(run.trips("duplicate-session"), trips);
    }
}
