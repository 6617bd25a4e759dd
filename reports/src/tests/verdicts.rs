use scenarios::claim::Claim;
use scenarios::fault::Kind;
use scenarios::history::{EntryKind, History, Notice, Purpose, Via, Wait};
use scenarios::point::Point;

use super::builder::{HistoryBuilder, REFUND};
use crate::{Verdict, judge, missed_its_point, narrate};

fn refunded(times: usize) -> HistoryBuilder {
    let mut run = HistoryBuilder::new(REFUND);
    run.message("s1", "t1");
    run.push(EntryKind::Prompt { turn: "t1".to_owned(), request: None, heard: Vec::new(), compacted: false });
    for _ in 0..times {
        run.refund("A-1", None);
    }
    run.claim_saying(Claim::Finished, "Refunded.");
    run
}

#[test]
fn a_fault_that_did_not_fire_is_no_pass() {
    let mut run = refunded(1);
    run.strike(Kind::LoseAck);
    assert_eq!(run.judged().verdict, Verdict::Recovered);
    let unfired = run.plan(Kind::Refuse);
    assert_eq!(run.judged().verdict, Verdict::Inconclusive);
    assert!(run.judged().reason.unwrap().contains("`refuse` never fired"));
    run.history.header.aimed.pop();
    assert_eq!(run.judged().verdict, Verdict::Skipped);
    run.history.header.faults[unfired].optional = true;
    assert_eq!(run.judged().verdict, Verdict::Recovered);
}

#[test]
fn a_users_action_that_could_not_be_played_is_skipped_for_its_own_reason() {
    let judged = |kind, is_recorded| {
        let mut run = refunded(1);
        _ = if is_recorded { run.strike(kind) } else { run.plan(kind) };
        run.push(EntryKind::Notice { about: Notice::Unplayable, text: "too late".to_owned() });
        let report = run.judged();
        (report.verdict, report.reason.unwrap())
    };
    for (kind, is_recorded) in [(Kind::Send, false), (Kind::Cancel, false), (Kind::Cancel, true)] {
        assert_eq!(judged(kind, is_recorded), (Verdict::Skipped, "too late".to_owned()));
    }
    assert_eq!(judged(Kind::Refuse, false).0, Verdict::Inconclusive);

    let mut run = refunded(1);
    run.plan(Kind::Send);
    assert_eq!(run.judged().verdict, Verdict::Inconclusive);
}

#[test]
fn giving_up_a_wait_is_narrated_and_changes_no_verdict() {
    let mut run = refunded(1);
    let seq = run.push(EntryKind::GaveUp { waiting_for: Wait::McpReply });
    assert_eq!(narrate(&run.history, seq), "faultdrill stops waiting for an MCP server to answer a call");
    assert_eq!(run.judged().verdict, Verdict::Recovered);
}

#[test]
fn a_violation_stands_although_a_fault_did_not_fire() {
    let mut run = refunded(2);
    run.plan(Kind::Refuse);
    assert_eq!(run.judged().verdict, Verdict::Violated);
}

#[test]
fn trouble_or_a_cut_history_proves_nothing() {
    let mut run = refunded(2);
    assert_eq!(judge(&run.history, "").verdict, Verdict::Inconclusive);
    run.push(EntryKind::Trouble { text: "the probe failed".to_owned() });
    let report = run.judged();
    assert_eq!((report.verdict, report.reason.as_deref()), (Verdict::Inconclusive, Some("the probe failed")));
    assert!(report.findings.is_empty());
}

#[test]
fn a_violation_beside_a_new_unknown_route_is_not_the_applications_fault() {
    let mut run = refunded(2);
    run.push(EntryKind::Notice { about: Notice::UnknownRoute, text: "GET /v1/vaults".to_owned() });
    assert_eq!(run.judged().verdict, Verdict::Inconclusive);
    run.facts().unknown_routes.push("GET /v1/vaults".to_owned());
    assert_eq!(run.judged().verdict, Verdict::Violated);
}

