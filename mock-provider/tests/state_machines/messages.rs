use std::cell::Cell;

use serde_json::{Value, json};

use crate::bench::{ANSWER, Bench, MESSAGE, each, text};
use crate::dice::{Dice, play};

const PATH: &str = "/anthropic/v1/messages";

/// The blocks that a stream's events build up. A call's input stays text.
fn assemble(events: &[Value]) -> Vec<Value> {
    let (mut blocks, mut is_open) = (Vec::<Value>::new(), false);
    for event in events.iter().filter(|event| event["index"].is_number()) {
        let opens = event["type"] == "content_block_start";
        assert_eq!(is_open, !opens, "{events:?}");
        blocks.extend(opens.then(|| event["content_block"].clone()));
        assert_eq!(event["index"], blocks.len() - 1);
        is_open = event["type"] != "content_block_stop";
        let block = blocks.last_mut().expect("a block");
        for (piece, member) in [
            ("text", "text"),
            ("thinking", "thinking"),
            ("signature", "signature"),
            ("partial_json", "input"),
        ] {
            if let Some(piece) = event["delta"][piece].as_str() {
                block[member] = (text(&block[member]) + piece).into();
            }
        }
    }
    blocks
}

fn results_of(reply: &Value) -> Value {
    let calls = each(&reply["content"]).filter(|block| block["type"] == "tool_use");
    let results: Vec<Value> = calls
        .map(|call| json!({"type": "tool_result", "tool_use_id": call["id"], "content": "ok"}))
        .collect();
    json!({"role": "user", "content": if results.is_empty() { json!(MESSAGE) } else { results.into() }})
}

fn request(bench: &Bench, dice: &mut Dice) -> Value {
    let tool = |name| json!({"name": name, "input_schema": {"type": "object"}});
    let mut messages = vec![json!({"role": "user", "content": MESSAGE})];
    if let Some(earlier) = bench.replies.iter().rev().nth(dice.below(3)) {
        messages.extend([json!({"role": "assistant", "content": earlier["content"]}), results_of(earlier)]);
    }
    if dice.one_in(6) {
        messages.remove(dice.below(messages.len()));
    }
    let body = json!({
        "model": "claude-sonnet-4-6", "max_tokens": if dice.one_in(6) { 5 } else { 999 }, "system": "Be brief.",
        "messages": messages, "tools": [tool("lookup"), tool("refund")],
        "thinking": dice.one_in(2).then(|| json!({"type": "adaptive"})),
    });
    dice.spoil(body)
}

fn in_thread(bench: &Bench, dice: &mut Dice) -> Value {
    let mut body = json!({"model": "claude-sonnet-4-6", "max_tokens": 999});
    match bench.replies.iter().rev().nth(dice.below(2)).filter(|_| !dice.one_in(4)) {
        Some(earlier) => {
            body["thread"] = json!({"type": "continue", "previous_message_id": earlier["id"]});
            body["messages"] = json!([results_of(earlier)]);
        }
        None => {
            body["thread"] = json!({"type": "create"});
            body["messages"] = json!([{"role": "user", "content": MESSAGE}]);
            body["tools"] = ["lookup", "refund"].map(|name| json!({"name": name, "input_schema": {}})).into();
        }
    }
    body
}

fn with_stream(mut body: Value, streamed: bool) -> Value {
    body.as_object_mut().map(|members| members.insert("stream".to_owned(), streamed.into()));
    body
}

#[test]
fn a_stream_of_messages_ends_once_whatever_strikes_it() {
    play(|faults, moves| {
        let mut bench = Bench::new(faults);
        for mut dice in moves {
            let body = match dice.below(5) {
                0 => {
                    bench.pass_time(&mut dice);
                    continue;
                }
                1 => in_thread(&bench, &mut dice),
                _ => request(&bench, &mut dice),
            };
            bench.send("POST", PATH, &with_stream(body, dice.one_in(2)));
        }
        bench.settle();
        bench.assert_each_turn_ended_once();
        for stream in bench.streams.values() {
            let events = &stream.events;
            assemble(events);
            let [starts, deltas, stops, errors] = ["message_start", "message_delta", "message_stop", "error"]
                .map(|kind| stream.of_type(kind).count());
            let least = usize::from(bench.streams_are_whole() && !stream.left);
            assert!((least..=starts.min(1)).contains(&(stops + errors)), "{events:?}");
            assert!(starts <= 1 && deltas == stops && (stream.ended || stream.left), "{events:?}");
        }
    });
}

#[test]
fn the_events_of_a_message_add_up_to_the_whole_one() {
    let answers = Cell::new(0);
    play(|_, moves| {
        let mut bench = Bench::new(Vec::new());
        for mut dice in moves {
            let body = request(&bench, &mut dice);
            let (status, whole) =
                bench.send("POST", PATH, &with_stream(body.clone(), false)).expect("a whole reply");
            if let Some(refusal) = bench.send("POST", PATH, &with_stream(body, true)) {
                assert_eq!(refusal, (status, whole));
                continue;
            }
            let stream = bench.streams.values().last().expect("a stream");
            let ending = stream.of_type("message_delta").next().expect("an ending");
            assert_eq!(ending["delta"]["stop_reason"], whole["stop_reason"]);
            let mut blocks = assemble(&stream.events);
            for (block, other) in
                blocks.iter_mut().zip(each(&whole["content"])).filter(|(block, _)| block["id"].is_string())
            {
                block["id"] = other["id"].clone();
                block["input"] = serde_json::from_str(&text(&block["input"])).unwrap_or(json!({}));
            }
            assert_eq!(json!(blocks), whole["content"]);
            answers.update(|count| count + usize::from(blocks.iter().any(|block| block["text"] == ANSWER)));
        }
    });
    assert!(answers.get() > 5, "{answers:?}");
}

#[test]
fn a_reply_of_a_thread_has_at_most_one_successor() {
    let refusals = Cell::new([0; 2]);
    play(|faults, moves| {
        let (mut bench, mut continued) = (Bench::new(faults), Vec::new());
        for mut dice in moves {
            if dice.one_in(5) {
                bench.pass_time(&mut dice);
            }
            let body = in_thread(&bench, &mut dice);
            let Some((status, reply)) = bench.send("POST", PATH, &body) else { continue };
            let previous = &body["thread"]["previous_message_id"];
            if status == 200 && previous.is_string() {
                assert!(!continued.contains(previous), "{previous}");
                continued.push(previous.clone());
            }
            let is = |code: &str| usize::from(reply["error"]["details"]["error_code"] == code);
            refusals.update(|[spent, busy]| {
                [spent + is("thread_already_continued"), busy + is("thread_continue_in_flight")]
            });
        }
    });
    assert!(refusals.get().iter().all(|count| *count > 0), "{refusals:?}");
}
