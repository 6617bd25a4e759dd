//! Tries the settings that make runs fast, and keeps each one only if the baseline is the same with it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::Result;
use futures_util::future::join_all;
use scenarios::config::{App, Clock, Config};
use scenarios::history::{EntryKind, History};
use walkdir::WalkDir;

use super::{Draft, imports};
use crate::app::warm::{self, WarmStarts};
use crate::plan::PlannedRun;
use crate::project::{Project, Subject};
use crate::replay::comparison::is_same_run;

const RUNS_AT_ONCE: usize = 3;
/// A larger folder takes longer to copy than parallel runs save.
const MOST_BYTES_TO_COPY: u64 = 20 * 1024 * 1024;
/// How many libraries may turn out to be unsafe before `warm` is given up.
const MOST_WARM_TRIALS: usize = 3;
const DIFFERS: &str = "the baseline was not the same with it";

/// For each setting that was tried, its value or why it is left out.
#[derive(Default)]
pub struct Speed {
    pub clock: Option<Result<(), String>>,
    pub warm: Option<Result<Vec<String>, String>>,
    pub parallel: Option<Result<Isolation, String>>,
}

/// What keeps parallel runs apart.
#[derive(Clone, Copy)]
pub enum Isolation {
    /// They write nothing that we could find.
    NotNeeded,
    Copy,
}

impl Isolation {
    fn apply(self, app: &mut App) {
        match self {
            Self::NotNeeded => app.parallel = true,
            Self::Copy => app.copy = true,
        }
    }
}

/// Sets the `speed` of `draft`, whose baseline `usual` has passed.
pub async fn choose(folder: &Path, draft: &mut Draft, usual: &History) -> Result<()> {
    let trials = Trials { folder, task: draft.task, usual };
    let (files, mut config) = (files_in(folder), draft.config()?);
    config.app.clock = Clock::Skip;
    config.app.env.insert(imports::VARIABLE.0.to_owned(), imports::VARIABLE.1.to_owned());
    let skipping = trials.run(trials.project(config), 0).await;
    let obstacle = skipping.ran_in_real_time().map(str::to_owned);
    draft.speed.clock = Some(obstacle.clone().map_or_else(|| trials.compare(&skipping), Err));

    let libraries = imports::slow_libraries(&error_output(&skipping), &trials.project(draft.config()?));
    let mut _warm_starts = None;
    if !libraries.is_empty() {
        let tried = trials.warm(draft.config()?, libraries).await;
        draft.speed.warm = Some(tried.map(|(libraries, starts)| {
            _warm_starts = Some(starts);
            libraries
        }));
    }

    let mut config = draft.config()?;
    if config.shared_state().is_some() && config.shared_resource().is_none() {
        let isolation = match obstacle {
            Some(_) => Err("only the skipping clock shows all that the application connects to".to_owned()),
            None => isolation(folder, &files),
        };
        isolation.iter().for_each(|isolation| isolation.apply(&mut config.app));
        draft.speed.parallel = Some(match isolation {
            Ok(isolation) => trials.at_once(config).await.map(|()| isolation),
            refusal => refusal,
        });
    }
    Ok(())
}

struct Trials<'a> {
    folder: &'a Path,
    task: &'a str,
    usual: &'a History,
}

impl Trials<'_> {
    fn project(&self, config: Config) -> Arc<Project> {
        Arc::new(Project { config, folder: self.folder.to_owned(), file: None })
    }

    async fn run(&self, project: Arc<Project>, repeat: usize) -> History {
        let planned = PlannedRun::baseline(Subject { project, task: self.task.to_owned() });
        Box::pin(crate::run::run(&PlannedRun { repeat: Some(repeat as u32), ..planned }, rand::random()))
            .await
    }

    fn compare(&self, history: &History) -> Result<(), String> {
        is_same_run(self.usual, history).then_some(()).ok_or_else(|| DIFFERS.to_owned())
    }

    /// Returns those of `libraries` that can be preloaded, and their fork servers.
    async fn warm(
        &self,
        mut config: Config,
        libraries: Vec<String>,
    ) -> Result<(Vec<String>, WarmStarts), String> {
        config.app.warm = libraries;
        let mut reason = String::new();
        for _ in 0..MOST_WARM_TRIALS {
            let project = self.project(config.clone());
            let starts = WarmStarts::prepare(project.clone()).await;
            let history = if warm::is_on() { Some(self.run(project, 0).await) } else { None };
            reason = match (warm::first_cold_reason(), history) {
                (None, Some(history)) => return self.compare(&history).map(|()| (config.app.warm, starts)),
                (reason, _) => reason.unwrap_or_default(),
            };
            let is_named = |library: &String| reason.split([' ', '`']).any(|word| word == library);
            if config.app.warm.extract_if(.., |library| is_named(library)).count() == 0
                || config.app.warm.is_empty()
            {
                break;
            }
        }
        Err(reason)
    }

    async fn at_once(&self, config: Config) -> Result<(), String> {
        let project = self.project(config);
        let histories = join_all((0..RUNS_AT_ONCE).map(|repeat| self.run(project.clone(), repeat))).await;
        histories.iter().try_for_each(|history| self.compare(history))
    }
}

fn error_output(history: &History) -> String {
    let outputs = history.entries.iter().filter_map(|entry| match &entry.what {
        EntryKind::Outcome { evidence, .. } => Some(format!("{}\n{}\n", evidence.stderr, evidence.log)),
        _ => None,
    });
    outputs.collect()
}

/// Each file's length and the time of its last change.
type Files = BTreeMap<PathBuf, (u64, Option<SystemTime>)>;

/// Those that `copy` would copy, less caches of compiled code.
fn files_in(folder: &Path) -> Files {
    let is_wanted = |path: &Path| crate::run::is_copied(path) && !path.ends_with("__pycache__");
    let entries =
        WalkDir::new(folder).into_iter().filter_entry(|entry| entry.depth() == 0 || is_wanted(entry.path()));
    let files = entries.flatten().filter_map(|entry| Some((entry.metadata().ok()?, entry.into_path())));
    files
        .filter(|(about, _)| about.is_file())
        .map(|(about, path)| (path, (about.len(), about.modified().ok())))
        .collect()
}

/// Whether the runs since `before` have written in the folder, which parallel runs would share.
fn isolation(folder: &Path, before: &Files) -> Result<Isolation, String> {
    let now = files_in(folder);
    let Some((written, _)) = now.iter().find(|(path, file)| before.get(*path) != Some(file)) else {
        return Ok(Isolation::NotNeeded);
    };
    match now.values().map(|(length, _)| length).sum::<u64>() <= MOST_BYTES_TO_COPY {
        true => Ok(Isolation::Copy),
        false => Err(format!(
            "the application writes {}",
            written.strip_prefix(folder).unwrap_or(written).display()
        )),
    }
}
