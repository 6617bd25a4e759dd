//! A child's output: always drained, bounded, and readable at any moment. A grandchild may hold
//! the pipe open for ever, so nothing waits for its end.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::io::{self, PipeWriter};
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex, PoisonError};

use nix::unistd::Pid;
use scenarios::claim::Evidence;
use scenarios::limits;
use tokio::net::unix::pipe::Receiver;

/// Of longer output, this much of the start and as much of the end is kept.
const KEPT_BYTES: usize = limits::OUTPUT.bytes() / 2;
const SHORT_BYTES: usize = 16 * 1024;
/// More than a pipe holds, so that one sweep empties it, yet a flood cannot keep us reading.
const SWEEP_BYTES: usize = 2 * 1024 * 1024;

#[derive(Default)]
pub struct Kept {
    start: Vec<u8>,
    end: VecDeque<u8>,
    dropped: usize,
}

impl Kept {
    pub fn push(&mut self, bytes: &[u8]) {
        let (start, end) = bytes.split_at(bytes.len().min(KEPT_BYTES - self.start.len()));
        self.start.extend(start);
        self.end.extend(end);
        let excess = self.end.len().saturating_sub(KEPT_BYTES);
        self.dropped += self.end.drain(..excess).len();
    }

    /// All of it, while it is short.
    pub fn start(&self) -> Option<Cow<'_, str>> {
        (self.start.len() <= SHORT_BYTES).then(|| String::from_utf8_lossy(&self.start))
    }

    pub fn into_text(mut self) -> String {
        if self.dropped > 0 {
            self.start.extend(format!("\n[{}{}", self.dropped, Evidence::GAP).bytes());
        }
        self.start.extend(self.end);
        String::from_utf8_lossy(&self.start).into_owned()
    }
}

/// Sees programs start, and their output as it comes.
pub trait Onlooker: Send + Sync {
    fn started(&self, process: Pid);
    fn wrote(&self, stream: &str, line: &str);
}

/// Passes a stream on in whole lines, so that a secret is never split in two.
pub struct Tap {
    onlooker: Arc<dyn Onlooker>,
    stream: &'static str,
    unfinished: Vec<u8>,
}

impl Tap {
    pub fn new(onlooker: Arc<dyn Onlooker>, stream: &'static str) -> Self {
        Self { onlooker, stream, unfinished: Vec::new() }
    }

    fn push(&mut self, bytes: &[u8]) {
        for part in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.unfinished.extend(part);
            if part.ends_with(b"\n") || self.unfinished.len() > KEPT_BYTES {
                self.flush();
            }
        }
    }

    fn flush(&mut self) {
        let line = std::mem::take(&mut self.unfinished);
        if !line.is_empty() {
            self.onlooker.wrote(self.stream, String::from_utf8_lossy(&line).trim_end());
        }
    }
}

#[derive(Clone)]
pub struct Capture(Arc<(Receiver, Mutex<Sinks>)>);

struct Sinks {
    kept: Kept,
    tap: Option<Tap>,
}

impl Capture {
    /// A capture, and the end of its pipe to give to the child.
    pub fn new(tap: Option<Tap>) -> io::Result<(Self, PipeWriter)> {
        let (reader, writer) = io::pipe()?;
        let capture = Self(Arc::new((
            Receiver::from_owned_fd(OwnedFd::from(reader))?,
            Mutex::new(Sinks { kept: Kept::default(), tap }),
        )));
        tokio::spawn(capture.clone().drain());
        Ok((capture, writer))
    }

    async fn drain(self) {
        let pipe = &self.0.0;
        while pipe.readable().await.is_ok() && self.sweep(|buffer| pipe.try_read(buffer)) {
            tokio::task::yield_now().await;
        }
    }

    /// Moves what is in the pipe into the buffer, and returns whether more may come.
    fn sweep(&self, read: impl Fn(&mut [u8]) -> io::Result<usize>) -> bool {
        let mut sinks = self.0.1.lock().unwrap_or_else(PoisonError::into_inner);
        let mut buffer = [0; 16 * 1024];
        for _ in 0..SWEEP_BYTES / buffer.len() {
            match read(&mut buffer) {
                Ok(0) => return false,
                Ok(length) => {
                    sinks.kept.push(&buffer[..length]);
                    sinks.tap.iter_mut().for_each(|tap| tap.push(&buffer[..length]));
                }
                Err(error) => {
                    return matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted);
                }
            }
        }
        true
    }

    /// All that has been written since the last call.
    pub fn take(&self) -> String {
        // Past tokio, which may not have heard yet that the pipe is readable.
        self.sweep(|buffer| Ok(nix::unistd::read(&self.0.0, buffer)?));
        let mut sinks = self.0.1.lock().unwrap_or_else(PoisonError::into_inner);
        sinks.tap.iter_mut().for_each(Tap::flush);
        std::mem::take(&mut sinks.kept).into_text()
    }
}
