use std::cell::Cell;
use std::collections::HashSet;

use serde_json::{Value, json};

use crate::bench::{ANSWER, Bench, MESSAGE, PROVIDER_TASK, each, text};
use crate::dice::{Dice, play};

fn send(bench: &mut Bench, method: &str, path: &str, body: &Value) -> Value {
    bench.send(method, &format!("/anthropic/v1/{path}"), body).map(|(_, reply)| reply).unwrap_or_default()
}

fn ids(bench: &Bench, kind: &str) -> Vec<String> {
    let mut seen = HashSet::new();
    let objects = bench.replies.iter().filter(|reply| reply["type"] == kind);
    objects.map(|object| text(&object["id"])).filter(|id| seen.insert(id.clone())).collect()
}

fn said(words: &str) -> Value {
    json!({"type": "user.message", "content": [{"type": "text", "text": words}]})
}

/// The whole log, read in pages of `limit`.
fn log(bench: &mut Bench, session: &str, limit: usize) -> Vec<Value> {
    let (mut all, mut cursor) = (Vec::new(), String::new());
    loop {
        let page =
            send(bench, "GET", &format!("sessions/{session}/events?limit={limit}{cursor}"), &Value::Null);
        all.extend(each(&page["data"]).cloned());
        let Some(next) = page["next_page"].as_str() else { return all };
        cursor = format!("&page={next}");
    }
}

fn create(bench: &mut Bench, is_self_hosted: bool, mut adjust: impl FnMut(Value) -> Value) {
    let custom = |name| json!({"type": "custom", "name": name});
    let toolset = json!({"type": "agent_toolset_20260401", "configs": [{"name": "write"}]});
    let tools = json!([custom("lookup"), custom("refund"), toolset, {"type": "mcp_toolset", "mcp_server_name": "archive"}]);
    let multiagent = json!({"type": "coordinator", "agents": [{"type": "self"}]});
    let agent = json!({"name": "Desk", "model": "claude", "tools": tools, "multiagent": multiagent});
    let agent = send(bench, "POST", "agents", &adjust(agent));
    let config = json!({"type": if is_self_hosted { "self_hosted" } else { "cloud" }});
    let environment = send(bench, "POST", "environments", &adjust(json!({"name": "Desk", "config": config})));
    let session =
        json!({"agent": agent["id"], "environment_id": environment["id"], "initial_events": [said(MESSAGE)]});
    send(bench, "POST", "sessions", &adjust(session));
}

/// What answers each call in `log`, whether or not it has had an answer.
fn answers(log: &[Value], allows: bool) -> Vec<Value> {
    let answer = |event: &Value| match text(&event["type"]).as_str() {
        "agent.custom_tool_use" => {
            Some(json!({"type": "user.custom_tool_result", "custom_tool_use_id": event["id"]}))
        }
        "agent.tool_use" => Some(json!({"type": "user.tool_result", "tool_use_id": event["id"]})),
        "agent.mcp_tool_use" => {
            let result = if allows { "allow" } else { "deny" };
            Some(json!({"type": "user.tool_confirmation", "tool_use_id": event["id"], "result": result}))
        }
        _ => None,
    };
    log.iter().filter_map(answer).collect()
}

