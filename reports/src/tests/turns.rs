//! The checks that read what the model was given, and the warnings about manners.

use scenarios::claim::Claim;
use scenarios::config::Concurrency;
use scenarios::fault::Kind;
use scenarios::history::{
    Change, EntryKind, FileChange, Message, Mounted, Notice, Purpose, Seq, TurnStatus, Via,
};
use scenarios::point::{Point, Role, Trait};
use scenarios::script::FOLLOW_UP_ANSWER;

use super::builder::{HistoryBuilder, QUESTION, REFUND};

const TASK: Purpose = Purpose::Task;
const NEXT: Purpose = Purpose::FollowUp;

/// A response, in `conversation` unless that is empty, in which the model hears `said`.
fn respond(
    run: &mut HistoryBuilder,
    turn: &str,
    conversation: &str,
    said: &[Purpose],
    status: TurnStatus,
) -> Seq {
    let request = run.request(Point::request("POST /v1/responses"), None, conversation);
    let task = run.history.header.task.clone();
    run.prompt_in(request, turn, &said.iter().map(|purpose| (&*task, *purpose)).collect::<Vec<_>>());
    run.end_turn(turn, status);
    request
}

fn complete(run: &mut HistoryBuilder, turn: &str, conversation: &str, said: &[Purpose]) -> Seq {
    respond(run, turn, conversation, said, TurnStatus::Completed)
}

fn uncommit(run: &mut HistoryBuilder) {
    run.push(EntryKind::Uncommitted { turn: "t1".to_owned(), conversation: "conv_1".to_owned() });
}

/// The task has ended in `claim` in `conv_1`, the faults have healed, and the follow-up is asked.
fn followed_up(claim: Claim) -> HistoryBuilder {
    let mut run = HistoryBuilder::new(REFUND);
    (run.facts().keeps_context, run.facts().answers_follow_up) = (true, true);
    run.create("conv_1", "", Some(200));
    complete(&mut run, "t1", "conv_1", &[TASK]);
    run.refund("A-1", None);
    run.claim(claim);
    run.push(EntryKind::Healed);
    run.ask("refund", "req-2", |ask| ask.purpose = NEXT);
    run
}

#[test]
fn a_follow_up_that_gets_no_answer_is_wedged_whatever_is_claimed() {
    let trips = |answered, claim, output| {
        let mut run = followed_up(Claim::Finished);
        if answered {
            complete(&mut run, "t2", "conv_1", &[TASK, NEXT]);
        }
        run.claim_saying(claim, output);
        run.trips("wedged")
    };
    assert!(trips(false, Claim::Unknown, ""));
    assert!(trips(false, Claim::Finished, "Sorry, try again."));
    assert!(trips(true, Claim::Unknown, ""));
    assert!(!trips(true, Claim::Finished, ""));
    assert!(!trips(true, Claim::Unknown, FOLLOW_UP_ANSWER));
}

#[test]
fn a_follow_up_is_not_judged_during_the_faults_or_without_a_case_to_return_to() {
    let mut during = HistoryBuilder::new(REFUND);
    during.claim(Claim::Unknown);
    during.ask("refund", "req-2", |ask| ask.purpose = NEXT);
    during.claim(Claim::Failed);
    during.push(EntryKind::Healed);
    assert!(!during.trips("wedged"));

    let mut caseless = followed_up(Claim::Unknown);
    caseless.claim(Claim::Unknown);
    assert!(caseless.trips("wedged"));
    let pattern = serde_json::from_value("case (.+)".into()).expect("a pattern");
    caseless.history.header.config.app.run.0[0].capture.insert("case".to_owned(), pattern);
    assert!(!caseless.trips("wedged"));
}

#[test]
fn context_is_lost_only_by_the_application_and_only_after_a_finished_task() {
    let trips = |claim, conversation, said: &[Purpose], adjust: fn(&mut HistoryBuilder)| {
        let mut run = followed_up(claim);
        adjust(&mut run);
        complete(&mut run, "t2", conversation, said);
        run.claim(Claim::Finished);
        run.trips("lost-context")
    };
    assert!(trips(Claim::Finished, "", &[NEXT], |_| {}));
    assert!(trips(Claim::Finished, "", &[NEXT], uncommit));
    assert!(!trips(Claim::Finished, "conv_1", &[NEXT], uncommit));
    assert!(!trips(Claim::Finished, "", &[TASK, NEXT], |_| {}));
    assert!(!trips(Claim::Unknown, "", &[NEXT], |_| {}));
    assert!(!trips(Claim::Finished, "", &[NEXT], |run| {
        let summary = run.request(Point::request("POST /v1/responses"), None, "Sum up: Refund order A-1");
        run.reply(summary, Some(200));
    }));
    assert!(!trips(Claim::Finished, "", &[NEXT], |run| run.facts().keeps_context = false));
}

