use std::cell::Cell;

use serde_json::{Value, json};

use crate::bench::{ANSWER, Bench, MESSAGE, each, text};
use crate::dice::{Dice, play};

/// The message that a stream's chunks build up.
fn assemble(chunks: &[Value]) -> Value {
    let (mut content, mut calls) = (None::<String>, Vec::<Value>::new());
    for delta in chunks.iter().map(|chunk| &chunk["choices"][0]["delta"]) {
        if let Some(words) = delta["content"].as_str() {
            content.get_or_insert_default().push_str(words);
        }
        for part in each(&delta["tool_calls"]) {
            let index = part["index"].as_u64().expect("an index") as usize;
            if part["id"].is_string() {
                assert_eq!(index, calls.len());
                calls.push(part["function"].clone());
            } else {
                let arguments = text(&calls[index]["arguments"]) + &text(&part["function"]["arguments"]);
                calls[index]["arguments"] = arguments.into();
            }
        }
    }
    json!({"content": content, "calls": calls})
}

fn request(bench: &Bench, dice: &mut Dice) -> Value {
    let tool = |name| json!({"type": "function", "function": {"name": name}});
    let mut messages =
        vec![json!({"role": "system", "content": "Be brief."}), json!({"role": "user", "content": MESSAGE})];
    if let Some(earlier) = bench.replies.iter().rev().nth(dice.below(3)) {
        let message = &earlier["choices"][0]["message"];
        let result = |call: &Value| json!({"role": "tool", "tool_call_id": call["id"], "content": "ok"});
        messages.push(message.clone());
        messages.extend(each(&message["tool_calls"]).map(result));
    }
    if dice.one_in(6) {
        messages.remove(dice.below(messages.len()));
    }
    let body = json!({
        "model": "gpt-4o", "messages": messages, "tools": [tool("lookup"), tool("refund")],
        "parallel_tool_calls": !dice.one_in(4), "max_tokens": dice.one_in(6).then_some(5),
        "stream_options": {"include_usage": dice.one_in(2)},
    });
    dice.spoil(body)
}

fn streamed(mut body: Value) -> Value {
    if body.is_object() {
        body["stream"] = true.into();
    }
    body
}

#[test]
fn a_chat_stream_ends_once_whatever_strikes_it() {
    play(|faults, moves| {
        let mut bench = Bench::new(faults);
        for mut dice in moves {
            match (dice.below(5), request(&bench, &mut dice)) {
                (0, _) => bench.pass_time(&mut dice),
                (1 | 2, body) => drop(bench.send("POST", "chat/completions", &streamed(body))),
                (_, body) => drop(bench.send("POST", "chat/completions", &body)),
            }
        }
        bench.settle();
        bench.assert_each_turn_ended_once();
        for stream in bench.streams.values() {
            let chunks = &stream.events;
            assemble(chunks);
            let finishes =
                chunks.iter().filter(|chunk| chunk["choices"][0]["finish_reason"].is_string()).count();
            let errors = chunks.iter().filter(|chunk| chunk["error"].is_object()).count();
            let least = usize::from(bench.streams_are_whole() && !stream.left);
            assert!((least..=1).contains(&(finishes + errors)), "{chunks:?}");
            assert_eq!(chunks.last() == Some(&"[DONE]".into()), finishes == 1, "{chunks:?}");
            assert!(stream.ended || stream.left);
        }
    });
}

#[test]
fn the_chunks_of_a_completion_add_up_to_the_whole_one() {
    let answers = Cell::new(0);
    play(|_, moves| {
        let mut bench = Bench::new(Vec::new());
        for mut dice in moves {
            let body = request(&bench, &mut dice);
            let (status, whole) = bench.send("POST", "chat/completions", &body).expect("a whole reply");
            if let Some(refusal) = bench.send("POST", "chat/completions", &streamed(body)) {
                assert_eq!(refusal, (status, whole));
                continue;
            }
            let message = &whole["choices"][0]["message"];
            let calls: Vec<&Value> = each(&message["tool_calls"]).map(|call| &call["function"]).collect();
            let chunks = bench.streams.values().last().expect("a stream").events.clone();
            assert_eq!(assemble(&chunks), json!({"content": message["content"], "calls": calls}));
            answers.update(|count| count + usize::from(message["content"] == ANSWER));
        }
    });
    assert!(answers.get() > 5, "{answers:?}");
}
