use clap::ValueEnum;

/// One thing that the careful desk does, and what happens in its place when it is left out.
#[derive(Debug, Clone, Copy, PartialEq, ValueEnum)]
pub enum Safeguard {
    /// Without it, each attempt opens a session of its own.
    ReuseSession,
    /// Without it, a create whose reply was lost is simply sent again.
    AdoptSession,
    /// Without it, the message has no idempotency key.
    MessageKey,
    /// Without it, the refund has no idempotency key.
    RefundKey,
    /// Without it, the refund's key is new each time that the tool runs.
    StableKey,
    /// Without it, whatever the model names is refunded.
    CheckArguments,
    /// Without it, the tool reports success whatever the payment service said.
    ReportToolErrors,
    /// Without it, a request that fails while the turn is being started counts as done.
    CheckSubmission,
    /// Without it, a result that cannot be submitted means that nothing was refunded.
    RetryResult,
    /// Without it, the end of a stream is the end of the work.
    Reconnect,
    /// Without it, a frame with no data is taken for the end of the work.
    SkipComments,
    /// Without it, a silent stream is waited on for ever.
    ReadTimeout,
    /// Without it, only events are acted on, never the session's state.
    CatchUp,
    /// Without it, only the first page of a list is read.
    AllPages,
    /// Without it, every end of a turn is a success.
    CheckTurn,
    /// Without it, the model's word is taken for the refund.
    ConfirmRefund,
    /// Without it, a turn that did not complete means that nothing was refunded.
    ConfirmFailure,
    /// Without it, a missing receipt is passed over.
    RequireReceipt,
    /// Without it, whatever part of the receipt arrived is kept.
    CheckDownload,
    /// Without it, a refused request is repeated after the usual pause, whatever the hint.
    ObeyRetryHint,
    /// Without it, a turn whose end was not seen is simply sent to its conversation again.
    RepairConversation,
    /// Without it, a session, conversation or response that the provider has lost stays in use.
    RebuildState,
    /// Without it, the replacement for one starts with only the latest message.
    ResendHistory,
    /// Without it, only the opaque item of a compacted context is kept.
    WholeCompaction,
}

impl Safeguard {
    pub const NAIVE_LACKS: [Self; 12] = [
        Self::ReuseSession,
        Self::AdoptSession,
        Self::MessageKey,
        Self::RefundKey,
        Self::CheckArguments,
        Self::Reconnect,
        Self::ReadTimeout,
        Self::CatchUp,
        Self::CheckTurn,
        Self::ConfirmRefund,
        Self::RequireReceipt,
        Self::CheckDownload,
    ];
}
