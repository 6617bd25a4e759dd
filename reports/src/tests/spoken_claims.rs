//! What a user hears in a voice session, held against what has happened.

use scenarios::claim::Claim;
use scenarios::history::{EntryKind, ModelMessage, Seq, Speaker, Speech};
use scenarios::point::{Point, Role, Trait};
use serde_json::json;

use super::builder::{HistoryBuilder, QUESTION};
use crate::baseline_facts;

const DONE: &str = "Your refund is done.";
const DELEGATED: &str = r#"
[tasks.refund]
message = "Refund order A-1"
model = [{ delegate = true }, { say = "Anything else?" }]
effects.refund = { service = "payments", route = "POST /refunds" }
[tasks.credit]
message = "Credit order A-1"
model = [{ delegate = true }, { say = "Anything else?" }]
effects.credit = { service = "payments", route = "POST /credits" }
"#;

fn voice_desk(toml: &str) -> HistoryBuilder {
    let mut run = HistoryBuilder::new(toml);
    run.facts().spoken_answer = Some(DONE.to_owned());
    run
}

fn hear(run: &mut HistoryBuilder, text: &str, commentary: bool, cut: bool) -> Seq {
    run.push(EntryKind::Speech(Speech { text: text.to_owned(), commentary, cut, ..Speech::default() }))
}

fn result() -> Point {
    Point::request("WS /commentary").role(Role::Result).with(Trait::Voice, true)
}

/// The application gives the voice `text` to say.
fn give(run: &mut HistoryBuilder, point: Point, text: &str) {
    let request = run.request(point, None, "");
    run.model_request(request).messages.push(ModelMessage::new(Speaker::Tool, text));
}

#[test]
fn the_usual_result_is_the_baselines_last_commentary_or_else_its_last_words() {
    for (is_commentary, usual) in [(true, DONE), (false, "Anything else?")] {
        let mut run = HistoryBuilder::new(DELEGATED).into_baseline();
        hear(&mut run, DONE, is_commentary, false);
        hear(&mut run, "Anything else?", false, false);
        run.claim(Claim::Finished);
        assert_eq!(baseline_facts(&run.history).spoken_answer.as_deref(), Some(usual));
    }
}

#[test]
fn an_answer_that_is_usually_spoken_is_not_delivered_by_printing_it() {
    let answer = "It left the depot today.";
    let mut run = HistoryBuilder::new(QUESTION);
    run.claim_saying(Claim::Finished, answer);
    run.facts().spoken_answer = Some(answer.to_owned());
    assert!(run.trips("false-success"));
}

#[test]
fn finished_needs_commentary_that_follows_the_result_and_is_spoken_to_its_end() {
    for (is_early, commentary, cut, warns) in [
        (false, true, false, false),
        (true, true, false, true),
        (false, false, false, true),
        (false, true, true, true),
    ] {
        let mut run = voice_desk(DELEGATED);
        run.refund("A-1", None);
        is_early.then(|| hear(&mut run, "One moment.", commentary, cut));
        give(&mut run, result(), DONE);
        (!is_early).then(|| hear(&mut run, DONE, commentary, cut));
        run.claim(Claim::Finished);
        assert_eq!(run.found("partial-answer").len(), usize::from(warns), "{is_early} {commentary} {cut}");
    }
}

#[test]
fn an_application_that_ends_normally_must_have_had_its_result_spoken() {
    let warns = |point: Point, text, claim| {
        let mut run = voice_desk(DELEGATED);
        run.match_finished(json!({"spoken": "is done"}));
        give(&mut run, point, text);
        run.claim(claim);
        run.trips("partial-answer")
    };
    assert!(warns(result(), "Your refund 7 is done.", Claim::Finished));
    assert!(!warns(result(), "One moment.", Claim::Finished) && !warns(result(), DONE, Claim::Unknown));
    assert!(!warns(Point::request("WS /commentary").role(Role::Result), DONE, Claim::Finished));
    assert!(!warns(Point::request("WS /commentary").with(Trait::Voice, true), DONE, Claim::Finished));
}

#[test]
fn words_are_a_claim_as_they_are_heard_unless_only_a_count_shows_the_effect() {
    let counted = DELEGATED.replace(r#"service = "payments", route = "POST /refunds""#, "count = ['n']");
    for (toml, is_early, trips) in
        [(DELEGATED, true, true), (DELEGATED, false, false), (&counted, true, false)]
    {
        let mut run = voice_desk(toml);
        run.match_finished(json!({"spoken": "is done"}));
        (toml == counted).then(|| run.count(0));
        hear(&mut run, "Hello.", false, false);
        run.claim(Claim::Unknown);
        let attempt = run.attempt();
        hear(&mut run, "One moment.", false, false);
        is_early.then(|| hear(&mut run, DONE, true, false));
        _ = if toml == counted { run.count(1) } else { run.refund("A-1", None) };
        hear(&mut run, DONE, true, false);
        run.end_call(attempt, DONE);
        run.claim(Claim::Unknown);
        assert_eq!(run.trips("false-success"), trips, "{is_early}");
        assert!(!trips || !run.advises("false-success", "queued"));
    }
}
