//! What a clean-up leaves behind.

use scenarios::claim::Claim;
use scenarios::fault::{Kind, Times};
use scenarios::history::{Change, EntryKind, Seq};
use scenarios::point::{Point, Role};

use super::builder::{HistoryBuilder, QUESTION};
use crate::{baseline_facts, leaks, leaves_behind};

const ANSWER: &str = "It left the depot today.";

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
        let mut run = HistoryBuilder::new(QUESTION);
        (run.facts().deletes_sessions, run.facts().stops_compute) = (usual, usual);
        let executor =
            |running| EntryKind::Executor { conversation: "sess_1".to_owned(), connection: 0, running };
        run.create("sess_1", "{}", Some(201));
        run.create("sess_lost", "{}", None);
        run.request(Point::request("GET /v1/agents/sessions/sess_1"), None, "");
        run.push(executor(true));
        run.claim_saying(claim, ANSWER);
        if deletes {
            let request =
                run.request(Point::request("DELETE /v1/agents/sessions/sess_1").role(Role::Delete), None, "");
            run.push(EntryKind::Conversation {
                id: "sess_1".to_owned(),
                change: Change::Deleted,
                request: Some(request),
            });
        }
        if stops {
            run.push(executor(false));
        }
        run.push(EntryKind::Stopped);
        // Our own kill at the end of the run is no clean-up.
        run.push(executor(false));
        assert_eq!(run.found("leaked-compute").len(), leaks, "{usual} {claim} {deletes} {stops}");
    }
}

/// The reply that created `sess_1` gave the id `told`, and the baseline deleted its sessions by itself.
fn with_session(settings: &str, told: Option<&str>) -> HistoryBuilder {
    let mut run = HistoryBuilder::new(&format!("{settings}{QUESTION}"));
    (run.facts().deletes_sessions, run.facts().cleans_up_early) = (true, true);
    let request = run.request(Point::request("POST /v1/agents/sessions"), None, "");
    let id = "sess_1".to_owned();
    run.push(EntryKind::Conversation { id, change: Change::Created, request: Some(request) });
    run.reply_with(request, Some(201), |reply| reply.conversations.extend(told.map(str::to_owned)));
    run
}

fn ask_to_delete(run: &mut HistoryBuilder, id: &str) -> Seq {
    run.request(Point::request(format!("DELETE /v1/agents/sessions/{id}")).role(Role::Delete), None, "")
}

#[test]
fn an_id_that_may_have_reached_the_application_makes_neither_a_leak_nor_an_orphan() {
    for (told, leaked) in [(Some("sess_1"), true), (Some("sess_2"), false), (None, false)] {
        let mut run = with_session("", told);
        run.claim_saying(Claim::Finished, ANSWER);
        assert_eq!(leaks(&run.history), leaked);
        run.push(EntryKind::Stopped);
        assert_eq!((run.trips("leaked-compute"), run.trips("orphan-session")), (leaked, false));
    }
}

#[test]
fn a_failed_task_leaks_the_session_that_it_tried_to_delete_unless_no_delete_could_work() {
    let leak = |claim, id, (role, times)| {
        let mut run = with_session("", Some("sess_1"));
        run.claim(claim);
        let (request, index) = (ask_to_delete(&mut run, id), run.plan(Kind::Error));
        run.history.header.faults[index].times = times;
        run.push(EntryKind::Fault { index, kind: Kind::Error, point: Point::default().role(role) });
        let refusal = run.reply(request, Some(500));
        run.push(EntryKind::Stopped);
        run.cited("leaked-compute") == [2, refusal, refusal + 1]
    };
    let once = (Role::Delete, Times::Count(1));
    assert!(leak(Claim::Failed, "sess_1", once));
    assert!(leak(Claim::Failed, "sess_1", (Role::Effect, Times::Always)));
    assert!(!leak(Claim::Failed, "sess_1", (Role::Delete, Times::Always)));
    assert!(!leak(Claim::Failed, "sess_2", once));
    assert!(!leak(Claim::Unknown, "sess_1", once));
}

#[test]
fn a_server_that_may_have_been_stopped_too_soon_is_told_of_the_deadline() {
    for (settings, early, advises) in
        [("start = ['desk']", true, true), ("start = ['desk']", false, false), ("", true, false)]
    {
        let mut run = with_session(settings, Some("sess_1"));
        run.facts().cleans_up_early = early;
        run.claim_saying(Claim::Finished, ANSWER);
        run.push(EntryKind::Stopped);
        assert_eq!(run.advises("leaked-compute", "`deadline`"), advises);
    }
}

#[test]
fn the_baseline_shows_what_is_removed_and_whether_before_the_application_is_stopped() {
    let deleted = EntryKind::Conversation { id: "sess_1".to_owned(), change: Change::Deleted, request: None };
    let executor =
        |running| EntryKind::Executor { conversation: "sess_1".to_owned(), connection: 0, running };
    let facts = |then: &[EntryKind]| {
        let mut run = with_session("", Some("sess_1")).into_baseline();
        then.iter().for_each(|what| _ = run.push(what.clone()));
        let facts = baseline_facts(&run.history);
        assert!(!leaves_behind(&run.history.entries, &facts));
        assert_eq!(leaves_behind(&run.history.entries[..4], &facts), facts.deletes_sessions);
        [facts.deletes_sessions, facts.stops_compute, facts.cleans_up_early]
    };
    assert_eq!(facts(&[executor(true), EntryKind::Settled]), [false, false, false]);
    assert_eq!(facts(&[deleted.clone(), EntryKind::Settled]), [true, false, true]);
    assert_eq!(facts(&[EntryKind::Settled, deleted]), [true, false, false]);
    assert_eq!(facts(&[executor(true), executor(false), EntryKind::Settled]), [false, true, true]);
    assert_eq!(facts(&[executor(true), EntryKind::Settled, executor(false)]), [false, true, false]);
    assert!(!baseline_facts(&HistoryBuilder::new(QUESTION).into_baseline().history).deletes_sessions);
}
