//! Every wait that a verdict can depend on. When a limit is reached, the history gets a `gave-up` entry.

use std::time::Duration;

// Turns

/// How long a turn waits for the application to watch it. A real turn takes seconds to begin.
pub const WATCHER_TIMEOUT: Duration = Duration::from_secs(2);
/// Node reads from its socket whether or not the application listens, so it gets this long to close a stream.
pub const READ_AHEAD_GRACE: Duration = Duration::from_millis(200);
/// How long input waits for a self-hosted executor, as at the real service.
pub const EXECUTOR_CONNECT_TIMEOUT: Duration = Duration::from_secs(300);
/// A dead executor sends nothing, so its connection is checked this often while a turn waits for it.
pub const EXECUTOR_POLL_INTERVAL: Duration = Duration::from_millis(5);
/// The retry hint of a provider's error that names no wait. It replaces the SDKs' slower default back-off.
pub const DEFAULT_RETRY_AFTER: Duration = Duration::from_millis(10);

// Connections

/// How often an idle SSE stream gets a comment.
pub const SSE_HEARTBEAT_INTERVAL: Duration = Duration::from_secs(15);
/// How long a reset waits for the application to read what was sent before it.
pub const STREAM_READ_TIMEOUT: Duration = Duration::from_secs(10);
/// The longest pause between two checks of whether a stream was read. Each costs several system calls.
pub const STREAM_READ_POLL_INTERVAL: Duration = Duration::from_millis(8);
/// How long an oversized request is drained. A client that is still sending would never read the refusal.
pub const REQUEST_DRAIN_TIMEOUT: Duration = Duration::from_secs(2);

// Webhooks

/// A handler that takes longer than this no longer delays the next webhook.
pub const WEBHOOK_ORDER_TIMEOUT: Duration = Duration::from_secs(1);
/// The pause before a failed webhook is sent again. It doubles up to the maximum.
pub const WEBHOOK_RETRY_MIN: Duration = Duration::from_millis(50);
pub const WEBHOOK_RETRY_MAX: Duration = Duration::from_secs(1);

// Waiting for the application

/// How many times to wait for a quiet application. One that polls without a pause is never quiet.
pub const QUIET_ROUNDS: usize = 25;
/// How many times a settling run lets held work continue. An application may never stop asking.
pub const SETTLE_ROUNDS: usize = 20;
