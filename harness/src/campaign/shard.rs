//! The part of a plan that one command makes: each run `--repeat` times, filtered by `--shard`.

use std::num::NonZeroU32;

use scenarios::history::{Command, Origin, Shard};
use sha2::{Digest, Sha256};

use crate::cli::DrillArgs;
use crate::plan::PlannedRun;
use crate::project::Subject;

pub struct ShardPlan {
    pub origin: Origin,
    pub repeats: u32,
}

impl ShardPlan {
    /// `plan_inputs` is whatever decides the plan, besides the config and the common flags.
    pub fn new(command: Command, args: &DrillArgs, subjects: &[Subject], plan_inputs: &str) -> Self {
        let repeats = args.repeat.map_or(1, NonZeroU32::get);
        let shard = args.shard.map(|(index, count)| {
            let tasks: Vec<_> = subjects.iter().map(|each| (&each.task, &each.project.config)).collect();
            let plan = serde_json::to_vec(&(command, repeats, plan_inputs, tasks)).unwrap_or_default();
            Shard { index, count, plan: reports::digest(&plan) }
        });
        Self { origin: Origin { command, shard }, repeats }
    }

    /// Whether repeat `turn` of `name` belongs to this shard. It goes by name, not by position, so that
    /// shards still agree when one's baseline has an extra point.
    pub fn has(&self, name: &str, turn: u32) -> bool {
        self.origin.shard.as_ref().is_none_or(|shard| {
            let start =
                Sha256::digest(name).iter().take(4).fold(0, |hash, byte| hash << 8 | u64::from(*byte));
            (start + u64::from(turn)) % u64::from(shard.count) + 1 == u64::from(shard.index)
        })
    }

    /// The repeats of `planned` that belong to this shard. Every shard needs the baselines.
    fn own_repeats(&self, planned: &PlannedRun) -> impl Iterator<Item = Option<u32>> + use<'_> {
        let repeats = if planned.skipped.is_some() { 1 } else { self.repeats };
        let (dir, everywhere) = (planned.dir(), planned.baseline.is_none());
        let ours = (1..=repeats).filter(move |turn| everywhere || self.has(&dir, *turn));
        ours.map(move |turn| (repeats > 1).then_some(turn))
    }

    /// How many runs [`Self::of`] has to make, less those that are skipped.
    pub fn count(&self, plan: &[PlannedRun]) -> usize {
        plan.iter()
            .filter(|planned| planned.skipped.is_none())
            .map(|planned| self.own_repeats(planned).count())
            .sum()
    }

    pub fn of(&self, plan: Vec<PlannedRun>) -> impl Iterator<Item = PlannedRun> {
        plan.into_iter().flat_map(move |planned| {
            let own_repeats = self.own_repeats(&planned);
            own_repeats.map(move |repeat| PlannedRun {
                repeat,
                origin: self.origin.clone(),
                ..planned.clone()
            })
        })
    }
}
