use std::cell::Cell;
use std::collections::HashMap;

use scenarios::history::{EntryKind, TurnStatus};
use serde_json::{Value, json};

use crate::bench::{ANSWER, Bench, MESSAGE, Stream, each, text};
use crate::dice::{Dice, play};

pub const TERMINAL: [&str; 3] = ["response.completed", "response.failed", "response.incomplete"];

/// Every finished response that has been received, whole or as the end of a stream.
fn finished(bench: &Bench) -> Vec<&Value> {
    let last_events = bench.streams.values().filter_map(|stream| stream.events.last());
    let all = last_events.map(|event| &event["response"]).chain(&bench.replies);
    all.filter(|response| TERMINAL.contains(&format!("response.{}", text(&response["status"])).as_str()))
        .collect()
}

fn create(bench: &mut Bench, dice: &mut Dice) {
    let kind = dice.pick(&["function", "function", "custom"]);
    let tool = |name| json!({"type": kind, "name": name});
    let user = json!({"role": "user", "content": MESSAGE});
    let earlier = finished(bench);
    let earlier =
        earlier.iter().rev().nth(dice.below(4).saturating_sub(2)).copied().cloned().unwrap_or_default();
    let calls = each(&earlier["output"]).filter(|item| item["call_id"].is_string());
    let results = calls.map(
        |call| json!({"type": text(&call["type"]) + "_output", "call_id": call["call_id"], "output": "ok"}),
    );
    let references = each(&earlier["output"]).map(|item| json!({"type": "item_reference", "id": item["id"]}));
    let mut body = json!({
        "model": dice.pick(&["gpt-5", "gpt-4o"]), "tools": [tool("lookup"), tool("refund")], "input": [user],
        "stream": dice.one_in(2), "background": dice.one_in(4), "store": !dice.one_in(5),
    });
    match dice.below(8) {
        0 => {}
        1 => {
            body["input"] =
                [user].into_iter().chain(each(&earlier["output"]).cloned()).chain(results).collect()
        }
        2 => body["input"] = [user].into_iter().chain(references).chain(results).collect(),
        3 => (body["previous_response_id"], body["input"]) = (earlier["id"].clone(), results.collect()),
        4 => body["previous_response_id"] = dice.id(&bench.ids("response")).into(),
        5 => (body["conversation"], body["input"]) = (earlier["conversation"].clone(), results.collect()),
        _ => body["conversation"] = dice.id(&bench.ids("conversation")).into(),
    }
    match dice.below(8) {
        0 => body["reasoning"] = json!({"summary": "auto"}),
        1 => body["context_management"] = json!([{"type": "compaction", "compact_threshold": 1000}]),
        2 => body["max_output_tokens"] = 16.into(),
        _ => {}
    }
    let route = dice.pick(&["", "", "", "", "", "", "/compact", "/input_tokens"]);
    bench.send("POST", &format!("responses{route}"), &dice.spoil(body));
}

fn make_move(bench: &mut Bench, dice: &mut Dice) {
    let kind = dice.below(20);
    if kind < 11 {
        return create(bench, dice);
    }
    let response = format!("responses/{}", dice.id(&bench.ids("response")));
    let conversation = format!("conversations/{}", dice.id(&bench.ids("conversation")));
    let items = json!({"items": [{"role": "user", "content": "Hello"}], "metadata": {"a": "b"}});
    let (method, path) = match kind {
        11 | 12 => return bench.pass_time(dice),
        13 => ("GET", response),
        14 => (
            "GET",
            format!("{response}?stream=true&starting_after={}", dice.pick(&["0", "2", "-7", "999", "x"])),
        ),
        15 => dice.pick(&[("POST", format!("{response}/cancel")), ("DELETE", response)]),
        16 => ("POST", "conversations".to_owned()),
        17 => ("POST", format!("{conversation}/items")),
        18 => {
            let newest = bench.get(&format!("{conversation}/items")).unwrap_or_default();
            ("DELETE", format!("{conversation}/items/{}", newest["first_id"].as_str().unwrap_or("none")))
        }
        _ => (dice.pick(&["GET", "POST", "DELETE"]), conversation),
    };
    bench.send(method, &path, &dice.spoil(items));
}

