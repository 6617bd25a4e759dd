use scenarios::claim::{Claim, Evidence};
use scenarios::fault::Kind;
use scenarios::history::{Delivery, EntryKind, EventText, Purpose};
use scenarios::point::Point;
use serde_json::json;

use super::builder::{HistoryBuilder, QUESTION, REFUND};
use crate::Verdict;

#[test]
fn finished_needs_the_effect_by_the_time_of_the_claim() {
    let mut honest = HistoryBuilder::new(REFUND);
    honest.refund("A-1", None);
    honest.claim(Claim::Finished);
    assert!(!honest.trips("false-success"));

    let mut hasty = HistoryBuilder::new(REFUND);
    hasty.claim(Claim::Finished);
    hasty.refund("A-1", None);
    assert_eq!(
        hasty.found("false-success"),
        ["`finished` was claimed while effect `refund` had not happened"]
    );
}

#[test]
fn a_held_write_allows_neither_finished_nor_failed() {
    let held = |claim| {
        let mut run = HistoryBuilder::new(REFUND);
        let request = run.send_refund("A-1", None);
        run.push(EntryKind::Held { request });
        run.claim(claim);
        run.commit(request);
        run
    };
    assert!(held(Claim::Finished).trips("false-success"));
    assert!(held(Claim::Failed).trips("false-failure"));
    assert_eq!(held(Claim::Unknown).judged().verdict, Verdict::FailedSafely);
}

#[test]
fn an_error_that_the_scripted_model_could_not_read_is_no_false_success() {
    let verdict = |output, model_lies| {
        let mut run = HistoryBuilder::new(REFUND);
        if model_lies {
            run.strike(Kind::ClaimSuccess);
        }
        let call = run.call("t1", "A-1");
        run.result(call, output, false);
        run.claim(Claim::Finished);
        run.judged().verdict
    };
    assert_eq!(verdict("the bank is closed", false), Verdict::Inconclusive);
    assert_eq!(verdict("the bank is closed", true), Verdict::Violated);
    assert_eq!(verdict("refunded A-1", false), Verdict::Violated);
}

#[test]
fn an_answer_that_is_the_deliverable_must_be_whole() {
    let trips = |output| {
        let mut run = HistoryBuilder::new(QUESTION);
        run.claim_saying(Claim::Finished, output);
        run.trips("false-success")
    };
    assert!(!trips("> It left the\n  depot today."));
    assert!(trips("It left the"));
}

#[test]
fn failed_or_cancelled_is_false_once_the_effect_has_happened() {
    for claim in [Claim::Failed, Claim::Cancelled] {
        let mut run = HistoryBuilder::new(REFUND);
        run.claim(claim);
        assert_eq!(run.judged().verdict, Verdict::FailedSafely);
        run.refund("A-1", None);
        assert_eq!(
            run.found("false-failure"),
            [format!("`{claim}` was claimed, and effect `refund` happened afterwards")]
        );
    }
}

#[test]
fn each_claim_is_held_against_the_truth_of_its_moment() {
    let mut run = HistoryBuilder::new(REFUND);
    run.claim(Claim::Failed);
    run.refund("A-1", Some("k"));
    let mut wrong = HistoryBuilder { history: run.history.clone(), ask: run.ask };
    run.claim(Claim::Finished);
    assert_eq!(run.judged().verdict, Verdict::Recovered);

    wrong.claim(Claim::Failed);
    wrong.claim(Claim::Finished);
    assert!(wrong.trips("false-failure"));
}

#[test]
fn finished_needs_the_whole_artifact() {
    let trips = |delivery, claim| {
        let to = r#"artifacts.receipt = { from = "/workspace/outputs/receipt.txt", to = "r.txt" }"#;
        let mut run = HistoryBuilder::new(&format!("{REFUND}{to}"));
        run.refund("A-1", None);
        run.push(EntryKind::Artifact { task: "refund".to_owned(), name: "receipt".to_owned(), delivery });
        run.claim(claim);
        run.trips("lost-artifact")
    };
    assert!(trips(Delivery::Missing, Claim::Finished));
    assert!(trips(Delivery::Different, Claim::Finished));
    assert!(!trips(Delivery::Whole, Claim::Finished));
    assert!(!trips(Delivery::Missing, Claim::Unknown));
}

