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
/// How long a worker holds a session after each heartbeat, and before it has acknowledged it, as at the real service.
pub const WORK_LEASE: Duration = Duration::from_secs(300);
pub const WORK_RECLAIM_AFTER: Duration = Duration::from_secs(5);
/// The retry hint of a provider's error that names no wait. It replaces the SDKs' slower default back-off.
pub const DEFAULT_RETRY_AFTER: Duration = Duration::from_millis(10);
/// After this many, the hint is ten times as long. A client that obeys it without end must not cause a retry storm.
pub const SHORT_RETRY_HINTS: u32 = 12;

// Voice

/// The user and the voice speak once the application is idle. One that streams audio may never be.
pub const SPEECH_PAUSE_TIMEOUT: Duration = Duration::from_secs(1);
/// How long the user waits for the application's first audio, or for a new session while an earlier one is open.
pub const USER_SPEECH_TIMEOUT: Duration = Duration::from_secs(2);
/// Speech is no request, so a user who waits for some looks this often.
pub const SPEECH_POLL_INTERVAL: Duration = Duration::from_millis(20);
/// How often a full-duplex voice sends silence while it gets audio.
pub const SILENCE_INTERVAL: Duration = Duration::from_millis(100);
/// A sideband that attaches gets the events of this long ago and later.
pub const SIDEBAND_REPLAY_WINDOW: Duration = Duration::from_secs(5);

// Connections

/// How often an idle SSE stream gets a comment.
pub const SSE_HEARTBEAT_INTERVAL: Duration = Duration::from_secs(15);
/// The same on a stream that stalls with `pings`. It is shorter than any timeout that an application would set.
pub const STALLED_PING_INTERVAL: Duration = Duration::from_millis(100);
/// How long a reset waits for the application to read what was sent before it.
pub const STREAM_READ_TIMEOUT: Duration = Duration::from_secs(10);
/// The longest pause between two checks of whether a stream was read. Each costs several system calls.
pub const STREAM_READ_POLL_INTERVAL: Duration = Duration::from_millis(8);
/// How long an oversized request is drained. A client that is still sending would never read the refusal.
pub const REQUEST_DRAIN_TIMEOUT: Duration = Duration::from_secs(2);
/// How long an application counts as waiting for a `tcp://` service. A command may block, or have no reply.
pub const TCP_REPLY_GRACE: Duration = Duration::from_secs(1);

// Databases

/// How long a query keeps its application from being idle. One that takes longer is parked, as on a lock.
pub const QUERY_TIMEOUT: Duration = Duration::from_secs(3);
/// A commit that is held back lands once another query has waited this long, perhaps for its locks.
pub const LATE_COMMIT_WAIT: Duration = Duration::from_millis(200);
/// It also lands after this many queries that are no operations, such as tries for a lock.
pub const LATE_COMMIT_QUERIES: usize = 32;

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
/// How long the application's processes get to become idle.
pub const IDLE_TIMEOUT: Duration = Duration::from_secs(5);
/// After this many idle timeouts in a row, the processes count as a busy loop and are not waited for.
pub const MAX_IDLE_TIMEOUTS: u32 = 3;
/// The kernel has no event for a process going idle or dying, so its state is sampled this often.
pub const PROCESS_SAMPLE_INTERVAL: Duration = Duration::from_millis(2);
/// Processes are idle after this many idle samples in a row. One sample may fall between two bursts of work.
pub const IDLE_SAMPLES: u32 = 5;
/// The fixed pause that replaces sampling on systems that do not show process states.
pub const IDLE_FALLBACK_PAUSE: Duration = Duration::from_millis(300);
/// Before a kill, the application gets its `deadline` divided by this to go quiet, so that it does not time out.
pub const QUIET_BEFORE_KILL_DIVISOR: u32 = 3;
/// How long `count` probes may take before a server is killed. A server held in a request may not answer them.
pub const COUNT_BEFORE_KILL_TIMEOUT: Duration = Duration::from_secs(3);
/// How long a turn is held for a user's second message or cancel, unless the fault sets `hold`.
pub const DEFAULT_USER_HOLD: Duration = Duration::from_secs(2);
/// The same for a revision that is spoken, where each of three utterances may first wait out its pause.
pub const DEFAULT_VOICE_HOLD: Duration = Duration::from_secs(4);
/// How long the application gets to go quiet before a hold, and again after the action. One that polls never does.
pub const QUIET_AROUND_HOLD_TIMEOUT: Duration = Duration::from_millis(400);
/// How long clean-up may lag behind the claim, as after a back-off. A declared `deadline` can extend it.
pub const CLEAN_UP_TIMEOUT: Duration = Duration::from_secs(3);
/// A stopped executor sends nothing, so its connection is checked this often during clean-up.
pub const CLEAN_UP_POLL_INTERVAL: Duration = Duration::from_millis(10);

// Actions and their deadlines

