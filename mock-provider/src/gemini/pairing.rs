//! Finds the call that the mock made behind each call of a history, and its result.
//!
//! The model and the checks know a call by its id. Before Gemini 3 a call has none on the wire, and some
//! clients drop it or make one up.

use std::collections::HashSet;
use std::hash::{BuildHasher, BuildHasherDefault};

use fnv::FnvHasher;
use scenarios::history::Call;

use super::contents::{FunctionCall, FunctionResponse, Turn};
use super::proto_json::{Object, has_same_members};
use super::signature::{self, Signature};
use crate::model::Model;
use crate::store::Recent;

/// Bounds the search in a mock that serves a load test. No run comes near it.
const CALLS_SEARCHED: usize = 2000;

/// A call of a history, with its result.
pub(super) struct Pair {
    /// The mock's id of the call. One that the mock did not make has an id that stands for its place.
    pub id: String,
    pub tool: String,
    pub args: Object,
    /// Absent in a history that will be refused.
    pub result: Option<Output>,
}

pub(super) struct Output {
    pub text: String,
    pub is_error: bool,
}

/// A digest of the result that each call has got, by which two calls with the same arguments are told apart.
#[derive(Default)]
pub(super) struct Answered(Recent<u64>);

fn digest(output: &Output) -> u64 {
    BuildHasherDefault::<FnvHasher>::default().hash_one(&output.text)
}

impl Answered {
    pub fn note(&mut self, pairs: &[Pair]) {
        for pair in pairs {
            if let Some(result) = &pair.result {
                self.0.insert(pair.id.clone(), digest(result));
            }
        }
    }

    /// The pairs of each turn. It goes backwards, since each step's calls were made before the next one's.
    pub fn pair(&self, turns: &[Turn<'_>], model: &Model) -> Vec<Vec<Pair>> {
        let mut search = Search { answered: self, model, before: model.calls.len(), is_newest: true };
        let mut pairs = Vec::new();
        for (index, turn) in turns.iter().enumerate().rev() {
            pairs.push(search.step(turn, turns.get(index + 1)));
            search.is_newest &= !turn.is_models;
        }
        pairs.reverse();
        pairs
    }
}

struct Search<'a> {
    answered: &'a Answered,
    model: &'a Model,
    /// Among the model's calls, the place of the first one of the later steps.
    before: usize,
    /// The step is the last one of the history, so its results may be new.
    is_newest: bool,
}

impl Search<'_> {
    fn step(&mut self, turn: &Turn<'_>, next: Option<&Turn<'_>>) -> Vec<Pair> {
        let calls: Vec<&FunctionCall> = turn.calls().map(|(call, _)| call).collect();
        let results = results_of(&calls, next.into_iter().flat_map(Turn::results).collect());
        let signed =
            turn.calls().find_map(|(_, part)| match signature::read(part.thought_signature.text()?) {
                Signature::OfTurn(turn) => Some(turn),
                Signature::Foreign | Signature::Corrupted | Signature::NotBase64 => None,
            });
        let (mut taken, mut pairs) = (HashSet::new(), Vec::new());
        for (position, (call, result)) in calls.into_iter().zip(results).enumerate().rev() {
            let result = result.map(|result| Output { text: result.output(), is_error: result.is_error() });
            let mut pair = Pair {
                id: format!("contents[{}].calls[{position}]", turn.place),
                tool: call.name.get().cloned().unwrap_or_default(),
                args: call.args.get().cloned().unwrap_or_default(),
                result,
            };
            let by_id = call.id.text().and_then(|id| self.model.calls.get_index_of(id));
            let found = by_id.or_else(|| self.find(&pair, signed.as_deref(), &taken));
            if let Some(made) = found.map(|place| &self.model.calls[place]) {
                pair.id.clone_from(&made.id);
                if has_same_members(&made.args, &pair.args) {
                    pair.args.clone_from(&made.args);
                }
            }
            taken.extend(found);
            pairs.push(pair);
        }
        self.before = taken.into_iter().min().unwrap_or(self.before);
        pairs.reverse();
        pairs
    }

    /// The place of the call that fits best, and of those the latest: the reply with an earlier one was lost.
    fn find(&self, pair: &Pair, signed: Option<&str>, taken: &HashSet<usize>) -> Option<usize> {
        const BEST: [bool; 3] = [true; 3];
        let result = pair.result.as_ref().map(digest);
        let fit = |made: &Call| {
            let earlier = self.answered.0.get(&made.id).copied();
            [
                signed.is_none_or(|turn| made.turn == turn),
                has_same_members(&made.args, &pair.args),
                earlier == result || (earlier.is_none() && self.is_newest),
            ]
        };
        let mut best = None;
        for place in (0..self.before).rev().take(CALLS_SEARCHED) {
            let made = &self.model.calls[place];
            if made.tool != pair.tool || made.malformed || taken.contains(&place) {
                continue;
            }
            best = best.max(Some((fit(made), place)));
            if best.is_some_and(|(fit, _)| fit == BEST) {
                break;
            }
        }
        // An application may rewrite the arguments of its call, but a saved history holds calls of other days.
        let is_it = |[is_of_turn, has_args, is_open]: [bool; 3]| is_of_turn && (has_args || is_open);
        best.filter(|(fit, _)| is_it(*fit)).map(|(_, place)| place)
    }
}

/// The result of each call: by id, else by name and order, else by order alone.
fn results_of<'a>(
    calls: &[&FunctionCall],
    mut results: Vec<&'a FunctionResponse>,
) -> Vec<Option<&'a FunctionResponse>> {
    let rules: [fn(&FunctionCall, &FunctionResponse) -> bool; 3] = [
        |call, result| call.id.text().is_some_and(|id| !id.is_empty() && result.id.is(id)),
        |call, result| call.name == result.name,
        |_, _| true,
    ];
    let mut found = vec![None; calls.len()];
    for rule in rules {
        for (call, slot) in calls.iter().zip(&mut found).filter(|(_, slot)| slot.is_none()) {
            *slot = results.iter().position(|result| rule(call, result)).map(|place| results.remove(place));
        }
    }
    found
}
