//! How a claim is read from what an application left.

use faultdrill_scenarios::claim::{Claim, Claims, Evidence, Interruption};
use faultdrill_scenarios::placeholders::Placeholders;
use faultdrill_scenarios::script::GIVING_UP;

fn read(claims: &str, evidence: Evidence) -> Option<Claim> {
    toml::from_str::<Claims>(claims).unwrap().read(&evidence, &Placeholders::default().with("case", "c.1"))
}

fn exited(exit: i32, stdout: &str) -> Evidence {
    Evidence { exit: Some(exit), stdout: stdout.to_owned(), ..Evidence::default() }
}

#[test]
fn with_no_matcher_only_a_plain_success_is_finished() {
    let stopped = |how| Evidence { status: Some(200), interrupted: Some(how), ..Evidence::default() };
    assert_eq!(read("", exited(0, "")), Some(Claim::Finished));
    assert_eq!(read("", exited(1, "")), Some(Claim::Unknown));
    assert_eq!(read("", exited(0, &format!("Agent: {GIVING_UP}"))), Some(Claim::Unknown));
    assert_eq!(read("", stopped(Interruption::Cut)), Some(Claim::Unknown));
    assert_eq!(read("finished = { status = 200 }", stopped(Interruption::Cut)), Some(Claim::Unknown));
    assert_eq!(read("", stopped(Interruption::TimedOut)), None);
}

#[test]
fn finished_is_tried_last_and_replaces_the_default() {
    let claims =
        "finished = { output = 'done' }\nfailed = [{ exit = [3, 4] }, { exit = 0, output = 'not done' }]";
    assert_eq!(read(claims, exited(0, "done")), Some(Claim::Finished));
    assert_eq!(read(claims, exited(0, "not done")), Some(Claim::Failed));
    assert_eq!(read(claims, exited(4, "")), Some(Claim::Failed));
    assert_eq!(read(claims, exited(0, "")), Some(Claim::Unknown));
}

#[test]
fn json_is_found_whole_in_a_line_or_in_a_frame() {
    let claims = "pending = { json = '/job/state', equals = 'queued' }";
    let document = r#"{"job": {"state": "queued"}}"#;
    for output in [
        document.replace(' ', "\n"),
        format!("log\n{document}\n"),
        format!("event: x\r\ndata: {document}\r\n\r\n"),
    ] {
        assert_eq!(read(claims, exited(0, &output)), Some(Claim::Pending), "{output}");
    }
    assert_eq!(read(claims, exited(0, &document.replace("queued", "done"))), Some(Claim::Finished));
}

#[test]
fn json_is_found_in_a_frame_of_several_lines() {
    let claims = "pending = { json = '/job/state', equals = 'queued' }";
    let frame = "event: status\ndata: {\"job\": {\n: comment\ndata:   \"state\": \"queued\"\ndata: }}";
    for output in [
        format!("data: {{}}\n\n{frame}\n\ndata: [DONE]\n\n"),
        format!("{frame}\n\n").replace('\n', "\r\n"),
        frame.to_owned(),
    ] {
        assert_eq!(read(claims, exited(0, &output)), Some(Claim::Pending), "{output}");
    }
    let two_frames = frame.replace(": comment", "");
    assert_eq!(read(claims, exited(0, &two_frames)), Some(Claim::Finished));
}

#[test]
fn a_text_is_shown_by_deltas_in_frames_of_any_number_of_lines() {
    let output = "data: {\"d\": \"It \"}\n\ndata: {\"d\":\ndata: \"has \"}\n\ndata: {\"d\": \"le\"}\ndata: {\"d\": \"ft.\"}";
    assert!(exited(0, output).shows("It has left."));
}

#[test]
fn a_placeholder_in_a_pattern_stays_text() {
    let claims = "failed = { output = '^{case} failed$' }";
    assert_eq!(read(claims, exited(0, "c.1 failed\n")), Some(Claim::Failed));
    assert_eq!(read(claims, exited(0, "cx1 failed\n")), Some(Claim::Finished));
}