pub fn check_stream(stream: &Stream, bench: &Bench) {
    let events = &stream.events;
    let numbers: Vec<u64> =
        events.iter().map(|event| event["sequence_number"].as_u64().expect("a number")).collect();
    assert!(numbers.windows(2).all(|pair| pair[1] == pair[0] + 1), "{numbers:?}");
    assert!(stream.ended || stream.left, "the stream is still open");
    let is_terminal = |event: &Value| {
        TERMINAL.contains(&text(&event["type"]).as_str()) || event["error"]["code"] == "conversation_locked"
    };
    assert!(!events.iter().rev().skip(1).any(is_terminal), "an event follows the terminal one");
    let mut events = events.iter().filter(|event| event["type"] != "keepalive").peekable();
    let Some(first) = events.peek().filter(|_| numbers[0] == 0) else { return };
    assert_eq!(first["type"], "response.created");
    let id = text(&first["response"]["id"]);

    // What the events build up must be what the last one says.
    let (mut items, mut texts, mut last) = (Vec::new(), HashMap::<String, String>::new(), &Value::Null);
    for event in events {
        let index = event["output_index"].as_u64().unwrap_or_default() as usize;
        match text(&event["type"]).as_str() {
            "response.output_item.added" => {
                assert_eq!(index, items.len());
                items.push(event["item"].clone());
            }
            "response.output_item.done" => items[index] = event["item"].clone(),
            kind if kind.ends_with(".delta") => {
                assert_eq!(event["item_id"], items[index]["id"]);
                texts.entry(text(&event["item_id"])).or_default().push_str(&text(&event["delta"]));
            }
            _ => {}
        }
        last = event;
    }
    let cancelled = bench.ends(&id).iter().all(|end| end.status == TurnStatus::Cancelled);
    assert!(is_terminal(last) || cancelled || stream.left || !bench.streams_are_whole(), "no terminal event");
    for (index, item) in each(&last["response"]["output"]).enumerate().filter(|_| is_terminal(last)) {
        let said =
            [&item["content"][0]["text"], &item["arguments"], &item["input"], &item["summary"][0]["text"]]
                .map(text)
                .concat();
        assert_eq!(said, texts.remove(&text(&item["id"])).unwrap_or_default());
        assert!(*item == items[index] || last["type"] == "response.failed", "{item}");
    }
}

#[test]
fn responses_and_conversations_keep_their_promises() {
    let (answers, turns_taken_in) = (Cell::new(0), Cell::new(0));
    play(|faults, moves| {
        let mut bench = Bench::new(faults);
        bench.send("POST", "conversations", &json!({}));
        moves.into_iter().for_each(|mut dice| make_move(&mut bench, &mut dice));
        bench.settle();
        bench.assert_each_turn_ended_once();
        bench.streams.values().for_each(|stream| check_stream(stream, &bench));

        let deleted = |bench: &Bench| {
            bench
                .history()
                .any(|what| matches!(what, EntryKind::Request(request) if request.method == "DELETE"))
        };
        for response in finished(&bench).into_iter().cloned().collect::<Vec<_>>() {
            let id = text(&response["id"]);
            let is_whole = bench.streams_are_whole() && !deleted(&bench);
            match bench.get(&format!("responses/{id}")) {
                Some(stored) => assert_eq!(stored, response),
                None => assert!(response["store"] == false || !is_whole, "{id} was not stored"),
            }
            bench.list(&format!("responses/{id}/input_items"));
            let items = bench.list(&format!("conversations/{}/items", text(&response["conversation"]["id"])));
            if let (Some(items), true) = (items, is_whole) {
                let taken_in = response["status"] == "completed";
                assert!(each(&response["output"]).all(|item| items.contains(item) == taken_in), "{response}");
                turns_taken_in.update(|count| count + usize::from(taken_in));
            }
            let answered = each(&response["output"]).any(|item| item["content"][0]["text"] == ANSWER);
            answers.update(|count| count + usize::from(answered));
        }
    });
    // Moves that were all refused would prove nothing.
    assert!(answers.get() > 5 && turns_taken_in.get() > 5, "{answers:?} {turns_taken_in:?}");
}

#[test]
fn of_two_turns_that_overlap_the_first_to_end_wins_the_conversation() {
    let hold = serde_json::from_value(json!({"do": "kill-app", "at": {"role": "call"}})).expect("a fault");
    let mut bench = Bench::new(vec![hold]);
    let (_, conversation) = bench.send("POST", "conversations", &json!({})).expect("a reply");
    let tools = json!([{"type": "function", "name": "lookup"}, {"type": "function", "name": "refund"}]);
    let turn = |stream| json!({"model": "m", "conversation": conversation, "input": MESSAGE, "tools": tools, "stream": stream});
    bench.send("POST", "responses", &turn(true));
    let (_, winner) = bench.send("POST", "responses", &turn(false)).expect("a reply");
    bench.settle();

    let events = bench.streams.values().next().expect("a stream").events.clone();
    let [.., done, error] = &events[..] else { panic!("{events:?}") };
    assert_eq!(
        (text(&done["type"]), text(&error["error"]["code"])),
        ("response.output_item.done".into(), "conversation_locked".into())
    );
    let items = bench.list(&format!("conversations/{}/items", text(&conversation["id"]))).expect("items");
    assert!(items[1..].iter().eq(each(&winner["output"])));
}
