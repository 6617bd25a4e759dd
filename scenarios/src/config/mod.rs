//! `faultdrill.toml`: an application and one good day.

mod action;
mod app;
mod case;
mod deliverable;
mod gate;
mod provider;
mod server;
mod service;
mod stdio;
mod step;
mod task;
mod validate;
mod worksheet;

pub use action::{Action, ActionRequest, ActionStep};
pub use app::{App, Clock, OlderMessages};
pub use deliverable::{Artifact, Compensation, Effect, Invariant, Place};
pub use gate::{Acceptance, Allowance, BlindSpotKind, GateRules, Require};
use indexmap::IndexMap;
pub use provider::{Agent, Memory, OtherVendor, Provider};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use server::{Cancel, Concurrency, Gesture, Webhook};
pub use service::{BuiltIn, Service, ServiceProtocol, Stub, is_loopback};
pub use step::{Move, Step};
pub use task::{Helper, Task};
pub use worksheet::{Layer, WorksheetEntry};

use crate::source::{InputError, Source};
use crate::values::is_default;

/// The name of the run with no fault.
pub const BASELINE: &str = "baseline";

/// An application, and one good day.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Config {
    /// The version of this format, which is 1.
    pub version: u32,
    /// How to drive the application and read its claims.
    pub app: App,
    /// The systems that the application's tools talk to, by name.
    #[serde(default)]
    pub services: IndexMap<String, Service>,
    /// What users ask for, by name. Each is drilled on its own.
    pub tasks: IndexMap<String, Task>,
    /// What must be true of the business before and after every run, by name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub invariants: IndexMap<String, Invariant>,
    /// How the model answers side requests, such as titles and guardrails.
    #[serde(default)]
    pub helpers: IndexMap<String, Helper>,
    /// The fields of each user. The first user asks for the task.
    #[serde(default, skip_serializing_if = "is_default")]
    pub users: IndexMap<String, IndexMap<String, serde_json::Value>>,
    /// How the mock is reached, and what it plays beyond the model.
    #[serde(default, skip_serializing_if = "is_default")]
    pub provider: Provider,
    /// What it takes to pass.
    #[serde(default, skip_serializing_if = "is_default")]
    pub gate: GateRules,
    /// Who owns each kind of state, by row.
    #[serde(default, skip_serializing_if = "is_default")]
    pub worksheet: IndexMap<String, WorksheetEntry>,
}

impl Config {
    pub fn is_mail_service(&self, name: Option<&String>) -> bool {
        let service = name.and_then(|name| self.services.get(name));
        service.is_some_and(|service| service.protocol() == ServiceProtocol::Smtp)
    }

    pub fn parse(source: &Source) -> Result<Self, InputError> {
        let config: Self = source.parse("config")?;
        validate::config(&config).map_err(|mistake| source.blame(mistake))?;
        Ok(config)
    }

    /// Whether the application can tell who asks. Without a placeholder, users differ by their cookies.
    pub fn tells_users(&self) -> bool {
        let app = &self.app;
        app.takes("user") || app.mentions_a_user_field() || (self.users.len() > 1 && app.listens())
    }

    /// Why runs could see each other's state, and so must go one at a time.
    pub fn shared_state(&self) -> Option<String> {
        if self.app.parallel {
            return None;
        }
        // An application with a database of its own keeps its state there.
        let has_own_database = self.services.values().any(|service| service.isolate);
        self.shared_resource().or_else(|| {
            (!self.app.copy && !self.app.mentions("state") && !has_own_database)
                .then(|| "[app] has no `parallel = true`, and uses neither {state} nor `copy`".to_owned())
        })
    }

    /// The same, for what the config itself names.
    pub fn shared_resource(&self) -> Option<String> {
        let shared = self.services.iter().find(|(_, service)| service.upstream.is_some() && !service.isolate);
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
        None
    }
}
