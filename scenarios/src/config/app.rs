use std::time::Duration;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Action, Cancel, Concurrency, Webhook};
use crate::claim::Claims;
use crate::fault::Fault;
use crate::placeholders::Placeholders;
use crate::values::{Pattern, Span, is_default};

/// Longer than the timeouts and back-offs that most applications have, since nobody has declared theirs.
const DEFAULT_DEADLINE: Duration = Duration::from_secs(120);
const DEFAULT_SETTLE: Duration = Duration::from_secs(3);
const HOUR: Duration = Duration::from_secs(60 * 60);

/// How to drive the application and read its claims.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct App {
    /// Puts a user's request to the application.
    pub run: Action,
    /// Sends a later message in the same case; `run` unless set.
    #[serde(default, skip_serializing_if = "is_default")]
    pub next: Option<Action>,
    /// What an operator does after a crash; the same request again unless set.
    #[serde(default, skip_serializing_if = "is_default")]
    pub resume: Option<Action>,
    /// Asked while the claim is pending.
    #[serde(default, skip_serializing_if = "is_default")]
    pub poll: Option<Action>,
    /// How a user cancels a request.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cancel: Option<Cancel>,
    /// Says yes to a request whose claim is `waiting`. Its reply is the next claim.
    #[serde(default, skip_serializing_if = "is_default")]
    pub approve: Option<Action>,
    /// Says no to such a request.
    #[serde(default, skip_serializing_if = "is_default")]
    pub decline: Option<Action>,
    /// Who approves and declines: a name under `[users]`. The user who asked unless set.
    #[serde(default, skip_serializing_if = "is_default")]
    pub approver: Option<String>,
    /// Starts the server or worker, once for each run and again after it dies.
    #[serde(default, skip_serializing_if = "is_default")]
    pub start: Option<Action>,
    /// A path that answers once the server is up.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ready: Option<String>,
    /// The port of a server that cannot be given `{port}`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub port: Option<u16>,
    /// Where the provider sends its webhooks.
    #[serde(default, skip_serializing_if = "is_default")]
    pub webhook: Option<Webhook>,
    /// The application's rule for a message that finds its case busy.
    #[serde(default, skip_serializing_if = "is_default")]
    pub concurrency: Option<Concurrency>,
    /// Gives each run its own copy of the config's folder.
    #[serde(default, skip_serializing_if = "is_default")]
    pub copy: bool,
    /// Runs before each run, with no fault, and must succeed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub setup: Option<Action>,
    /// Runs after each run, with no fault, and must succeed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cleanup: Option<Action>,
    /// Variables added to the application's environment.
    #[serde(default, skip_serializing_if = "is_default")]
    pub env: IndexMap<String, String>,
    /// Inherited variables to let through although they are named like credentials.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pass_env: Vec<String>,
    /// Variables, inherited or set in an `env` table, whose values are masked in all output.
    #[serde(default, skip_serializing_if = "is_default")]
    pub redact: Vec<String>,
    /// Python libraries to import once, so that each run starts as a fork that already has them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub warm: Vec<String>,
    /// Says that runs share no file, port or record, so that they may go in parallel.
    #[serde(default, skip_serializing_if = "is_default")]
    pub parallel: bool,
    /// `skip` moves the application's clocks forward whenever it is only waiting.
    #[serde(default, skip_serializing_if = "is_default")]
    pub clock: Clock,
    /// The time for one attempt, less injected waits; two minutes unless set, or a day if the clock skips.
    #[serde(default, skip_serializing_if = "is_default")]
    pub deadline: Option<Span>,
    /// How long a running application is watched for late work after a failure; 3 s unless set, or an hour if the clock skips.
    #[serde(default, skip_serializing_if = "is_default")]
    pub settle: Option<Span>,
    /// What the application does with a user's older messages.
    #[serde(default, skip_serializing_if = "is_default")]
    pub context: Option<OlderMessages>,
    /// How often the request is made in all; 2 with `resume` or `{request}`, else 1.
    #[serde(default, skip_serializing_if = "is_default")]
    pub attempts: Option<u32>,
    /// How to read what the application told its user.
    #[serde(default, skip_serializing_if = "is_default")]
    pub claims: Claims,
    /// What a failed tool result looks like.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tool_error: Option<Pattern>,
}

/// What an application does with a user's older messages, if it does not give them to the model whole.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum OlderMessages {
    /// It shortens them on purpose.
    #[serde(alias = "summarized")]
    Summarised,
}

/// How time passes for the application.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Clock {
    /// Its waits take as long as they say.
    #[default]
    Real,
    /// Its waits take no time.
    Skip,
}

impl App {
    pub fn skips(&self) -> bool {
        self.clock == Clock::Skip
    }

