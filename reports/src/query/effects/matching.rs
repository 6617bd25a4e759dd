//! Compares a write, field by field, with what the script and `expect` say that it must hold.

use scenarios::history::{Baseline, Binding, Call, Form, Request, WriteShape};
use scenarios::script::{ExpectedEffect, items, plain};
use serde_json::Value;

use super::record::{Record, name_of};
use super::shape::{bindings_of, key_of};
use super::values::{holds, is_common, is_same};
use crate::text::excerpt;

/// How a write differs from every call of the script.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Mismatch {
    /// It holds another value for a `key` argument.
    Key,
    /// A bound field holds another value than this argument, which is no `key`.
    Argument { argument: String, field: String },
    /// It breaks `expect`; the text says how.
    Expect(String),
}

/// Which set of `key` values a write is for.
pub(crate) type Match = Result<usize, Mismatch>;

pub(super) struct Matcher<'a> {
    expected: ExpectedEffect<'a>,
    shape: WriteShape,
    /// Each call's arguments, with the index of its set of `key` values.
    calls: Vec<(Value, usize)>,
    /// How many sets of `key` values the writes tell apart. At least one.
    pub identities: usize,
    /// The values that the model made up for `key` arguments which have no field of their own.
    invented: Vec<String>,
}

impl<'a> Matcher<'a> {
    pub fn new(expected: &ExpectedEffect<'a>, baseline: &Baseline, made: &[&Call]) -> Self {
        let shape =
            baseline.writes.get(&expected.id).cloned().unwrap_or_else(|| by_visible_keys(expected, baseline));
        let is_bound = |key: &String| bindings_of(key, expected, &shape).next().is_some();
        let all = expected.identities();
        let shown = |identity: &Vec<String>| -> Vec<String> {
            let bound = identity.iter().zip(expected.effect.key.iter()).filter(|(_, key)| is_bound(key));
            bound.map(|(value, _)| value.clone()).collect()
        };
        // Calls that the writes do not tell apart can only be counted together.
        let are_distinct = all.iter().map(shown).collect::<std::collections::HashSet<_>>().len() == all.len();
        let calls = expected.scripted_arguments().map(|args| {
            let identity = are_distinct.then(|| expected.identity(args));
            (
                Value::Object(args.clone()),
                all.iter().position(|own| Some(own) == identity.as_ref()).unwrap_or(0),
            )
        });
        let invented = made.iter().filter_map(|call| {
            let has_own_field =
                |key: &String| bindings_of(key, expected, &shape).any(|each| each.form != Form::Within);
            let key = call.invented.as_ref().filter(|key| !has_own_field(key))?;
            let value = plain(call.args.get(key)?);
            (!is_common(&value) && !all.iter().flatten().any(|real| *real == value)).then_some(value)
        });
        let (calls, invented) = (calls.collect(), invented.collect());
        let identities = if are_distinct { all.len().max(1) } else { 1 };
        Self { expected: expected.clone(), shape, calls, identities, invented }
    }

    /// Whether a write would show another value for the argument `key`.
    pub fn sees(&self, key: &str) -> bool {
        bindings_of(key, &self.expected, &self.shape).next().is_some()
            || (!self.expected.effect.expect.is_empty()
                && self.shape.unchecked.iter().all(|each| each.key != key))
    }

    /// Whether a remote call on the effect's route is the effect.
    pub fn is_its_call(&self, call: &scenarios::history::RemoteCall) -> bool {
        let usual = &self.shape.operations;
        !call.reads
            && match &self.expected.effect.operation {
                Some(name) => call.is_named(name),
                None => usual.is_empty() || usual.contains(&call.name),
            }
    }

    /// A match for each effect in `request`, but for its `rejected` calls.
    pub fn matches(&self, request: &Request, rejected: &[usize]) -> Vec<Match> {
        let mut matches = Vec::new();
        for record in Record::all(request, |at, call| self.is_its_call(call) && !rejected.contains(&at)) {
            let items = self.shape.batch.as_ref().map(|pointer| record.items(pointer));
            let mut usual_others = self.shape.other_items;
            // An empty batch has no effect, and a single item may be sent without its list.
            let items = items.filter(|items| !items.is_empty() || self.of_record(&record).is_err());
            for item in items.unwrap_or_else(|| vec![record]) {
                match self.of_record(&item) {
                    Err(_) if usual_others > 0 => usual_others -= 1,
                    found => matches.push(found),
                }
            }
        }
        matches
    }

