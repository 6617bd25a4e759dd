//! A child's output: always drained, bounded, and readable at any moment. A grandchild may hold
//! the pipe open for ever, so nothing waits for its end.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::io::{self, PipeWriter};
use std::os::fd::OwnedFd;
use std::sync::Arc;

use nix::unistd::Pid;
use parking_lot::Mutex;
use scenarios::claim::Evidence;
use scenarios::limits;
use tokio::net::unix::pipe::Receiver;

/// Long output keeps this many bytes of its start, and as many of its end.
const KEPT_BYTES: usize = limits::OUTPUT.bytes() / 2;
const SHORT_BYTES: usize = 16 * 1024;
/// More than a pipe holds, so that one call empties it, but bounded, so that a flood cannot keep us reading.
const MAX_READ_BYTES: usize = 2 * 1024 * 1024;

#[derive(Default)]
pub struct BoundedBuffer {
    start: Vec<u8>,
    end: VecDeque<u8>,
    dropped: usize,
}

impl BoundedBuffer {
    pub fn push(&mut self, bytes: &[u8]) {
        let (start, end) = bytes.split_at(bytes.len().min(KEPT_BYTES - self.start.len()));
        self.start.extend(start);
        self.end.extend(end);
        let excess = self.end.len().saturating_sub(KEPT_BYTES);
        self.dropped += self.end.drain(..excess).len();
    }

    /// The whole text, unless it is too long to search after every chunk.
    pub fn text_if_short(&self) -> Option<Cow<'_, str>> {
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

/// Is notified when a program starts, and of each line that it writes.
pub trait OutputObserver: Send + Sync {
    fn started(&self, process: Pid);
    fn wrote(&self, stream: &str, line: &str);
}

/// Passes a stream on in whole lines, so that a secret is never split in two.
pub struct LineSplitter {
    observer: Arc<dyn OutputObserver>,
    stream: &'static str,
    unfinished: Vec<u8>,
}

impl LineSplitter {
    pub fn new(observer: Arc<dyn OutputObserver>, stream: &'static str) -> Self {
        Self { observer, stream, unfinished: Vec::new() }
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
            self.observer.wrote(self.stream, String::from_utf8_lossy(&line).trim_end());
        }
    }
}

#[derive(Clone)]
pub struct Capture(Arc<Shared>);

struct Shared {
    pipe: Receiver,
    sinks: Mutex<Sinks>,
}

struct Sinks {
    kept: BoundedBuffer,
    lines: Option<LineSplitter>,
}

impl Capture {
    /// A capture, and the end of its pipe to give to the child.
    pub fn new(lines: Option<LineSplitter>) -> io::Result<(Self, PipeWriter)> {
        let (reader, writer) = io::pipe()?;
        let capture = Self(Arc::new(Shared {
            pipe: Receiver::from_owned_fd(OwnedFd::from(reader))?,
            sinks: Mutex::new(Sinks { kept: BoundedBuffer::default(), lines }),
        }));
        tokio::spawn(capture.clone().drain());
        Ok((capture, writer))
    }

    async fn drain(self) {
        let pipe = &self.0.pipe;
        while pipe.readable().await.is_ok() && self.read_available(|buffer| pipe.try_read(buffer)) {
            tokio::task::yield_now().await;
        }
    }

    /// Moves what is in the pipe into the buffer, and returns whether more may come.
    fn read_available(&self, read: impl Fn(&mut [u8]) -> io::Result<usize>) -> bool {
        let mut sinks = self.0.sinks.lock();
        let mut buffer = [0; 16 * 1024];
        for _ in 0..MAX_READ_BYTES / buffer.len() {
            match read(&mut buffer) {
                Ok(0) => return false,
                Ok(length) => {
                    sinks.kept.push(&buffer[..length]);
                    sinks.lines.iter_mut().for_each(|lines| lines.push(&buffer[..length]));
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
        // Bypasses tokio, which may not know yet that the pipe is readable.
        self.read_available(|buffer| Ok(nix::unistd::read(&self.0.pipe, buffer)?));
        let mut sinks = self.0.sinks.lock();
        sinks.lines.iter_mut().for_each(LineSplitter::flush);
        std::mem::take(&mut sinks.kept).into_text()
    }
}

/// The last lines of a failed program's output, formatted for the end of an error message.
pub fn output_tail(output: &str) -> String {
    let lines: Vec<&str> = output.lines().filter(|line| !line.trim().is_empty()).collect();
    let last = &lines[lines.len().saturating_sub(8)..];
    last.iter().map(|line| format!("\n  │ {}", line.chars().take(300).collect::<String>())).collect()
}