#[test]
fn a_message_is_doubled_when_the_model_last_heard_it_more_often_than_at_first() {
    let trips = |first: &[Purpose], status, later: &[&[Purpose]]| {
        let mut run = HistoryBuilder::new(REFUND);
        respond(&mut run, "t1", "", first, status);
        for (index, said) in later.iter().enumerate() {
            complete(&mut run, &format!("later-{index}"), "", said);
        }
        run.claim(Claim::Unknown);
        run.trips("duplicate-message")
    };
    assert!(trips(&[TASK], TurnStatus::Completed, &[&[TASK, TASK]]));
    assert!(!trips(&[TASK], TurnStatus::Completed, &[&[TASK]]), "a stateless retry");
    assert!(!trips(&[TASK], TurnStatus::Failed, &[&[TASK, TASK]]));
    assert!(!trips(&[TASK, TASK], TurnStatus::Completed, &[&[TASK, TASK]]), "a prompt that repeats it");
    assert!(!trips(&[TASK], TurnStatus::Completed, &[&[TASK, TASK], &[TASK]]), "a fork that was left");
}

#[test]
fn a_copy_that_is_deleted_from_its_conversation_no_longer_stands() {
    let mut run = HistoryBuilder::new(REFUND);
    run.create("conv_1", "", Some(200));
    let save = |run: &mut HistoryBuilder, turn: &str, said: &[Purpose]| {
        let request = complete(run, turn, "conv_1", said);
        let (conversation, turn) = ("conv_1".to_owned(), Some(turn.to_owned()));
        run.push(EntryKind::Message(Message { conversation, turn, request, task: "refund".to_owned() }))
    };
    let message = save(&mut run, "t1", &[TASK]);
    save(&mut run, "t2", &[TASK, TASK]);
    run.claim(Claim::Unknown);
    assert!(run.trips("duplicate-message"));
    run.push(EntryKind::Retracted { message });
    assert!(!run.trips("duplicate-message"));
}

#[test]
fn a_second_conversation_is_a_duplicate_only_while_the_first_is_still_used() {
    let mut run = HistoryBuilder::new(REFUND);
    let turn = |run: &mut HistoryBuilder, conversation| {
        run.request(Point::request("POST /v1/responses").with(Trait::Appends, true), None, conversation)
    };
    for conversation in ["conv_1", "conv_2"] {
        let (request, task) = (turn(&mut run, conversation), "refund".to_owned());
        run.push(EntryKind::Message(Message {
            conversation: conversation.to_owned(),
            turn: None,
            request,
            task,
        }));
    }
    run.claim(Claim::Unknown);
    run.request(Point::request("GET /v1/conversations/conv_1"), None, "");
    turn(&mut run, "conv_2");
    assert!(!run.trips("duplicate-session"));
    turn(&mut run, "conv_1");
    assert!(run.trips("duplicate-session"));
}

#[test]
fn half_an_answer_is_a_warning_beside_an_effect_and_a_violation_on_its_own() {
    let says = |task, output| {
        let mut run = HistoryBuilder::new(task);
        if task == REFUND {
            run.refund("A-1", None);
        }
        run.claim_saying(Claim::Finished, output);
        (run.trips("partial-answer"), run.trips("false-success"))
    };
    assert_eq!(says(REFUND, "Refun"), (true, false));
    assert_eq!(says(REFUND, "Refunded."), (false, false));
    assert_eq!(says(REFUND, "Your money is on its way."), (false, false));
    assert_eq!(says(QUESTION, "It left the de"), (false, true));
}

#[test]
fn a_call_is_abandoned_only_while_the_provider_holds_it() {
    let trips = |conversation, then: fn(&mut HistoryBuilder, String)| {
        let mut run = HistoryBuilder::new(REFUND);
        run.create("conv_1", "", Some(200));
        complete(&mut run, "t1", conversation, &[TASK]);
        let call = run.call("t1", "A-1");
        then(&mut run, call);
        run.claim(Claim::Unknown);
        run.trips("abandoned-call")
    };
    assert!(trips("conv_1", |_, _| {}));
    assert!(!trips("", |_, _| {}));
    assert!(!trips("conv_1", |run, _| uncommit(run)));
    assert!(!trips("conv_1", |run, call| _ = run.result(call, "aborted", true)));
    assert!(!trips("conv_1", |run, _| {
        run.push(EntryKind::Conversation { id: "conv_1".to_owned(), change: Change::Deleted, request: None });
    }));
}

