//! What the application starts in place of its MCP server.
//!
//! It starts the real server with the client's arguments, environment, folder and standard error, and connects the
//! standard input and output of both to faultdrill. Clients pass on few variables, so all that it needs is in the
//! script that runs it. The server has a process group of its own, since it may have to outlive the shim to apply a
//! write that lands late.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::sync::LazyLock;

use anyhow::{Context, Result, bail};
use nix::sys::signal::{Signal, raise};

const SUBCOMMAND: &str = "__stdio";
/// Tells the shim to exit as the server does. Without it, the shim dies.
pub(super) const FOLLOW_SERVER: u8 = 1;

/// The text of the program in the folder `bin`. `marks` are the arguments that make `program` the server.
pub(super) fn script(socket: &Path, bin: &Path, program: &Path, marks: &[String]) -> io::Result<Vec<u8>> {
    // Once an upgrade has replaced the file, the system no longer gives its path.
    static OWN: LazyLock<Result<PathBuf, ErrorKind>> =
        LazyLock::new(|| std::env::current_exe().map_err(|error| error.kind()));
    let (own, marks) = (OWN.clone()?, serde_json::to_string(marks)?);
    let words: [&OsStr; 6] =
        [own.as_ref(), SUBCOMMAND.as_ref(), socket.as_ref(), bin.as_ref(), program.as_ref(), marks.as_ref()];
    let command = shlex::bytes::try_join(words.map(OsStr::as_bytes)).map_err(io::Error::other)?;
    Ok([b"#!/bin/sh\nexec ", &command[..], b" \"$@\"\n"].concat())
}

pub fn is_this_process() -> bool {
    std::env::args_os().nth(1).is_some_and(|word| word == SUBCOMMAND)
}

pub fn main() -> ExitCode {
    run(&Vec::from_iter(std::env::args_os().skip(2))).unwrap_or_else(|error| {
        eprintln!("faultdrill's shim for an MCP server: {error:#}");
        ExitCode::FAILURE
    })
}

/// Whether `argument` is `mark`, a path that ends with it, or a version of that package.
fn is_marked(argument: &OsStr, mark: &str) -> bool {
    let version = argument.to_str().and_then(|argument| argument.strip_prefix(mark));
    Path::new(argument).ends_with(mark.trim_start_matches("./"))
        || version.is_some_and(|rest| rest.starts_with(['@', '=']))
}

fn run(words: &[OsString]) -> Result<ExitCode> {
    let [socket, bin, program, marks, arguments @ ..] = words else { bail!("its arguments are missing") };
    let marks: Vec<String> = serde_json::from_slice(marks.as_bytes())?;
    let cannot_start = || format!("cannot start {}", program.display());
    let mut command = Command::new(program);
    command.args(arguments);
    if !marks.iter().all(|mark| arguments.iter().any(|argument| is_marked(argument, mark))) {
        return Err(command.exec()).with_context(cannot_start);
    }
    // A launcher that looks its own name up again must not find the shim.
    if let Some(path) = std::env::var_os("PATH") {
        command
            .env("PATH", std::env::join_paths(std::env::split_paths(&path).filter(|folder| folder != bin))?);
    }
    let connect = || UnixStream::connect(socket).context("its run has ended");
    let (mut control, mut client, input, output) = (connect()?, connect()?, connect()?, connect()?);
    command.stdin(OwnedFd::from(input)).stdout(OwnedFd::from(output)).process_group(0);
    let mut server = command.spawn().with_context(cannot_start)?;
    // It holds copies of the server's streams, which would stay open after the server's exit.
    drop(command);
    control.write_all(&[std::process::id(), server.id()].map(u32::to_be_bytes).concat())?;

    let mut requests = client.try_clone()?;
    std::thread::spawn(move || {
        pass_on(&mut io::stdin(), &mut requests).ok();
        requests.shutdown(Shutdown::Write).ok();
    });
    if pass_on(&mut client, &mut File::from(io::stdout().as_fd().try_clone_to_owned()?)).is_err() {
        // The client has stopped reading, and the server may still have work to finish.
        pass_on(&mut client, &mut io::sink()).ok();
    }
    if control.read_exact(&mut [0]).is_err() {
        raise(Signal::SIGKILL)?;
    }
    let status = server.wait()?;
    Ok(ExitCode::from(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8))
}

/// Not `io::copy`, whose `splice` locks a pipe while it waits for the socket, and so blocks the pipe's other end.
fn pass_on(from: &mut impl Read, to: &mut impl Write) -> io::Result<()> {
    let mut buffer = vec![0; 64 * 1024];
    while let length @ 1.. = from.read(&mut buffer).unwrap_or(0) {
        to.write_all(&buffer[..length])?;
    }
    Ok(())
}
