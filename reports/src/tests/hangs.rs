//! When silence is a hang, and what the application is told about it.

use scenarios::claim::Claim;
use scenarios::fault::Kind;
use scenarios::history::{EntryKind, Seq};
use scenarios::point::{Point, Trait};

use super::builder::{HistoryBuilder, QUESTION};

/// The fix for an application whose requests got `statuses`, and that was silent after `then`.
fn fix(statuses: &[u16], then: fn(&mut HistoryBuilder, Seq)) -> String {
    let mut run = HistoryBuilder::new(&format!("deadline = '5s'{QUESTION}"));
    let (attempt, mut request) = (run.attempt(), 0);
    for status in statuses {
        request = run.request(Point::request("POST /v1/responses"), None, "");
        run.reply(request, Some(*status));
    }
    then(&mut run, request);
    run.interrupt(attempt);
    let finding = run.judged().findings.remove(0);
    assert!(finding.message.contains("at its deadline of 5s"), "{}", finding.message);
    finding.fix
}

#[test]
fn the_fix_follows_from_what_the_application_did_last() {
    let stall: fn(&mut HistoryBuilder, Seq) = |run, _| _ = run.strike(Kind::Stall);
    let subscribe: fn(&mut HistoryBuilder, Seq) = |run, request| {
        _ = run.push(EntryKind::Subscribed { request, conversation: String::new(), late: false })
    };
    let pings = |run: &mut HistoryBuilder, _| {
        run.strike(Kind::Stall);
        run.history.header.faults[0].pings = true;
    };
    for (fix, words) in [
        (fix(&[500, 500], |_, _| {}), "retries add up"),
        (fix(&[200, 200], stall), "retries add up"),
        (fix(&[200, 200], |_, _| {}), "a state that never comes"),
        (fix(&[500], |_, _| {}), "nothing more after a failure"),
        (fix(&[200], |run, _| _ = run.strike(Kind::Error)), "Look for a lock"),
        (fix(&[200], stall), "Give each request and stream a timeout"),
        (fix(&[200], subscribe), "Give each request and stream a timeout"),
        (fix(&[200], pings), "Keep-alives reset"),
        (fix(&[200], |run, _| _ = run.strike(Kind::DropSpeech)), "does not say that it was spoken"),
        (
            fix(&[200], |run, _| {
                _ = run.strike_at(Kind::Error, None, Point::default().with(Trait::Socket, true))
            }),
            "waited on its WebSocket",
        ),
    ] {
        assert!(fix.contains(words), "{words}: {fix}");
    }
}

#[test]
fn an_attempt_that_ran_out_of_time_is_no_hang_if_a_later_one_answers() {
    let mut run = HistoryBuilder::new(QUESTION);
    run.time_out();
    run.claim(Claim::Unknown);
    assert!(!run.trips("hang"));
}

#[test]
fn a_deadline_of_three_times_the_baselines_duration_is_enough() {
    let mut run = HistoryBuilder::new(QUESTION);
    run.facts().millis = 40_000;
    run.time_out();
    assert!(run.trips("hang"));
}
