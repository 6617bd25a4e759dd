//! The body of `POST /_faultdrill/drills`, validated as a config file and a scenario file would be.

use std::sync::Arc;

use anyhow::{Error, Result, anyhow, bail};
use mock_provider::refuse_unservable;
use scenarios::config::{Config, Task};
use scenarios::scenario::{BASELINE, Scenario};
use scenarios::script::GIVING_UP;
use scenarios::source::{Source, suggest};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::plan::PlannedRun;
use crate::project::{Project, Subject};

/// What is left out comes from the config that `serve` was started with.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct DrillSpec {
    tasks: Option<Value>,
    services: Option<Value>,
    helpers: Option<Value>,
    tool_error: Option<Value>,
    task: Option<String>,
    scenario: Option<String>,
    faults: Option<Value>,
    /// The id of a drill with no fault, to be used as the baseline.
    pub baseline: Option<String>,
}

impl DrillSpec {
    pub fn plan(self, project: &Project, scenarios: &[Scenario]) -> Result<PlannedRun> {
        let config = self.config(&project.config)?;
        let scenario = self.scenario(&config, scenarios)?;
        refuse_unservable(&scenario.faults).map_err(Error::msg)?;
        let project = Arc::new(Project { config, folder: project.folder.clone(), file: None });
        let wanted: Vec<String> = self.task.or(scenario.task.clone()).into_iter().collect();
        let task = project.tasks(&wanted)?.into_iter().next().unwrap_or_default();
        if !project.config.invariants.is_empty() {
            bail!("`serve` checks no [invariants]; use a config without them, and assert them in your test");
        }
        let has_count = |task: &Task| task.effects.values().any(|effect| effect.counter().is_some());
        if project.config.tasks.get(&task).is_none_or(has_count) {
            bail!("`serve` runs no `count`; watch the effect on a `service`, or count it in your test");
        }
        Ok(PlannedRun { scenario, ..PlannedRun::baseline(Subject { project, task }) })
    }

    fn config(&self, own: &Config) -> Result<Config> {
        // Any local process can reach these routes, so they start no program, make no database and open no
        // way to another host.
        let mut services = self.services.iter().filter_map(Value::as_object).flat_map(|all| all.values());
        let trusted = ["isolate", "stdio", "start", "allow_remote"];
        if services.any(|service| trusted.iter().any(|key| service.get(key).is_some())) {
            bail!(
                "`isolate`, `stdio`, `start` and `allow_remote` are taken only from the config that `serve` was given"
            );
        }
        // The test states each claim by name, and that name is recorded as the application's log.
        let claims = ["finished", "failed", "cancelled", "pending", "waiting"]
            .map(|name| (name.to_owned(), json!({"log": format!("^{name}$")})));
        let mut claims = serde_json::Map::from_iter(claims);
        // As in any run, relaying the model's giving up is no claim of success.
        claims.insert("unknown".to_owned(), json!({"log": "^finished$", "output": regex::escape(GIVING_UP)}));
        let or_own = |given: &Option<Value>, own: Value| given.clone().unwrap_or(own);
        // It may be a request to a server, and no fault that can be served performs it.
        let mut tasks = own.tasks.clone();
        tasks.values_mut().for_each(|task| task.meanwhile = None);
        let config = json!({
            "version": scenarios::FORMAT_VERSION,
            "app": {
                "run": ["false"],
                "claims": claims,
                "tool_error": or_own(&self.tool_error, json!(own.app.tool_error)),
                "pass_env": own.app.pass_env,
                "redact": own.app.redact,
            },
            "provider": {"vendors": own.provider.vendors},
            "services": or_own(&self.services, json!(own.services)),
            "tasks": or_own(&self.tasks, json!(tasks)),
            "helpers": or_own(&self.helpers, json!(own.helpers)),
        });
        Ok(Config::parse(&as_file(&config))?)
    }

    fn scenario(&self, config: &Config, scenarios: &[Scenario]) -> Result<Scenario> {
        match (self.scenario.as_deref(), &self.faults) {
            (Some(_), Some(_)) => bail!("give either `scenario` or `faults`"),
            (None | Some(BASELINE), None) => Ok(Scenario::baseline()),
            (Some(name), None) => scenarios.iter().find(|each| each.name == name).cloned().ok_or_else(|| {
                anyhow!(
                    "there is no scenario `{name}`; {}",
                    suggest(name, scenarios.iter().map(|each| each.name.as_str()))
                )
            }),
            (None, Some(faults)) => {
                let file = as_file(&json!({"version": scenarios::FORMAT_VERSION, "faults": faults}));
                Ok(Scenario::parse("faults", &file, Some(config))?)
            }
        }
    }
}

fn as_file(table: &Value) -> Source {
    let fields = table.as_object().into_iter().flatten();
    let text: String = fields
        .map(|(name, value)| format!("{name} = {}\n", crate::output::toml_text::inline(value)))
        .collect();
    Source::new("the request", text)
}
