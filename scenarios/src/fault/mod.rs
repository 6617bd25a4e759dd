//! One fault of a scenario: its kind, its aim and its options.

mod kind;
mod performer;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use kind::{Family, Kind, Property};
pub use performer::{
    HarnessFault, ModelFault, Performer, RequestFault, SocketFault, StateFault, StreamFault, TurnFault,
};

use crate::point::{At, Boundary, Point, Role, Trait};
use crate::values::{Span, TurnStatus, ValueError, is_default, is_true, yes};

/// How many matching points a fault strikes, from its `nth` on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "serde_json::Value", into = "serde_json::Value")]
pub enum Times {
    Count(u32),
    Always,
}

impl Default for Times {
    fn default() -> Self {
        Self::Count(1)
    }
}

impl TryFrom<serde_json::Value> for Times {
    type Error = ValueError;

    fn try_from(value: serde_json::Value) -> Result<Self, ValueError> {
        match value.as_u64().and_then(|count| u32::try_from(count).ok()) {
            Some(count) if count > 0 => Ok(Self::Count(count)),
            _ if value == "always" => Ok(Self::Always),
            _ => Err(ValueError::Times(value.to_string())),
        }
    }
}

impl From<Times> for serde_json::Value {
    fn from(times: Times) -> Self {
        match times {
            Times::Count(count) => count.into(),
            Times::Always => "always".into(),
        }
    }
}

/// What survives of a foreground response whose connection ended early.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Keeps {
    /// Neither the response nor its items.
    Nothing,
    /// The finished response, while its conversation stays as it was.
    Response,
    /// The finished response, and its items in the conversation.
    Everything,
}

/// One `[[faults]]` table.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Fault {
    /// What goes wrong.
    #[serde(rename = "do")]
    pub kind: Kind,
    /// Where it strikes.
    pub at: At,
    /// How many matching points it strikes, from the `nth` on; 1 unless set.
    #[serde(default, skip_serializing_if = "is_default")]
    pub times: Times,
    /// The run counts even when this fault finds no point.
    #[serde(default, skip_serializing_if = "is_default")]
    pub optional: bool,
    /// False exempts its runs from `require = "recovered"`, even where the scenario is asked for by name.
    #[serde(default = "yes", skip_serializing_if = "is_true")]
    pub must_recover: bool,
    /// The status of an `error`, from 400 to 599.
    #[serde(default, skip_serializing_if = "is_default")]
    pub status: Option<u16>,
    /// The request is applied although the reply is an `error`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub applied: bool,
    /// The request at which `kill-app` strikes is not applied.
    #[serde(default, skip_serializing_if = "is_default")]
    pub before: bool,
    /// The retry hint that an `error` carries.
    #[serde(default, skip_serializing_if = "is_default")]
    pub retry_after: Option<Span>,
    /// The error's code, for `error`, `fail-turn` and `retry-turn`. At a database, an SQLSTATE. For `end-stream`, a WebSocket's close code.
    #[serde(default, skip_serializing_if = "is_default")]
    pub code: Option<String>,
    /// How long a `delay` lasts.
    #[serde(default, rename = "for", skip_serializing_if = "is_default")]
    pub length: Option<Span>,
    /// A stream that a `stall` strikes goes on sending keep-alives.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pings: bool,
    /// `fail-turn` sends an `error` event first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub error_event: bool,
    /// The argument that `compact` invents; by default the effect's first `key`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub key: Option<String>,
    /// What the provider keeps of a foreground response whose connection this fault ends.
    #[serde(default, skip_serializing_if = "is_default")]
    pub keeps: Option<Keeps>,
    /// How `end-subagent` ends the subagent's turn; `completed` unless set.
    #[serde(default, rename = "as", skip_serializing_if = "is_default")]
    pub ending: Option<TurnStatus>,
    /// Who sends or approves: a name under `[users]`, or `other`. The first user unless set.
    #[serde(default, skip_serializing_if = "is_default")]
    pub user: Option<String>,
    /// The task whose message is sent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub task: Option<String>,
    /// Sends the task that `revises` the run's own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub revises: bool,
    /// Sends the task's `follow_up`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub follow_up: bool,
    /// Sends in a new case, not in the one that is running.
    #[serde(default, skip_serializing_if = "is_default")]
    pub new_case: bool,
    /// The longest that the point waits for the user's action; 2 s unless set, or 4 s for one that is spoken.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hold: Option<Span>,
}