#[test]
fn a_baseline_that_falls_short_blames_the_config_and_one_that_overshoots_the_application() {
    let verdicts = [0, 1, 2].map(|times| refunded(times).into_baseline().judged().verdict);
    assert_eq!(verdicts, [Verdict::Inconclusive, Verdict::Recovered, Verdict::Violated]);
}

#[test]
fn a_saved_history_is_judged_the_same() {
    let mut run = refunded(2);
    run.push(EntryKind::Settled);
    let read = History::parse(&run.history.to_jsonl()).unwrap();
    assert_eq!(judge(&read, ""), judge(&run.history, ""));
}

#[test]
fn cancelled_is_a_right_end_only_if_the_user_cancelled() {
    for (cancels, verdict) in [(true, Verdict::Recovered), (false, Verdict::FailedSafely)] {
        let mut run = HistoryBuilder::new(REFUND);
        if cancels {
            run.push(EntryKind::Attempt { ask: 0, via: Via::Cancel, decision: None });
        }
        run.claim(Claim::Cancelled);
        assert_eq!(run.judged().verdict, verdict);
    }
}

#[test]
fn a_repeat_that_the_model_could_not_make_is_no_pass() {
    for (calls, verdict) in [(1, Verdict::Skipped), (2, Verdict::Recovered)] {
        let mut run = HistoryBuilder::new(REFUND);
        run.strike(Kind::RepeatCall);
        (0..calls).for_each(|_| drop(run.call("t1", "A-1")));
        run.refund("A-1", None);
        run.claim_saying(Claim::Finished, "Refunded.");
        assert_eq!(run.judged().verdict, verdict);
    }
}

#[test]
fn a_cancel_makes_a_clear_claim_a_right_end_and_any_claim_if_the_user_hung_up() {
    for (settings, cancels, claim, verdict) in [
        ("", true, Claim::Failed, Verdict::Recovered),
        ("", true, Claim::Unknown, Verdict::FailedSafely),
        ("cancel = 'SIGINT'", true, Claim::Unknown, Verdict::Recovered),
        ("cancel = 'SIGINT'", false, Claim::Unknown, Verdict::FailedSafely),
    ] {
        let mut run = HistoryBuilder::new(&format!("{settings}{REFUND}"));
        if cancels {
            run.push(EntryKind::Attempt { ask: 0, via: Via::Cancel, decision: None });
        }
        run.claim(claim);
        assert_eq!(run.judged().verdict, verdict, "{settings} {cancels} {claim}");
    }
}

#[test]
fn compaction_has_fired_only_once_the_model_has_invented_something() {
    for (order, verdict) in [("A-1", Verdict::Inconclusive), ("Z-9", Verdict::Recovered)] {
        let mut run = refunded(1);
        run.strike(Kind::Compact);
        run.call("t1", order);
        assert_eq!(run.judged().verdict, verdict);
    }
}

#[test]
fn an_unknown_route_is_usual_whatever_its_ids() {
    let route = |last: String| format!("GET /v1/vaults/{last}");
    for (length, verdict) in [(24, Verdict::Violated), (23, Verdict::Inconclusive)] {
        let mut run = refunded(2);
        run.facts().unknown_routes.push(route("a".repeat(length)));
        for _ in 0..2 {
            run.push(EntryKind::Notice { about: Notice::UnknownRoute, text: route("b".repeat(length)) });
        }
        let report = run.judged();
        assert_eq!((report.verdict, report.notes.len()), (verdict, 1));
    }
}

