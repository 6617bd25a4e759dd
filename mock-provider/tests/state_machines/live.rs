use std::cell::Cell;
use std::collections::HashSet;

use serde_json::{Value, json};

use crate::bench::{ANSWER, Bench, DELEGATED_TASK, MESSAGE, Stream, text};
use crate::dice::{Dice, play};

const COMMENTARY: &str = "The address is changed.";

fn sessions(bench: &Bench) -> Vec<String> {
    let started = bench.streams.values().flat_map(|socket| socket.of_type("session.started"));
    started.map(|event| text(&event["session"]["id"])).collect()
}

fn open(bench: &mut Bench, dice: &mut Dice, delegation: &Value) {
    let (path, session) = match (dice.below(6), dice.id(&sessions(bench))) {
        (0, id) => {
            bench.open_socket(&format!("live/sessions/{id}/attach"));
            return;
        }
        (1 | 2, id) => (format!("live/sessions/{id}/fork"), json!({})),
        _ => {
            let seed = vec![json!({"role": "user", "content": MESSAGE}); dice.below(2)];
            let session =
                json!({"model": "m", "store": !dice.one_in(4), "input": seed, "delegation": delegation});
            ("live/sessions".to_owned(), session)
        }
    };
    let Some(socket) = bench.open_socket(&path) else { return };
    bench.send_message(socket, &dice.spoil(json!({"type": "session.start", "session": session})));
    if !dice.one_in(4) {
        bench.send_message(socket, &json!({"type": "session.input_audio.append", "audio": "AAAAAAAA"}));
    }
}

fn make_move(bench: &mut Bench, dice: &mut Dice, (task, delegation): &(&str, Value)) {
    let kind = dice.below(24);
    let Some(socket) = bench.some_socket(dice).filter(|_| kind < 22) else {
        return open(bench, dice, delegation);
    };
    let seen = &bench.streams[&socket];
    let created = Vec::from_iter(
        seen.of_type("session.delegation.created").map(|event| text(&event["delegation"]["id"])),
    );
    let named = Some(dice.id(&created)).filter(|_| !dice.one_in(4));
    let nested = seen.of_type("response.event").map(|event| &event["event"]);
    let calls = nested
        .filter(|event| event["type"] == "response.output_item.done" && event["item"]["call_id"].is_string());
    let result = |done: &Value| {
        let item =
            json!({"type": "function_call_output", "call_id": done["item"]["call_id"], "output": "ok"});
        json!({"type": "response.item.create", "item": item})
    };
    let results = Vec::from_iter(calls.rev().take(2).map(result));
    let respond = json!({"type": "response.create"});
    let events = match kind {
        0..4 if delegation["type"] == "responses" => results.into_iter().chain([respond]).collect(),
        0..6 => {
            let kind = format!(
                "session.{}.append",
                dice.pick(&["commentary", "commentary", "thinking", "instructions"])
            );
            let id = format!("append-{}", bench.history().count());
            vec![json!({"type": kind, "content": COMMENTARY, "delegation_id": named, "event_id": id})]
        }
        6 => {
            vec![json!({"type": "response.item.create", "item": {"role": "user", "content": task}}), respond]
        }
        7 => vec![json!({"type": "session.input_audio.append", "audio": "AAAAAAAA"})],
        8 => vec![
            json!({"type": dice.pick(&["session.close", "session.start", "session.update"]), "session": {}}),
        ],
        9 => return bench.add_line(task),
        10 | 11 => return bench.pass_time(dice),
        _ => return bench.run_timers(),
    };
    events.into_iter().for_each(|event| bench.send_message(socket, &dice.spoil(event)));
}

fn check_socket(socket: &Stream) {
    socket.assert_event_ids_differ();
    let mut kinds = socket.events.iter().map(|event| text(&event["type"])).skip_while(|kind| kind == "error");
    let is_sideband = socket.upgrade.as_ref().is_some_and(|upgrade| upgrade.path().ends_with("/attach"));
    assert!(is_sideband || kinds.next().is_none_or(|first| first == "session.started"));
    assert!(socket.of_type("session.started").count() <= 1);
    assert_eq!(kinds.skip_while(|kind| kind != "session.closed").nth(1), None, "an event follows the close");
    assert!(
        socket.of_type("session.closed").next().is_none() || socket.ended,
        "the socket outlives its session"
    );

    let mut delegations = HashSet::new();
    for event in socket.events.iter().filter(|_| !is_sideband) {
        if event["type"] == "session.delegation.created" {
            assert!(delegations.insert(&event["delegation"]["id"]), "{event}");
        } else if event["type"] == "response.event" {
            assert!(delegations.contains(&event["delegation_id"]), "{event}");
        }
    }
}

#[test]
fn a_live_session_keeps_its_promises() {
    let tools = json!([{"type": "function", "name": "lookup"}, {"type": "function", "name": "refund"}]);
    let backend = json!({"type": "responses", "responses": {"model": "gpt-5", "tools": tools}});
    for (setup, answer) in
        [((DELEGATED_TASK, json!({"type": "client"})), COMMENTARY), ((MESSAGE, backend), ANSWER)]
    {
        let answers = Cell::new(0);
        play(|mut faults, mut moves| {
            faults.push(moves.remove(0).socket_fault());
            let mut bench = Bench::new(faults);
            bench.add_line(setup.0);
            moves.into_iter().for_each(|mut dice| make_move(&mut bench, &mut dice, &setup));
            bench.settle();
            bench.assert_each_turn_ended_once();
            for socket in bench.streams.values() {
                check_socket(socket);
                let is_primary =
                    socket.upgrade.as_ref().is_some_and(|upgrade| !upgrade.path().ends_with("/attach"));
                let Some(started) = socket.of_type("session.started").find(|_| is_primary) else { continue };
                let deltas = socket.of_type("session.output_transcript.delta");
                let sent: String = deltas.map(|event| text(&event["delta"])).collect();
                assert_eq!(bench.heard_in(&started["session"]["id"]), sent);
                answers.update(|count| count + usize::from(sent.contains(answer)));
            }
        });
        // Moves that were all refused would prove nothing.
        assert!(answers.get() > 5, "{answers:?}");
    }
}
