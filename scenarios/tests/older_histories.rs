//! The facts that are derived for a history which was saved without them, and their masking.

use faultdrill_scenarios::config::Config;
use faultdrill_scenarios::history::{
    Access, EntryKind, EventText, History, Intent, Outcome, Reply, Request, Speaker, digest,
};
use faultdrill_scenarios::point::At;
use faultdrill_scenarios::secrets::Secrets;
use faultdrill_scenarios::source::Source;
use serde_json::{Value, json};

const CONFIG: &str = r#"
version = 1
app.run = ["desk"]
tasks.ask = { message = "Hello", model = [{ say = "It is hunter2/hunter2." }] }
"#;

fn load(entries: impl IntoIterator<Item = Value>) -> History {
    let config = Config::parse(&Source::new("test.toml", CONFIG.to_owned())).unwrap();
    let header = json!({
        "version": 1, "task": "ask", "scenario": "test", "about": "", "point": "", "seed": 0, "faults": [],
        "script": {"tasks": config.tasks}, "config": config,
    });
    let mut text = format!("{header}\n");
    for (seq, mut entry) in entries.into_iter().enumerate() {
        (entry["seq"], entry["ms"]) = (seq.into(), 0.into());
        text += &format!("{entry}\n");
    }
    History::parse(&text).unwrap()
}

/// `route` has a `*` for the session `s1`.
fn request(route: &str, body: Value) -> Value {
    let (method, path) = route.split_once(' ').unwrap();
    let (target, body) = (path.replace('*', "s1"), body.to_string());
    json!({"type": "request", "point": {"name": route}, "method": method, "target": target, "body": body})
}

fn to_service(route: &str, body: Value) -> Value {
    let mut request = request(route, body);
    request["point"]["service"] = "payments".into();
    request
}

fn event(data: Value) -> Value {
    json!({"type": "event", "point": {"boundary": "event", "name": "agent.session.idle"}, "data": data.to_string()})
}

fn request_at(history: &History, seq: usize) -> &Request {
    let EntryKind::Request(request) = &history.entries[seq].what else { panic!("no request") };
    request
}

fn reply_at(history: &History, seq: usize) -> &Reply {
    let EntryKind::Reply(reply) = &history.entries[seq].what else { panic!("no reply") };
    reply
}

fn text_at(history: &History, seq: usize) -> Option<EventText> {
    let EntryKind::Event { text, .. } = &history.entries[seq].what else { panic!("no event") };
    text.clone()
}

