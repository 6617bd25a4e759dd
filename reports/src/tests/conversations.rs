use scenarios::claim::Claim;
use scenarios::history::{Change, Happening, TurnStatus};

use crate::sketch::{REFUND, Sketch};

/// The message stands in session `s1`, `between` happens, and it is sent again to `second`.
fn sent_twice(second: &str, between: impl FnOnce(&mut Sketch)) -> Sketch {
    let mut run = Sketch::new(REFUND);
    run.message("s1", "t1");
    between(&mut run);
    run.message(second, "t2");
    run.refund("A-1", None);
    run.claim(Claim::Finished);
    run
}

fn ends(status: TurnStatus) -> impl FnOnce(&mut Sketch) {
    move |run| {
        run.end_turn("t1", status);
    }
}

fn delete(run: &mut Sketch) {
    run.push(Happening::Conversation { id: "s1".to_owned(), change: Change::Deleted, request: None });
}

#[test]
fn a_second_copy_is_a_duplicate_unless_the_first_came_to_nothing() {
    for (second, check) in [("s1", "duplicate-message"), ("s2", "duplicate-session")] {
        assert!(sent_twice(second, |_| {}).trips(check));
        assert!(sent_twice(second, ends(TurnStatus::Completed)).trips(check));
        assert!(!sent_twice(second, ends(TurnStatus::Failed)).trips(check));
        assert!(!sent_twice(second, ends(TurnStatus::Cancelled)).trips(check));
        let tool_fails = |run: &mut Sketch| {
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
        let mut run = Sketch::new(REFUND);
        run.create("s1", "{}", status);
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
