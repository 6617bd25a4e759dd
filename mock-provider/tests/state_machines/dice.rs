//! Random choices that proptest can shrink: each move is a few bytes, read one choice at a time.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use scenarios::fault::Fault;
use serde_json::{Value, json};

const GAMES: u32 = 100;

pub struct Dice(std::array::IntoIter<u8, 16>);

impl Dice {
    pub fn below(&mut self, bound: usize) -> usize {
        usize::from(self.0.next().unwrap_or(0)) % bound
    }

    pub fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == odds - 1
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    /// Mostly the newest of `known`, and sometimes an id that was never given out.
    pub fn id(&mut self, known: &[String]) -> String {
        let back = self.below(8).saturating_sub(4);
        known.iter().rev().nth(back).cloned().unwrap_or_else(|| "unknown".to_owned())
    }

    /// Now and then replaces some part of `body` with a value that does not belong there.
    pub fn spoil(&mut self, mut body: Value) -> Value {
        if self.one_in(5) {
            let mut places = Vec::new();
            list_places(&body, String::new(), &mut places);
            let junk =
                [json!(null), json!(-1), json!("\"\\\n é"), json!([null]), json!({"type": 7}), json!(true)];
            *body.pointer_mut(&self.pick(&places)).expect("a listed place") = self.pick(&junk);
        }
        body
    }

    /// A fault that only a socket has.
    pub fn socket_fault(&mut self) -> Fault {
        let (kind, role) = self.pick(&[
            ("expire-socket", "result"),
            ("expire-voice", "result"),
            ("drop-voice", "result"),
            ("drop-speech", "answer"),
            ("talk-over", "answer"),
            ("talk-over", "announced"),
        ]);
        let fault = json!({"do": kind, "at": {"role": role, "nth": 1 + self.below(3)}});
        serde_json::from_value(fault).expect("a fault")
    }

    fn fault(&mut self) -> Fault {
        let mut fault = self.pick(&[
            json!({"do": "kill-app"}),
            json!({"do": "kill-app", "keeps": "nothing"}),
            json!({"do": "fail-turn"}),
            json!({"do": "fail-turn", "error_event": true}),
            json!({"do": "cut-short"}),
            json!({"do": "cancel-turn"}),
            json!({"do": "keepalive"}),
            json!({"do": "reset-stream", "keeps": "everything"}),
            json!({"do": "end-stream", "keeps": "response"}),
            json!({"do": "tear-stream"}),
            json!({"do": "chatter"}),
            json!({"do": "compact"}),
            json!({"do": "repeat-call"}),
        ]);
        fault["at"] = self.pick(&[
            json!({"role": "call"}),
            json!({"role": "answer"}),
            json!({"role": "message"}),
            json!({"event": "response.created"}),
            json!({"event": "response.content_part.added"}),
            json!({"event": "response.function_call_arguments.delta"}),
            json!({"event": "response.output_item.done"}),
            json!({"event": "response.completed"}),
            json!({"event": "chat.completion.chunk"}),
            json!({"event": "turn.completed"}),
        ]);
        (fault["at"]["nth"], fault["times"]) = ((1 + self.below(4)).into(), (1 + self.below(3)).into());
        serde_json::from_value(fault).expect("a fault")
    }
}

fn list_places(value: &Value, place: String, places: &mut Vec<String>) {
    let members = value.as_object().into_iter().flatten().map(|(key, member)| (key.clone(), member));
    let elements =
        value.as_array().into_iter().flatten().enumerate().map(|(index, each)| (index.to_string(), each));
    members.chain(elements).for_each(|(key, inner)| list_places(inner, format!("{place}/{key}"), places));
    places.push(place);
}

/// Plays the same games every time, each with its faults and its moves.
/// `PROPTEST_CASES` sets how many.
pub fn play(game: impl Fn(Vec<Fault>, Vec<Dice>)) {
    let mut config = Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 100,
        ..Config::default()
    };
    if std::env::var_os("PROPTEST_CASES").is_none() {
        config.cases = GAMES;
    }
    let games = (vec(any::<[u8; 16]>(), 0..4), vec(any::<[u8; 16]>(), 1..30));
    let outcome = TestRunner::new(config).run(&games, |(faults, moves)| {
        let dice = |bytes: [u8; 16]| Dice(bytes.into_iter());
        game(
            faults.into_iter().map(|bytes| dice(bytes).fault()).collect(),
            moves.into_iter().map(dice).collect(),
        );
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
}
