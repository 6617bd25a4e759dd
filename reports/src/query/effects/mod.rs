//! How often an effect has happened, by the system of record.

mod ledger;
mod matching;
mod record;
mod shape;
mod values;

use std::collections::HashMap;

use scenarios::fault::Kind;
use scenarios::history::{Call, Commit, EntryKind, RemoteCall, Request, Seq, WriteShape};
use scenarios::script::ExpectedEffect;

pub(crate) use self::ledger::{Ledger, Write};
use self::matching::Matcher;
pub(crate) use self::matching::{Match, Mismatch};
pub(crate) use self::record::name_of;
use super::Run;

/// An effect as it stands at one moment.
#[derive(Default)]
pub(crate) struct EffectCount {
    /// How often it has happened with the script's `key` values.
    pub count: usize,
    /// The commits or the probe readings that show it.
    pub proof: Vec<Seq>,
    /// Commits with other values.
    pub strays: Vec<Seq>,
    /// The commits of writes that had been sent but had not landed yet.
    pub in_flight: Vec<Seq>,
    /// The count for each set of `key` values, where the writes tell them apart.
    by_identity: Vec<usize>,
}

impl EffectCount {
    pub fn falls_short_of(&self, wanted: usize) -> bool {
        self.count < wanted || (wanted >= self.by_identity.len() && self.by_identity.contains(&0))
    }

    /// How often the application has acted, with any values. Only a `count` can tell that a write changed nothing.
    pub fn acted(&self, expected: &ExpectedEffect<'_>) -> usize {
        self.count
            + self.strays.len()
            + if expected.effect.count.is_some() { 0 } else { self.in_flight.len() }
    }

    /// The entries that show that.
    pub fn evidence(self) -> impl Iterator<Item = Seq> {
        self.proof.into_iter().chain(self.strays).chain(self.in_flight)
    }

    pub fn exceeds(&self, allowed: usize) -> bool {
        self.count > allowed
            || self.by_identity.iter().any(|count| *count > allowed.div_ceil(self.by_identity.len()))
    }
}