/// The pause before a user polls a pending request. It doubles up to the maximum.
pub const USER_POLL_PAUSE_MIN: Duration = Duration::from_millis(20);
pub const USER_POLL_PAUSE_MAX: Duration = Duration::from_millis(500);
/// The deadline of `setup`, `cleanup` and `count`, to which the application's own `deadline` does not apply.
pub const SUPPORT_ACTION_TIMEOUT: Duration = Duration::from_secs(120);
/// Waiting for a core extends a deadline by at most this many times its length, or a busy loop would never time out.
pub const MAX_CPU_WAIT_FACTOR: u32 = 2;
/// A deadline is not extended by less than this, or small lags would extend it for ever.
pub const MIN_DEADLINE_EXTENSION: Duration = Duration::from_millis(10);
/// How often faultdrill measures its own lag, which does not count against a deadline.
pub const LAG_SAMPLE_INTERVAL: Duration = Duration::from_millis(10);
/// Timers are this late even on an idle machine, so that much is not lag.
pub const LAG_TOLERANCE: Duration = Duration::from_millis(3);

// A clock that skips

/// How often the threads are looked at. The pause grows from the least, to which each jump resets it.
pub const CLOCK_SAMPLE_MIN: Duration = Duration::from_micros(50);
pub const CLOCK_SAMPLE_MAX: Duration = Duration::from_millis(10);
/// No jump follows a history entry sooner than this, since the kernel may still be delivering its bytes.
pub const JUMP_GRACE: Duration = Duration::from_millis(2);
/// The same after a request to a user's own service, and for an application that waits with no timer. Either
/// may be woken by something that we do not see.
pub const UNSEEN_CAUSE_GRACE: Duration = Duration::from_secs(1);
/// After a jump, our own timers get this long to act before the application is woken.
pub const OWN_TIMERS_FIRST: Duration = Duration::from_millis(5);
/// A jump may pass the next timer by the time that nothing has happened, divided by this.
pub const JUMP_PART_OF_SILENCE: u32 = 50;
/// While a user waits, each jump adds only this much to that. Node's `fetch` measures its timeouts by counting
/// ticks of half a second, so longer jumps would stretch them.
pub const JUMP_GROWTH_STEP: Duration = Duration::from_micros(500);
/// That slow growth ends after this long. Until then no timer is later than the first of these, since APScheduler
/// drops a job that is a second late. Afterwards none is later than the second, since gunicorn kills a worker
/// that is silent for thirty.
pub const SLOW_GROWTH_PERIOD: Duration = Duration::from_secs(60 * 60);
pub const MOST_LATENESS: [Duration; 2] = [Duration::from_millis(800), Duration::from_secs(20)];
/// Those limits end once an application has woken this often to make a request, which costs far more than a jump.
pub const POLLS_WITHIN_LATENESS: u32 = 500;
/// Nor does a jump pass a timer by more than a declared `deadline` divided by this.
pub const JUMP_PART_OF_DEADLINE: u32 = 1000;
/// How often in one attempt a history entry makes the jumps small again.
pub const GROWTH_RESTARTS: u32 = 30;
/// With a clock that skips, a user's pause between polls grows to the time skipped so far, divided by this.
pub const USER_POLL_PART_OF_WAIT: u32 = 8;
/// This often, a request of the application's makes that pause short again.
pub const USER_POLL_RESTARTS: u32 = 30;
/// The history says why the clock does not jump, once that has lasted this long.
pub const OBSTACLE_NOTICE_AFTER: Duration = Duration::from_secs(1);
/// After this long, a stall that has no declared `deadline` is given up.
pub const UNSKIPPABLE_STALL_AFTER: Duration = Duration::from_secs(5);

// Starting and stopping processes

/// How long a server or a service may take to listen and to answer its `ready` path.
pub const START_TIMEOUT: Duration = Duration::from_secs(60);
/// Nothing announces that a port has opened, so it is tried this often.
pub const CONNECT_RETRY_INTERVAL: Duration = Duration::from_millis(10);
/// How long a server has between SIGTERM and SIGKILL.
pub const SIGTERM_GRACE: Duration = Duration::from_secs(5);
/// How long a killed process may take to disappear and close its sockets.
pub const KILL_TIMEOUT: Duration = Duration::from_secs(5);
/// A daemon is not our child, so its exit is polled for.
pub const DAEMON_POLL_INTERVAL: Duration = Duration::from_millis(10);

// Requests that faultdrill sends

/// How long a webhook handler may take. The real service waits a few seconds, and a loaded machine needs more.
pub const WEBHOOK_REPLY_TIMEOUT: Duration = Duration::from_secs(10);
/// How long an MCP server may take from `initialize` to its result, so that a hung one cannot hold a turn for ever.
pub const MCP_REPLY_TIMEOUT: Duration = Duration::from_secs(60);
/// How long a user's own service may take to answer a proxied request, so that a hung one cannot hold a run for ever.
pub const UPSTREAM_REPLY_TIMEOUT: Duration = Duration::from_secs(60);
/// A reply of unknown length that ends within this time is forwarded whole, and a slower one is streamed.
pub const WHOLE_REPLY_GRACE: Duration = Duration::from_millis(100);
/// An MCP server need not answer a call that its client has cancelled, so it is waited for only this long.
pub const CANCELLED_CALL_GRACE: Duration = Duration::from_secs(1);
