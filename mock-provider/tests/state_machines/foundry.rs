use std::cell::Cell;
use std::collections::HashMap;

use scenarios::history::EntryKind;
use serde_json::{Value, json};

use crate::bench::{ANSWER, Bench, PROVIDER_TASK};
use crate::dice::play;

fn send(bench: &mut Bench, method: &str, path: &str, body: &Value) -> Option<(u16, Value)> {
    let joint = if path.contains('?') { '&' } else { '?' };
    bench.send(method, &format!("/api/projects/p/agents/a/endpoint/{path}{joint}api-version=v1"), body)
}

#[test]
fn a_hosted_session_keeps_its_upload_until_it_is_deleted() {
    let (downloads, answers) = (Cell::new(0), Cell::new(0));
    play(|faults, moves| {
        let mut bench = Bench::new(faults);
        // Each session that lives, with its one upload.
        let mut living = HashMap::<&str, Option<Value>>::new();
        for (number, mut dice) in moves.into_iter().enumerate() {
            let id = dice.pick(&["s1", "s1", "s2"]);
            let (file, lives) = (format!("sessions/{id}/files/content?path=a"), living.contains_key(id));
            let mut expect = |method, path: &str, body: &Value, status| {
                let reply = send(&mut bench, method, path, body).expect("a reply at once");
                assert_eq!(reply.0, status, "{method} {path}");
                reply.1
            };
            match dice.below(12) {
                0 | 1 => {
                    expect(
                        "POST",
                        "sessions",
                        &json!({"agent_session_id": id}),
                        if lives { 409 } else { 201 },
                    );
                    living.entry(id).or_default();
                }
                2 => {
                    expect("DELETE", &format!("sessions/{id}"), &Value::Null, 204);
                    living.remove(id);
                }
                3 => drop(expect(
                    "POST",
                    &format!("sessions/{id}:stop"),
                    &Value::Null,
                    if lives { 204 } else { 404 },
                )),
                4 | 5 => {
                    expect("PUT", &file, &number.into(), if lives { 201 } else { 404 });
                    living.entry(id).and_modify(|upload| *upload = Some(number.into()));
                }
                6 | 7 => match living.get(id).and_then(Option::as_ref) {
                    Some(upload) => {
                        assert_eq!(expect("GET", &file, &Value::Null, 200), *upload);
                        downloads.update(|count| count + 1);
                    }
                    None => drop(expect("GET", &file, &Value::Null, 404)),
                },
                8 => bench.pass_time(&mut dice),
                _ => {
                    let invocations = format!("protocols/invocations?agent_session_id={id}");
                    let path = dice.pick(&[&invocations, "protocols/openai/responses"]);
                    let body =
                        json!({"input": PROVIDER_TASK, "stream": dice.one_in(2), "agent_session_id": id});
                    let mounts = |bench: &Bench| {
                        let of_it = |what: &&EntryKind| matches!(what, EntryKind::Mounted(mounted) if mounted.session == id);
                        bench.history().filter(of_it).count()
                    };
                    let before = mounts(&bench);
                    send(&mut bench, "POST", path, &body);
                    // A turn starts the session that it names, unless that one has been deleted.
                    assert!(mounts(&bench) > before || !lives);
                    if mounts(&bench) > before {
                        living.entry(id).or_default();
                    }
                }
            }
        }
        bench.settle();
        bench.assert_each_turn_ended_once();
        assert!(bench.streams.values().all(|stream| stream.ended || stream.left));
        answers
            .update(|count| count + bench.replies.iter().filter(|reply| reply["response"] == ANSWER).count());
    });
    assert!(downloads.get() > 5 && answers.get() > 5, "{downloads:?} {answers:?}");
}
