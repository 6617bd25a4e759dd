use std::cell::Cell;

use scenarios::history::{EntryKind, FileChange, Seq};
use serde_json::{Value, json};

use crate::bench::{Bench, PROVIDER_TASK, text};
use crate::dice::play;

/// Keeps `running` to the executors that are connected, oldest first.
fn follow(running: &mut Vec<Seq>, what: &EntryKind) {
    match what {
        EntryKind::Executor { connection, running: true, .. } => running.push(*connection),
        EntryKind::Executor { connection, .. } => running.retain(|other| other != connection),
        _ => {}
    }
}

fn executors(bench: &Bench) -> Vec<Seq> {
    let mut running = Vec::new();
    bench.history().for_each(|what| follow(&mut running, what));
    running
}

#[test]
fn work_waits_for_an_executor_and_every_turn_ends_without_one() {
    let (writes, calls) = (Cell::new(0), Cell::new(0));
    play(|mut faults, mut moves| {
        let death = json!({"do": "kill-executor", "at": {"role": "write"}});
        faults.extend(moves[0].one_in(4).then(|| serde_json::from_value(death).expect("a fault")));
        let mut bench = Bench::new(faults);
        let transport = json!({"type": "http", "server_url": "http://127.0.0.1:1/mcp"});
        let body = json!({
            "agent": {"model": "gpt-5", "tools": [{"type": "mcp", "server_label": "archive", "transport": transport}]},
            "environment": {"type": "self_hosted", "workspace_directory": "/work"},
        });
        let (_, created) = bench.send("POST", "agents/sessions", &body).expect("a reply at once");
        let events = format!("agents/sessions/{}/events", text(&created["id"]));
        let connect = format!("agents/api/connect/r/{}", text(&created["environment"]["id"]));
        for mut dice in moves {
            let input = json!([{"role": "user", "content": [{"type": "input_text", "text": PROVIDER_TASK}]}]);
            let submit =
                |bench: &mut Bench, event| drop(bench.send("POST", &events, &json!({"events": [event]})));
            match dice.below(16) {
                0..3 => submit(&mut bench, json!({"type": "agent.session.input.message", "input": input})),
                3 => submit(&mut bench, json!({"type": "agent.session.input.cancel"})),
                4 => executors(&bench).into_iter().take(1).for_each(|executor| bench.hang_up(executor)),
                5 | 6 => drop(bench.get(&connect)),
                7 | 8 => drop(bench.get(&events)),
                9..12 => drop(bench.send("POST", &connect, &Value::Null)),
                _ => bench.pass_time(&mut dice),
            }
        }
        executors(&bench).into_iter().for_each(|executor| bench.hang_up(executor));
        bench.settle();
        bench.assert_each_turn_ended_once();
        let (mut running, mut has_had_one) = (Vec::new(), false);
        for what in bench.history() {
            follow(&mut running, what);
            has_had_one |= !running.is_empty();
            match what {
                EntryKind::Message(_) => assert!(has_had_one, "a message was taken before any compute"),
                EntryKind::File { change: FileChange::Written, .. } => {
                    assert!(!running.is_empty(), "a file was written by nobody");
                    writes.update(|count| count + 1);
                }
                _ => {}
            }
        }
        calls.update(|count| count + bench.mcp_calls);
    });
    assert!(writes.get() > 5 && calls.get() > 5, "{writes:?} {calls:?}");
}
