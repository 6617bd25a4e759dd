//! Processes that a fork server starts for us, which is faster than starting them cold.

use std::io::{self, PipeWriter};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use nix::unistd::Pid;
use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::net::UnixStream;

use super::environment::Environment;

/// What to start: a command with no shell and no standard input.
#[derive(Clone, Copy)]
pub struct Program<'a> {
    pub command: &'a [String],
    pub folder: &'a Path,
    pub environment: &'a Environment,
}

/// The ways to shorten a program's start-up.
pub trait Preloader {
    /// None if `program` must be started cold. `outputs` are its standard output and standard error.
    fn fork(&self, program: Program<'_>, mark: u64, outputs: [&PipeWriter; 2]) -> Option<Fork>;

    /// The folder in which Node keeps compiled code from one run to the next.
    fn node_cache(&self) -> Option<PathBuf>;
}

/// A child of the fork server. We cannot wait for it ourselves, so the server sends its exit status as a line.
pub struct Fork {
    pub id: Pid,
    lines: Lines<BufReader<UnixStream>>,
    status: Option<ExitStatus>,
}

impl Fork {
    pub fn new(id: Pid, status_socket: UnixStream) -> Self {
        Self { id, lines: BufReader::new(status_socket).lines(), status: None }
    }

    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        if self.status.is_none() {
            let line = self.lines.next_line().await?;
            self.status = line.and_then(|line| line.parse().ok()).map(ExitStatus::from_raw);
        }
        self.status.ok_or_else(|| io::Error::other("the fork server has ended"))
    }
}
