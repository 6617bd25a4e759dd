//! A socket that hyper only borrows, so that we choose how it closes.

use std::io;
use std::mem::MaybeUninit;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use socket2::SockRef;
use tokio::io::{AsyncRead, AsyncWrite, Interest, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::error::Elapsed;

use crate::timing::{STREAM_READ_POLL_INTERVAL, STREAM_READ_TIMEOUT};

/// How a connection ends once all that was written has been flushed.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Teardown {
    Close,
    Reset,
}

struct Connection {
    stream: TcpStream,
    /// It is under TLS, and carries HTTP.
    is_https: AtomicBool,
    number: u64,
    teardown: OnceLock<Teardown>,
    writes: AtomicUsize,
}

#[derive(Clone)]
pub(super) struct Socket(Arc<Connection>);

/// A view of a connection that does not keep it open.
#[derive(Clone)]
pub struct Peer(Weak<Connection>);

impl Peer {
    pub(crate) fn number(&self) -> u64 {
        self.0.upgrade().map_or(0, |connection| connection.number)
    }

    /// Whether the application has closed its end.
    pub fn has_closed(&self) -> bool {
        let Some(connection) = self.0.upgrade() else { return true };
        match SockRef::from(&connection.stream).peek(&mut [MaybeUninit::uninit()]) {
            // Under TLS, bytes received mid-reply can only be close_notify.
            Ok(unread) => unread == 0 || connection.is_https.load(Ordering::Acquire),
            Err(error) => !matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted),
        }
    }

    /// Completes once the application has read what is written next, with false if it closes first.
    /// Where reading cannot be observed, it completes once that has been written.
    pub fn wait_until_read(self) -> impl Future<Output = bool> {
        let writes =
            |peer: &Self| peer.0.upgrade().map(|connection| connection.writes.load(Ordering::Acquire));
        let before = writes(&self);
        async move {
            let mut pause = Duration::from_millis(1);
            loop {
                tokio::time::sleep(pause).await;
                pause = STREAM_READ_POLL_INTERVAL.min(pause * 2);
                let read = writes(&self) > before && self.unread_bytes().unwrap_or(0) == 0;
                if self.has_closed() || read {
                    return !self.has_closed();
                }
            }
        }
    }

    pub(super) fn unread_bytes(&self) -> Option<u32> {
        let stream = &self.0.upgrade()?.stream;
        super::unread::unread_bytes(stream.peer_addr().ok()?, stream.local_addr().ok()?)
    }

    /// From here on the application may send at any time.
    pub(super) fn upgrade(&self) {
        self.0.upgrade().inspect(|connection| connection.is_https.store(false, Ordering::Release));
    }

    /// Returns whether this call was the one that set it.
    pub(super) fn set_teardown(&self, teardown: Teardown) -> bool {
        self.0.upgrade().is_some_and(|connection| connection.teardown.set(teardown).is_ok())
    }
}

impl Socket {
    pub fn new(stream: TcpStream, is_tls: bool, number: u64) -> Self {
        Self(Arc::new(Connection {
            stream,
            is_https: AtomicBool::new(is_tls),
            number,
            teardown: OnceLock::new(),
            writes: AtomicUsize::new(0),
        }))
    }

    pub fn peer(&self) -> Peer {
        Peer(Arc::downgrade(&self.0))
    }

    /// A reset throws away what is still queued, so it waits until the application has it all.
    pub async fn finish(self) -> Result<(), Elapsed> {
        if self.0.teardown.get() != Some(&Teardown::Reset) {
            return Ok(());
        }
        let drained = async {
            while unsent_bytes(&self.0.stream) > 0 && !self.peer().has_closed() {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
        };
        let drained = tokio::time::timeout(STREAM_READ_TIMEOUT, drained).await;
        SockRef::from(&self.0.stream).set_linger(Some(Duration::ZERO)).ok();
        drained
    }

    fn poll_send(
        &self,
        context: &mut Context<'_>,
        send: impl Fn(&TcpStream) -> io::Result<usize>,
    ) -> Poll<io::Result<usize>> {
        loop {
            ready!(self.0.stream.poll_write_ready(context))?;
            match send(&self.0.stream) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                result => {
                    self.0.writes.fetch_add(1, Ordering::Release);
                    return Poll::Ready(result);
                }
            }
        }
    }
}

fn unsent_bytes(stream: &TcpStream) -> libc::c_int {
    let (socket, mut queued) = (std::os::fd::AsRawFd::as_raw_fd(stream), 0);
    // SAFETY: the descriptor is open for as long as `stream` is borrowed, and the call writes one int.
    #[cfg(not(target_vendor = "apple"))]
    unsafe {
        libc::ioctl(socket, libc::TIOCOUTQ, &raw mut queued)
    };
    // SAFETY: as above, and `length` is the size of that int.
    #[cfg(target_vendor = "apple")]
    unsafe {
        let mut length = size_of::<libc::c_int>() as libc::socklen_t;
        libc::getsockopt(socket, libc::SOL_SOCKET, libc::SO_NWRITE, (&raw mut queued).cast(), &raw mut length)
    };
    queued
}

impl AsyncRead for Socket {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        loop {
            ready!(self.0.stream.poll_read_ready(context))?;
            let room = buffer.remaining();
            // A short read has emptied the socket. Reporting that saves one more read.
            let read =
                self.0.stream.try_io(Interest::READABLE, || match self.0.stream.try_read_buf(buffer)? {
                    length if (1..room).contains(&length) => Err(io::ErrorKind::WouldBlock.into()),
                    _ => Ok(()),
                });
            match read {
                _ if buffer.remaining() < room => return Poll::Ready(Ok(())),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                result => return Poll::Ready(result),
            }
        }
    }
}

impl AsyncWrite for Socket {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_send(context, |stream| stream.try_write(bytes))
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        parts: &[io::IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.poll_send(context, |stream| stream.try_write_vectored(parts))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(self.0.teardown.get().map_or(Ok(()), |_| Err(io::Error::other("ended by a fault"))))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(SockRef::from(&self.0.stream).shutdown(std::net::Shutdown::Write))
    }
}