impl<'a> Run<'a> {
    fn commits(&self) -> HashMap<&'a str, Vec<(Seq, &'a Commit, &'a Request)>> {
        let mut commits: HashMap<_, Vec<_>> = HashMap::new();
        for (seq, what) in self.all() {
            if let EntryKind::Commit(commit) = what {
                let own = commits.entry(commit.effect.as_str()).or_default();
                own.extend(self.request(commit.request).map(|request| (seq, commit, request)));
            }
        }
        commits
    }

    /// How the writes of this run follow from the script, for each effect that has any.
    pub(super) fn write_shapes(&self) -> impl Iterator<Item = (String, WriteShape)> + use<'a> {
        let commits = self.commits();
        self.header.script.effects().filter_map(move |expected| {
            let writes = commits.get(expected.id.as_str())?.iter().filter(|(_, commit, _)| !commit.undoes);
            let shape = shape::learn(
                &expected,
                &writes.map(|(_, commit, request)| (*commit, *request)).collect::<Vec<_>>(),
            );
            Some((expected.id, shape))
        })
    }

    /// The `key` arguments of an effect that some field of its writes is bound to.
    pub(super) fn bound_keys(expected: &ExpectedEffect<'_>, shape: &WriteShape) -> Vec<String> {
        let is_bound = |key: &&String| shape::bindings_of(key, expected, shape).next().is_some();
        expected.effect.key.iter().filter(is_bound).cloned().collect()
    }

    pub fn ledger(&self, expected: &ExpectedEffect<'_>) -> &Ledger<'a> {
        let all = self.ledgers.get_or_init(|| {
            let commits = self.commits();
            let ledger = |expected: ExpectedEffect<'a>| {
                let calls: Vec<&Call> = self.calls_of(&expected).into_iter().map(|(_, call)| call).collect();
                let matcher = Matcher::new(&expected, &self.baseline, &calls);
                let share = (expected.exactly() as usize).div_ceil(matcher.identities).max(1);
                let own = commits.get(expected.id.as_str()).map_or(&[][..], Vec::as_slice);
                (expected.id, Ledger::new(matcher, share, own))
            };
            self.header.script.effects().map(ledger).collect()
        });
        &all[&expected.id]
    }

    /// The requests that were sent as an effect's writes, applied or not, each with what it is for.
    pub fn attempted_writes(&self, expected: &ExpectedEffect<'_>) -> Vec<(Seq, &'a Request, Vec<Match>)> {
        let matcher = &self.ledger(expected).matcher;
        let own = self.requests().filter(|(_, request)| {
            request.point.service.is_some() && request.point.effects.contains(&expected.id)
        });
        let matched = own.map(|(seq, request)| (seq, request, matcher.matches(request, &[])));
        matched.filter(|(.., matches)| !matches.is_empty()).collect()
    }

    /// Whether a remote call on an effect's route is that effect.
    pub fn is_call_of(&self, expected: &ExpectedEffect<'_>, call: &RemoteCall) -> bool {
        self.ledger(expected).matcher.is_its_call(call)
    }

    /// The readings of an effect's `count` probe, less what the task's `meanwhile` has added to it.
    pub fn readings(&self, effect: &str) -> Vec<(Seq, i64)> {
        let (mut readings, mut added, mut is_changing) = (Vec::<(Seq, i64)>::new(), 0, false);
        for (seq, what) in self.all() {
            match what {
                EntryKind::Fault { kind: Kind::Meanwhile, .. } => is_changing = true,
                EntryKind::FactChanged => is_changing = false,
                EntryKind::Count { effect: counted, value } if counted == effect => {
                    if let Some((_, before)) = readings.last().filter(|_| is_changing) {
                        added = value.saturating_sub(*before);
                    }
                    readings.push((seq, value.saturating_sub(added)));
                }
                _ => {}
            }
        }
        readings
    }

    /// A count that falls has forgotten something, and then none of its readings proves anything.
    pub fn fallen_count(&self) -> Option<String> {
        let mut lasting = self.header.script.effects().filter(|each| each.effect.undone_by.is_none());
        lasting.find_map(|ExpectedEffect { id, .. }| {
            let readings = self.readings(&id);
            let pair = readings.windows(2).find(|pair| pair[1].1 < pair[0].1)?;
            Some(format!(
                "the `count` of effect `{id}` fell from {} to {}; count something that survives a restart, or set `undone_by` if a compensation lowers it",
                pair[0].1, pair[1].1
            ))
        })
    }

    /// The calls of an effect's tool.
    pub fn calls_of(&self, expected: &ExpectedEffect<'_>) -> Vec<(Seq, &'a Call)> {
        let is_its = |call: &Call| {
            call.task.as_deref() == Some(expected.task_name)
                && Some(&call.tool) == expected.effect.tool.as_ref()
        };
        self.calls().filter(|(_, call)| is_its(call)).collect()
    }

    /// Whether a write would show another value for the argument `key`.
    pub fn is_visible(&self, expected: &ExpectedEffect<'_>, key: &str) -> bool {
        self.ledger(expected).matcher.sees(key)
    }

    /// The effect as it stood just before `moment`.
    pub fn effect_count(&self, expected: &ExpectedEffect<'_>, moment: Seq) -> EffectCount {
        let ledger = self.ledger(expected);
        let mut observed =
            EffectCount { by_identity: vec![0; ledger.matcher.identities], ..EffectCount::default() };
        let stands = |write: &&Write<'_>| {
            write.request_seq < moment && write.undone.is_none_or(|undone| undone > moment)
        };
        for write in ledger.writes.iter().filter(stands) {
            match write.matched {
                _ if write.commit > moment => observed.in_flight.push(write.commit),
                Err(_) => observed.strays.push(write.commit),
                Ok(identity) => {
                    observed.count += 1;
                    observed.by_identity[identity] += 1;
                    observed.proof.push(write.commit);
                }
            }
        }
        let readings = self.readings(&expected.id);
        if let (Some((_, start)), Some((seq, now))) =
            (readings.first(), readings.iter().rfind(|(seq, _)| *seq < moment))
        {
            observed.strays.retain(|stray| was_counted(*stray, &readings, ledger));
            let counted_strays = observed.strays.iter().filter(|stray| *stray < seq).count();
            observed.count =
                usize::try_from(now.saturating_sub(*start)).unwrap_or(0).saturating_sub(counted_strays);
            observed.by_identity.clear();
            observed.proof.push(*seq);
        }
        observed
    }
}

/// Whether a `count` rose across the commit `stray` by more than the right writes explain.
fn was_counted(stray: Seq, readings: &[(Seq, i64)], ledger: &Ledger<'_>) -> bool {
    readings.windows(2).find(|pair| (pair[0].0..pair[1].0).contains(&stray)).is_none_or(|pair| {
        let is_right =
            |write: &&Write<'_>| write.matched.is_ok() && (pair[0].0..pair[1].0).contains(&write.commit);
        pair[1].1.saturating_sub(pair[0].1) > ledger.writes.iter().filter(is_right).count() as i64
    })
}