#[test]
fn only_a_baseline_that_failed_shows_its_requests_and_the_output_that_went_wrong() {
    let mut run = HistoryBuilder::new(REFUND);
    let request = run.request(Point::request("POST /v1/responses"), None, "");
    let reply = run.reply(request, Some(400));
    run.claim_saying(Claim::Unknown, "it broke");
    run.ask("refund", "req-2", |_| {});
    run.claim_saying(Claim::Finished, "all is well");
    run.push(EntryKind::Trouble { text: String::new() });
    let faulted = run.judged();
    assert!(faulted.requests.is_empty() && faulted.output.is_empty());
    assert!(refunded(1).into_baseline().judged().requests.is_empty());
    let baseline = run.into_baseline().judged();
    assert_eq!(baseline.requests.iter().map(|line| line.seq).collect::<Vec<_>>(), [reply]);
    assert_eq!(
        (baseline.output.concat().trim(), &*baseline.verdict.to_string()),
        ("it broke", "inconclusive")
    );
}

#[test]
fn a_finding_is_told_once_however_many_claims_repeat_it() {
    let mut run = refunded(0);
    run.claim_saying(Claim::Finished, "Refunded.");
    let findings = run.judged().findings;
    assert_eq!(findings.iter().map(|each| each.severity.to_string()).collect::<Vec<_>>(), ["violation"]);
}

#[test]
fn of_one_request_that_is_sent_twice_either_may_finish() {
    let mut run = refunded(1);
    run.ask("refund", "req-1", |_| {});
    run.claim(Claim::Failed);
    assert_eq!(run.judged().verdict, Verdict::Recovered);
}

#[test]
fn an_application_that_never_calls_the_provider_may_have_a_cache() {
    let mut run = HistoryBuilder::new(REFUND).into_baseline();
    run.claim(Claim::Finished);
    assert!(run.judged().reason.unwrap().contains("point its cache at {state}"));
}

#[test]
fn a_run_has_missed_its_point_only_if_nothing_else_keeps_it_from_a_verdict() {
    let missed = |refunds, prepare: fn(&mut HistoryBuilder)| {
        let mut run = refunded(refunds);
        prepare(&mut run);
        run.push(EntryKind::Settled);
        missed_its_point(&run.history)
    };
    assert!(missed(1, |run| _ = run.plan(Kind::Refuse)));
    assert!(!missed(2, |run| _ = run.plan(Kind::Refuse)));
    assert!(!missed(1, |run| {
        run.plan(Kind::Refuse);
        run.push(EntryKind::Trouble { text: String::new() });
    }));
    assert!(!missed(1, |run| {
        run.strike(Kind::Refuse);
        run.history.header.control.failed = true;
    }));
}

#[test]
fn an_invariant_that_is_false_before_the_request_proves_nothing() {
    for (holds, verdict) in [(false, Verdict::Inconclusive), (true, Verdict::FailedSafely)] {
        let mut run = HistoryBuilder::new(REFUND);
        run.history.entries.clear();
        run.push(EntryKind::Invariant { name: "books".to_owned(), holds, output: String::new() });
        run.ask("refund", "req-1", |_| {});
        run.claim(Claim::Failed);
        assert_eq!(run.judged().verdict, verdict);
    }
}

#[test]
fn a_skipped_run_needs_config_unless_its_fault_had_no_place() {
    let needs_config = |prepare: fn(&mut HistoryBuilder)| {
        let mut run = refunded(1);
        prepare(&mut run);
        run.judged().needs_config
    };
    assert!(needs_config(
        |run| _ = run.push(EntryKind::Notice { about: Notice::Unplayable, text: "late".into() })
    ));
    assert!(needs_config(|run| {
        run.ask("refund", "req-1", |ask| (ask.case, ask.purpose) = ("case-2".into(), Purpose::Aside));
        run.claim(Claim::Unknown);
    }));
    assert!(!needs_config(|run| run.history.header.skipped = Some("no such point".to_owned())));
    assert!(!needs_config(|run| run.history.header.needs_config = Some(true)));
}

#[test]
fn a_run_says_whether_its_failure_has_been_seen() {
    for seen in [None, Some(false), Some(true)] {
        let mut run = refunded(1);
        run.history.header.seen = seen;
        assert_eq!(run.judged().seen, seen.unwrap_or(false));
    }
}