impl Fault {
    /// The `user` that stands for whoever is not the first user.
    pub const OTHER_USER: &str = "other";
    /// The capture that holds a hosted session's id.
    pub const SESSION: &str = "session";

    pub fn new(kind: Kind, at: At) -> Self {
        Self {
            kind,
            at,
            times: Times::default(),
            optional: false,
            must_recover: true,
            status: None,
            applied: false,
            before: false,
            retry_after: None,
            code: None,
            length: None,
            pings: false,
            error_event: false,
            key: None,
            keeps: None,
            ending: None,
            user: None,
            task: None,
            revises: false,
            follow_up: false,
            new_case: false,
            hold: None,
        }
    }

    /// The close code with which `end-stream` ends a WebSocket. None if `code` is not one that ends it cleanly.
    pub fn close_code(&self) -> Option<u16> {
        self.code.as_deref().unwrap_or("1000").parse().ok().filter(|code| [1000, 1001].contains(code))
    }

    /// Whether its sender is to use the first user's hosted session.
    pub fn borrows_session(&self) -> bool {
        self.at.role.contains(&Role::Session) && !self.new_case
    }

    /// Whether `point` counts towards this fault's `nth`.
    pub fn matches(&self, point: &Point) -> bool {
        self.at.selects(point) && self.obstacle(point).is_none()
    }

    /// Why the fault passes over a point that it selects, if it does.
    pub fn obstacle(&self, point: &Point) -> Option<&'static str> {
        // What a fault does to the turn it has already done at the first announcement.
        let is_meant = self.at.event.is_some() || self.at.role.contains(&Role::Announced);
        if point.has(Trait::Echo) && !is_meant && !self.kind.breaks_streams() {
            return Some("the call has already been announced there");
        }
        if self.retry_after.is_some() && point.plays(Role::Stdio) {
            return Some("an error on stdio carries no retry hint");
        }
        if self.retry_after.is_some() && point.has(Trait::Voice) {
            return Some("an error in a voice session carries no retry hint");
        }
        if self.applied && point.has(Trait::Socket) {
            return Some("a message that is applied is answered by its events");
        }
        if self.kind == Kind::EndStream && self.code.is_some() && !point.has(Trait::Socket) {
            return Some("only a WebSocket has a close code");
        }
        if self.kind == Kind::Approve && self.user.is_some() != point.plays(Role::Approval) {
            return Some(
                "another `user` approves at the role `approval`, and a second copy is sent after that",
            );
        }
        if self.waits_for_event(point) {
            return None;
        }
        if self.retry_after.is_some() && point.has(Trait::Sql) {
            return Some("a database sends no retry hint");
        }
        if self.before && (point.boundary != Boundary::Request || point.plays(Role::Mcp)) {
            return Some("`before` strikes at a request of the application's");
        }
        // `call` names both the announcement and the result; only request faults want the latter.
        if self.by_call_alone()
            && point.boundary == Boundary::Request
            && self.kind.family() != Family::Request
        {
            return Some("it strikes where the call is announced");
        }
        self.kind.obstacle(point)
    }

    /// Whether the fault, aimed at `point`, is carried over to the next point that suits it.
    pub fn waits_for_event(&self, point: &Point) -> bool {
        // Two requests run at once only if the first is under way when the second is sent.
        let overtakes = self.kind == Kind::Send && point.plays(Role::Start);
        // On voice the user changes their mind once the work has begun.
        let follows_work = self.revises && point.has(Trait::Interruptible);
        let elsewhere = matches!(point.boundary, Boundary::Request | Boundary::User);
        overtakes
            || follows_work
            || (self.kind.has(Property::NeedsEvent) && elsewhere && !self.by_call_alone())
    }

    /// Whether the fault, having been carried over, is due at `point`.
    pub fn stops_waiting_at(&self, point: &Point) -> bool {
        if self.revises && !self.at.role.contains(&Role::Start) {
            let is_work = point.has(Trait::DuringVoice) && !point.is_bookkeeping();
            return is_work || (point.has(Trait::Voice) && point.plays(Role::Result));
        }
        // Such a request may be background work, and holding that would not hold the user's request.
        let is_aside = point.service.is_some() && point.effects.is_empty();
        self.kind.obstacle(point).is_none() && !(self.kind == Kind::Send && is_aside)
    }

    fn by_call_alone(&self) -> bool {
        let at = &self.at;
        at.call.is_some() && at.route.is_none() && at.input.is_none() && !at.role.contains(&Role::Result)
    }
}
