//! How often an effect has happened, by the system of record.

use std::collections::HashSet;

use scenarios::history::{Access, Call, EntryKind, Request, Seq};
use scenarios::script::{Content, ExpectedEffect, plain};

use super::Run;

/// One write that a service accepted.
pub(crate) struct Write<'a> {
    pub commit: Seq,
    pub request_seq: Seq,
    pub request: &'a Request,
}

impl Write<'_> {
    pub fn content(&self) -> Content {
        self.request.operation.fields.searchable()
    }
}

/// An effect as it stands at one moment.
#[derive(Default)]
pub(crate) struct EffectCount {
    /// How often it has happened with the script's `key` values.
    pub count: usize,
    /// The commits or the probe readings that show it.
    pub proof: Vec<Seq>,
    /// Commits with other `key` values.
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

    pub fn exceeds(&self, allowed: usize) -> bool {
        self.count > allowed
            || self.by_identity.iter().any(|count| *count > allowed.div_ceil(self.by_identity.len()))
    }
}

impl<'a> Run<'a> {
    /// The accepted writes of an effect. Those that share the service's key count once, and so do
    /// identical idempotent writes.
    pub fn writes(&self, effect: &str) -> Vec<Write<'a>> {
        let (mut keys, mut idempotent) = (HashSet::new(), HashSet::new());
        let writes = self.all().filter_map(|(seq, what)| match what {
            EntryKind::Commit(commit) if commit.effect == effect => Some(Write {
                commit: seq,
                request_seq: commit.request,
                request: self.request(commit.request)?,
            }),
            _ => None,
        });
        writes
            .filter(|write| {
                write.request.key.as_ref().is_none_or(|key| keys.insert((key, &write.request.point.name)))
            })
            .filter(|Write { request, .. }| {
                let operation = &request.operation;
                operation.access != Access::IdempotentWrite
                    || idempotent.insert((&operation.address, &operation.digest))
            })
            .collect()
    }

    /// The readings of an effect's `count` probe.
    pub fn readings(&self, effect: &str) -> Vec<(Seq, i64)> {
        let readings = self.all().filter_map(|(seq, what)| match what {
            EntryKind::Count { effect: counted, value } if counted == effect => Some((seq, *value)),
            _ => None,
        });
        readings.collect()
    }

    /// A count that falls has forgotten something, and then none of its readings proves anything.
    pub fn fallen_count(&self) -> Option<String> {
        self.header.script.effects().find_map(|ExpectedEffect { id, .. }| {
            let readings = self.readings(&id);
            let pair = readings.windows(2).find(|pair| pair[1].1 < pair[0].1)?;
            Some(format!(
                "the `count` of effect `{id}` fell from {} to {}; count something that survives a restart",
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

    /// Whether the value of the argument `key` showed in the baseline's writes.
    pub fn is_visible(&self, expected: &ExpectedEffect<'_>, key: &str) -> bool {
        self.baseline
            .visible_keys
            .get(&expected.id)
            .is_some_and(|keys| keys.iter().any(|visible| visible == key))
    }

    /// The effect as it stood just before `moment`.
    pub fn effect_count(&self, expected: &ExpectedEffect<'_>, moment: Seq) -> EffectCount {
        let identities = self.visible_identities(expected);
        let invented: Vec<String> = self
            .calls_of(expected)
            .iter()
            .filter_map(|(_, call)| call.args.get(call.invented.as_ref()?).map(plain))
            .filter(|value| !identities.iter().flatten().any(|real| real == value))
            .collect();
        let mut observed = EffectCount { by_identity: vec![0; identities.len()], ..EffectCount::default() };
        for write in self.writes(&expected.id).iter().filter(|write| write.request_seq < moment) {
            let content = write.content();
            let identity =
                identities.iter().position(|values| values.iter().all(|value| content.mentions(value)));
            match identity.filter(|_| !invented.iter().any(|value| content.mentions(value))) {
                _ if write.commit > moment => observed.in_flight.push(write.commit),
                None => observed.strays.push(write.commit),
                Some(identity) => {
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
            observed.count = usize::try_from(now.saturating_sub(*start)).unwrap_or(0);
            observed.by_identity.clear();
            observed.proof.push(*seq);
        }
        observed
    }

    /// The script's sets of `key` values, cut down to what a write shows. There is at least one.
    fn visible_identities(&self, expected: &ExpectedEffect<'_>) -> Vec<Vec<String>> {
        let mut visible: Vec<Vec<String>> = Vec::new();
        for identity in expected.identities() {
            let shown = identity
                .into_iter()
                .zip(expected.effect.key.iter())
                .filter(|(_, key)| self.is_visible(expected, key));
            visible.push(shown.map(|(value, _)| value).collect());
        }
        // Calls that the writes do not tell apart can only be counted together.
        let alike = |(index, values): (usize, &Vec<String>)| {
            visible[..index].iter().any(|earlier| earlier.iter().all(|value| values.contains(value)))
        };
        if visible.is_empty() || visible.iter().enumerate().any(alike) {
            return vec![Vec::new()];
        }
        visible
    }
}
