use std::cell::Cell;

use scenarios::history::{EntryKind, Seq};
use serde_json::{Value, json};

use crate::bench::{ANSWER, Bench, MESSAGE, each, text};
use crate::dice::{Dice, play};

const MODELS: [&str; 3] = ["gemini-2.0-flash", "gemini-2.5-flash", "gemini-3.5-flash"];

fn send(bench: &mut Bench, model: &str, streamed: bool, body: &Value) -> Option<(u16, Value)> {
    let method = if streamed { "streamGenerateContent?alt=sse" } else { "generateContent" };
    bench.send("POST", &format!("/gemini/v1beta/models/{model}:{method}"), body)
}

fn parts(reply: &Value) -> impl Iterator<Item = &Value> {
    each(&reply["candidates"][0]["content"]["parts"])
}

/// The data of the events that the history says `stream` got.
fn chunks(bench: &Bench, stream: Seq) -> Vec<Value> {
    let sent = bench.history().filter_map(|what| match what {
        EntryKind::Event { streams, data, .. } if streams.contains(&stream) => Some(data),
        _ => None,
    });
    sent.map(|data| serde_json::from_str(data).expect("JSON")).collect()
}

/// The words, the calls and the finish reason that a client makes of these chunks.
fn assemble(chunks: &[Value]) -> (String, Vec<Value>, Value) {
    let all = || chunks.iter().flat_map(parts);
    let calls =
        all().filter_map(|part| part.get("functionCall")).map(|call| json!([call["name"], call["args"]]));
    let reason = chunks.last().map(|last| last["candidates"][0]["finishReason"].clone());
    // The chunk with the break between two messages is no event of the history.
    let words = all().map(|part| text(&part["text"])).collect::<String>().replace("\n\n", "");
    (words, calls.collect(), reason.unwrap_or_default())
}

fn request(bench: &Bench, dice: &mut Dice) -> Value {
    let mut contents = vec![json!({"role": "user", "parts": [{"text": MESSAGE}]})];
    if let Some(earlier) = bench.replies.iter().rev().nth(dice.below(3)) {
        let keeps_ids = dice.one_in(2);
        let result = |call: &Value| {
            let id = call.get("id").filter(|_| keeps_ids);
            json!({"functionResponse": {"id": id, "name": call["name"], "response": {"output": "ok"}}})
        };
        let results: Vec<Value> =
            parts(earlier).filter_map(|part| part.get("functionCall")).map(result).collect();
        if !results.is_empty() {
            contents.extend([
                earlier["candidates"][0]["content"].clone(),
                json!({"role": "user", "parts": results}),
            ]);
        }
    }
    if dice.one_in(6) {
        contents.remove(dice.below(contents.len()));
    }
    let body = json!({
        "contents": contents, "systemInstruction": {"parts": [{"text": "Be brief."}]},
        "tools": [{"functionDeclarations": [{"name": "lookup"}, {"name": "refund", "parameters": {"type": "OBJECT"}}]}],
        "generationConfig": {
            "maxOutputTokens": dice.one_in(6).then_some(5), "thinkingConfig": {"includeThoughts": dice.one_in(4)},
        },
    });
    dice.spoil(body)
}

#[test]
fn a_gemini_stream_ends_once_and_each_result_is_of_a_call_that_was_made() {
    let results = Cell::new(0);
    play(|faults, moves| {
        let mut bench = Bench::new(faults);
        for mut dice in moves {
            match (dice.below(5), dice.pick(&MODELS), request(&bench, &mut dice)) {
                (0, ..) => bench.pass_time(&mut dice),
                (choice, model, body) => drop(send(&mut bench, model, choice < 3, &body)),
            }
        }
        bench.settle();
        bench.assert_each_turn_ended_once();
        for (seq, stream) in &bench.streams {
            let chunks = chunks(&bench, *seq);
            let ends = |chunk: &Value| {
                chunk["error"].is_object() || chunk["candidates"][0]["finishReason"].is_string()
            };
            let end = chunks.iter().position(ends);
            assert!(end.is_none_or(|end| end + 1 == chunks.len()), "{chunks:?}");
            assert!(end.is_some() || stream.left || !bench.streams_are_whole(), "{chunks:?}");
            assert!(stream.ended || stream.left);
        }
        let mut made = Vec::new();
        for what in bench.history() {
            match what {
                EntryKind::Call(call) => made.push(&call.id),
                EntryKind::ToolResult(result) => {
                    assert!(made.contains(&&result.call), "{result:?}");
                    results.update(|count| count + 1);
                }
                _ => {}
            }
        }
    });
    assert!(results.get() > 50, "{results:?}");
}

#[test]
fn the_chunks_of_a_gemini_reply_add_up_to_the_whole_one() {
    let answers = Cell::new(0);
    play(|_, moves| {
        let mut bench = Bench::new(Vec::new());
        for mut dice in moves {
            let (model, body) = (dice.pick(&MODELS), request(&bench, &mut dice));
            let (status, whole) = send(&mut bench, model, false, &body).expect("a whole reply");
            if let Some(refusal) = send(&mut bench, model, true, &body) {
                assert_eq!(refusal, (status, whole));
                continue;
            }
            let streamed = assemble(&chunks(&bench, *bench.streams.keys().last().expect("a stream")));
            assert_eq!(streamed, assemble(&[whole]));
            answers.update(|count| count + usize::from(streamed.0 == ANSWER));
        }
    });
    assert!(answers.get() > 5, "{answers:?}");
}
