//! One file for each command. Each returns its exit code.

pub mod completions;
pub mod demo;
pub mod explore;
pub mod init;
pub mod list;
pub mod replay;
pub mod report;
pub mod run;
pub mod schemas;
pub mod serve;
pub mod sweep;

use std::io::{ErrorKind, Write};

use anyhow::{Context, Result};

/// A reader that has gone, such as `head`, must not change the exit code.
pub fn print(text: &str) -> Result<()> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}
