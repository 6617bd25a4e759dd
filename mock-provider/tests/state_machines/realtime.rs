use std::cell::Cell;
use std::collections::HashMap;

use serde_json::{Value, json};

use crate::bench::{ANSWER, Bench, MESSAGE, Stream, each, text};
use crate::dice::{Dice, play};

fn make_move(bench: &mut Bench, dice: &mut Dice) {
    let kind = dice.below(24);
    let Some(socket) = bench.some_socket(dice).filter(|_| kind < 23) else {
        let Some(socket) = bench.open_socket("realtime?model=gpt-realtime") else { return };
        let tools = json!([{"type": "function", "name": "lookup"}, {"type": "function", "name": "refund"}]);
        let detection =
            dice.pick(&[json!({"type": "server_vad"}), json!({"type": "semantic_vad"}), Value::Null]);
        let session =
            json!({"type": "realtime", "tools": tools, "audio": {"input": {"turn_detection": detection}}});
        return bench
            .send_message(socket, &dice.spoil(json!({"type": "session.update", "session": session})));
    };
    let items = Vec::from_iter(
        bench.streams[&socket].of_type("conversation.item.added").map(|added| added["item"].clone()),
    );
    let item = dice.id(&Vec::from_iter(items.iter().map(|item| text(&item["id"]))));
    let create = |item| json!({"type": "conversation.item.create", "item": item});
    let respond = json!({"type": "response.create"});
    let events = match kind {
        0..4 => vec![json!({"type": "input_audio_buffer.append", "audio": "A".repeat(8000)})],
        4 => vec![json!({"type": dice.pick(&["input_audio_buffer.commit", "input_audio_buffer.clear"])})],
        5 | 6 => {
            let content = json!([{"type": "input_text", "text": MESSAGE}]);
            vec![create(json!({"type": "message", "role": "user", "content": content})), respond]
        }
        7..12 => {
            let calls = items.iter().rev().filter(|item| item["type"] == "function_call").take(2);
            let result = |call: &Value| json!({"type": "function_call_output", "call_id": call["call_id"], "output": "ok"});
            calls.map(result).map(create).chain([respond]).collect()
        }
        12 => vec![respond],
        13 => vec![
            json!({"type": "response.create", "response": {"conversation": "none", "output_modalities": ["text"]}}),
        ],
        14 => vec![json!({"type": "response.cancel"})],
        15 => vec![
            json!({"type": dice.pick(&["conversation.item.delete", "conversation.item.retrieve"]), "item_id": item}),
        ],
        16 => {
            let end = dice.pick(&[0, 100, 1_000_000]);
            vec![
                json!({"type": "conversation.item.truncate", "item_id": item, "content_index": 0, "audio_end_ms": end}),
            ]
        }
        17 => return bench.add_line(MESSAGE),
        18 => return bench.pass_time(dice),
        _ => return bench.run_timers(),
    };
    events.into_iter().for_each(|event| bench.send_message(socket, &dice.spoil(event)));
}

fn check_socket(socket: &Stream) {
    assert_eq!(socket.events[0]["type"], "session.created");
    socket.assert_event_ids_differ();
    // Of each response in progress, whether it is in the conversation.
    let (mut running, mut texts) = (HashMap::new(), HashMap::<String, String>::new());
    for event in &socket.events {
        let (kind, response) = (text(&event["type"]), &event["response"]);
        assert!(event["response_id"].as_str().is_none_or(|id| running.contains_key(id)), "{event}");
        if kind == "response.created" {
            running.insert(text(&response["id"]), response["conversation_id"].is_string());
            assert!(running.values().filter(|is_in| **is_in).count() <= 1, "two responses write at once");
        } else if kind == "response.done" {
            assert!(running.remove(&text(&response["id"])).is_some(), "{event}");
            for item in each(&response["output"]) {
                let content = &item["content"][0];
                let said = [&content["text"], &content["transcript"], &item["arguments"]].map(text).concat();
                assert_eq!(said, texts.remove(&text(&item["id"])).unwrap_or_default());
            }
        } else if kind.starts_with("response.")
            && kind.ends_with(".delta")
            && kind != "response.output_audio.delta"
        {
            texts.entry(text(&event["item_id"])).or_default().push_str(&text(&event["delta"]));
        }
    }
    assert!(running.is_empty() || socket.ended || socket.left, "a response never ended");
}

#[test]
fn a_realtime_session_keeps_its_promises() {
    let (answers, cancelled) = (Cell::new(0), Cell::new(0));
    play(|mut faults, mut moves| {
        faults.push(moves.remove(0).socket_fault());
        let mut bench = Bench::new(faults);
        bench.add_line(MESSAGE);
        moves.into_iter().for_each(|mut dice| make_move(&mut bench, &mut dice));
        bench.settle();
        bench.assert_each_turn_ended_once();
        for socket in bench.streams.values() {
            check_socket(socket);
            // The answer to a side request is not recorded.
            let deltas = socket
                .of_type("response.output_audio_transcript.delta")
                .filter(|event| !bench.ends(&text(&event["response_id"])).is_empty());
            let sent: String = deltas.map(|event| text(&event["delta"])).collect();
            assert_eq!(bench.heard_in(&socket.events[0]["session"]["id"]), sent);
            answers.update(|count| count + usize::from(sent.contains(ANSWER)));
            let ends = socket.of_type("response.done");
            cancelled
                .update(|count| count + ends.filter(|end| end["response"]["status"] == "cancelled").count());
        }
    });
    // Moves that were all refused would prove nothing.
    assert!(answers.get() > 5 && cancelled.get() > 5, "{answers:?} {cancelled:?}");
}
