//! Printing to standard output and standard error, either of which may be closed.

use std::io::{ErrorKind, Write};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result};

static VERBOSE: AtomicBool = AtomicBool::new(false);

pub fn set_verbose(is_on: bool) {
    VERBOSE.store(is_on, Ordering::Relaxed);
}

pub(super) fn is_verbose() -> bool {
    VERBOSE.load(Ordering::Relaxed)
}

/// A reader that has gone, such as `head`, must not change the exit code.
pub fn print(text: &str) -> Result<()> {
    static WARNED: Once = Once::new();
    let mut stdout = std::io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => {
            WARNED.call_once(|| eprint("warning: standard output is closed, so the rest is not shown"));
            Ok(())
        }
        result => result.context("cannot write to standard output"),
    }
}

/// Prints lines on standard error, and ignores a failure.
pub fn eprint(text: &str) {
    let lines: String = text.lines().map(|line| reports::printable(line) + "\n").collect();
    std::io::stderr().write_all(lines.as_bytes()).ok();
}
