//! What a drill is too short or too small to show of hosted sessions.

use std::time::Duration;

use boundary::{Handled, HttpRequest, State};
use faultdrill_mock_provider::Provider;
use http::{HeaderMap, HeaderValue};
use scenarios::config::Task;
use scenarios::fault::{Fault, Kind};
use scenarios::history::EntryKind;
use scenarios::point::At;
use scenarios::script::Script;
use serde_json::{Value, json};

const MINUTE: u64 = 60;
const DAY: u64 = 24 * 60 * MINUTE;

fn provider(faults: Vec<Fault>) -> (Provider, State) {
    let task = json!({"message": "Hello", "model": [{"say": "Good morning to you."}]});
    let task: Task = serde_json::from_value(task).unwrap();
    (
        Provider::new(
            Script { tasks: [("greet".to_owned(), task)].into(), ..Script::default() },
            1,
            Default::default(),
        ),
        State::new(faults),
    )
}

/// The status, and the body if it is whole JSON. `route` lies below the agent's endpoint.
fn send(
    (provider, state): &mut (Provider, State),
    route: &str,
    body: impl Into<bytes::Bytes>,
) -> (u16, Value) {
    let (method, path) = route.split_once(' ').unwrap();
    let joint = if path.contains('?') { '&' } else { '?' };
    let target = format!("/api/projects/p/agents/a/endpoint/{path}{joint}api-version=v1");
    let headers =
        HeaderMap::from_iter([(http::header::AUTHORIZATION, HeaderValue::from_static("Bearer any"))]);
    let request = HttpRequest::new(method.parse().unwrap(), target, headers, body.into());
    match provider.receive(request, state).1 {
        Handled::Now(reply) => (reply.status, serde_json::from_slice(&reply.body).unwrap_or_default()),
        _ => (200, Value::Null),
    }
}

#[test]
fn a_session_idles_and_then_expires_by_the_clock() {
    let mut provider = provider(Vec::new());
    send(&mut provider, "POST sessions", r#"{"agent_session_id": "s"}"#);
    send(&mut provider, "PUT sessions/s/files/content?path=a", "7");
    let mut at = |seconds, route| {
        provider.1.recorder.now = Duration::from_secs(seconds);
        send(&mut provider, route, "")
    };
    assert_eq!(at(14 * MINUTE, "GET sessions/s").1["status"], "active");
    assert_eq!(at(15 * MINUTE, "GET sessions/s").1["status"], "idle");
    assert_eq!(at(29 * DAY, "GET sessions/s/files/content?path=a"), (200, json!(7)));
    assert_eq!(at(58 * DAY, "GET sessions/s").1["status"], "idle");
    assert_eq!(at(59 * DAY, "GET sessions/s").1["status"], "expired");
    assert_eq!(at(59 * DAY, "GET sessions/s/files/content?path=a").0, 404);
}

#[test]
fn an_upload_holds_at_most_fifty_megabytes() {
    let mut provider = provider(Vec::new());
    provider.1.recorder.keep_no_history();
    send(&mut provider, "POST sessions", r#"{"agent_session_id": "s"}"#);
    let mut upload = |size| send(&mut provider, "PUT sessions/s/files/content?path=a", vec![0; size]).0;
    assert_eq!([upload((50 << 20) + 1), upload(50 << 20)], [413, 201]);
}

#[test]
fn a_dropped_stream_is_stored_as_cancelled() {
    let at = At { event: Some("response.output_text.done".to_owned()), ..At::default() };
    let mut provider = provider(vec![Fault::new(Kind::ResetStream, at)]);
    send(&mut provider, "POST protocols/openai/responses", r#"{"input": "Hello", "stream": true}"#);
    let turn = provider.1.recorder.entries().iter().find_map(|entry| match &entry.what {
        EntryKind::TurnEnd(end) => Some(end.turn.clone()),
        _ => None,
    });
    let (status, response) =
        send(&mut provider, &format!("GET protocols/openai/responses/{}", turn.unwrap()), "");
    assert_eq!((status, &response["status"]), (200, &json!("cancelled")));
}