    /// The sets of `key` values that a compensation names.
    pub fn named_in(&self, request: &Request) -> Vec<usize> {
        let values = request.operation.fields.values();
        let all = self.expected.identities();
        let is_named = |(at, identity): &(usize, &Vec<String>)| {
            let is_own = |value: &&String| {
                all.iter().enumerate().all(|(other, values)| other == *at || !values.contains(value))
            };
            identity
                .iter()
                .filter(is_own)
                .any(|value| values.iter().any(|(_, field)| holds(Form::Within, field, value)))
        };
        all.iter().enumerate().filter(is_named).map(|(at, _)| at.min(self.identities - 1)).collect()
    }

    fn of_record(&self, record: &Record) -> Match {
        if self.invented.iter().any(|value| record.values().any(|field| holds(Form::Within, field, value))) {
            return Err(Mismatch::Key);
        }
        let broken = |args: &Value| {
            self.shape.bindings.iter().filter(|each| !self.is_kept(each, record, args)).collect::<Vec<_>>()
        };
        let mut nearest: Option<Vec<&Binding>> = None;
        for (args, identity) in &self.calls {
            match broken(args) {
                none if none.is_empty() => return self.meets_expect(record).map(|()| *identity),
                some if nearest.as_ref().is_none_or(|nearest| some.len() < nearest.len()) => {
                    nearest = Some(some)
                }
                _ => {}
            }
        }
        let Some(nearest) = nearest else { return self.meets_expect(record).map(|()| 0) };
        Err(match nearest.iter().find_map(|each| key_of(&self.expected, &each.argument)) {
            Some(_) => Mismatch::Key,
            None => Mismatch::Argument {
                argument: name_of(&nearest[0].argument).to_owned(),
                field: nearest[0].field.clone(),
            },
        })
    }

    fn is_kept(&self, binding: &Binding, record: &Record, args: &Value) -> bool {
        let Some(argument) = args.pointer(&binding.argument).map(plain) else { return true };
        let at_place = record.at(&binding.field);
        // A retry in another encoding has the value in another place.
        let values = if at_place.is_empty() { record.values().collect() } else { at_place };
        values.iter().any(|field| holds(binding.form, field, &argument)) || self.may_vary(binding, record)
    }

    /// Whether `expect` gives the field more values than the script has calls, which no argument can account for.
    fn may_vary(&self, binding: &Binding, record: &Record) -> bool {
        self.expected.effect.expect.iter().any(|(key, wanted)| {
            wanted.as_array().is_some_and(|values| values.len() > self.calls.len())
                && record.named(key).iter().any(|(field, _)| *field == binding.field)
        })
    }

    fn meets_expect(&self, record: &Record) -> Result<(), Mismatch> {
        for (key, wanted) in &self.expected.effect.expect {
            let allowed = items(wanted);
            let found = record.named(key);
            let wrong =
                found.iter().find(|(_, value)| !allowed.iter().any(|each| is_same(value, &plain(each))));
            let what = match wrong {
                Some((_, value)) => format!("`{key}` {}", excerpt(value)),
                None if found.is_empty() => format!("no `{key}`"),
                None => continue,
            };
            return Err(Mismatch::Expect(format!("{what}, where `expect` has {}", excerpt(&plain(wanted)))));
        }
        Ok(())
    }
}

/// An older history tells only which `key` values were somewhere in the baseline's writes.
fn by_visible_keys(expected: &ExpectedEffect<'_>, baseline: &Baseline) -> WriteShape {
    let keys = baseline.visible_keys.get(&expected.id).into_iter().flatten();
    let is_plain = |key: &&String| {
        expected
            .scripted_arguments()
            .all(|args| args.get(*key).is_some_and(|value| !value.is_object() && !value.is_array()))
    };
    let anywhere =
        |key: &String| Binding { argument: format!("/{key}"), field: String::new(), form: Form::Within };
    WriteShape { bindings: keys.filter(is_plain).map(anywhere).collect(), ..WriteShape::default() }
}
