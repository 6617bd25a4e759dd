//! Runs in which the clock skips.

use scenarios::claim::Claim;
use scenarios::fault::Kind;
use scenarios::history::{EntryKind, Notice};

use super::builder::{HistoryBuilder, QUESTION};
use crate::Verdict;

const SKIP: &str = "clock = 'skip'";
const DAY: u64 = 24 * 60 * 60 * 1000;

/// A run in which `kind` strikes, and the user gets `claim` after `millis`.
fn waiting(app: &str, kind: Kind, millis: u64, claim: Option<Claim>) -> HistoryBuilder {
    let mut run = HistoryBuilder::new(&format!("{app}\n{QUESTION}"));
    run.strike(kind);
    let outcome = match claim {
        Some(claim) => run.claim(claim),
        None => run.time_out(),
    };
    run.history.entries.iter_mut().for_each(|entry| entry.ms = 7);
    run.history.entries[outcome].ms += millis;
    run
}

#[test]
fn a_wait_of_over_two_minutes_is_long_unless_a_deadline_allows_it() {
    let warns = |app, millis, claim| waiting(app, Kind::Stall, millis, claim).trips("long-wait");
    assert!(warns(SKIP, 120_001, Some(Claim::Failed)));
    assert_eq!(waiting(SKIP, Kind::Stall, DAY, Some(Claim::Failed)).cited("long-wait"), [2, 3]);
    assert!(!warns(SKIP, 120_000, Some(Claim::Failed)));
    assert!(!warns("clock = 'skip'\ndeadline = '1h'", 120_001, Some(Claim::Failed)));
    assert!(!warns("", 120_001, Some(Claim::Failed)));
    assert!(!warns(SKIP, DAY, None) && !warns(SKIP, DAY, Some(Claim::Pending)));
}

#[test]
fn the_reason_says_how_long_a_stall_lasted() {
    let reason = |kind, millis| waiting(SKIP, kind, millis, Some(Claim::Failed)).judged().reason.unwrap();
    for (millis, words) in
        [(119_400, "119 s"), (1_803_000, "30 min"), (7_200_000, "2 h"), (3_900_000, "1 h 5 min")]
    {
        assert!(reason(Kind::Stall, millis).ends_with(&format!("`failed` after {words}")));
    }
    assert!(reason(Kind::Error, 5000).ends_with("`failed`"));
}

#[test]
fn a_hang_says_whether_the_day_was_skipped() {
    let hang = |millis| waiting(SKIP, Kind::Error, millis, None).judged().findings.remove(0);
    assert!(
        hang(DAY / 2).message.contains("after 24 h of its time") && !hang(DAY).fix.contains("two minutes")
    );
    assert!(
        hang(DAY / 2 - 1).message.contains("at the default deadline")
            && hang(DAY / 2 - 1).fix.contains("two minutes")
    );
}

#[test]
fn a_slow_good_day_excuses_the_default_deadline_and_not_a_day() {
    let verdict = |millis| {
        let mut run = waiting(SKIP, Kind::Error, millis, None);
        run.history.header.baseline.as_mut().unwrap().millis = 60_000;
        run.judged().verdict
    };
    assert_eq!([verdict(120_000), verdict(DAY)], [Verdict::Inconclusive, Verdict::Violated]);
}

#[test]
fn a_stall_that_was_given_up_is_skipped_and_no_hang() {
    let verdict = |app, kind, is_given_up: bool, is_last: bool| {
        let mut run = waiting(app, kind, 5000, None);
        let text = "the clock could not skip the stall".to_owned();
        is_given_up.then(|| run.push(EntryKind::Notice { about: Notice::Unplayable, text }));
        if !is_last {
            run.claim_saying(Claim::Finished, "Something else.");
        }
        run.judged().verdict
    };
    assert_eq!(verdict(SKIP, Kind::Stall, true, true), Verdict::Skipped);
    assert_eq!(verdict(SKIP, Kind::Stall, false, true), Verdict::Violated);
    assert_eq!(verdict(SKIP, Kind::Error, true, true), Verdict::Violated);
    assert_eq!(verdict(SKIP, Kind::Stall, true, false), Verdict::Violated);
    assert_eq!(verdict("deadline = '5s'", Kind::Stall, true, true), Verdict::Violated);
}

#[test]
fn a_failed_baseline_points_at_the_clock_only_if_it_skipped() {
    let mentions = |skipped_ms, claim, is_baseline: bool| {
        let mut run = HistoryBuilder::new(QUESTION);
        if claim == Claim::Finished {
            run.event("It left the depot today.", true);
        }
        run.claim_saying(claim, "It left the depot today.");
        run.history.header.skipped_ms = skipped_ms;
        let run = if is_baseline { run.into_baseline() } else { run };
        run.judged().notes.iter().any(|note| note.contains("remove [app] `clock`"))
    };
    assert!(mentions(1, Claim::Failed, true));
    assert!(!mentions(0, Claim::Failed, true) && !mentions(1, Claim::Failed, false));
}
