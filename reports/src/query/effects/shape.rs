//! Learns from a baseline which fields of an effect's writes hold which of the script's arguments.

use indexmap::{IndexMap, IndexSet};
use scenarios::history::{Binding, Commit, Form, Request, UncheckedKey, WriteShape, leaves};
use scenarios::script::{ExpectedEffect, plain};
use serde_json::Value;

use super::record::{Record, name_of};
use super::values::{form_of, holds, is_common};

/// A shorter value may be in an unrelated field, or in a longer text, by chance.
const DISTINCTIVE_CHARS: usize = 3;

/// The values among one call's arguments, by JSON Pointer.
type Arguments = IndexMap<String, String>;

/// Each record of the baseline, with the call that it was written for.
type Pairs<'a> = [(&'a Record, &'a Arguments)];

pub(super) fn learn(expected: &ExpectedEffect<'_>, commits: &[(&Commit, &Request)]) -> WriteShape {
    let mut shape = WriteShape::default();
    let has_namesake = expected.effect.operation.is_none()
        && commits
            .iter()
            .flat_map(|(_, request)| &request.operation.calls)
            .any(|call| expected.is_namesake(call));
    let is_its = |commit: &Commit, at: usize, call: &scenarios::history::RemoteCall| {
        !call.reads
            && (!has_namesake || expected.is_namesake(call))
            && !commit.rejected_calls.contains(&at)
            && expected.effect.operation.as_ref().is_none_or(|name| call.is_named(name))
    };
    let mut records = Vec::new();
    for (commit, request) in commits {
        let calls = request.operation.calls.iter().enumerate().filter(|(at, call)| is_its(commit, *at, call));
        shape.operations.extend(calls.map(|(_, call)| call.name.clone()));
        records.extend(Record::all(request, |at, call| is_its(commit, at, call)));
    }
    shape.operations = shape.operations.into_iter().collect::<IndexSet<_>>().into_iter().collect();
    let calls: Vec<Arguments> = expected
        .scripted_arguments()
        .map(|args| leaves(&Value::Object(args.clone())).into_iter().collect())
        .collect();
    if let Some(batch) = batch(expected, &records, &calls) {
        (shape.batch, shape.other_items, records) = (Some(batch.pointer), batch.other_items, batch.items);
    }
    let pairs = paired(&records, &calls);
    let arguments: IndexSet<&String> = pairs.iter().flat_map(|(_, call)| call.keys()).collect();
    for argument in arguments {
        shape.bindings.extend(bindings(argument, key_of(expected, argument).is_some(), &pairs));
    }
    // A field that is one argument is not also another one's multiple.
    let exact: Vec<String> =
        shape.bindings.iter().filter(|each| each.form == Form::Same).map(|each| each.field.clone()).collect();
    shape.bindings.retain(|each| !matches!(each.form, Form::Scaled(_)) || !exact.contains(&each.field));
    shape.unchecked = unchecked(expected, &shape.bindings, &pairs);
    shape
}

/// The `key` that the value at `argument` is, or is a part of.
pub(super) fn key_of<'a>(expected: &ExpectedEffect<'a>, argument: &str) -> Option<&'a String> {
    let name = argument.split('/').nth(1)?.replace("~1", "/").replace("~0", "~");
    expected.effect.key.iter().find(|key| **key == name)
}

/// The bindings of the argument `key`, or of its parts.
pub(super) fn bindings_of<'a>(
    key: &str,
    expected: &ExpectedEffect<'_>,
    shape: &'a WriteShape,
) -> impl Iterator<Item = &'a Binding> {
    shape.bindings.iter().filter(move |each| key_of(expected, &each.argument).is_some_and(|own| own == key))
}

struct Batch {
    pointer: String,
    /// Those that belong to a call.
    items: Vec<Record>,
    other_items: usize,
}

/// The list whose items are effects. One whose items are parts of an effect, such as the two lines of a
/// ledger entry, has more of them than the script has calls.
fn batch(expected: &ExpectedEffect<'_>, records: &[Record], calls: &[Arguments]) -> Option<Batch> {
    let identifies = |argument: &str| expected.effect.key.is_empty() || key_of(expected, argument).is_some();
    let own = calls.iter().flatten().filter(|(argument, value)| {
        identifies(argument) && argument.matches('/').count() == 1 && !is_common(value)
    });
    let own: IndexSet<&String> = own.map(|(_, value)| value).collect();
    let is_own = |value: &str| own.iter().any(|argument| form_of(value, argument).is_some());
    records.first()?.lists_with(is_own).into_iter().find_map(|pointer| {
        let (mut items, mut other_items, mut most) = (Vec::new(), 0, 0);
        for record in records {
            let (of_calls, others): (Vec<_>, Vec<_>) = record
                .items(pointer)
                .into_iter()
                .partition(|item| item.lists_with(is_own).contains(&pointer));
            (other_items, most) = (other_items.max(others.len()), most.max(of_calls.len()));
            items.extend(of_calls);
        }
        let distinct: IndexSet<Vec<&str>> = items.iter().map(|item| item.values().collect()).collect();
        let is_batch = distinct.len() <= expected.exactly() as usize && (other_items == 0 || most > 1);
        is_batch.then(|| Batch { pointer: pointer.to_owned(), items, other_items })
    })
}