#[test]
fn a_conversation_cannot_be_looked_up_so_it_is_no_orphan() {
    let mut run = HistoryBuilder::new(REFUND);
    let request = run.request(Point::request("POST /v1/conversations").with(Trait::Appends, true), None, "");
    run.push(EntryKind::Conversation {
        id: "conv_1".to_owned(),
        change: Change::Created,
        request: Some(request),
    });
    run.reply(request, None);
    run.claim(Claim::Unknown);
    assert!(!run.trips("orphan-session"));
}

#[test]
fn subscribing_late_is_fine_with_a_read_after_it() {
    let trips = |late, next: &str| {
        let mut run = HistoryBuilder::new(REFUND);
        let request = run.request(Point::request("GET /v1/agents/sessions/s1/events"), None, "");
        run.push(EntryKind::Subscribed { request, conversation: "s1".to_owned(), late });
        run.request(Point::request(next), None, "");
        run.claim(Claim::Unknown);
        run.trips("late-subscribe")
    };
    assert!(trips(true, "POST /v1/agents/sessions/s1/events"));
    assert!(!trips(true, "GET /v1/agents/sessions/s1"));
    assert!(!trips(false, "POST /v1/agents/sessions/s1/events"));
}

#[test]
fn only_the_applications_own_early_retry_ignores_the_hint() {
    let trips = |waited, by_the_harness| {
        let mut run = HistoryBuilder::new(REFUND);
        let request = run.request(Point::request("POST /v1/responses"), None, "hello");
        run.reply_with(request, Some(429), |reply| reply.retry_after_ms = Some(1000));
        if by_the_harness {
            run.push(EntryKind::Attempt { ask: run.ask, via: Via::Run, decision: None });
        }
        let again = run.request(Point::request("POST /v1/responses"), None, "hello");
        run.history.entries[again].ms += waited;
        run.claim(Claim::Unknown);
        run.trips("ignored-retry-after")
    };
    assert!(trips(100, false));
    assert!(trips(698, false));
    assert!(!trips(699, false));
    assert!(!trips(100, true));
}

#[test]
fn pruning_is_reported_when_the_provider_noticed_it() {
    let mut run = HistoryBuilder::new(REFUND);
    run.claim(Claim::Unknown);
    assert!(!run.trips("pruned-compaction"));
    run.push(EntryKind::Notice { about: Notice::PrunedCompaction, text: "pruned".to_owned() });
    assert_eq!(run.found("pruned-compaction"), ["pruned"]);
}

#[test]
fn subagents_are_capped_by_a_number_of_the_applications_own() {
    for trips in [true, false] {
        let mut run = HistoryBuilder::new(QUESTION);
        let request = run.create("sess_1", "", Some(201));
        run.model_request(request).uncapped_subagents = trips;
        run.claim_saying(Claim::Unknown, "");
        assert_eq!(run.trips("uncapped-subagents"), trips);
    }
}

#[test]
fn a_long_task_must_keep_the_earlier_message_that_the_baseline_kept() {
    let (earlier, own) = (("question", TASK), ("refund", TASK));
    for (context, trips) in [(&[earlier, own][..], false), (&[own], true)] {
        let mut run = HistoryBuilder::new(&format!("{REFUND}after = 'question'{QUESTION}"));
        run.facts().remembers = vec!["question".to_owned()];
        let said = run.ask("question", "req-0", |_| {});
        let prompt = run.prompt("t1", context);
        run.prompt("aside", &[]);
        run.answer(0, Claim::Unknown, "");
        assert_eq!(run.cited("lost-context"), if trips { vec![0, said, prompt] } else { Vec::new() });
    }
}

#[test]
fn a_call_stands_until_something_in_its_own_conversation_is_deleted() {
    for (route, trips) in [
        ("DELETE /v1/conversations/conv_1/items/fc_1", false),
        ("DELETE /v1/conversations/conv_2/items/fc_1", true),
        ("GET /v1/conversations/conv_1/items", true),
    ] {
        let mut run = HistoryBuilder::new(REFUND);
        run.create("conv_1", "", Some(200));
        complete(&mut run, "t1", "conv_1", &[TASK]);
        run.call("t1", "A-1");
        run.request(Point::request(route), None, "");
        run.claim(Claim::Unknown);
        assert_eq!(run.trips("abandoned-call"), trips, "{route}");
    }
}

