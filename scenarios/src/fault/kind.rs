//! What can go wrong, and where each failure has a meaning.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::point::{Boundary, Point, Role, Trait};

/// Which part of the system a fault breaks.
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

display_as_serialized!(Family);

/// What other parts need to know of a fault, without knowing the fault.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Property {
    /// At a request, the provider's own reply does not reach the application.
    LosesReply,
    /// It may end the connection of a running turn, and so takes `keeps`.
    EndsConnection,
    /// A write that it strikes may be applied twice.
    InvitesRepeat,
    /// It strikes only at events. Aimed at a request, it waits for the next one.
    NeedsEvent,
}

macro_rules! kinds {
    ($($kind:ident: $family:ident, [$($property:ident),*], $about:literal;)*) => {
        /// What goes wrong. `faultdrill list` has a line on each.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
        #[serde(rename_all = "kebab-case")]
        pub enum Kind { $(#[doc = $about] $kind,)* }

        impl Kind {
            pub const ALL: &[Self] = &[$(Self::$kind,)*];

            pub fn family(self) -> Family {
                match self { $(Self::$kind => Family::$family,)* }
            }

            pub fn has(self, property: Property) -> bool {
                let properties: &[Property] = match self { $(Self::$kind => &[$(Property::$property),*],)* };
                properties.contains(&property)
            }

            pub fn about(self) -> &'static str {
                match self { $(Self::$kind => $about,)* }
            }
        }
    };
}

kinds! {
    Refuse: Request, [], "the connection closes and nothing is applied";
    Error: Request, [LosesReply], "the reply is an error status";
    LoseAck: Request, [LosesReply, EndsConnection, InvitesRepeat],
        "the request is applied, then the connection closes with no reply";
    CommitLate: Request, [LosesReply, InvitesRepeat],
        "the connection closes, and the request is applied after the next one";
    CutBody: Request, [LosesReply, EndsConnection], "the reply breaks off halfway through its body";
    Delay: Request, [], "the request waits before it is applied";
    Stall: Request, [EndsConnection], "the connection stays open and silent for ever";
    Redeliver: Request, [InvitesRepeat], "the request arrives twice at a boundary that deduplicates";
    ResetStream: Stream, [EndsConnection, NeedsEvent], "the stream's connection is reset";
    EndStream: Stream, [EndsConnection, NeedsEvent], "the stream ends cleanly, too early";
    TearStream: Stream, [EndsConnection, NeedsEvent], "the stream ends inside a frame";
    RepeatEvent: Stream, [NeedsEvent], "an event is sent twice";
    Keepalive: Stream, [NeedsEvent], "a harmless extra frame is sent";
    FailTurn: Provider, [NeedsEvent], "the turn fails, keeping any partial text";
    RetryTurn: Provider, [NeedsEvent], "the provider reports a failed model request, and its own retry succeeds";
    CutShort: Provider, [NeedsEvent], "the turn ends incomplete, by max_output_tokens";
    CancelTurn: Provider, [NeedsEvent], "someone else cancels the turn";
    Hurry: Provider, [], "the turn runs before its input is acknowledged";
    Forget: Provider, [], "the provider loses its sessions, conversations and responses";
    KeepBusy: Provider, [], "a turn still runs, so the delete is refused until it is cancelled";
    LateStart: Provider, [], "compute is asked for while the session is being deleted";
    ExpireSocket: Provider, [], "a socket for responses reaches its time limit";
    DropVoice: Provider, [], "a voice session's connection is reset while the application works";
    ExpireVoice: Provider, [], "a voice session reaches its time limit";
    DropSideband: Provider, [], "a sideband's connection is reset, and the next one gets its last events again";
    DropSpeech: Provider, [NeedsEvent], "a result is acknowledged and never spoken";
    ReplaceCompute: Compute, [NeedsEvent], "the sandbox is replaced and its files are gone";
    DropArtifact: Compute, [NeedsEvent], "the turn completes without publishing its files";
    KillExecutor: Compute, [NeedsEvent], "the self-hosted executor dies, and its files with it";
    RecycleCompute: Compute, [], "a hosted session idles out: its files stay and its memory is gone";
    ExpireSession: Compute, [], "a hosted session expires, and its files with it";
    ExpireContainer: Compute, [], "the containers expire, and their files with them";
    KillApp: Application, [LosesReply, EndsConnection, InvitesRepeat],
        "the application is killed with SIGKILL";
    RepeatCall: Model, [NeedsEvent], "the model makes the same call again, under a new call id";
    LoopCall: Model, [], "the model makes a call again and again, up to 200 times";
    MalformArguments: Model, [], "the call's arguments are not valid JSON";
    ClaimSuccess: Model, [], "the model carries on as if a failed tool had worked";
    Compact: Model, [], "the model's next effect call carries an invented key value";
    Chatter: Model, [NeedsEvent], "the model adds 25 more items";
    EndSubagent: Model, [NeedsEvent], "a subagent's terminal event is streamed while the root turn runs";
    Send: User, [], "a user sends a message at the same time";
    Cancel: User, [EndsConnection], "the user cancels the request";
    TalkOver: User, [NeedsEvent], "the user talks over the voice";
    Decline: User, [], "the approver says no";
    Approve: User, [], "an approval is sent a second time, or by someone who may not approve";
    Meanwhile: User, [], "the task's `meanwhile` changes what the model was told";
}

display_as_serialized!(Kind);

const NO_VOICE: &str = "no work is seen while a voice session is open";

impl Kind {
    /// Whether the fault, at an event, needs an open stream and leaves the turn alone.
    pub(crate) fn breaks_streams(self) -> bool {
        self.family() == Family::Stream || self == Self::Stall
    }

    /// Whether the fault stands for the time that passes until the user writes again.
    pub fn ages_sessions(self) -> bool {
        matches!(self, Self::RecycleCompute | Self::ExpireSession | Self::ExpireContainer)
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
            _ if self.has(Property::NeedsEvent) && !at_event => {
                Some("it strikes at an event of the provider's")
            }
            Self::RepeatEvent if point.has(Trait::Unnumbered) && point.has(Trait::Heard) => {
                Some("these events are not numbered, so no application could tell a repeat")
            }
            _ if self.breaks_streams() && at_event => {
                need(Trait::Heard, "the application has no stream open there")
            }
            _ if self.family() == Family::Request && point.boundary != Boundary::Request => {
                Some("it strikes at a request")
            }
            Self::Error if point.has(Trait::Opaque) => {
                Some("that service is not decoded, so only its connection can fail")
            }
            Self::CommitLate if point.has(Trait::Socket) => Some("a message does not outlive its socket"),
            Self::CutShort | Self::LoopCall if point.has(Trait::Speech) => {
                Some("the voice model has no token limit and no tools")
            }
            Self::FailTurn if point.has(Trait::Speech) && !point.plays(Role::Answer) => {
                Some("only speech can be cut off by an error")
            }
            Self::ExpireSocket => (at_event || !point.has(Trait::Socket) || point.has(Trait::Voice))
                .then_some("no response is asked for on a WebSocket there"),
            Self::DropVoice => need(Trait::DuringVoice, NO_VOICE),
            Self::ExpireVoice if point.has(Trait::Voice) && !at_event && !point.plays(Role::Create) => None,
            Self::ExpireVoice => need(Trait::DuringVoice, NO_VOICE),
            Self::DropSideband => {
                need(Trait::DuringSideband, "the application works with no sideband attached")
            }
            Self::DropSpeech => need(Trait::Commentary, "the application sends no commentary to a voice"),
            Self::TalkOver => running().or(need(Trait::Interruptible, "no user is talking to a voice there")),
            Self::CutBody => need(Trait::Body, "that reply has no body"),
            Self::Redeliver => need(Trait::Keyed, "nothing deduplicates that request"),
            Self::FailTurn | Self::CutShort => running(),
            Self::RetryTurn => {
                running().or(need(Trait::Retried, "the provider reports no retries of its own there"))
            }
            Self::CancelTurn => {
                running().or(need(Trait::Cancellable, "only its own connection can cancel that turn"))
            }
            Self::Chatter => {
                running().or(need(Trait::Paged, "this protocol returns a turn whole, not in pages"))
            }
            Self::LoopCall if !at_event => {
                Some("the model makes no call that only reads; add a `call` step that does")
            }
            Self::LoopCall if !point.effects.is_empty() => Some("that call has an effect"),
            Self::MalformArguments => {
                need(Trait::JsonArguments, "no call's arguments come as JSON text there")
            }
            Self::RepeatCall | Self::LoopCall => {
                point.calls.is_empty().then_some("no call is announced there")
            }
            Self::Hurry => need(Trait::Detached, "the turn runs inside its own request"),
            Self::ReplaceCompute | Self::DropArtifact => need(Trait::Hosted, "there is no hosted sandbox"),
            Self::RecycleCompute | Self::ExpireSession => (!point.plays(Role::Session))
                .then_some("it strikes between two messages, at a hosted session on Foundry"),
            Self::ExpireContainer => {
                need(Trait::Container, "the provider has no container between two messages")
            }
            Self::KillExecutor => need(Trait::SelfHosted, "no self-hosted executor is connected there"),
            Self::KeepBusy => {
                need(Trait::Refusable, "that request deletes no session that could still be running")
            }
            Self::LateStart => need(Trait::Refusable, "that request deletes no session that runs turns")
                .or(need(Trait::SelfHosted, "the session's compute is not self-hosted"))
                .or(need(Trait::Summonable, "neither a webhook nor a stream could ask for compute there")),
            Self::EndSubagent => (!point.plays(Role::Spawn)).then_some("no subagent is at work there"),
            Self::Cancel if point.boundary == Boundary::User => Some("no request is running there"),
            Self::Decline => (!point.plays(Role::Approval)).then_some("no approval is awaited there"),
            Self::KillApp if point.plays(Role::Approval) => need(
                Trait::Running,
                "a command ends when it asks for an approval, so each one reaches a new process anyway",
            ),
            Self::KillApp if point.boundary == Boundary::User => Some("no application is running there"),
            Self::Forget if point.boundary == Boundary::User => {
                need(Trait::Stateful, "the application keeps no state at the provider")
            }
            _ => None,
        }
    }
}
