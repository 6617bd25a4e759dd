//! Our side of `fork_server.py`.

use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader, IoSlice, PipeWriter, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Stdio};
use std::time::Duration;

use nix::sys::socket::{ControlMessage, MsgFlags, recv, sendmsg};
use nix::unistd::Pid;
use serde::Deserialize;

use super::cold_reason::ColdReason;
use crate::app::environment::path_without_shims;
use crate::process::environment::{Environment, value_of};
use crate::process::fork::Fork;
use crate::process::{guardian, mark};

const IMPORT_TIMEOUT: Duration = Duration::from_secs(120);
const FORK_TIMEOUT: Duration = Duration::from_secs(30);
/// Prefixes of the variables that the interpreter itself reads as it starts.
const READ_BY_PYTHON: [&str; 6] = ["PYTHON", "PATH", "LD_", "DYLD_", "LC_", "LANG"];

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Message {
    /// The server is ready, and its libraries have read these variables.
    Read(Vec<String>),
    Unsafe(String),
}

pub struct ForkServer {
    pub python: Vec<String>,
    process: Child,
    control: UnixStream,
    environment: Environment,
    read: Vec<String>,
}

impl ForkServer {
    /// Blocks until the libraries are imported. An error says why the runs must be cold.
    pub fn start(
        python: Vec<String>,
        libraries: &[String],
        folder: &Path,
        environment: Environment,
    ) -> Result<Self, ColdReason> {
        let spawn = || -> io::Result<(Child, UnixStream)> {
            let (control, theirs) = UnixStream::pair()?;
            control.set_read_timeout(Some(IMPORT_TIMEOUT))?;
            let child = super::launcher::command(&python, folder, &environment)
                .args(["-c", include_str!("fork_server.py")])
                .args(libraries)
                .env(mark::VARIABLE, mark::COMMAND.to_string())
                .stdin(OwnedFd::from(theirs))
                .stdout(Stdio::piped())
                .stderr(Stdio::piped())
                .process_group(0)
                .spawn()?;
            Ok((child, control))
        };
        let (mut process, control) =
            spawn().map_err(|error| ColdReason::Spawn { python: python[0].clone(), error })?;
        guardian::track(Pid::from_raw(process.id() as i32), true);
        // The outputs are pipes, as in a cold start, because Python configures its streams by their file
        // type.
        let outputs = [process.stdout.take().map(OwnedFd::from), process.stderr.take().map(OwnedFd::from)];
        for output in outputs.into_iter().flatten() {
            std::thread::spawn(|| io::copy(&mut std::fs::File::from(output), &mut io::sink()));
        }
        let mut server = Self { python, process, control, environment, read: Vec::new() };
        server.await_imports()?;
        Ok(server)
    }

    fn await_imports(&mut self) -> Result<(), ColdReason> {
        let mut line = String::new();
        BufReader::new(&self.control).read_line(&mut line).ok();
        match serde_json::from_str(&line) {
            Ok(Message::Read(read)) => self.read = read,
            Ok(Message::Unsafe(reason)) => return Err(ColdReason::Unsafe(reason)),
            Err(_) => return Err(ColdReason::Imports { python: self.python[0].clone() }),
        }
        Ok(())
    }

    /// Imports the parts of the libraries that forks have imported for themselves. If that is
    /// unsafe, the server is started again as it was.
    pub fn preload_more(mut self, libraries: &[String], folder: &Path) -> Result<Self, ColdReason> {
        let read_before = self.read.len();
        let imported = self.control.write_all(b"+").is_ok() && self.await_imports().is_ok();
        let varies = |name: &String| {
            value_of(&self.environment, name).is_some_and(|value| value.as_bytes().contains(&b'{'))
        };
        match imported && !self.read.iter().skip(read_before).any(varies) {
            true => Ok(self),
            false => Self::start(self.python.clone(), libraries, folder, self.environment.clone()),
        }
    }

    /// A variable that was read before the fork, and that has another value in `environment`.
    pub fn stale_variable<'a>(&'a self, environment: &'a Environment) -> Option<&'a str> {
        let names = environment.iter().chain(&self.environment).filter_map(|(name, _)| name.to_str());
        let by_python = names.filter(|name| READ_BY_PYTHON.iter().any(|start| name.starts_with(start)));
        // The shims of a run's MCP servers lead to the same interpreter.
        let is_same_path = path_without_shims(environment) == path_without_shims(&self.environment);
        let by_python = by_python.filter(|name| !(*name == "PATH" && is_same_path));
        let mut read = self.read.iter().map(String::as_str).chain(by_python);
        read.find(|name| value_of(environment, name) != value_of(&self.environment, name))
    }

    /// Why forks differ from a cold start, if one has reported that.
    pub fn unsafe_reason(&self) -> Option<ColdReason> {
        let mut bytes = [0; 4096];
        let length = recv(self.control.as_raw_fd(), &mut bytes, MsgFlags::MSG_DONTWAIT).ok()?;
        match serde_json::Deserializer::from_slice(&bytes[..length]).into_iter().next().and_then(Result::ok) {
            Some(Message::Unsafe(reason)) => Some(ColdReason::Unsafe(reason)),
            _ => Some(ColdReason::ServerEnded),
        }
    }

    pub fn fork(
        &self,
        arguments: &[String],
        folder: &Path,
        environment: &Environment,
        mark: u64,
        outputs: [&PipeWriter; 2],
    ) -> io::Result<Fork> {
        let (mut line, theirs) = UnixStream::pair()?;
        let descriptors = [theirs.as_raw_fd(), outputs[0].as_raw_fd(), outputs[1].as_raw_fd()];
        let rights = [ControlMessage::ScmRights(&descriptors)];
        sendmsg::<()>(self.control.as_raw_fd(), &[IoSlice::new(b"!")], &rights, MsgFlags::empty(), None)?;
        drop(theirs);
        let (mark, count) = (mark.to_string(), arguments.len().to_string());
        let words = [folder.as_os_str(), mark.as_ref(), count.as_ref()].into_iter();
        let words = words.chain(arguments.iter().map(OsStr::new)).map(|word| word.as_bytes().to_vec());
        let variables =
            environment.iter().map(|(name, value)| [name.as_bytes(), value.as_bytes()].join(&b'='));
        line.write_all(&words.chain(variables).collect::<Vec<_>>().join(&0))?;
        line.shutdown(Shutdown::Write)?;
        line.set_read_timeout(Some(FORK_TIMEOUT))?;
        // Byte by byte, since the exit status may follow at once.
        let mut id = String::new();
        BufReader::with_capacity(1, (&line).take(16)).read_line(&mut id)?;
        let id = id.trim().parse().ok().filter(|id| *id > 1).ok_or(io::ErrorKind::UnexpectedEof)?;
        line.set_nonblocking(true)?;
        Ok(Fork::new(Pid::from_raw(id), tokio::net::UnixStream::from_std(line)?))
    }
}

impl Drop for ForkServer {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
        guardian::track(Pid::from_raw(self.process.id() as i32), false);
    }
}