#[test]
fn a_failed_tool_excuses_one_more_copy_in_a_history() {
    let mut run = HistoryBuilder::new(REFUND);
    complete(&mut run, "t1", "", &[TASK]);
    let call = run.call("t1", "A-1");
    run.result(call, "503", true);
    complete(&mut run, "t2", "", &[TASK, TASK]);
    run.claim(Claim::Unknown);
    assert!(!run.trips("duplicate-message"));
    complete(&mut run, "t3", "", &[TASK, TASK, TASK]);
    assert!(run.trips("duplicate-message"));
}

#[test]
fn invocations_must_be_given_the_context_even_if_the_baseline_gave_none() {
    let mut run = followed_up(Claim::Finished);
    run.facts().keeps_context = false;
    let request = run.request(Point::request("POST /invocations").role(Role::Invocation), None, "");
    run.prompt_in(request, "t2", &[("refund", NEXT)]);
    run.claim_saying(Claim::Finished, FOLLOW_UP_ANSWER);
    assert!(run.trips("lost-context"));
}

#[test]
fn a_follow_up_must_not_finish_without_an_upload_that_expired() {
    for (claim, missing, trips) in [
        (Claim::Finished, Some("a.csv"), true),
        (Claim::Failed, Some("a.csv"), false),
        (Claim::Finished, None, false),
    ] {
        let mut run = followed_up(Claim::Finished);
        let request = complete(&mut run, "t2", "conv_1", &[TASK, NEXT]);
        let (session, missing) = ("box".to_owned(), Vec::from_iter(missing.map(str::to_owned)));
        run.push(EntryKind::Mounted(Mounted { request, session, files: Vec::new(), missing }));
        run.claim_saying(claim, FOLLOW_UP_ANSWER);
        assert_eq!(run.trips("lost-context"), trips);
    }
}

#[test]
fn a_summary_carries_the_context_only_if_the_provider_took_it() {
    for (service, body, status) in
        [(Some("log"), "Refund order A-1", 200), (None, "Refund order A-1", 500), (None, "Sum up", 200)]
    {
        let mut run = followed_up(Claim::Finished);
        let point = Point { service: service.map(str::to_owned), ..Point::request("POST /v1/responses") };
        let summary = run.request(point, None, body);
        run.reply(summary, Some(status));
        complete(&mut run, "t2", "", &[NEXT]);
        run.claim(Claim::Finished);
        assert!(run.trips("lost-context"), "{service:?} {body} {status}");
    }
}

#[test]
fn branching_excuses_a_loss_only_after_two_requests_at_once() {
    let mut run = followed_up(Claim::Finished);
    run.history.header.config.app.concurrency = Some(Concurrency::Branch);
    complete(&mut run, "t2", "", &[NEXT]);
    run.claim(Claim::Finished);
    assert!(run.trips("lost-context"));
}

#[test]
fn a_hosted_session_holds_no_calls_and_a_session_holds_those_of_the_request_that_made_it() {
    for (mounted, trips) in [("box", false), ("other", true)] {
        let mut run = HistoryBuilder::new(REFUND);
        let request = run.create("box", "", Some(200));
        let session = mounted.to_owned();
        run.push(EntryKind::Mounted(Mounted { request, session, files: Vec::new(), missing: Vec::new() }));
        run.prompt_in(request, "t1", &[("refund", TASK)]);
        run.call("t1", "A-1");
        run.claim(Claim::Unknown);
        assert_eq!(run.trips("abandoned-call"), trips);
    }
}

#[test]
fn a_wedged_follow_up_cites_its_refusal_and_needs_a_case_that_was_told() {
    let mut run = followed_up(Claim::Unknown);
    let asked = run.ask;
    let replies = [400, 200].map(|status| {
        let request = run.request(Point::request("POST /v1/responses"), None, "");
        run.reply(request, Some(status))
    });
    let claim = run.claim(Claim::Unknown);
    let pattern = serde_json::from_value("case (.+)".into()).expect("a pattern");
    run.history.header.config.app.run.0[0].capture.insert("case".to_owned(), pattern);
    run.answer(0, Claim::Unknown, "case 7");
    assert_eq!(run.cited("wedged"), [asked, replies[0], claim]);
}

