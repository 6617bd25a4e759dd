//! Makes one saved run again, and shows it as it happens.

pub mod comparison;
mod timeline;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use scenarios::config::Clock;
use scenarios::history::History;
use scenarios::scenario::Scenario;
use scenarios::source::Source;
use scenarios::values::Span;

use crate::demo;
use crate::output::folder::HISTORY;
use crate::plan::PlannedRun;
use crate::project::{Project, Subject};
use timeline::Timeline;

/// The longest deadline that a config can have.
const NO_DEADLINE: Span = Span(Duration::from_secs(24 * 60 * 60));

pub struct SavedRun {
    /// Absolute.
    pub folder: PathBuf,
    pub history: History,
}

impl SavedRun {
    /// `path` is a run's folder, or a file in it.
    pub fn read(path: &Path) -> Result<Self> {
        let mut folder = path.canonicalize().with_context(|| format!("cannot find {}", path.display()))?;
        if folder.is_file() {
            folder.pop();
        }
        let file = folder.join(HISTORY);
        if !file.exists() {
            bail!(
                "{} holds no {HISTORY}; name one run's folder, such as faultdrill-out/runs/TASK/SCENARIO",
                path.display()
            );
        }
        let (history, _) =
            History::read(&file).map_err(|cause| anyhow!("cannot read {}: {cause}", file.display()))?;
        if let Some(reason) = &history.header.skipped {
            bail!("that run was skipped, so there is nothing to replay: {reason}");
        }
        Ok(Self { folder, history })
    }

    /// The application as it is now. The history's own copy of the config is never run: it is
    /// masked, and it may have come from someone else.
    fn project(&self, named: Option<&Path>) -> Result<Project> {
        let header = &self.history.header;
        let is_demo = [demo::CAREFUL, demo::NAIVE].contains(&header.task.as_str());
        match &header.provenance.config_file {
            _ if named.is_some() => Project::load(named),
            None if is_demo => demo::project(&header.task),
            Some(file) if Path::new(file).is_file() => Project::load(Some(Path::new(file))),
            _ => Project::load(None),
        }
    }

    /// The same faults, ids and baseline facts, for the current application.
    pub fn plan(&self, config: Option<&Path>, pause: bool) -> Result<PlannedRun> {
        let header = &self.history.header;
        let mut project = self.project(config)?;
        project
            .tasks(std::slice::from_ref(&header.task))
            .context("this config is not the one that the run was made with")?;
        let (name, about, task) = (header.scenario.clone(), header.about.clone(), Some(header.task.clone()));
        let scenario = Scenario {
            name,
            about,
            group: header.group,
            task,
            faults: header.faults.clone(),
            must_recover: header.must_recover,
            ..Scenario::baseline()
        };
        if scenario.faults.iter().any(|fault| !fault.optional) {
            Scenario::parse(
                &scenario.name,
                &Source::new("the saved scenario", scenario.to_toml()),
                Some(&project.config),
            )?;
        }
        if pause {
            project.config.app.deadline = Some(NO_DEADLINE);
            // An application that stands in a debugger looks like one that waits.
            project.config.app.clock = Clock::Real;
        }
        Ok(PlannedRun {
            scenario,
            name: self.folder.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            point: header.point.clone(),
            baseline: header.baseline.clone().map(Arc::new),
            aimed: header.aimed.clone(),
            seen: header.seen == Some(true),
            observer: Some(Arc::new(Timeline::new(header.clone(), pause))),
            ..PlannedRun::baseline(Subject { project: Arc::new(project), task: header.task.clone() })
        })
    }
}
