//! The connection to the real server that belongs to one of the application's.

use std::io;
use std::sync::Weak;

use bytes::BytesMut;
use pgwire::messages::copy::CopyFail;
use pgwire::messages::extendedquery::Flush;
use pgwire::messages::simplequery::Query;
use scenarios::history::Wait;
use scenarios::limits::BODY;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::{Duration, Instant, Interval, MissedTickBehavior};

use super::failure::Failure;
use super::session::{Command, Session};
use super::wire;
use crate::fault_layer::FaultLayer;
use crate::runtime::{RunningQuery, Runtime};
use crate::timing::{LATE_COMMIT_WAIT, QUERY_TIMEOUT};

/// Dropping it closes the connection, at which the server rolls back.
pub struct Upstream {
    stream: TcpStream,
    pub session: Session,
    received: BytesMut,
    to_server: BytesMut,
    /// Whole frames, which the application has yet to get.
    pub to_client: BytesMut,
    /// The server's latest error.
    pub failure: Option<Failure>,
    /// What a cancel request for this connection carries.
    pub cancel_key: Vec<u8>,
    /// Since when the server has been busy. A query that is parked no longer counts as running.
    busy: Option<(Instant, Option<RunningQuery>)>,
    checks: Interval,
    runtime: Runtime,
    /// Weak, since the layer owns a connection whose commit it holds back.
    layer: Weak<FaultLayer>,
}

impl Upstream {
    pub fn new(stream: TcpStream, startup: BytesMut, runtime: Runtime, layer: Weak<FaultLayer>) -> Self {
        let mut checks = tokio::time::interval(LATE_COMMIT_WAIT / 2);
        checks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (session, received, to_client, failure, cancel_key, busy) = Default::default();
        let to_server = startup;
        let mut upstream = Self {
            stream,
            session,
            received,
            to_server,
            to_client,
            failure,
            cancel_key,
            busy,
            checks,
            runtime,
            layer,
        };
        upstream.note_activity();
        upstream
    }

    pub fn send(&mut self, frame: &[u8], command: Command) {
        self.to_server.extend_from_slice(frame);
        self.session.sent(command);
        self.note_activity();
    }

    /// A query of our own.
    pub fn query(&mut self, sql: &str) -> (BytesMut, Command) {
        let mut frame = BytesMut::new();
        wire::encode(&Query::new(sql.to_owned()), &mut frame);
        let command = self.session.read(&frame);
        (frame, command)
    }

    pub fn has_room(&self) -> bool {
        self.to_server.len() < wire::BUFFER
    }

    fn note_activity(&mut self) {
        if self.session.is_busy() != self.busy.is_some() {
            self.busy =
                self.session.is_busy().then(|| (Instant::now(), Some(RunningQuery::begin(&self.runtime))));
        }
    }

    /// Writes or reads once. It may be cancelled at any time.
    pub async fn advance(&mut self, may_read: bool) -> io::Result<()> {
        let (mut reader, mut writer) = self.stream.split();
        tokio::select! {
            biased;
            written = writer.write_buf(&mut self.to_server), if !self.to_server.is_empty() => wire::progress(written),
            read = reader.read_buf(wire::with_room(&mut self.received)), if may_read => {
                wire::progress(read)?;
                self.follow_replies()
            }
            _ = self.checks.tick(), if self.busy.is_some() => {
                self.check_wait();
                Ok(())
            }
            else => std::future::pending().await,
        }
    }

    fn follow_replies(&mut self) -> io::Result<()> {
        while let Some(frame) = wire::next_frame(&mut self.received)? {
            match frame[0] {
                wire::ERROR => self.failure = Some(Failure::read(&frame)),
                wire::BACKEND_KEY => self.cancel_key = frame[wire::HEAD..].to_vec(),
                _ => {}
            }
            self.session.received(&frame);
            self.to_client.extend_from_slice(&frame);
        }
        self.note_activity();
        Ok(())
    }

    fn check_wait(&mut self) {
        let Some((since, running)) = &mut self.busy else { return };
        // It may wait for a lock of a commit that is held back until after it.
        if since.elapsed() >= LATE_COMMIT_WAIT {
            self.layer.upgrade().inspect(FaultLayer::release_held);
        }
        if since.elapsed() >= QUERY_TIMEOUT && running.take().is_some() {
            self.runtime.gave_up(Wait::Query);
        }
    }

    /// Waits for all that the server owes, and holds it in `to_client`.
    pub async fn catch_up(&mut self) -> io::Result<()> {
        if self.session.needs_flush() {
            wire::encode(&Flush::new(), &mut self.to_server);
        }
        while self.session.is_busy() {
            self.advance(true).await?;
            if self.to_client.len() > BODY.bytes() {
                return Err(wire::too_large());
            }
        }
        Ok(())
    }

    /// Sends the last of what the application has sent.
    pub async fn finish(&mut self) -> io::Result<()> {
        self.stream.write_all(&self.to_server).await
    }

    /// Runs a query of our own, and returns its replies, which the application does not get.
    pub async fn ask(&mut self, sql: &str) -> io::Result<BytesMut> {
        let (held, (frame, command)) = (self.to_client.len(), self.query(sql));
        self.send(&frame, command);
        self.catch_up().await?;
        Ok(self.take_replies(held, |_| true))
    }

    /// Takes the unwanted frames out of those that follow the first `kept` bytes. A notification is the
    /// application's, whichever query it comes with.
    pub fn take_replies(&mut self, kept: usize, is_unwanted: impl Fn(u8) -> bool) -> BytesMut {
        let (mut later, mut taken) = (self.to_client.split_off(kept), BytesMut::new());
        while let Ok(Some(frame)) = wire::next_frame(&mut later) {
            let is_taken =
                is_unwanted(frame[0]) && ![wire::NOTIFICATION, wire::PARAMETER_STATUS].contains(&frame[0]);
            if is_taken { &mut taken } else { &mut self.to_client }.extend_from_slice(&frame);
        }
        taken
    }

    /// Ends a `COPY` that waits for its last message, so that the server takes queries again.
    async fn fail_copy(&mut self) -> io::Result<()> {
        if !self.session.takes_commands() {
            let (held, mut frame) = (self.to_client.len(), BytesMut::new());
            wire::encode(&CopyFail::new("faultdrill".to_owned()), &mut frame);
            self.send(&frame, Command::CopyFail);
            self.catch_up().await?;
            self.take_replies(held, |_| true);
        }
        Ok(())
    }

    /// Rolls back, and returns the `statement_timeout` that the transaction had, if any.
    pub async fn roll_back(&mut self) -> io::Result<Option<Duration>> {
        self.fail_copy().await?;
        // One query, since the end of a query would commit an implicit transaction.
        let sql = "SELECT setting FROM pg_catalog.pg_settings WHERE name = 'statement_timeout'; ROLLBACK";
        let mut replies = self.ask(sql).await?;
        if self.session.is_in_block() {
            self.ask("ROLLBACK").await?;
        }
        let row = std::iter::from_fn(|| wire::next_frame(&mut replies).ok()?)
            .find(|frame| frame[0] == wire::DATA_ROW);
        // The number of columns and the value's length come first.
        let millis = row.and_then(|row| std::str::from_utf8(row.get(wire::HEAD + 6..)?).ok()?.parse().ok());
        Ok(millis.filter(|millis| *millis > 0).map(Duration::from_millis))
    }
}
