use std::cell::Cell;
use std::collections::HashSet;

use serde_json::{Value, json};

use crate::bench::{ANSWER, Bench, MESSAGE, each, text};
use crate::dice::{Dice, play};

fn create(bench: &mut Bench, adjust: impl FnOnce(Value) -> Value) {
    let tool = |name| json!({"type": "function", "name": name});
    let agent = json!({"model": "gpt-5", "tools": [tool("lookup"), tool("refund")]});
    bench.send(
        "POST",
        "agents/sessions",
        &adjust(json!({"agent": agent, "environment": {"type": "openai_hosted"}})),
    );
}

fn make_move(bench: &mut Bench, dice: &mut Dice) {
    let session = format!("agents/sessions/{}", dice.id(&bench.ids("agent.session")));
    let events = match dice.below(16) {
        0 => {
            return create(bench, |mut body| {
                (body["input"], body["stream"]) = (MESSAGE.into(), dice.one_in(2).into());
                dice.spoil(body)
            });
        }
        1 => return drop(bench.send(dice.pick(&["GET", "DELETE"]), &session, &json!({}))),
        2 | 3 => return drop(bench.get(&format!("{session}/events"))),
        4..7 => return bench.pass_time(dice),
        7 => json!([{"type": "agent.session.input.cancel"}]),
        8..11 => {
            let input = json!([{"role": "user", "content": [{"type": "input_text", "text": MESSAGE}]}]);
            json!([{"type": "agent.session.input.message", "input": input}])
        }
        _ => {
            let state = bench.get(&session).unwrap_or_default();
            let result = |call: &Value| {
                json!({
                    "type": "agent.session.input.tool_result", "turn_id": call["turn_id"], "call_id": call["call_id"],
                    "success": true, "output": "ok",
                })
            };
            each(&state["required_actions"]).map(result).collect()
        }
    };
    bench.send("POST", &format!("{session}/events"), &dice.spoil(json!({"events": events})));
}

#[test]
fn sessions_keep_their_promises() {
    let answers = Cell::new(0);
    play(|faults, moves| {
        let mut bench = Bench::new(faults);
        create(&mut bench, |body| body);
        moves.into_iter().for_each(|mut dice| make_move(&mut bench, &mut dice));
        bench.settle();
        let streams: Vec<Vec<Value>> = bench.streams.values().map(|stream| stream.events.clone()).collect();
        for events in &streams {
            let ids: HashSet<String> = events.iter().map(|event| text(&event["event_id"])).collect();
            assert_eq!(ids.len(), events.len(), "an event came twice");
        }
        for session in bench.ids("agent.session") {
            let list = |bench: &mut Bench, name| bench.list(&format!("agents/sessions/{session}/{name}"));
            let (Some(turns), Some(items)) = (list(&mut bench, "turns"), list(&mut bench, "items")) else {
                continue;
            };
            for turn in &turns {
                let has_ended =
                    ["completed", "failed", "cancelled"].contains(&text(&turn["status"]).as_str());
                assert_eq!(bench.ends(&text(&turn["id"])).len(), usize::from(has_ended), "{turn}");
                let terminal = format!("agent.session.turn.{}", text(&turn["status"]));
                let told = streams.iter().flatten().filter(|event| event["turn"]["id"] == turn["id"]);
                for event in told.filter(|event| has_ended && event["type"] == terminal) {
                    // Usage is filled in only after the terminal event.
                    let mut told = event["turn"].clone();
                    told["usage"] = turn["usage"].clone();
                    assert_eq!(told, *turn);
                }
            }
            let done = streams.iter().flatten().filter(|event| {
                event["type"] == "agent.session.turn.item.done" && event["session_id"] == session
            });
            for item in done.map(|event| &event["item"]).filter(|item| item["status"] == "completed") {
                assert!(items.contains(item), "{item} was streamed and is not listed");
            }
            answers.update(|count| {
                count + items.iter().filter(|item| item["content"][0]["text"] == ANSWER).count()
            });
        }
    });
    assert!(answers.get() > 5, "{answers:?}");
}
