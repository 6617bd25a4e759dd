//! `faultdrill.toml`: an application and one good day.

mod action;
mod app;
mod case;
mod gate;
mod provider;
mod server;
mod service;
mod task;
pub(crate) mod validate;
mod worksheet;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use action::{Action, HttpRequest, Operation};
pub use app::App;
pub use gate::{Allowance, GateRules, Require};
pub use provider::{Agent, Memory, Provider};
pub use server::{Cancel, Concurrency, Gesture, Webhook};
pub use service::{Service, Stub};
pub use task::{Artifact, Effect, Helper, Move, Place, Step, Task};
pub use validate::is_loopback;
pub use worksheet::{Layer, WorksheetEntry};

use crate::source::{InputError, Source};
use crate::values::is_default;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Config {
    pub version: u32,
    pub app: App,
    #[serde(default)]
    pub services: IndexMap<String, Service>,
    pub tasks: IndexMap<String, Task>,
    #[serde(default)]
    pub helpers: IndexMap<String, Helper>,
    /// The fields of each user. The first user asks for the task.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub users: IndexMap<String, IndexMap<String, serde_json::Value>>,
    #[serde(default, skip_serializing_if = "crate::values::is_default")]
    pub provider: Provider,
    #[serde(default, skip_serializing_if = "is_default")]
    pub gate: GateRules,
    #[serde(default, skip_serializing_if = "is_default")]
    pub worksheet: IndexMap<String, WorksheetEntry>,
}

impl Config {
    pub fn parse(source: &Source) -> Result<Self, InputError> {
        let config: Self = source.parse()?;
        validate::config(&config).map_err(|mistake| source.blame(mistake))?;
        Ok(config)
    }

    /// Why runs could see each other's state, and so must go one at a time.
    pub fn shared_state(&self) -> Option<String> {
        let shared = self.services.iter().find(|(_, service)| service.upstream.is_some());
        if let Some((name, _)) = shared {
            return Some(format!("they share the upstream of service `{name}`"));
        }
        if let Some(port) = self.app.port {
            return Some(format!("they share port {port}"));
        }
        let is_own = |path: &str| {
            ["{state}", "{request}", "{case}"].iter().any(|name| path.contains(name))
                || (self.app.copy && !path.starts_with('/') && !path.contains(".."))
        };
        for task in self.tasks.values() {
            let shared = |artifact: &Artifact| artifact.to.as_deref().is_some_and(|to| !is_own(to));
            if let Some((name, _)) = task.artifacts.iter().find(|(_, artifact)| shared(artifact)) {
                return Some(format!("they all deliver artifact `{name}` to one path"));
            }
        }
        (!self.app.copy && !self.app.mentions("state"))
            .then(|| "[app] uses neither {state} nor `copy`".to_owned())
    }
}
