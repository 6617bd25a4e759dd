//! A config together with the folder that it describes and the scenario files beside it.

mod gate_names;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use reports::Selection;
use scenarios::config::Config;
use scenarios::group::Group;
use scenarios::scenario::{BASELINE, Scenario};
use scenarios::source::{Source, suggest};

const DEFAULT_CONFIG: &str = "faultdrill.toml";

pub struct Project {
    pub config: Config,
    /// Where commands run. Absolute.
    pub folder: PathBuf,
    /// Absolute. A built-in config has none.
    pub file: Option<PathBuf>,
}

/// One task of one application.
#[derive(Clone)]
pub struct Subject {
    pub project: Arc<Project>,
    pub task: String,
}

impl Subject {
    /// The tasks of `project` that were asked for, or all of them.
    pub fn all(project: Project, wanted: &[String]) -> Result<Vec<Self>> {
        let project = Arc::new(project);
        Ok(project.tasks(wanted)?.into_iter().map(|task| Self { project: project.clone(), task }).collect())
    }
}

impl Project {
    pub fn exists_by_default() -> bool {
        Path::new(DEFAULT_CONFIG).exists()
    }

    pub fn load(named: Option<&Path>) -> Result<Self> {
        Self::load_with(named, |source| source)
    }

    /// `serve` starts no application, so its config need not describe one. With no config, it has
    /// only its control routes to offer.
    pub fn load_for_serving(named: Option<&Path>) -> Result<Self> {
        if named.is_none() && !Self::exists_by_default() {
            let empty = serde_json::json!({"version": scenarios::FORMAT_VERSION, "app": {"run": ["false"]}, "tasks": {}});
            return Ok(Self {
                config: serde_json::from_value(empty)?,
                folder: std::env::current_dir()?,
                file: None,
            });
        }
        Self::load_with(named, |source| source.with_default_table("app", r#"run = ["false"]"#))
    }

    fn load_with(named: Option<&Path>, complete: impl Fn(Source) -> Source) -> Result<Self> {
        if named.is_none() && !Self::exists_by_default() {
            bail!(
                "there is no {DEFAULT_CONFIG} here; write one with `faultdrill init -- COMMAND`, name one with --config, or try `faultdrill demo`"
            );
        }
        let path = named.unwrap_or(Path::new(DEFAULT_CONFIG));
        let path = if path.is_dir() { path.join(DEFAULT_CONFIG) } else { path.to_owned() };
        let source = complete(Source::read(&path)?);
        let config = Config::parse(&source)?;
        gate_names::checks(&config).map_err(|mistake| source.blame(mistake))?;
        let file = std::path::absolute(&path)?;
        Ok(Self { config, folder: file.parent().unwrap_or(&file).to_owned(), file: Some(file) })
    }

    /// The tasks that were asked for, or all of them.
    pub fn tasks(&self, wanted: &[String]) -> Result<Vec<String>> {
        let known = || self.config.tasks.keys();
        if let Some(unknown) = wanted.iter().find(|name| !self.config.tasks.contains_key(*name)) {
            bail!("there is no task `{unknown}`; {}", suggest(unknown, known().map(String::as_str)));
        }
        let revised = |name: &String| self.config.tasks[name].revises.as_ref();
        if let Some((name, other)) = wanted.iter().find_map(|name| Some((name, revised(name)?))) {
            bail!(
                "task `{name}` is only sent while `{other}` runs; drill that one, with the scenario `task-revised`"
            );
        }
        Ok(known()
            .filter(|name| revised(name).is_none())
            .filter(|name| wanted.is_empty() || wanted.contains(name))
            .cloned()
            .collect())
    }

    /// The catalogue and `scenarios/*.toml`. A file replaces the built-in scenario of its name.
    pub fn all_scenarios(&self) -> Result<Vec<Scenario>> {
        let folder = self.folder.join("scenarios");
        let mut files = Vec::new();
        if folder.is_dir() {
            for entry in folder.read_dir().with_context(|| format!("cannot read {}", folder.display()))? {
                files.push(entry?.path());
            }
        }
        // Editors and macOS leave hidden files beside the real ones.
        let is_hidden =
            |path: &Path| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        files.retain(|path| is_toml(path) && !is_hidden(path));
        files.sort();
        let own: Vec<Scenario> = files.iter().map(|path| self.scenario_file(path)).collect::<Result<_>>()?;
        let mut all = scenarios::catalogue::all();
        all.retain(|built_in| own.iter().all(|scenario| scenario.name != built_in.name));
        all.extend(own);
        Ok(all)
    }

    /// The scenarios named on the command line, by name, by group or by file; all of them if none is.
    pub fn scenarios(&self, wanted: &[String]) -> Result<Vec<Scenario>> {
        let all = self.all_scenarios()?;
        let (mut chosen, mut groups): (Vec<Scenario>, _) = (Vec::new(), Vec::new());
        for word in wanted.iter().filter(|word| *word != BASELINE) {
            let scenario = match all.iter().find(|scenario| scenario.name == *word) {
                Some(scenario) => scenario.clone(),
                None if is_toml(Path::new(word)) || word.contains('/') => {
                    self.scenario_file(Path::new(word))?
                }
                None => match Group::selected_by(word) {
                    Ok(None) if Group::selected_by(&format!("@{word}")).is_ok() => {
                        bail!("there is no scenario `{word}`; for the group, write `@{word}`")
                    }
                    Ok(None) => bail!(
                        "there is no scenario `{word}`; {}",
                        suggest(word, all.iter().map(|each| each.name.as_str()))
                    ),
                    Err(help) => bail!("there is no group `{word}`; {help}"),
                    Ok(group) => {
                        groups.push(group);
                        continue;
                    }
                },
            };
            let scenario = Scenario { must_recover: true, ..scenario };
            match chosen.iter().find(|earlier| earlier.name == scenario.name) {
                Some(earlier) if *earlier != scenario => {
                    bail!("two scenarios are named `{}`; rename one file", scenario.name)
                }
                Some(_) => {}
                None => chosen.push(scenario),
            }
        }
        // A group does not name its scenarios, so they keep their `must_recover`.
        for scenario in all.iter().filter(|scenario| groups.contains(&scenario.group)) {
            if chosen.iter().all(|named| named.name != scenario.name) {
                chosen.push(scenario.clone());
            }
        }
        gate_names::scenarios(&self.config, all.iter().chain(&chosen))?;
        Ok(if wanted.is_empty() { all } else { chosen })
    }

    /// What a report needs in order to say which scenarios were left out when `asked` were run.
    pub fn selection(&self, asked: &[Scenario]) -> Selection {
        // A command that runs no scenario file is not stopped by a mistake in one.
        let all = self.file.as_ref().and_then(|_| self.all_scenarios().ok()).unwrap_or_default();
        let own = all.iter().chain(asked).filter(|each| {
            scenarios::catalogue::find(&each.name).is_none_or(|built_in| built_in.about != each.about)
        });
        Selection {
            asked: asked.iter().map(|each| each.name.clone()).collect(),
            own: own.map(|each| (each.name.clone(), (each.about.clone(), each.group))).collect(),
        }
    }

    fn scenario_file(&self, path: &Path) -> Result<Scenario> {
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        if name == BASELINE {
            bail!("{} has the name of the run with no fault; rename it", path.display());
        }
        let scenario = Scenario::parse(&name, &Source::read(path)?, Some(&self.config))?;
        let replaced = scenarios::catalogue::find(&name);
        Ok(Scenario { group: scenario.group.or(replaced.and_then(|built_in| built_in.group)), ..scenario })
    }
}

fn is_toml(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
}
