//! The provider for a Rust test suite. This is the crate's one stable item.

use std::io::{Error, ErrorKind, Result};

use boundary::{Listener, Runtime};
use scenarios::config::Config;
use scenarios::fault::{Family, Fault, Kind};
use scenarios::history::EntryKind;
use scenarios::point::Role;
use scenarios::scenario::Scenario;
use scenarios::script::Script;
use scenarios::source::{Source, suggest};

use crate::server::{ProviderServer, base_url};

/// A provider on a free loopback port, which serves until it is dropped.
///
/// ```
/// use faultdrill_mock_provider::Mock;
///
/// const TASKS: &str = r#"
///     version = 1
///     [tasks.order]
///     message = "Where is my order?"
///     model = [{ say = "It left the depot today." }]
/// "#;
///
/// # #[tokio::main] async fn main() -> std::io::Result<()> {
/// let mock = Mock::with_scenario(TASKS, "message-ack-lost")?;
/// // Give `mock.base_url()` and any API key to the code under test, then look at what happened.
/// assert!(mock.fired().is_empty());
/// # Ok(()) }
/// ```
///
/// Each constructor takes the text of a `faultdrill.toml`, of which the tasks and helpers count. It
/// panics outside a Tokio runtime, and fails with [`ErrorKind::InvalidInput`] on a mistake in a text.
pub struct Mock {
    runtime: Runtime,
    listener: Listener,
}

impl Mock {
    /// With no fault.
    pub fn start(config: &str) -> Result<Self> {
        Self::serve(parse(config)?, Vec::new())
    }

    /// With the faults of a built-in scenario, as `faultdrill list` names them.
    pub fn with_scenario(config: &str, name: &str) -> Result<Self> {
        let all = scenarios::catalogue::all();
        let unknown = || {
            let names = all.iter().map(|each| each.name.as_str());
            invalid(format!("there is no scenario `{name}`; {}", suggest(name, names)))
        };
        let scenario = all.iter().find(|each| each.name == name).ok_or_else(unknown)?;
        Self::serve(parse(config)?, scenario.first_part().faults)
    }

    /// With the faults in the text of a scenario file.
    pub fn with_faults(config: &str, scenario: &str) -> Result<Self> {
        let config = parse(config)?;
        let scenario =
            Scenario::parse("", &Source::new("scenario", scenario), Some(&config)).map_err(invalid)?;
        Self::serve(config, scenario.first_part().faults)
    }

    fn serve(config: Config, faults: Vec<Fault>) -> Result<Self> {
        refuse_unservable(&faults).map_err(invalid)?;
        if config.provider.has_authority() {
            return Err(invalid("`tls` and `intercept` are for other processes; use `faultdrill serve`"));
        }
        let (tool_error, agent) = (config.app.tool_error, config.provider.agent.clone());
        let script =
            Script { tasks: config.tasks, helpers: config.helpers, tool_error, agent, ..Script::default() };
        let runtime = Runtime::new(faults);
        let listener = ProviderServer::new(&runtime, script, rand::random()).listen(&config.provider, 0)?;
        Ok(Self { runtime, listener })
    }

    /// What `OPENAI_BASE_URL` would be, with its `/v1`.
    pub fn base_url(&self) -> String {
        base_url(&self.listener.url())
    }

    /// The faults that have struck so far, such as `lose-ack`. A test in which none did has shown nothing.
    pub fn fired(&self) -> Vec<String> {
        self.collect(|what| match what {
            EntryKind::Fault { kind, .. } => Some(kind.to_string()),
            _ => None,
        })
    }

    /// The requests so far, such as `POST /v1/responses`.
    pub fn requests(&self) -> Vec<String> {
        self.collect(|what| match what {
            EntryKind::Request(request) => Some(format!("{} {}", request.method, request.target)),
            _ => None,
        })
    }

    fn collect(&self, pick: impl Fn(&EntryKind) -> Option<String>) -> Vec<String> {
        self.runtime
            .with(|state| state.recorder.entries().iter().filter_map(|entry| pick(&entry.what)).collect())
    }
}

fn parse(config: &str) -> Result<Config> {
    Config::parse(&Source::new("config", config).with_default_table("app", r#"run = ["false"]"#))
        .map_err(invalid)
}

fn invalid(error: impl ToString) -> Error {
    Error::new(ErrorKind::InvalidInput, error.to_string())
}

#[derive(Debug, thiserror::Error)]
#[error("`{kind}` at {at} needs {lack}, and the mock alone has none; use `faultdrill run`")]
pub struct Unservable {
    kind: Kind,
    at: String,
    lack: &'static str,
}

/// Refuses the faults that need more than a provider and its services.
pub fn refuse_unservable(faults: &[Fault]) -> std::result::Result<(), Unservable> {
    let lack = |fault: &Fault| {
        let at = |role| fault.at.role.contains(&role);
        match fault.kind {
            _ if fault.optional => None,
            // The provider itself plays the user of a voice session.
            Kind::TalkOver => None,
            kind if kind.family() == Family::User
                || at(Role::Start)
                || at(Role::Done)
                || at(Role::Approval)
                || at(Role::Approved)
                || at(Role::Session) =>
            {
                Some("a user to play")
            }
            Kind::KillApp | Kind::KillExecutor => Some("a process to kill"),
            _ if at(Role::Webhook) || fault.at.webhook.is_some() => Some("a receiver of webhooks"),
            _ => at(Role::Mcp).then_some("an MCP client"),
        }
    };
    faults
        .iter()
        .find_map(|fault| Some((fault, lack(fault)?)))
        .map_or(Ok(()), |(fault, lack)| Err(Unservable { kind: fault.kind, at: fault.at.to_string(), lack }))
}
