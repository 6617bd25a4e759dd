//! Judging and rendering a history, so that a panic there costs only that run.

use std::panic::AssertUnwindSafe;

use reports::RunReport;
use scenarios::history::{Entry, EntryKind, History};

pub const PANIC_MESSAGE: &str =
    "faultdrill itself failed in this run; please report it, with the panic on standard error";

/// As [`reports::judge`], but a check that panics makes the run inconclusive.
pub fn judge(history: &History, dir: &str) -> RunReport {
    with_panic_guard(history, |history| reports::judge(history, dir))
}

/// Calls `read` on `history`. If that panics, calls it on a history that holds only the panic.
pub fn with_panic_guard<T>(history: &History, read: impl Fn(&History) -> T) -> T {
    std::panic::catch_unwind(AssertUnwindSafe(|| read(history))).unwrap_or_else(|_| {
        let entry = Entry { seq: 0, ms: 0, what: EntryKind::Trouble { text: PANIC_MESSAGE.to_owned() } };
        read(&History { header: history.header.clone(), entries: vec![entry] })
    })
}
