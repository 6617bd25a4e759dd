//! Merges output folders: which runs the result has, and whether it is complete.

use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::{Result, bail};
use indexmap::IndexMap;
use reports::{Scope, Verdict};
use scenarios::history::{Command, Header, Origin};
use scenarios::scenario::BASELINE;

use super::SavedFolder;
use crate::output::folder::Index;

/// One saved run, and its folder in the merged report.
pub struct MergedRun<'a> {
    pub from: &'a SavedFolder,
    pub dir: &'a str,
    pub merged_dir: String,
}

pub struct Merger<'a> {
    pub runs: Vec<MergedRun<'a>>,
    /// The merged folder's index. It keeps the recorded digests, so that merging hides no changed history.
    pub index: Index,
    /// Why the merged result cannot pass, besides the gaps in the index.
    pub gaps: Vec<String>,
}

impl<'a> Merger<'a> {
    pub fn of(folders: &'a [SavedFolder]) -> Result<Self> {
        let (mut index, mut gaps) = (joint_index(folders)?, Vec::new());
        let mut runs = baselines(folders, &mut index)?;
        let chosen: HashSet<&str> = runs.iter().map(|run| run.dir).collect();
        let mut taken: HashSet<String> = chosen.iter().map(|dir| (*dir).to_owned()).collect();
        // Two commands may each have a run of one name.
        let mut free_name = |dir: &str| {
            let numbered = (2..).map(|number| format!("{dir}~{number}"));
            std::iter::once(dir.to_owned())
                .chain(numbered)
                .find(|name| taken.insert(name.clone()))
                .unwrap_or_default()
        };
        for from in folders {
            let others = from.dirs.iter().filter(|dir| !chosen.contains(dir.as_str()));
            runs.extend(others.map(|dir| MergedRun { from, dir, merged_dir: free_name(dir) }));
        }
        for run in &runs {
            index
                .histories
                .extend(run.from.recorded(run.dir).map(|digest| (run.merged_dir.clone(), digest.clone())));
        }
        if let Some(shard) = &index.origin.shard {
            let missing = (1..=shard.count).filter(|number| !index.shards.contains(number)).take(20);
            match missing.map(|number| number.to_string()).collect::<Vec<_>>().as_slice() {
                [] => {}
                [only] => gaps.push(format!("shard {only} of {} is missing", shard.count)),
                several => gaps.push(format!("shards {} of {} are missing", several.join(", "), shard.count)),
            }
        }
        Ok(Self { runs, index, gaps })
    }

    pub fn scope(&self) -> Scope {
        let Index { origin, seed, require, unfinished, selection, .. } = &self.index;
        let origin = Origin { command: origin.command, shard: None };
        Scope {
            origin,
            seed: *seed,
            require: require.clone(),
            unfinished: *unfinished,
            selection: selection.clone(),
        }
    }
}

fn joint_index(folders: &[SavedFolder]) -> Result<Index> {
    let mut joint = Index { version: scenarios::FORMAT_VERSION, ..Index::default() };
    let mut first: Option<&SavedFolder> = None;
    let mut holders = HashMap::new();
    for folder in folders {
        let name = folder.path.display();
        let Some(index) = &folder.index else {
            joint.gaps.push(format!("{name} has no runs/index.json, so its command may not have finished"));
            continue;
        };
        match first {
            None => (first, joint.origin, joint.seed) = (Some(folder), index.origin.clone(), index.seed),
            Some(first) if plan(&index.origin) != plan(&joint.origin) => bail!(
                "{} and {name} are not shards of one plan; merge only the shards of one command, with one config and one N in --shard I/N",
                first.path.display()
            ),
            Some(_) if index.origin.command != joint.origin.command => joint.origin.command = Command::Run,
            Some(_) => {}
        }
        for number in &index.shards {
            if let Some(other) = holders.insert(number, &folder.path) {
                bail!("{} and {name} both hold shard {number}; name each shard once", other.display());
            }
        }
        joint.shards.extend(&index.shards);
        joint.require.extend(&index.require);
        joint.unfinished += index.unfinished;
        joint.selection.asked.extend(index.selection.asked.clone());
        joint.selection.own.extend(index.selection.own.clone());
        joint.gaps.extend(index.gaps.clone());
        let missing: Vec<&String> = folder.missing().collect();
        joint.gaps.extend(missing.first().map(|dir| match missing.len() {
            1 => format!("the history of {dir} is missing from {name}"),
            count => format!("{count} histories are missing from {name}, such as that of {dir}"),
        }));
    }
    Ok(joint)
}

fn plan(origin: &Origin) -> Option<(u32, &str)> {
    origin.shard.as_ref().map(|shard| (shard.count, shard.plan.as_str()))
}

/// Every folder has the baselines. Of each, the copy with the worst verdict stays.
fn baselines<'a>(folders: &'a [SavedFolder], index: &mut Index) -> Result<Vec<MergedRun<'a>>> {
    let mut worst: IndexMap<&str, (u8, &SavedFolder)> = IndexMap::new();
    let mut headers: HashMap<String, (Header, &SavedFolder)> = HashMap::new();
    let mut commits = BTreeSet::new();
    for from in folders {
        for dir in from
            .dirs
            .iter()
            .filter(|dir| dir.rsplit('/').next().is_some_and(|name| name.starts_with(BASELINE)))
        {
            let judged = match from.judge(dir, dir) {
                Ok(judged) if judged.report.is_baseline() => judged,
                Err(cause) if folders.len() > 1 => {
                    index.gaps.push(cause.to_string());
                    continue;
                }
                _ => continue,
            };
            let header = judged.history.header;
            commits.extend(header.provenance.git.iter().map(|git| git.commit.clone()));
            if from.index.is_none() && index.seed == 0 {
                index.seed = header.seed;
            }
            let digest = header.provenance.config_digest.clone();
            let (known, holder) = headers.entry(header.task.clone()).or_insert((header, from));
            if known.provenance.config_digest != digest && holder.path != from.path {
                let (task, one, other) = (&known.task, holder.path.display(), from.path.display());
                bail!(
                    "{one} and {other} drilled task `{task}` with different configs; report on each alone, or compare them with --against"
                );
            }
            let badness = match judged.report.verdict {
                Verdict::Violated => 2,
                Verdict::Recovered => 0,
                _ => 1,
            };
            let kept = worst.entry(dir).or_insert((badness, from));
            if badness > kept.0 {
                *kept = (badness, from);
            }
        }
    }
    if index.origin.shard.is_some() && commits.len() > 1 {
        index
            .gaps
            .push(format!("the shards drilled different commits: {}", Vec::from_iter(commits).join(", ")));
    }
    Ok(worst
        .into_iter()
        .map(|(dir, (_, from))| MergedRun { from, dir, merged_dir: dir.to_owned() })
        .collect())
}
