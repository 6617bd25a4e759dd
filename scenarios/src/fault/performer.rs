//! Who performs each fault. Each performer matches its own enum with no wildcard arm, so the
//! compiler names every place that has to decide about a new fault.

use super::Kind;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Performer {
    /// The fault layer, for every endpoint.
    FaultLayer(RequestFault),
    /// The turn engine, on the streams of any protocol.
    Stream(StreamFault),
    /// Each protocol, between two events of a turn.
    Turn(TurnFault),
    /// Each protocol, at a request or between two messages.
    Protocol(StateFault),
    /// Each protocol that has sockets, at any endpoint's request.
    Socket(SocketFault),
    /// The provider, which empties all its protocols.
    Forget,
    Model(ModelFault),
    Harness(HarnessFault),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RequestFault {
    Refuse,
    Error,
    LoseAck,
    CommitLate,
    CutBody,
    Delay,
    Stall,
    Redeliver,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StreamFault {
    Reset,
    End,
    Stall,
    Tear,
    Repeat,
    Keepalive,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TurnFault {
    Fail,
    Retry,
    CutShort,
    Cancel,
    ReplaceCompute,
    DropArtifact,
    KillExecutor,
    Chatter,
    EndSubagent,
    DropSpeech,
    TalkOver,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SocketFault {
    Expire,
    DropVoice,
    ExpireVoice,
    DropSideband,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StateFault {
    Hurry,
    KeepBusy,
    LateStart,
    RecycleCompute,
    ExpireSession,
    ExpireContainer,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ModelFault {
    RepeatCall,
    LoopCall,
    MalformArguments,
    ClaimSuccess,
    Compact,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum HarnessFault {
    KillApp,
    Send,
    Cancel,
    Decline,
    Approve,
    Meanwhile,
}

impl Kind {
    /// Only `stall` depends on whether it strikes at an event.
    pub fn performer(self, at_event: bool) -> Performer {
        match self {
            Self::Refuse => Performer::FaultLayer(RequestFault::Refuse),
            Self::Error => Performer::FaultLayer(RequestFault::Error),
            Self::LoseAck => Performer::FaultLayer(RequestFault::LoseAck),
            Self::CommitLate => Performer::FaultLayer(RequestFault::CommitLate),
            Self::CutBody => Performer::FaultLayer(RequestFault::CutBody),
            Self::Delay => Performer::FaultLayer(RequestFault::Delay),
            Self::Stall if at_event => Performer::Stream(StreamFault::Stall),
            Self::Stall => Performer::FaultLayer(RequestFault::Stall),
            Self::Redeliver => Performer::FaultLayer(RequestFault::Redeliver),
            Self::ResetStream => Performer::Stream(StreamFault::Reset),
            Self::EndStream => Performer::Stream(StreamFault::End),
            Self::TearStream => Performer::Stream(StreamFault::Tear),
            Self::RepeatEvent => Performer::Stream(StreamFault::Repeat),
            Self::Keepalive => Performer::Stream(StreamFault::Keepalive),
            Self::FailTurn => Performer::Turn(TurnFault::Fail),
            Self::RetryTurn => Performer::Turn(TurnFault::Retry),
            Self::CutShort => Performer::Turn(TurnFault::CutShort),
            Self::CancelTurn => Performer::Turn(TurnFault::Cancel),
            Self::ReplaceCompute => Performer::Turn(TurnFault::ReplaceCompute),
            Self::DropArtifact => Performer::Turn(TurnFault::DropArtifact),
            Self::KillExecutor => Performer::Turn(TurnFault::KillExecutor),
            Self::Chatter => Performer::Turn(TurnFault::Chatter),
            Self::EndSubagent => Performer::Turn(TurnFault::EndSubagent),
            Self::DropSpeech => Performer::Turn(TurnFault::DropSpeech),
            Self::TalkOver => Performer::Turn(TurnFault::TalkOver),
            Self::ExpireSocket => Performer::Socket(SocketFault::Expire),
            Self::DropVoice => Performer::Socket(SocketFault::DropVoice),
            Self::ExpireVoice => Performer::Socket(SocketFault::ExpireVoice),
            Self::DropSideband => Performer::Socket(SocketFault::DropSideband),
            Self::Hurry => Performer::Protocol(StateFault::Hurry),
            Self::KeepBusy => Performer::Protocol(StateFault::KeepBusy),
            Self::LateStart => Performer::Protocol(StateFault::LateStart),
            Self::RecycleCompute => Performer::Protocol(StateFault::RecycleCompute),
            Self::ExpireSession => Performer::Protocol(StateFault::ExpireSession),
            Self::ExpireContainer => Performer::Protocol(StateFault::ExpireContainer),
            Self::Forget => Performer::Forget,
            Self::RepeatCall => Performer::Model(ModelFault::RepeatCall),
            Self::LoopCall => Performer::Model(ModelFault::LoopCall),
            Self::MalformArguments => Performer::Model(ModelFault::MalformArguments),
            Self::ClaimSuccess => Performer::Model(ModelFault::ClaimSuccess),
            Self::Compact => Performer::Model(ModelFault::Compact),
            Self::KillApp => Performer::Harness(HarnessFault::KillApp),
            Self::Send => Performer::Harness(HarnessFault::Send),
            Self::Cancel => Performer::Harness(HarnessFault::Cancel),
            Self::Decline => Performer::Harness(HarnessFault::Decline),
            Self::Approve => Performer::Harness(HarnessFault::Approve),
            Self::Meanwhile => Performer::Harness(HarnessFault::Meanwhile),
        }
    }
}
