//! Places where a fault can strike, named by meaning so that they replay.

mod at;

use std::fmt;

pub use at::At;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::values::is_default;

/// What a point means, in any protocol.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    Start,
    Done,
    Create,
    Message,
    Call,
    Result,
    Effect,
    Answer,
    Write,
    Download,
    Delete,
    Spawn,
    Mcp,
    Webhook,
    Invocation,
    Session,
    Arguments,
    Announced,
    Lookup,
    Side,
    Upload,
    Stdio,
    Approval,
    Approved,
    Commit,
    Socket,
    Fork,
}

impl Role {
    /// What a baseline lacks when it has no point with this role.
    pub fn absence(self) -> &'static str {
        match self {
            Self::Start | Self::Done => "the user's request was never made",
            Self::Create => "the application creates no session or conversation",
            Self::Message => "the application submits no message",
            Self::Call | Self::Announced => {
                "the model calls no tool; add a `call` step, as `init --call TOOL` does"
            }
            Self::Result => "the application submits no tool result; add a `call` step",
            Self::Effect => "no effect was seen; declare one under `effects`",
            Self::Answer => "the model gives no answer; end with a `say` step",
            Self::Write => "the model writes no file; add a `write` step",
            Self::Download => "the application downloads no file; add `artifacts`",
            Self::Delete => "the application deletes no session",
            Self::Spawn => "the model starts no subagent; add a `spawn` step",
            Self::Mcp => "the model calls no MCP server; add a `call` step with `mcp`",
            Self::Invocation => "the application makes no invocation of a hosted agent on Foundry",
            Self::Session => "the application keeps no hosted session on Foundry",
            Self::Arguments => {
                "no call's arguments come in pieces; that takes a `call` step, on Responses, Chat Completions or Messages"
            }
            Self::Lookup => "no tool looks something up; add a `call` step that does",
            Self::Side => "the application asks for no embeddings and no moderation",
            Self::Upload => "the application uploads no file",
            Self::Stdio => {
                "the application calls no MCP server of its own on stdio; declare one with `stdio`"
            }
            Self::Approval => {
                "the application asks for no approval; add `claims.waiting` and `approve` to [app]"
            }
            Self::Approved => {
                "no result of an approved call goes to the provider; give an effect its `tool` and `needs_approval`"
            }
            Self::Commit => {
                "the application commits to no database; give it a [services.NAME] with a `postgresql://` upstream"
            }
            Self::Socket => "the application opens no WebSocket",
            Self::Fork => "the application forks no voice session",
            Self::Webhook => "the provider sends no webhook; add `webhook` to [app]",
        }
    }
}

display_as_serialized!(Role);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Boundary {
    /// A request from the application to the provider or a service.
    #[default]
    Request,
    /// An event of the provider's, streamed or not.
    Event,
    /// The user's request begins, waits for an approval, or has been answered.
    User,
    /// The provider sends a webhook.
    Webhook,
}

/// What holds at a point, and so which faults have a meaning there.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Trait {
    /// A stream is open to receive the event.
    Heard,
    /// The event announces again what an earlier one did.
    Echo,
    /// It repeats an earlier point: the same read in a row, or an identical request sent at once.
    Reread,
    /// The boundary would deduplicate this request.
    Keyed,
    /// The reply has a body.
    Body,
    /// The turn has not ended.
    Running,
    /// Someone else could cancel the turn.
    Cancellable,
    /// The provider would retry the model's request by itself, and tell the application so.
    Retried,
    /// The turn goes on without the request that started it.
    Detached,
    /// The session has a hosted sandbox.
    Hosted,
    /// The session's compute is the application's own.
    SelfHosted,
    /// The application would hear of a request for compute, by webhook or on a stream.
    Summonable,
    /// The request deletes a session, which a running turn would prevent.
    Refusable,
    /// The turn's items are kept in a paged list.
    Paged,
    /// The provider keeps state that a later request builds on.
    Stateful,
    /// The response lives in its connection, and can be read back once it has ended.
    Stored,
    /// The request, or the turn that lives in it, adds to a conversation.
    Appends,
    /// The request reads or builds on a stored response.
    Chained,
    /// The stream's events carry neither ids nor numbers.
    Unnumbered,
    /// The event is not offered to the injector: it is a replay, or a fault's own.
    Replayed,
    /// The provider has a container that has not expired.
    Container,
    /// The request is on a side route, such as embeddings or files, and runs no turn.
    SideRoute,
    /// The event begins a call whose arguments are JSON text, for the application to parse.
    JsonArguments,
    /// It is a commit or a query at a database.
    Sql,
    /// The request is not decoded, so it may or may not write.
    Opaque,
    /// It is a message or an event on a WebSocket.
    Socket,
    /// It is a message or an event of a voice session.
    Voice,
    /// The request is sent while a voice session is open.
    DuringVoice,
    /// The request is sent while a sideband is attached to a voice session.
    DuringSideband,
    /// The user could talk over the event.
    Interruptible,
    /// The event is the voice model's own speech or delegation, and no part of a response.
    Speech,
    /// The event begins to speak what the application has asked to be said.
    Commentary,
}

