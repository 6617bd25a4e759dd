//! How much faultdrill takes in. Each limit is far above real use, and listed in docs/reference/limits.md.

use std::fmt;

/// A config or a scenario file.
pub const SOURCE_FILE: Size = Size::mib(4);
/// A history, a report, an index or a saved conversation.
pub const SAVED_FILE: Size = Size::mib(256);
/// In a saved conversation. A parsed value takes far more room than its text.
pub const SAVED_VALUES: usize = 3_000_000;
/// The turn that becomes a task, which must fit in a config with room to spare.
pub const SAVED_TURN: Size = Size::mib(1);
/// Tables and lists inside each other. A history embeds the config, and its reader stops at 128.
pub const SOURCE_DEPTH: usize = 48;

pub const TASKS: usize = 1000;
/// Of one task or helper, those of its subagents included.
pub const STEPS: usize = 1000;
pub const SERVICES: usize = 100;
pub const ATTEMPTS: usize = 100;
/// The approvals that one request gets, for each call in its task's script and once more.
pub const APPROVALS_PER_CALL: usize = 3;
pub const FAULTS: usize = 100;

/// A request, before and after it is decompressed, and the reply of a user's own service.
pub const BODY: Size = Size::mib(64);
/// The request bodies that are in memory at once, in all runs together.
pub const BODIES: Size = Size::mib(256);
/// As deep as `serde_json` reads.
pub const BODY_DEPTH: usize = 127;
/// A parsed value takes some 40 times the room of the shortest text for it.
pub const BODY_VALUES: usize = 1_000_000;
/// Open at once, on one port.
pub const CONNECTIONS: usize = 4096;

/// The requests that wait in one lane of a WebSocket, and the utterances that wait in one voice session.
pub const SOCKET_QUEUE: usize = 1000;
/// Of one query's text, this much is read for its statements. All of it is forwarded.
pub const SQL_TEXT: Size = Size::mib(1);
/// The history shows this many statements of one commit.
pub const SQL_STATEMENTS: usize = 16;
/// The bytes of a statement that the history shows. A commit's evidence has twice as many.
pub const SQL_EVIDENCE: usize = 4096;
/// The bytes of a parameter that the history shows.
pub const SQL_PARAMETER: usize = 256;

/// A message to a mail service, as it is sent.
pub const MAIL: Size = Size::mib(32);
pub const MAIL_RECIPIENTS: usize = 1000;
pub const MAIL_PARTS: usize = 1000;
/// The bytes of an SMTP command. One that logs in may hold a long token.
pub const MAIL_LINE: usize = 16_384;

/// Of each stream of each action. Of more, the start and the end are kept.
pub const OUTPUT: Size = Size::mib(1);

/// The rows that are kept of an action's SQL.
pub const SQL_ROWS: usize = 1000;

pub const HISTORY_ENTRIES: usize = 100_000;
/// The bodies, events and output in one history.
pub const HISTORY_TEXT: Size = Size::mib(64);

#[derive(Debug, Clone, Copy)]
pub struct Size {
    mib: usize,
}

impl Size {
    const fn mib(mib: usize) -> Self {
        Self { mib }
    }

    pub const fn bytes(self) -> usize {
        self.mib << 20
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} MiB", self.mib)
    }
}