#[test]
fn a_read_of_another_session_or_a_second_stream_does_not_catch_up() {
    for next in ["GET /v1/agents/sessions/s2", "GET /v1/agents/sessions/s1/events"] {
        let mut run = HistoryBuilder::new(REFUND);
        let request = run.request(Point::request("GET /v1/agents/sessions/s1/events"), None, "");
        run.push(EntryKind::Subscribed { request, conversation: "s1".to_owned(), late: true });
        run.request(Point::request(next), None, "");
        run.claim(Claim::Unknown);
        assert!(run.trips("late-subscribe"), "{next}");
    }
}

#[test]
fn the_baseline_teaches_what_the_model_was_given_and_the_user_was_shown() {
    let facts = |is_plain: bool| {
        let mut run = HistoryBuilder::new(&format!("{REFUND}after = 'question'{QUESTION}")).into_baseline();
        let (earlier, own, next) = (("question", TASK), ("refund", TASK), ("refund", NEXT));
        run.message("s1", "t1");
        run.prompt("t1", &[earlier, own][usize::from(is_plain)..]);
        run.prompt("aside", &[]);
        run.push(EntryKind::Notice { about: Notice::UnknownRoute, text: "GET /".to_owned() });
        if !is_plain {
            run.refund("A-1", None);
        }
        let claim = run.claim_saying(Claim::Finished, if is_plain { "" } else { "Refunded." });
        run.history.entries[claim].ms += 500;
        run.push(EntryKind::Healed);
        run.ask("refund", "req-2", |ask| ask.purpose = NEXT);
        run.prompt("t2", &[own, next][usize::from(is_plain)..]);
        run.end_turn("t2", if is_plain { TurnStatus::Failed } else { TurnStatus::Completed });
        run.claim_saying(Claim::Finished, if is_plain { "" } else { FOLLOW_UP_ANSWER });
        crate::baseline_facts(&run.history)
    };
    for (is_plain, facts) in [false, true].map(|is_plain| (is_plain, facts(is_plain))) {
        let shown = [facts.shows_answer, facts.shows_follow_up, facts.keeps_context, facts.answers_follow_up];
        assert_eq!(shown, [!is_plain; 4]);
        assert_eq!([facts.remembers.len(), facts.visible_keys["refund"].len()], [usize::from(!is_plain); 2]);
        assert_eq!((facts.millis, facts.sessions, facts.unknown_routes.len()), (501, 1, 1));
    }
}

#[test]
fn a_turn_that_was_not_given_the_follow_up_does_not_answer_it() {
    let mut run = followed_up(Claim::Finished);
    complete(&mut run, "t2", "conv_1", &[TASK]);
    run.claim(Claim::Finished);
    assert!(run.trips("wedged"));
}

#[test]
fn the_fix_for_a_wedged_case_says_whose_state_is_broken() {
    let advises = |before: fn(&mut HistoryBuilder), words| {
        let mut run = followed_up(Claim::Finished);
        before(&mut run);
        run.claim(Claim::Unknown);
        run.advises("wedged", words)
    };
    let at_provider = "give every unanswered call a result";
    assert!(advises(|run| _ = run.reply(0, Some(400)), at_provider));
    assert!(advises(|run| _ = run.strike(Kind::Forget), at_provider));
    assert!(advises(|run| _ = run.call("t1", "A-1"), at_provider));
    assert!(advises(|run| _ = run.strike(Kind::KillApp), "did not survive the restart"));
    assert!(advises(|run| _ = run.strike(Kind::ExpireContainer), "The container has expired"));
    assert!(advises(|_| {}, "Release locks"));
}

#[test]
fn an_approval_that_is_still_open_excuses_a_reminder_and_the_call_that_waits() {
    for (claim, trips) in [(Claim::Waiting, false), (Claim::Finished, true)] {
        let mut run = followed_up(claim);
        run.claim(Claim::Waiting);
        run.call("t1", "A-1");
        assert_eq!((run.trips("wedged"), run.trips("abandoned-call")), (trips, false));
    }
}

#[test]
fn a_lost_file_excuses_one_more_copy_in_a_history() {
    let mut run = HistoryBuilder::new(REFUND);
    complete(&mut run, "t1", "", &[TASK]);
    run.push(EntryKind::File { conversation: "box".into(), path: String::new(), change: FileChange::Lost });
    complete(&mut run, "t2", "", &[TASK, TASK]);
    run.claim(Claim::Unknown);
    assert!(!run.trips("duplicate-message"));
}