fn make_move(bench: &mut Bench, dice: &mut Dice) {
    let id = dice.id(&ids(bench, "session"));
    let session = format!("sessions/{id}");
    let events = match dice.below(20) {
        0 => return create(bench, dice.one_in(2), |body| dice.spoil(body)),
        1 => {
            let (method, route) =
                dice.pick(&[("GET", ""), ("DELETE", ""), ("POST", "/archive"), ("GET", "/threads")]);
            return drop(send(bench, method, &format!("{session}{route}"), &Value::Null));
        }
        2 | 3 => {
            let query = dice.pick(&["", "?event_deltas[]=agent.message"]);
            return drop(send(bench, "GET", &format!("{session}/events/stream{query}"), &Value::Null));
        }
        4 => {
            let queue = format!("environments/{}/work", dice.id(&ids(bench, "environment")));
            send(bench, "GET", &format!("{queue}/poll?block_ms=9"), &Value::Null);
            let step =
                dice.pick(&["ack", "heartbeat", "heartbeat?expected_last_heartbeat=NO_HEARTBEAT", "stop"]);
            return drop(send(
                bench,
                "POST",
                &format!("{queue}/{}/{step}", dice.id(&ids(bench, "work"))),
                &Value::Null,
            ));
        }
        5..9 => return bench.pass_time(dice),
        9 => json!([{"type": "user.interrupt"}]),
        10 => json!([{"type": "user.interrupt"}, said(MESSAGE)]),
        11..14 => json!([said(dice.pick(&[MESSAGE, PROVIDER_TASK]))]),
        _ => answers(&log(bench, &id, 1000), !dice.one_in(4))
            .into_iter()
            .rev()
            .take(1 + dice.below(2))
            .collect(),
    };
    send(bench, "POST", &format!("{session}/events"), &dice.spoil(json!({"events": events})));
}

/// Answers every call until the session asks for nothing more.
fn finish(bench: &mut Bench, session: &str) -> Vec<Value> {
    loop {
        bench.settle();
        let before = log(bench, session, 1000);
        for answer in answers(&before, true) {
            send(bench, "POST", &format!("sessions/{session}/events"), &json!({"events": [answer]}));
        }
        if log(bench, session, 1000) == before {
            return before;
        }
    }
}

fn check_log(log: &[Value], is_archived: bool) {
    let times = Vec::from_iter(log.iter().map_while(|event| event["processed_at"].as_str()));
    assert!(times.is_sorted_by(|earlier, later| earlier < later), "the log is out of order");
    assert!(log[times.len()..].iter().all(|event| event["processed_at"].is_null()));
    let of_type =
        |ending: &'static str| log.iter().filter(move |event| text(&event["type"]).ends_with(ending));
    for call in of_type("tool_use") {
        let answers_it = |result: &&Value| {
            result
                .as_object()
                .into_iter()
                .flatten()
                .any(|(name, id)| name.ends_with("use_id") && *id == call["id"])
        };
        let results = of_type("tool_result").filter(answers_it).count();
        assert!(results == 1 || (results == 0 && is_archived), "{results} results for {call}");
    }
    for idle in of_type("status_idle").filter(|idle| idle["stop_reason"]["type"] == "requires_action") {
        assert_ne!(each(&idle["stop_reason"]["event_ids"]).count(), 0, "{idle}");
    }
    assert_eq!(of_type("request_start").count(), of_type("request_end").count());
}

#[test]
fn sessions_keep_their_promises() {
    let answers = Cell::new(0);
    play(|faults, moves| {
        let mut bench = Bench::new(faults);
        create(&mut bench, false, |body| body);
        moves.into_iter().for_each(|mut dice| make_move(&mut bench, &mut dice));
        for session in ids(&bench, "session") {
            let whole = finish(&mut bench, &session);
            let status =
                text(&send(&mut bench, "GET", &format!("sessions/{session}"), &Value::Null)["status"]);
            assert!(["idle", "terminated", ""].contains(&status.as_str()), "the session is still {status}");
            assert_eq!(log(&mut bench, &session, 7), whole);
            check_log(&whole, status == "terminated");
            for stream in bench.streams.values() {
                stream.assert_ids_differ("id");
                let places = stream.events.iter().map(|event| {
                    whole.iter().position(|listed| listed["id"] == event["id"]).map(|place| (place, event))
                });
                let listed = Vec::from_iter(places.flatten());
                assert!(
                    listed.iter().all(|(place, event)| whole[*place] == **event),
                    "a listed event differs"
                );
                assert!(listed.windows(2).all(|pair| pair[0].0 + 1 == pair[1].0), "a stream has a gap");
            }
            answers.update(|count| {
                count + whole.iter().filter(|event| event["content"][0]["text"] == ANSWER).count()
            });
        }
    });
    assert!(answers.get() > 5, "{answers:?}");
}