    /// The deadline that replaces the default while the clock skips. Under keep-alives, jumps must stay shorter
    /// than any timeout on bytes, so a day would take too many.
    pub fn skipped_deadline(&self, faults: &[Fault]) -> Option<Duration> {
        let length = if faults.iter().any(|fault| fault.pings) { HOUR } else { 24 * HOUR };
        (self.skips() && self.deadline.is_none()).then_some(length)
    }

    /// The same for the watch for late work.
    pub fn skipped_settle(&self) -> Option<Duration> {
        (self.skips() && self.settle.is_none()).then_some(HOUR)
    }

    pub fn deadline(&self) -> Duration {
        self.deadline.map_or(DEFAULT_DEADLINE, |span| span.0)
    }

    pub fn settle(&self) -> Duration {
        self.settle.map_or(DEFAULT_SETTLE, |span| span.0)
    }

    pub fn summarises(&self) -> bool {
        self.context == Some(OlderMessages::Summarised)
    }

    /// The name of each placeholder that some action captures.
    pub fn captured_names(&self) -> impl Iterator<Item = &String> {
        self.actions().flat_map(|(_, action)| &action.0).flat_map(|step| step.capture.keys())
    }

    /// A placeholder that `action` sends, and that neither `values` nor an earlier step of its own will have.
    pub fn lacking_capture(&self, action: &Action, values: &Placeholders) -> Option<&String> {
        self.captured_names().filter(|name| values.get(name).is_none()).find(|name| {
            let sender = action.0.iter().position(|step| step.sends(name));
            sender
                .is_some_and(|sender| !action.0[..sender].iter().any(|step| step.capture.contains_key(*name)))
        })
    }

    /// Whether a request reaches the application with the value of `placeholder`.
    pub fn takes(&self, placeholder: &str) -> bool {
        // A server's environment is filled once, before any request.
        let runs_command = self.run.0.iter().any(|operation| !operation.command.is_empty());
        self.run.mentions(placeholder) || (runs_command && mentions(&self.env, placeholder))
    }

    pub fn mentions_a_user_field(&self) -> bool {
        mentions_a_user_field(&(&self.run, &self.env))
    }

    /// Whether `run` makes the value of `placeholder` from its output.
    pub fn captures(&self, placeholder: &str) -> bool {
        self.run.0.iter().any(|operation| operation.capture.contains_key(placeholder))
    }

    /// Whether `action` is put to the server, which must then be up.
    pub fn is_for_server(&self, action: &Action) -> bool {
        let mut requests = action.0.iter().filter_map(|operation| operation.http());
        self.start.is_some() && (requests.any(|http| http.path.starts_with('/')) || action.mentions("port"))
    }

    /// Whether there is a server whose port we know.
    pub fn listens(&self) -> bool {
        self.start
            .as_ref()
            .is_some_and(|start| self.port.is_some() || start.mentions("port") || mentions(&self.env, "port"))
    }

    pub fn attempts(&self) -> u32 {
        let tells_a_repeat = self.resume.is_some() || self.takes("request");
        self.attempts.unwrap_or(if tells_a_repeat { 2 } else { 1 })
    }

    /// An approval names what it answers, so the application can always tell a repeat of one.
    pub fn approval_attempts(&self) -> u32 {
        self.attempts.unwrap_or(2)
    }

    /// Whether `approve` tells the application who approves.
    pub fn names_the_approver(&self) -> bool {
        self.approve.as_ref().is_some_and(|approve| {
            let env = approve.0.iter().any(|step| !step.command.is_empty()).then_some(&self.env);
            mentions(&(approve, env), "user") || mentions_a_user_field(&(approve, env))
        })
    }

    pub fn mentions(&self, placeholder: &str) -> bool {
        mentions(self, placeholder)
    }

    /// Each action that is set, with its key.
    pub fn actions(&self) -> impl Iterator<Item = (&'static str, &Action)> {
        let optional = [
            ("start", &self.start),
            ("next", &self.next),
            ("resume", &self.resume),
            ("poll", &self.poll),
            ("approve", &self.approve),
            ("decline", &self.decline),
            ("setup", &self.setup),
            ("cleanup", &self.cleanup),
        ];
        let set = optional.into_iter().filter_map(|(key, action)| Some((key, action.as_ref()?)));
        let cancel = match &self.cancel {
            Some(Cancel::Action(action)) => Some(("cancel", action)),
            _ => None,
        };
        std::iter::once(("run", &self.run)).chain(set).chain(cancel)
    }
}

fn mentions_a_user_field(part: &impl Serialize) -> bool {
    serde_json::to_string(part).is_ok_and(|text| text.contains("{user."))
}

pub(super) fn mentions(part: &impl Serialize, placeholder: &str) -> bool {
    serde_json::to_string(part).is_ok_and(|text| text.contains(&format!("{{{placeholder}}}")))
}
