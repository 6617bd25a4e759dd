use std::cell::Cell;
use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::bench::{ANSWER, Bench, MESSAGE, Stream, each, text};
use crate::dice::{Dice, play};
use crate::responses::{TERMINAL, check_stream};

fn make_move(bench: &mut Bench, dice: &mut Dice) {
    let kind = dice.below(16);
    let Some(socket) = bench.some_socket(dice).filter(|_| kind < 15) else {
        bench.open_socket("responses");
        return;
    };
    let responses = bench.streams.values().flat_map(|stream| &stream.events).map(|event| &event["response"]);
    let earlier = responses.filter(|response| response.is_object()).nth_back(dice.below(8).saturating_sub(5));
    let earlier = earlier.cloned().unwrap_or_default();
    let calls = each(&earlier["output"]).filter(|item| item["call_id"].is_string());
    let results =
        calls.map(|call| json!({"type": "function_call_output", "call_id": call["call_id"], "output": "ok"}));
    let tools = json!([{"type": "function", "name": "lookup"}, {"type": "function", "name": "refund"}]);
    let mut event = json!({"type": "response.create", "model": "gpt-5", "tools": tools, "input": MESSAGE, "store": dice.one_in(2)});
    if dice.one_in(4) {
        event["stream_id"] = dice.pick(&["a", "b"]).into();
    }
    match kind {
        0..3 => {}
        3 => event["generate"] = false.into(),
        4..10 => (event["previous_response_id"], event["input"]) = (earlier["id"].clone(), results.collect()),
        10 | 11 => {
            event =
                json!({"type": "response.steer", "previous_response_id": earlier["id"], "input": "Hurry."})
        }
        _ => return bench.pass_time(dice),
    }
    bench.send_message(socket, &dice.spoil(event));
}

/// A socket's events as a stream for each response. Within a lane, one ends before the next begins.
fn responses_of(socket: &Stream) -> Vec<Stream> {
    let mut lanes = BTreeMap::<String, Vec<Stream>>::new();
    let is_own =
        |event: &&Value| event["type"] != "error" && !text(&event["type"]).starts_with("response.steer");
    for event in socket.events.iter().filter(|event| event["type"] != "error" || event["status"].is_null()) {
        let lane = lanes.entry(text(&event["stream_id"])).or_default();
        if event["sequence_number"] == 0 && is_own(&event) {
            lane.push(Stream { ended: true, ..Stream::default() });
        }
        if is_own(&event) || event["type"] == "error" {
            lane.last_mut().expect("a response that has begun").events.push(event.clone());
        }
    }
    for last in lanes.values_mut().filter_map(|lane| lane.last_mut()) {
        last.left = socket.left || socket.ended;
    }
    lanes.into_values().flatten().collect()
}

#[test]
fn a_socket_for_responses_keeps_its_promises() {
    let (answers, steered) = (Cell::new(0), Cell::new(0));
    play(|mut faults, mut moves| {
        faults.push(moves.remove(0).socket_fault());
        let mut bench = Bench::new(faults);
        moves.into_iter().for_each(|mut dice| make_move(&mut bench, &mut dice));
        bench.settle();
        bench.assert_each_turn_ended_once();
        for socket in bench.streams.values() {
            responses_of(socket).iter().for_each(|response| check_stream(response, &bench));
            let ends = TERMINAL.iter().flat_map(|kind| socket.of_type(kind));
            let items = ends.flat_map(|end| each(&end["response"]["output"]));
            answers.update(|count| count + items.filter(|item| item["content"][0]["text"] == ANSWER).count());
            steered.update(|count| count + socket.of_type("response.steer.accepted").count());
        }
    });
    // Moves that were all refused would prove nothing.
    assert!(answers.get() > 5 && steered.get() > 5, "{answers:?} {steered:?}");
}