#[test]
fn a_session_is_followed_from_its_creation_to_its_deletion() {
    let agent = json!({"instructions": "Be brief.", "tools": [{"type": "function", "name": "refund"}]});
    let input = json!([{"role": "user", "content": [{"type": "input_text", "text": "Hello"}]}]);
    let mut cancel = request("POST /v1/agents/sessions/*/events", json!({}));
    cancel["point"]["inputs"] = json!(["agent.session.input.cancel"]);
    let history = load([
        request("POST /v1/agents/sessions", json!({"agent": agent})),
        json!({"type": "conversation", "id": "s1", "change": "created", "request": 0}),
        json!({"type": "reply", "request": 0, "status": 201, "body": r#"{"id": "s1"}"#}),
        request("POST /v1/agents/sessions/*/events", json!({"events": [{"input": input}]})),
        json!({"type": "reply", "request": 3, "status": 429}),
        cancel,
        request("DELETE /v1/agents/sessions/*", Value::Null),
    ]);
    let (created, refused) = (reply_at(&history, 2), reply_at(&history, 4));
    assert_eq!((created.outcome, &created.conversations[..]), (Outcome::Accepted, &["s1".to_owned()][..]));
    assert_eq!((refused.outcome, refused.unavailable), (Outcome::Rejected, true));

    let [_, (sent, model)] = &history.model_requests()[..] else { panic!("not two model requests") };
    assert!(sent.addresses("s1") && !request_at(&history, 0).names("s1"));
    assert_eq!((model.system_prompt(), &*model.tools[0].name), ("Be brief.", "refund"));
    assert_eq!(Vec::from_iter(model.user_texts()), ["Hello"]);

    let (cancel, delete) = (request_at(&history, 5), &request_at(&history, 6).operation);
    assert_eq!(cancel.operation.intent, Some(Intent::Cancel));
    assert!(At { input: Some("cancel".to_owned()), ..At::default() }.selects(&cancel.point));
    assert_eq!((delete.access, delete.intent), (Access::IdempotentWrite, Some(Intent::Delete)));
}

#[test]
fn subagents_are_uncapped_only_if_they_are_enabled_with_no_number() {
    for (settings, uncapped) in [
        (json!({"enabled": true}), true),
        (json!({"enabled": true, "max_concurrent_subagents": 2}), false),
        (json!({"enabled": false}), false),
    ] {
        let history =
            load([request("POST /v1/agents/sessions", json!({"agent": {"multi_agent": settings}}))]);
        assert_eq!(request_at(&history, 0).model.as_ref().unwrap().uncapped_subagents, uncapped);
    }
}

#[test]
fn agents_differ_by_their_settings_and_not_by_the_order_of_those() {
    let agent = |agent: Value| {
        let history = load([request("POST /v1/agents/sessions", json!({"agent": agent}))]);
        request_at(&history, 0).model.clone().unwrap().agent
    };
    let first = agent(json!({"model": "m", "instructions": "a"}));
    assert_eq!(first, agent(json!({"instructions": "a", "model": "m"})));
    assert_ne!(first, agent(json!({"model": "m", "instructions": "b"})));
}

#[test]
fn each_message_has_its_speaker() {
    let messages = json!([
        {"role": "system", "content": "a"},
        {"role": "user", "content": "b"},
        {"role": "assistant", "tool_calls": [{"function": {"arguments": "{}"}}]},
        {"role": "tool", "content": "c"},
    ]);
    let history = load([request("POST /v1/chat/completions", json!({"messages": messages}))]);
    let speakers = request_at(&history, 0).model.iter().flat_map(|model| &model.messages);
    assert_eq!(
        Vec::from_iter(speakers.map(|message| message.speaker)),
        [Speaker::System, Speaker::User, Speaker::Model, Speaker::Tool]
    );
}

#[test]
fn only_services_and_unknown_routes_have_fields() {
    let history = load([
        to_service("POST /orders/7/refunds?note=a%2Bb", json!({"name": "Zoë"})),
        request("POST /v1/vaults/v_12", json!({"name": "Zoë"})),
        request("POST /v1/responses", json!({"name": "Zoë"})),
    ]);
    let [service, unknown, modelled] = [0, 1, 2].map(|seq| &request_at(&history, seq).operation);
    assert!(["7", "a+b", "Zoë"].iter().all(|value| service.fields.searchable().mentions(value)));
    assert_eq!((&*unknown.name, unknown.fields.in_content("Zoë")), ("POST /v1/vaults/*", true));
    assert_eq!((&*modelled.name, modelled.fields.in_content("Zoë")), ("POST /v1/responses", false));
}

#[test]
fn the_models_text_is_found_in_the_events_of_each_protocol() {
    let (delta, whole) = (EventText::Delta("Hi".to_owned()), EventText::Whole(vec!["Hi".to_owned()]));
    for (data, text) in [
        (json!({"delta": "Hi"}), Some(&delta)),
        (json!({"choices": [{"delta": {"content": "Hi"}}]}), Some(&delta)),
        (json!({"type": "token", "content": "Hi"}), Some(&delta)),
        (json!({"type": "done", "full_text": "Hi"}), Some(&whole)),
        (json!({"item": {"content": [{"type": "output_text", "text": "Hi"}]}}), Some(&whole)),
        (json!({"item": {"content": [{"type": "input_text", "text": "Hi"}]}}), None),
    ] {
        let history = load([request("GET /v1/models", Value::Null), event(data.clone())]);
        assert_eq!(text_at(&history, 1).as_ref(), text, "{data}");
    }
}

#[test]
fn a_secret_is_masked_in_every_fact_and_across_deltas() {
    let secret = "hunter2/hunter2";
    let tool = json!({"type": "function", "name": "f", "description": secret, "parameters": {secret: 1}});
    let history = load([
        to_service(&format!("POST /pay/{secret}?k={secret}"), json!({secret: secret})),
        request("POST /v1/responses", json!({"instructions": secret, "input": secret, "tools": [tool]})),
        event(json!({"delta": "It is hunter2"})),
        event(json!({"choices": [{"delta": {"content": "/hunter2."}}]})),
        event(json!({"text": format!("It is {secret}.")})),
    ]);
    let secrets = Secrets::default();
    secrets.learn("KEY", secret);
    let masked = secrets.masked(history);
    let saved = masked.to_jsonl();

    assert!(!saved.contains("hunter2"), "{saved}");
    assert_eq!(text_at(&masked, 2), Some(EventText::Delta("It is [masked:KEY]".to_owned())));
    assert!(saved.contains(r#"{\"delta\":{\"content\":\".\"}}"#), "{saved}");
    let paid = request_at(&masked, 0);
    assert_eq!(paid.operation.fields.path, ["pay", "[masked:KEY]"]);
    assert_eq!(paid.operation.digest, digest(paid.body.as_bytes()));
}