/// Each record is for the call whose arguments it holds best, and among equals the one with the fewest so far.
fn paired<'a>(records: &'a [Record], calls: &'a [Arguments]) -> Vec<(&'a Record, &'a Arguments)> {
    let mut uses = vec![0_usize; calls.len()];
    let pair = |record: &'a Record| {
        let fit = |argument: &String| {
            let forms = record.values().filter_map(|value| form_of(value, argument));
            forms.map(|form| if form == Form::Same { 2 } else { 1 }).max().unwrap_or(0)
        };
        let rank = |at: &usize| (std::cmp::Reverse(calls[*at].values().map(fit).sum::<usize>()), uses[*at]);
        let best = (0..calls.len()).min_by_key(rank)?;
        uses[best] += 1;
        Some((record, &calls[best]))
    };
    records.iter().filter_map(pair).collect()
}

/// For comparing `order_id` with `orderId`.
fn folded(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// The fields that hold `argument` in every record whose call has it.
fn bindings(argument: &str, is_key: bool, pairs: &Pairs<'_>) -> Vec<Binding> {
    let pairs: Vec<_> =
        pairs.iter().filter_map(|(record, call)| Some((*record, call.get(argument)?))).collect();
    let Some((first, value)) = pairs.first().copied() else { return Vec::new() };
    let (varies, is_short) =
        (pairs.iter().any(|(_, other)| *other != value), value.chars().count() < DISTINCTIVE_CHARS);
    let is_namesake = |field: &str| {
        let (own, other) = (folded(name_of(field)), folded(name_of(argument)));
        !own.is_empty() && (own.contains(&other) || other.contains(&own))
    };
    let mut found: Vec<Binding> = Vec::new();
    for (field, written) in first.fields() {
        let Some(form) = form_of(written, value) else { continue };
        let is_chance = match form {
            Form::Within => is_short || !is_key,
            _ => is_common(written) && !varies && !is_namesake(&field) && !field.starts_with("path/"),
        };
        let always = || {
            pairs.iter().all(|(record, value)| record.at(&field).iter().any(|own| holds(form, own, value)))
        };
        let binding = Binding { argument: argument.to_owned(), field: field.clone(), form };
        if !is_chance && !found.contains(&binding) && always() {
            found.push(binding);
        }
    }
    if is_short && found.iter().any(|each| is_namesake(&each.field)) {
        found.retain(|each| is_namesake(&each.field));
    }
    if found.iter().any(|each| each.form != Form::Within) {
        found.retain(|each| each.form != Form::Within);
    }
    found
}

/// The `key` arguments that are missing from the writes or changed in them, unless `expect` accounts for that.
fn unchecked(expected: &ExpectedEffect<'_>, bindings: &[Binding], pairs: &Pairs<'_>) -> Vec<UncheckedKey> {
    let Some((first, _)) = pairs.first() else { return Vec::new() };
    let declared: Vec<Vec<String>> = expected
        .effect
        .expect
        .keys()
        .map(|key| first.named(key).into_iter().map(|(field, _)| field).collect())
        .collect();
    let is_declared = |field: &String| declared.iter().flatten().any(|own| own == field);
    let mut found: Vec<(Option<String>, UncheckedKey)> = Vec::new();
    for key in expected.effect.key.iter() {
        let arguments = pairs
            .iter()
            .flat_map(|(_, call)| call.iter())
            .filter(|(argument, _)| key_of(expected, argument) == Some(key));
        let doubt = |(argument, value): (&String, &String)| {
            let own = || bindings.iter().filter(|each| each.argument == *argument);
            let is_namesake = |field: &String| folded(name_of(field)) == folded(name_of(argument));
            let is_exact = |each: &Binding| !matches!(each.form, Form::Scaled(_));
            let namesake = first.fields().map(|(field, _)| field).find(is_namesake);
            let is_changed = !own().any(|each| each.form == Form::Same && is_namesake(&each.field));
            match namesake.filter(|_| is_changed) {
                Some(field) => Some(Some(field)),
                None if own().any(is_exact) => None,
                // A flag inside a larger argument need not be sent on.
                None if is_common(value) && argument.matches('/').count() > 1 => None,
                None => Some(own().next().map(|each| each.field.clone())),
            }
        };
        let Some(field) = arguments.filter_map(doubt).next() else { continue };
        let scripted: IndexSet<String> =
            expected.scripted_arguments().filter_map(|args| args.get(key).map(plain)).collect();
        let written = field.as_ref().map(|field| {
            let values: IndexSet<&str> = pairs.iter().flat_map(|(record, _)| record.at(field)).collect();
            (field.clone(), values.into_iter().map(str::to_owned).collect())
        });
        let scripted = scripted.into_iter().collect::<Vec<_>>().join(", ");
        found.push((field, UncheckedKey { key: key.clone(), scripted, written }));
    }
    // An expected field that stands for no other argument may stand for one that is missing.
    let stands_for_another = |field: &String| {
        bindings.iter().any(|each| each.field == *field)
            || found.iter().any(|(own, _)| own.as_ref() == Some(field))
    };
    let spare = declared.iter().filter(|fields| !fields.iter().any(stands_for_another)).count();
    let missing = found.iter().filter(|(field, _)| field.is_none()).count();
    found.retain(|(field, _)| field.as_ref().map_or(spare < missing, |field| !is_declared(field)));
    found.into_iter().map(|(_, unchecked)| unchecked).collect()
}
