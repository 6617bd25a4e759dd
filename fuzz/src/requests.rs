//! The name of a built-in scenario, then a line for each move of a client: `METHOD TARGET BODY`,
//! `wait` or `leave`. `@call@` stands for the newest id that begins with `call_`.

use std::collections::HashMap;
use std::sync::LazyLock;

use boundary::{Handled, HttpRequest, ReplyPart, State};
use http::HeaderMap;
use mock_provider::{Provider, Task, Wake};
use regex::{Captures, Regex};
use scenarios::config::Config;
use scenarios::history::Seq;
use scenarios::scenario::Scenario;
use scenarios::script::Script;
use scenarios::source::Source;
use serde_json::Value;

const HEADERS: [(&str, &str); 3] = [
    ("authorization", "Bearer key"),
    ("openai-beta", "agents=v1"),
    ("anthropic-beta", "managed-agents-2026-04-01"),
];

static CATALOGUE: LazyLock<Vec<Scenario>> = LazyLock::new(scenarios::catalogue::all);
static SCRIPT: LazyLock<Script> = LazyLock::new(|| {
    let desk = Source::new("desk.toml", include_str!("../../harness/src/demo/desk.toml"));
    Script { tasks: Config::parse(&desk).expect("a config").tasks, ..Script::default() }
});
static ID: LazyLock<Regex> = LazyLock::new(|| Regex::new("([a-z]+)_[0-9A-Za-z]{20,}").expect("a pattern"));
static STAND_IN: LazyLock<Regex> = LazyLock::new(|| Regex::new("@([a-z]+)@").expect("a pattern"));

struct Client {
    provider: Provider,
    state: State,
    ids: HashMap<String, String>,
    timers: Vec<Wake>,
    open: Vec<Seq>,
}

pub fn run(input: &str) {
    let mut lines = input.lines();
    let name = lines.next().unwrap_or_default();
    let faults = CATALOGUE.iter().filter(|each| each.name == name).flat_map(|each| each.faults.clone());
    let (provider, state) =
        (Provider::new(SCRIPT.clone(), 1, Default::default()), State::new(faults.collect()));
    let mut client = Client { provider, state, ids: HashMap::new(), timers: Vec::new(), open: Vec::new() };
    for line in lines {
        match line {
            "wait" => client
                .timers
                .pop()
                .into_iter()
                .for_each(|wake| client.provider.wake(&wake, &mut client.state)),
            "leave" => client.open.pop().into_iter().for_each(|seq| {
                client.state.replies.mark_closed(seq);
                client.provider.disconnected(seq, &mut client.state);
            }),
            _ => drop(client.send(line)),
        }
        client.collect();
    }
    client.state.heal();
    client.provider.settle(&mut client.state);
    client.collect();
}

impl Client {
    fn send(&mut self, line: &str) -> Option<()> {
        let known = |found: &Captures<'_>| self.ids.get(&found[1]).cloned().unwrap_or_default();
        let line = STAND_IN.replace_all(line, known).into_owned();
        let mut words = line.splitn(3, ' ');
        let (method, target) = (words.next()?.parse().ok()?, words.next()?.parse::<http::Uri>().ok()?);
        let headers: HeaderMap = HEADERS
            .iter()
            .filter_map(|(name, value)| Some((name.parse().ok()?, value.parse().ok()?)))
            .collect();
        let body = words.next().unwrap_or_default().to_owned();
        let request = HttpRequest::new(method, target.path_and_query()?.as_str(), headers, body.into());
        let (exchange, handled) = self.provider.receive(request, &mut self.state);
        match handled {
            Handled::Now(reply) if reply.status >= 400 => {
                let refusal: Value = serde_json::from_slice(&reply.body).expect("an error is JSON");
                assert!(refusal["error"]["message"].is_string(), "{refusal}");
            }
            Handled::Now(reply) => self.learn(&reply.body),
            Handled::Stream(..) | Handled::Later => self.open.push(exchange.seq),
        }
        Some(())
    }

    fn collect(&mut self) {
        for (_, part) in self.state.replies.take_unsent() {
            match part {
                ReplyPart::Bytes(bytes) => self.learn(&bytes),
                ReplyPart::Whole(reply) => self.learn(&reply.body),
                ReplyPart::End(_) => {}
            }
        }
        for task in self.provider.take_tasks() {
            if let Task::After(_, wake) | Task::Perform(_, wake) | Task::WhenRead(.., wake) = task {
                self.timers.push(wake);
            }
        }
    }

    fn learn(&mut self, bytes: &[u8]) {
        for found in ID.captures_iter(&String::from_utf8_lossy(bytes)) {
            self.ids.insert(found[1].to_owned(), found[0].to_owned());
        }
    }
}
