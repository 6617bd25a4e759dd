//! What can go wrong, and where each failure has a meaning.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::history::TurnStatus;
use crate::point::{At, Boundary, Point, Role, Trait};
use crate::values::{Span, is_default};

/// Which part of the world a fault breaks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Family {
    Request,
    Stream,
    Provider,
    Compute,
    Application,
    Model,
    User,
}

impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

macro_rules! kinds {
    ($($kind:ident: $family:ident, $about:literal;)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
        #[serde(rename_all = "kebab-case")]
        pub enum Kind { $(#[doc = $about] $kind,)* }

        impl Kind {
            pub const ALL: &[Self] = &[$(Self::$kind,)*];

            pub fn family(self) -> Family {
                match self { $(Self::$kind => Family::$family,)* }
            }

            pub fn about(self) -> &'static str {
                match self { $(Self::$kind => $about,)* }
            }
        }
    };
}

kinds! {
    Refuse: Request, "the connection closes and nothing is applied";
    Error: Request, "the reply is an error status";
    LoseAck: Request, "the request is applied, then the connection closes with no reply";
    CommitLate: Request, "the connection closes, and the request is applied after the next one";
    CutBody: Request, "the reply breaks off halfway through its body";
    Delay: Request, "the request waits before it is applied";
    Stall: Request, "the connection stays open and silent for ever";
    Redeliver: Request, "the request arrives twice at a boundary that deduplicates";
    ResetStream: Stream, "the stream's connection is reset";
    EndStream: Stream, "the stream ends cleanly, too early";
    TearStream: Stream, "the stream ends inside a frame";
    RepeatEvent: Stream, "an event is sent twice";
    Keepalive: Stream, "a harmless extra frame is sent";
    FailTurn: Provider, "the turn fails, keeping any partial text";
    CutShort: Provider, "the turn ends incomplete, by max_output_tokens";
    CancelTurn: Provider, "someone else cancels the turn";
    Hurry: Provider, "the turn runs before its input is acknowledged";
    Forget: Provider, "the provider loses its sessions, conversations and responses";
    KeepBusy: Provider, "a turn still runs, so the delete is refused until it is cancelled";
    LateStart: Provider, "compute is asked for while the session is being deleted";
    ReplaceCompute: Compute, "the sandbox is replaced and its files are gone";
    DropArtifact: Compute, "the turn completes without publishing its files";
    KillExecutor: Compute, "the self-hosted executor dies, and its files with it";
    RecycleCompute: Compute, "a hosted session idles out: its files stay and its memory is gone";
    ExpireSession: Compute, "a hosted session expires, and its files with it";
    KillApp: Application, "the application is killed with SIGKILL";
    RepeatCall: Model, "the model makes the same call again, under a new call id";
    ClaimSuccess: Model, "the model carries on as if a failed tool had worked";
    Compact: Model, "the model's next effect call carries an invented key value";
    Chatter: Model, "the model adds 25 more items";
    EndSubagent: Model, "a subagent's terminal event is streamed while the root turn runs";
    Send: User, "a user sends a message at the same time";
    Cancel: User, "the user cancels the request";
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Kind {
    /// Whether the fault, at an event, needs an open stream and leaves the turn alone.
    pub fn breaks_streams(self) -> bool {
        self.family() == Family::Stream || self == Self::Stall
    }

    /// Whether the fault stands for the time that passes until the user writes again.
    pub fn ages_sessions(self) -> bool {
        matches!(self, Self::RecycleCompute | Self::ExpireSession)
    }

    /// Whether the fault strikes only at events. Aimed at a request, it waits for the next one.
    pub fn needs_event(self) -> bool {
        (matches!(self.family(), Family::Stream | Family::Compute) && !self.ages_sessions())
            || matches!(
                self,
                Self::FailTurn
                    | Self::CutShort
                    | Self::CancelTurn
                    | Self::Chatter
                    | Self::RepeatCall
                    | Self::EndSubagent
            )
    }

    /// Why the fault means nothing at `point`, if so.
    pub fn obstacle(self, point: &Point) -> Option<&'static str> {
        let need = |fact, lack| (!point.has(fact)).then_some(lack);
        let running = || need(Trait::Running, "the turn has already ended there");
        let at_event = point.boundary == Boundary::Event;
        match self {
            Self::Redeliver | Self::Refuse | Self::Delay if point.boundary == Boundary::Webhook => None,
            _ if point.boundary == Boundary::Webhook => Some("a webhook is only repeated, lost or delayed"),
            Self::Stall | Self::CommitLate | Self::Redeliver if point.plays(Role::Mcp) => {
                Some("the provider waits for its own MCP call")
            }
            _ if self.needs_event() && !at_event => Some("it strikes at an event of the provider's"),
            Self::RepeatEvent if point.has(Trait::Unnumbered) && point.has(Trait::Heard) => {
                Some("chat chunks are not numbered, so no application could tell a repeat")
            }
            _ if self.breaks_streams() && at_event => {
                need(Trait::Heard, "the application has no stream open there")
            }
            _ if self.family() == Family::Request && point.boundary != Boundary::Request => {
                Some("it strikes at a request")
            }
            Self::CutBody => need(Trait::Body, "that reply has no body"),
            Self::Redeliver => need(Trait::Keyed, "nothing deduplicates that request"),
            Self::FailTurn | Self::CutShort => running(),
            Self::CancelTurn => {
                running().or(need(Trait::Cancellable, "only its own connection can cancel that turn"))
            }
            Self::Chatter => {
                running().or(need(Trait::Paged, "this protocol returns a turn whole, not in pages"))
            }
            Self::RepeatCall => point.calls.is_empty().then_some("no call is announced there"),
            Self::Hurry => need(Trait::Detached, "the turn runs inside its own request"),
            Self::ReplaceCompute | Self::DropArtifact => need(Trait::Hosted, "there is no hosted sandbox"),
            Self::RecycleCompute | Self::ExpireSession => (!point.plays(Role::Session))
                .then_some("it strikes between two messages, at a hosted session on Foundry"),
            Self::KillExecutor => need(Trait::SelfHosted, "no self-hosted executor is connected there"),
            Self::KeepBusy => need(Trait::Refusable, "that request deletes no session that runs turns"),
            Self::LateStart => need(Trait::Refusable, "that request deletes no session that runs turns")
                .or(need(Trait::SelfHosted, "the session's compute is not self-hosted"))
                .or(need(Trait::Summonable, "neither a webhook nor a stream could ask for compute there")),
            Self::EndSubagent => (!point.plays(Role::Spawn)).then_some("no subagent is at work there"),
            Self::Cancel if point.boundary == Boundary::User => Some("no request is running there"),
            Self::KillApp if point.boundary == Boundary::User => Some("no application is running there"),
            Self::Forget if point.boundary == Boundary::User => {
                need(Trait::Stateful, "the application keeps no state at the provider")
            }
            _ => None,
        }
    }
}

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
    type Error = String;

    fn try_from(value: serde_json::Value) -> Result<Self, String> {
        match value.as_u64().and_then(|count| u32::try_from(count).ok()) {
            Some(count) if count > 0 => Ok(Self::Count(count)),
            _ if value == "always" => Ok(Self::Always),
            _ => Err(format!("{value} is no number of times; write 1 or more, or \"always\"")),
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
    #[serde(rename = "do")]
    pub kind: Kind,
    pub at: At,
    #[serde(default, skip_serializing_if = "is_default")]
    pub times: Times,
    /// The run counts even when this fault finds no point.
    #[serde(default, skip_serializing_if = "is_default")]
    pub optional: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub status: Option<u16>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub applied: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub retry_after: Option<Span>,
    /// The error's code, for `error` and `fail-turn`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub code: Option<String>,
    #[serde(default, rename = "for", skip_serializing_if = "is_default")]
    pub length: Option<Span>,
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
    /// Who sends: a name under `[users]`, or `other`. The first user unless set.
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
    /// The longest that the point waits for the user's action; 2 s unless set.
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
            status: None,
            applied: false,
            retry_after: None,
            code: None,
            length: None,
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
        if point.has(Trait::Echo) && self.at.event.is_none() && !self.kind.breaks_streams() {
            return Some("the call has already been announced there");
        }
        if self.waits_for_event(point) {
            return None;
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
        let elsewhere = matches!(point.boundary, Boundary::Request | Boundary::User);
        overtakes || (self.kind.needs_event() && elsewhere && !self.by_call_alone())
    }

    fn by_call_alone(&self) -> bool {
        let at = &self.at;
        at.call.is_some() && at.route.is_none() && at.input.is_none() && !at.role.contains(&Role::Result)
    }
}
