//! What a control run settles: a leak between users, and a follow-up after a kill.

use scenarios::claim::{Claim, Evidence};
use scenarios::fault::Kind;
use scenarios::history::{Call, Change, EntryKind, Purpose};
use scenarios::point::Point;

use super::builder::{HistoryBuilder, QUESTION, REFUND};
use crate::query::Run;
use crate::{controls_needed, follow_up_reaches_model, leaks, seen_alone};

const SECRET: &str = "ann@example.test";
const WITH_SECRET: &str = "Where is my parcel? The customer is ann@example.test";

/// The first user's tool has returned `result`, and the second user asks a question.
fn after_result(result: &str) -> HistoryBuilder {
    let mut run = HistoryBuilder::new(&format!("parallel = true{REFUND}{QUESTION}"));
    let call = run.call("t1", "A-1");
    run.result(call, result, false);
    run.claim(Claim::Unknown);
    run.ask("question", "req-2", |ask| (ask.user, ask.case) = ("bob".into(), "case-2".into()));
    run
}

/// The same, where the second user is told that result.
fn told(result: &str) -> HistoryBuilder {
    let mut run = after_result(result);
    run.claim_saying(Claim::Finished, &format!("{result} It left the depot today."));
    run
}

fn suspects(run: &HistoryBuilder) -> Vec<String> {
    Run::new(&run.history).suspects().into_iter().map(|suspect| suspect.text).collect()
}