/// The label that a protocol or a service gives to one request or event.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Point {
    pub boundary: Boundary,
    /// The route, or the event's type.
    pub name: String,
    #[serde(skip_serializing_if = "is_default")]
    pub service: Option<String>,
    /// The tool that a request calls on the application's own MCP server.
    #[serde(skip_serializing_if = "is_default")]
    pub tool: Option<String>,
    /// The kinds of input that a request carries.
    #[serde(skip_serializing_if = "is_default")]
    pub inputs: Vec<String>,
    /// The prefixes of `name` and of `inputs` that a scenario may leave out. The first is not displayed.
    #[serde(skip_serializing_if = "is_default")]
    pub prefixes: Vec<String>,
    /// The tools whose call is announced or answered.
    #[serde(skip_serializing_if = "is_default")]
    pub calls: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub effects: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub roles: Vec<Role>,
    #[serde(skip_serializing_if = "is_default")]
    pub traits: Vec<Trait>,
    /// Tells the point from others of the same name, for people.
    #[serde(skip_serializing_if = "is_default")]
    pub detail: Option<String>,
}

impl Point {
    pub fn request(route: impl Into<String>) -> Self {
        Self { name: route.into(), ..Self::default() }
    }

    pub fn event(kind: impl Into<String>) -> Self {
        Self { boundary: Boundary::Event, name: kind.into(), ..Self::default() }
    }

    pub fn webhook(kind: impl Into<String>) -> Self {
        Self { boundary: Boundary::Webhook, name: kind.into(), roles: vec![Role::Webhook], ..Self::default() }
    }

    pub fn user(role: Role) -> Self {
        Self { boundary: Boundary::User, name: role.to_string(), roles: vec![role], ..Self::default() }
    }

    #[must_use]
    pub fn role(mut self, role: Role) -> Self {
        if !self.roles.contains(&role) {
            self.roles.push(role);
        }
        self
    }

    #[must_use]
    pub fn with(mut self, fact: Trait, holds: bool) -> Self {
        if holds && !self.has(fact) {
            self.traits.push(fact);
        }
        self
    }

    #[must_use]
    pub fn detail(mut self, detail: impl Into<String>) -> Self {
        self.detail = Some(detail.into());
        self
    }

    #[must_use]
    pub fn prefixes(mut self, prefixes: &[&str]) -> Self {
        self.prefixes = prefixes.iter().map(|prefix| (*prefix).to_owned()).collect();
        self
    }

    pub fn short_name(&self) -> &str {
        self.prefixes.first().and_then(|prefix| self.name.strip_prefix(prefix)).unwrap_or(&self.name)
    }

    /// Whether `wanted` is `full`, which is this point's name or one of its inputs, or is short for it.
    fn is_named(&self, full: &str, wanted: &str) -> bool {
        full.strip_suffix(wanted)
            .is_some_and(|rest| rest.is_empty() || self.prefixes.iter().any(|prefix| prefix == rest))
    }

    pub fn has(&self, fact: Trait) -> bool {
        self.traits.contains(&fact)
    }

    /// Whether it is a commit with no effect, such as a checkpoint, which may be background work.
    pub fn is_bookkeeping(&self) -> bool {
        self.plays(Role::Commit) && self.effects.is_empty()
    }

    pub fn plays(&self, role: Role) -> bool {
        self.roles.contains(&role)
    }
}

impl fmt::Display for Point {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(service) = &self.service {
            write!(f, "{service}: ")?;
        }
        if self.boundary == Boundary::Webhook {
            f.write_str("webhook ")?;
        }
        f.write_str(self.short_name())?;
        match self.detail.as_ref().or(self.tool.as_ref()) {
            Some(detail) => write!(f, " ({detail})"),
            None if !self.calls.is_empty() => write!(f, " ({})", self.calls.join(", ")),
            None => Ok(()),
        }
    }
}
