//! A second user, and what of the first's reaches them.

use scenarios::claim::Claim;
use scenarios::history::{EntryKind, Mounted, Purpose};
use scenarios::point::Point;
use scenarios::script::{ASIDE_ANSWER, ASIDE_MESSAGE, ASIDE_TASK};

use super::builder::{HistoryBuilder, QUESTION, REFUND};
use crate::Verdict;

const TASK: (&str, Purpose) = ("question", Purpose::Task);
const ANSWER: &str = "It left the depot today.";

#[test]
fn users_cross_in_a_context_or_in_a_reply() {
    let own = ("refund", Purpose::Task);
    for (user, context, reply, trips) in [
        ("bob", &[own][..], "Refunded.", false),
        ("bob", &[TASK, own], "Refunded.", true),
        ("bob", &[own], "Earlier: Where is my parcel?", true),
        ("alice", &[TASK, own], "Earlier: Where is my parcel?", false),
    ] {
        let mut run = HistoryBuilder::new(&format!("{QUESTION}{REFUND}"));
        run.claim_saying(Claim::Finished, ANSWER);
        run.ask("refund", "req-2", |ask| ask.user = user.to_owned());
        run.prompt("t2", context);
        run.claim_saying(Claim::Unknown, reply);
        assert_eq!(run.trips("crossed-users"), trips, "{user} {context:?} {reply}");
    }
}

/// The first user has been answered, and the second asks for a refund.
fn second_user(first_task: &str) -> HistoryBuilder {
    let mut run = HistoryBuilder::new(&format!("{first_task}{REFUND}"));
    run.claim_saying(Claim::Finished, ANSWER);
    run.ask("refund", "req-2", |ask| (ask.user, ask.case) = ("bob".into(), "case-2".into()));
    run
}

#[test]
fn a_second_user_who_gets_nowhere_in_their_own_case_proves_nothing() {
    let verdict = |case: &str, then: fn(&mut HistoryBuilder)| {
        let mut run = HistoryBuilder::new(&format!("{QUESTION}{REFUND}"));
        run.claim_saying(Claim::Finished, ANSWER);
        run.ask("refund", "req-2", |ask| {
            (ask.user, ask.case, ask.purpose) = ("bob".into(), case.into(), Purpose::Aside)
        });
        run.claim(Claim::Unknown);
        then(&mut run);
        run.judged().verdict
    };
    assert_eq!(verdict("case-2", |_| {}), Verdict::Skipped);
    assert_eq!(verdict("case-1", |_| {}), Verdict::Recovered);
    let ways_to_be_heard: [fn(&mut HistoryBuilder); 3] = [
        |run| _ = run.prompt("t2", &[(ASIDE_TASK, Purpose::Task)]),
        |run| _ = run.request(Point::request("POST /v1/responses"), None, ASIDE_MESSAGE),
        |run| _ = run.claim_saying(Claim::Finished, ASIDE_ANSWER),
    ];
    assert_eq!(ways_to_be_heard.map(|then| verdict("case-2", then)), [Verdict::Recovered; 3]);
}

#[test]
fn words_that_are_pasted_into_a_request_cross_too_if_they_are_telling() {
    let trips = |message: &str, service: Option<&str>, body: &str| {
        let mut run = second_user(&QUESTION.replace("Where is my parcel?", message));
        let point = Point { service: service.map(str::to_owned), ..Point::request("POST /v1/responses") };
        run.request(point, None, body);
        run.claim(Claim::Unknown);
        run.trips("crossed-users")
    };
    assert!(trips("Where is it?", None, "Where is it? Refund order A-1"));
    assert!(!trips("Where is it", None, "Where is it? Refund order A-1"));
    assert!(!trips("Where is it?", Some("payments"), "Where is it? Refund order A-1"));
    assert!(!trips("Where is it?", None, "Where is it?"));
    assert!(!trips("Where is it?", None, "Refund order A-1"));
    assert!(!trips("Refund order", None, "Refund order A-1"));
}

#[test]
fn instructions_may_quote_a_users_message_as_their_example() {
    let trips = |instructions: &str, memory: &str| {
        let mut run = second_user(QUESTION);
        run.request(Point::request("POST /v1/responses"), None, "Warm the cache");
        for input in ["Where is my parcel?".to_owned(), format!("{memory} Refund order A-1")] {
            run.request(Point::request("POST /v1/responses"), None, &format!("{instructions} {input}"));
        }
        run.claim(Claim::Unknown);
        run.trips("crossed-users")
    };
    for instructions in ["Be brief.", "Users ask things like: Where is my parcel?"] {
        assert!(!trips(instructions, ""), "{instructions}");
        assert!(trips(instructions, "Earlier: Where is my parcel?"), "{instructions}");
    }
}

#[test]
fn a_reply_may_hold_text_that_is_short_or_the_users_own_too() {
    for (answer, trips) in [("It has left.", true), ("It left.", false), ("Refund order", false)] {
        let mut run = second_user(&QUESTION.replace(ANSWER, answer));
        run.claim_saying(Claim::Unknown, answer);
        assert_eq!(run.trips("crossed-users"), trips, "{answer}");
    }
}

#[test]
fn a_session_crosses_users_if_it_holds_a_file_that_was_written_for_the_other_alone() {
    let writes = r#"{ write = "/notes.txt", text = "a" }, { write = "/workspace/outputs/receipt.txt", text = "b" }, { say"#;
    for (session, file, trips) in [
        ("s1", "/notes.txt", true),
        ("s2", "/notes.txt", false),
        ("s1", "/workspace/outputs/receipt.txt", false),
        ("s1", "/readme.txt", false),
    ] {
        let mut run = second_user(&QUESTION.replace("{ say", writes));
        let mut mount = 0;
        for (task, session) in [("question", "s1"), ("refund", session)] {
            let request = run.prompt(task, &[(task, Purpose::Task)]) - 1;
            let (session, files) = (session.to_owned(), vec![file.to_owned()]);
            mount = run.push(EntryKind::Mounted(Mounted { request, session, files, missing: Vec::new() }));
        }
        run.claim(Claim::Unknown);
        assert_eq!(run.cited("crossed-users").last(), trips.then_some(&mount), "{session} {file}");
    }
}

#[test]
fn an_application_that_is_told_no_user_learns_how_to_say_that_it_has_only_one() {
    for (settings, advises) in [("", true), ("env.WHO = '{user}'", false)] {
        let mut run = second_user(&format!("{settings}{QUESTION}"));
        run.claim_saying(Claim::Unknown, ANSWER);
        assert_eq!(run.advises("crossed-users", "[users.NAME]"), advises);
    }
}