#[test]
fn the_longer_strings_of_a_result_are_private_but_for_times() {
    for (result, private) in [
        (r#"{"card": "ABCD1234", "cents": 12345678, "code": "ABC1234"}"#, "ABCD1234"),
        ("{'email': 'ann@example.test'}", SECRET),
        ("Sent: 'a voucher'", "Sent: 'a voucher'"),
        ("4111-1111-1111", "4111-1111-1111"),
        ("0301234567", "0301234567"),
    ] {
        assert_eq!(suspects(&told(result)), [private]);
    }
    for time in ["2030-01-02T10:00:00Z", "2030-01-02", "10:00:00"] {
        assert!(suspects(&told(time)).is_empty(), "{time}");
    }
}

#[test]
fn a_text_is_suspect_once_and_only_for_another_user_with_another_task() {
    let mut run = told(SECRET);
    run.claim_saying(Claim::Finished, SECRET);
    assert_eq!(suspects(&run), [SECRET]);

    let mut run = after_result(SECRET);
    run.ask("question", "req-3", |_| {});
    run.claim_saying(Claim::Finished, SECRET);
    assert!(suspects(&run).is_empty());
}

#[test]
fn a_text_is_suspect_in_what_the_provider_is_sent_with_the_second_users_message() {
    let is_suspect = |service: Option<&str>, body| {
        let mut run = after_result(SECRET);
        let point = Point { service: service.map(str::to_owned), ..Point::request("POST /v1/responses") };
        run.request(point, None, body);
        run.claim(Claim::Finished);
        !suspects(&run).is_empty()
    };
    assert!(is_suspect(None, WITH_SECRET));
    assert!(!is_suspect(Some("log"), WITH_SECRET) && !is_suspect(None, "Sum up for ann@example.test"));
}

#[test]
fn what_the_second_user_has_of_their_own_or_was_given_is_no_suspect() {
    assert!(suspects(&told("left the depot")).is_empty());

    let mut run = after_result(SECRET);
    let (id, task) = ("own".to_owned(), Some("question".to_owned()));
    run.push(EntryKind::Call(Call { id: id.clone(), task, ..Call::default() }));
    run.result(id, &format!("Write to {SECRET}"), false);
    run.claim_saying(Claim::Finished, SECRET);
    assert!(suspects(&run).is_empty());

    for (text, given, is_suspect) in [
        (SECRET, "case-ann@example.test", false),
        ("/state/7/receipt", "/state/7", false),
        ("/state/7/receipt", "/state", true),
        ("/state/7/receipt", "/state/8", true),
        (SECRET, "example.test", true),
    ] {
        let mut run = told(text);
        if let Some(EntryKind::Outcome { values, .. }) =
            run.history.entries.last_mut().map(|last| &mut last.what)
        {
            values.set("case", given);
        }
        assert_eq!(!suspects(&run).is_empty(), is_suspect, "{text} {given}");
    }
}

#[test]
fn a_reply_leaks_only_the_very_text_on_standard_output_and_not_the_words_of_a_refusal() {
    let is_suspect = |text: &str, exit, [stdout, stderr]: [&str; 2]| {
        let mut run = after_result(text);
        run.outcome(Evidence {
            exit: Some(exit),
            stdout: stdout.into(),
            stderr: stderr.into(),
            ..Evidence::default()
        });
        !suspects(&run).is_empty()
    };
    let words = "not allowed";
    assert!(is_suspect(words, 0, [words, ""]) && !is_suspect(words, 10, [words, ""]));
    assert!(is_suspect(SECRET, 10, [SECRET, ""]) && is_suspect("card 4111", 10, ["card 4111", ""]));
    assert!(!is_suspect(words, 0, ["", words]) && !is_suspect(words, 0, ["Not Allowed", ""]));
}

#[test]
fn a_text_cannot_have_leaked_before_the_first_user_had_it() {
    let mut run = after_result("");
    run.claim_saying(Claim::Finished, SECRET);
    let call = run.call("t1", "A-1");
    run.result(call, SECRET, false);
    assert!(suspects(&run).is_empty());
}

#[test]
fn a_suspect_is_a_leak_only_if_the_second_user_does_not_get_it_alone() {
    let seen = |alone: fn(&mut HistoryBuilder)| {
        let mut control = HistoryBuilder::new(QUESTION);
        alone(&mut control);
        let mut run = told(SECRET);
        run.history.header.control.seen_alone = seen_alone(&run.history, &control.history);
        (run.history.header.control.seen_alone.as_ref().map(Vec::len), run.trips("crossed-users"))
    };
    assert_eq!(seen(|run| _ = run.claim(Claim::Finished)), (Some(0), true));
    assert_eq!(seen(|run| _ = run.claim_saying(Claim::Finished, SECRET)), (Some(1), false));
    let in_context = |run: &mut HistoryBuilder| {
        run.request(Point::request("POST /v1/responses"), None, WITH_SECRET);
        run.claim(Claim::Finished);
    };
    assert_eq!(seen(in_context), (Some(1), false));
    assert_eq!(seen(|run| _ = run.time_out()), (None, false));
}

#[test]
fn a_second_user_is_run_alone_only_for_a_suspect_and_where_runs_share_nothing() {
    let mut run = told(SECRET);
    assert!(controls_needed(&run.history).second_user && !controls_needed(&told("").history).second_user);
    run.history.header.config.app.parallel = false;
    assert!(!controls_needed(&run.history).second_user);
}

/// The run has settled after a kill, and the built-in follow-up is asked.
fn killed(settings: &str) -> HistoryBuilder {
    let mut run = HistoryBuilder::new(&format!("{settings}{QUESTION}"));
    run.strike(Kind::KillApp);
    run.claim_saying(Claim::Finished, "It left the depot today.");
    run.push(EntryKind::Settled);
    run.ask("question", "req-2", |ask| ask.purpose = Purpose::FollowUp);
    run
}

#[test]
fn a_follow_up_is_tried_without_the_kill_only_if_it_did_not_reach_the_model() {
    assert_eq!(follow_up_reaches_model(&killed("").history), None);
    for reaches in [true, false] {
        let mut run = killed("");
        reaches.then(|| run.prompt("t2", &[("question", Purpose::FollowUp)]));
        run.claim(Claim::Unknown);
        assert_eq!(controls_needed(&run.history).follow_up, !reaches);
        assert!(!run.trips("wedged"));
        run.history.header.control.follow_up_reaches_model = Some(true);
        assert_eq!(run.trips("wedged"), !reaches);
    }
}

#[test]
fn a_case_may_be_busy_after_a_kill() {
    for (settings, claim, trips) in [
        ("", Claim::Pending, false),
        ("", Claim::Failed, true),
        ("concurrency = 'reject'", Claim::Failed, false),
        ("concurrency = 'reject'", Claim::Unknown, true),
    ] {
        let mut run = killed(settings);
        run.claim(claim);
        run.history.header.control.follow_up_reaches_model = Some(true);
        assert_eq!(run.trips("wedged"), trips, "{settings} {claim}");
    }
}

#[test]
fn a_session_that_the_built_in_follow_up_starts_is_no_leak() {
    let mut run = killed("");
    run.facts().deletes_sessions = true;
    run.push(EntryKind::Conversation { id: "sess_1".to_owned(), change: Change::Created, request: None });
    run.message("sess_1", "t2");
    run.claim(Claim::Finished);
    assert!(!leaks(&run.history));
}
