use std::cell::Cell;
use std::collections::HashSet;

use scenarios::history::EntryKind;
use serde_json::{Value, json};

use crate::bench::{Bench, PROVIDER_TASK, each};
use crate::dice::{Dice, play};

/// Begins the provider's task, or answers the newest request for approval. Returns whether it approved one.
fn respond(bench: &mut Bench, dice: &mut Dice, rule: &str) -> bool {
    let server = json!({
        "type": "mcp", "server_label": "archive", "server_url": "http://127.0.0.1:1/mcp", "require_approval": rule,
    });
    let mut body = json!({
        "model": "gpt-5", "input": PROVIDER_TASK, "tools": [server], "stream": dice.one_in(3), "background": dice.one_in(4),
    });
    let asked = bench.replies.iter().rev().find_map(|reply| {
        Some((reply, each(&reply["output"]).find(|item| item["type"] == "mcp_approval_request")?))
    });
    let approves = asked.is_some() && !dice.one_in(3);
    if let Some((response, request)) = asked {
        body["previous_response_id"] = response["id"].clone();
        body["input"] = json!([{"type": "mcp_approval_response", "approval_request_id": request["id"], "approve": approves}]);
    }
    bench.send("POST", "responses", &dice.spoil(body));
    approves
}

#[test]
fn an_mcp_server_gets_only_the_calls_that_were_announced_and_approved() {
    let calls = [Cell::new(0), Cell::new(0)];
    play(|faults, mut moves| {
        let needs_approval = moves[0].one_in(2);
        let (mut bench, mut approvals) = (Bench::new(faults), 0);
        for mut dice in moves {
            let response = format!("responses/{}", dice.id(&bench.ids("response")));
            match dice.below(10) {
                0..3 => {
                    let rule = if needs_approval { "always" } else { "never" };
                    approvals += usize::from(respond(&mut bench, &mut dice, rule));
                }
                3 => drop(bench.send("POST", &format!("{response}/cancel"), &Value::Null)),
                4 => drop(bench.get(&response)),
                _ => bench.pass_time(&mut dice),
            }
        }
        bench.settle();
        bench.assert_each_turn_ended_once();
        let mut announced = HashSet::new();
        for what in bench.history() {
            match what {
                EntryKind::Call(call) => assert!(announced.insert(&call.id), "a call was announced twice"),
                EntryKind::ToolResult(result) => assert!(announced.contains(&result.call), "{result:?}"),
                _ => {}
            }
        }
        assert!(bench.mcp_calls <= if needs_approval { approvals } else { announced.len() });
        calls[usize::from(needs_approval)].update(|count| count + bench.mcp_calls);
    });
    assert!(calls.iter().all(|count| count.get() > 5), "{calls:?}");
}