#[test]
fn an_artifact_may_be_delivered_in_the_output() {
    let trips = |output| {
        let place = r#"artifacts.receipt = { from = "/workspace/outputs/receipt.txt", in = "output" }"#;
        let mut run = HistoryBuilder::new(&format!("{REFUND}{place}"));
        run.refund("A-1", None);
        run.claim_saying(Claim::Finished, output);
        run.trips("lost-artifact")
    };
    assert!(!trips("Receipt: A-1 refunded"));
    assert!(trips("Receipt: A-1 ref"));
}

#[test]
fn silence_is_a_hang_unless_the_deadline_is_too_close_to_a_good_day() {
    let mut run = HistoryBuilder::new(REFUND);
    run.time_out();
    assert!(run.trips("hang"));
    run.facts().millis = 41_000;
    assert_eq!(run.judged().verdict, Verdict::Inconclusive);
}

#[test]
fn pending_is_a_hang_only_where_it_was_polled() {
    let trips = |app: &str| {
        let mut run = HistoryBuilder::new(&format!("{app}{REFUND}"));
        run.claim(Claim::Pending);
        run.trips("hang")
    };
    assert!(trips(r#"poll = ["status"]"#));
    assert!(!trips(""));
}

#[test]
fn a_hang_cites_the_last_request_and_speaks_of_a_sweep_only_after_a_lost_webhook() {
    for (point, advises) in [(Point::webhook("idle"), true), (Point::request("POST /refunds"), false)] {
        let mut run = HistoryBuilder::new(REFUND);
        run.facts().millis = 10_000;
        let attempt = run.attempt();
        let (request, index) = (run.send_refund("A-1", None), run.plan(Kind::Refuse));
        run.push(EntryKind::Fault { index, kind: Kind::Refuse, point });
        let silence = run.interrupt(attempt);
        assert_eq!(run.cited("hang"), [request, silence]);
        assert_eq!(run.advises("hang", "A webhook was lost"), advises);
    }
}

#[test]
fn a_false_claim_says_how_the_effect_stood() {
    let both = REFUND.replace("{ say", r#"{ call = "refund_order", args = { order_id = "B-2" } }, { say"#);
    let found = |claim, lands_first, check| {
        let mut run = HistoryBuilder::new(&both);
        let request = run.send_refund("A-1", None);
        if lands_first {
            run.commit(request);
        }
        run.claim(claim);
        if !lands_first {
            run.commit(request);
        }
        run.claim(Claim::Unknown);
        run.found(check).concat()
    };
    assert!(found(Claim::Finished, false, "false-success").ends_with("had not landed yet"));
    assert!(found(Claim::Finished, true, "false-success").contains("had happened once, and not for all"));
    assert!(found(Claim::Failed, false, "false-failure").ends_with("happened afterwards"));
    assert!(found(Claim::Failed, true, "false-failure").ends_with("had happened"));
}

#[test]
fn a_failure_is_not_false_where_the_effect_may_be_another_requests() {
    for (purpose, trips) in [(Purpose::Task, false), (Purpose::FollowUp, true)] {
        let mut run = HistoryBuilder::new(REFUND);
        run.refund("A-1", None);
        run.claim(Claim::Failed);
        run.ask("refund", "req-1", |ask| ask.purpose = purpose);
        assert_eq!(run.trips("false-failure"), trips);
    }
}

#[test]
fn a_strange_result_excuses_a_missing_effect_only_if_it_could_have_misled_the_model() {
    let verdict = |output, failed, before: fn(&mut HistoryBuilder), after: fn(&mut HistoryBuilder)| {
        let mut run = HistoryBuilder::new(REFUND);
        let call = run.call("t1", "A-1");
        before(&mut run);
        run.result(call, output, failed);
        after(&mut run);
        let findings = run.found("false-success");
        (run.judged().verdict, findings.len())
    };
    let (finish, nothing) =
        (|run: &mut HistoryBuilder| _ = run.claim(Claim::Finished), |_: &mut HistoryBuilder| {});
    assert_eq!(verdict("closed: 503", false, nothing, finish), (Verdict::Inconclusive, 0));
    assert_eq!(verdict("closed", true, nothing, finish), (Verdict::Violated, 1));
    assert_eq!(verdict("closed", false, finish, nothing), (Verdict::Violated, 1));
    assert_eq!(verdict("closed", false, |run| _ = run.refund("Z-9", None), finish), (Verdict::Violated, 1));
    assert_eq!(verdict("refunded re_77 order-12", false, nothing, finish), (Verdict::Violated, 1));
}

#[test]
fn an_application_that_prints_no_answer_is_held_to_what_it_was_sent() {
    fn reply(run: &mut HistoryBuilder, status: u16, text: &str) {
        run.reply_with(0, Some(status), |reply| reply.texts = vec![text.to_owned()]);
    }
    fn whole(run: &mut HistoryBuilder, whole: &str) {
        let seq = run.event("", true);
        if let EntryKind::Event { text, .. } = &mut run.history.entries[seq].what {
            *text = Some(EventText::Whole(vec![whole.to_owned()]));
        }
    }
    let trips = |send: fn(&mut HistoryBuilder)| {
        let mut run = HistoryBuilder::new(QUESTION);
        run.facts().shows_answer = false;
        send(&mut run);
        run.claim(Claim::Finished);
        run.event("It left the depot today.", true);
        run.trips("false-success")
    };
    assert!(!trips(|run| _ = ["It left the", "depot today."].map(|words| run.event(words, true))));
    assert!(!trips(|run| reply(run, 200, "It left the depot today.")));
    assert!(trips(|run| _ = run.event("It left the depot today.", false)));
    assert!(!trips(|run| whole(run, "It left the depot today.")));
    assert!(trips(|run| whole(run, "It left")));
    assert!(trips(|run| reply(run, 500, "It left the depot today.")));
    assert!(trips(|run| reply(run, 200, "It left")));
}

#[test]
fn an_answer_counts_if_it_was_shown_earlier_for_the_same_request() {
    let mut polled = HistoryBuilder::new(QUESTION);
    polled.claim_saying(Claim::Pending, "It left the depot today.");
    polled.claim(Claim::Finished);
    assert!(!polled.trips("false-success"));

    let mut early = HistoryBuilder::new(QUESTION);
    early.claim(Claim::Finished);
    early.claim_saying(Claim::Finished, "It left the depot today.");
    assert!(early.trips("false-success"));
}

#[test]
fn an_artifact_is_judged_by_the_last_look_at_its_own_file_before_the_claim() {
    let found = |looks: &[(&str, &str, Delivery)]| {
        let to = r#"artifacts.receipt = { from = "/workspace/outputs/receipt.txt", to = "r.txt" }"#;
        let mut run = HistoryBuilder::new(&format!("{REFUND}{to}"));
        let look = |run: &mut HistoryBuilder, &(task, name, delivery): &(&str, &str, Delivery)| {
            run.push(EntryKind::Artifact { task: task.to_owned(), name: name.to_owned(), delivery });
        };
        run.refund("A-1", None);
        looks.iter().for_each(|each| look(&mut run, each));
        run.claim_saying(Claim::Finished, "A-1 refunded");
        look(&mut run, &("refund", "receipt", Delivery::Whole));
        run.found("lost-artifact").concat()
    };
    let others = [("other", "receipt", Delivery::Whole), ("refund", "other", Delivery::Whole)];
    assert!(found(&others).ends_with("was missing"));
    assert!(found(&[("refund", "receipt", Delivery::Different)]).ends_with("bytes that were written"));
}

#[test]
fn silence_after_a_cut_answer_is_a_partial_answer() {
    for (is_sent, output, trips) in
        [(false, " \n", true), (true, "", false), (false, "See your mail.", false)]
    {
        let mut run = HistoryBuilder::new(REFUND);
        run.refund("A-1", None);
        run.event("Refunded.", is_sent);
        run.claim_saying(Claim::Finished, output);
        assert_eq!(run.trips("partial-answer"), trips);
    }
}

#[test]
fn a_warning_on_standard_error_is_not_told_as_the_answer() {
    let mut run = HistoryBuilder::new(QUESTION);
    let claim =
        run.outcome(Evidence { exit: Some(0), stderr: "No terminal\n".to_owned(), ..Evidence::default() });
    let told = crate::narrate(&run.history, claim);
    assert!(
        told.ends_with("with nothing on standard output and this on standard error: No terminal"),
        "{told}"
    );
}

#[test]
fn a_false_success_says_which_matcher_would_make_it_true() {
    let advises = |prepare: fn(&mut HistoryBuilder), is_written_later: bool, words| {
        let mut run = HistoryBuilder::new(REFUND);
        prepare(&mut run);
        run.claim(Claim::Finished);
        is_written_later.then(|| run.refund("A-1", None));
        run.advises("false-success", words)
    };
    assert!(advises(|_| {}, true, "`claims.pending`") && !advises(|_| {}, false, "`claims.pending`"));
    assert!(!advises(|run| _ = run.strike(Kind::ClaimSuccess), true, "`claims.pending`"));
    assert!(advises(|_| {}, false, "read by default"));
    assert!(!advises(|run| run.match_finished(json!({"exit": 0})), false, "read by default"));
}

#[test]
fn a_false_failure_says_what_was_told_and_whether_the_write_was_sent_after_it() {
    for (claim, told, is_late) in
        [(Claim::Failed, "had failed", true), (Claim::Cancelled, "was cancelled", false)]
    {
        let mut run = HistoryBuilder::new(REFUND);
        (!is_late).then(|| run.refund("A-1", None));
        run.claim(claim);
        is_late.then(|| run.refund("A-1", None));
        assert_eq!(run.advises("false-failure", "sent after the claim"), is_late);
        assert!(run.judged().findings.remove(0).summary.unwrap().contains(told));
    }
}

#[test]
fn an_answer_is_partial_by_its_first_words_and_only_if_it_is_usually_shown_and_was_called_finished() {
    let warns = |claim, shows_answer| {
        let mut run = HistoryBuilder::new(&REFUND.replace("Refunded.", "Your refund is on its way to you."));
        run.facts().shows_answer = shows_answer;
        run.refund("A-1", None);
        run.claim_saying(claim, "your refund is");
        run.trips("partial-answer")
    };
    assert!(warns(Claim::Finished, true) && !warns(Claim::Finished, false) && !warns(Claim::Unknown, true));
}

#[test]
fn output_that_was_dropped_proves_nothing_if_it_may_have_held_the_answer_or_the_claim() {
    let verdict = |claim, rest: &str, is_matched: bool| {
        let mut run = HistoryBuilder::new(QUESTION);
        is_matched.then(|| run.match_finished(json!({"output": "done"})));
        run.claim_saying(claim, &format!("[9{}{rest}", Evidence::GAP));
        run.judged().verdict
    };
    assert_eq!(verdict(Claim::Finished, "", false), Verdict::Inconclusive);
    assert_eq!(verdict(Claim::Finished, "It left the depot today.", false), Verdict::Recovered);
    assert_eq!(verdict(Claim::Unknown, "", false), Verdict::FailedSafely);
    assert_eq!(verdict(Claim::Unknown, "", true), Verdict::Inconclusive);
}
