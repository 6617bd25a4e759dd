//! One of the application's connections. Its messages pass through, except those that are operations.

use std::io;
use std::sync::Arc;

use bytes::{Buf, BytesMut};
use pgwire::messages::response::{ReadyForQuery, TransactionStatus};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::failure::Failure;
use super::operation::{Label, Operation, Pending};
use super::session::Command;
use super::upstream::Upstream;
use super::{Database, startup, wire};
use crate::fault_layer::{Answer, FaultLayer};
use crate::runtime::RunningQuery;

const TOO_MANY_CONNECTIONS: &str = "53300";

pub struct Connection {
    database: Arc<Database>,
    layer: Arc<FaultLayer>,
    number: u64,
    client: TcpStream,
    received: BytesMut,
    /// After an injected error in an extended query, the messages up to the next Sync are dropped.
    is_skipping: bool,
}

fn closed<T>() -> io::Result<T> {
    Err(io::ErrorKind::ConnectionAborted.into())
}

impl Connection {
    pub fn new(database: Arc<Database>, layer: Arc<FaultLayer>, client: TcpStream, number: u64) -> Self {
        Self { database, layer, number, client, received: BytesMut::new(), is_skipping: false }
    }

    pub async fn serve(mut self) {
        let database = self.database.clone();
        tokio::select! {
            biased;
            () = database.went_down.notified() => {}
            Err(error) = self.open() => database.note(&error),
        }
    }

    /// Like the methods below, it ends the connection by an error.
    async fn open(&mut self) -> io::Result<()> {
        let (packet, database) = (startup::read(&mut self.client).await?, self.database.clone());
        if let Some(key) = startup::cancelled_key(&packet) {
            let mut server = database.connect().await?;
            server.write_all(&packet).await?;
            // The client takes the end of this connection as the sign that the server has acted.
            server.read_u8().await.ok();
            // Only now may a stall end, or the server would cancel the query that follows it.
            database.cancels.send(key.to_vec()).ok();
            return closed();
        }
        if database.is_down() {
            if database.follow(|progress, state| progress.records_refusal(state)) {
                self.submit(&Operation::new(database.clone(), Label::connect(&database), None)).await;
            }
            return self.end_with(&Failure::shutting_down()).await;
        }
        let (from, to) = &database.address.redirect;
        let (packet, connecting) =
            (startup::redirected(packet, from, to), RunningQuery::begin(&database.runtime));
        let server = database.connect().await?;
        let upstream = Upstream::new(server, packet, database.runtime.clone(), Arc::downgrade(&self.layer));
        drop(connecting);
        self.relay(upstream).await
    }

    async fn relay(&mut self, mut upstream: Upstream) -> io::Result<()> {
        loop {
            while let Some(frame) = wire::next_frame(&mut self.received)? {
                upstream = self.handle(upstream, frame).await?;
            }
            if upstream.failure.take().is_some_and(|failure| failure.code == TOO_MANY_CONNECTIONS) {
                self.database.fail("it has no connection left; lower --jobs, or raise its `max_connections`");
            }
            if !upstream.to_client.is_empty() {
                match self.client.try_write(&upstream.to_client) {
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                    written => upstream.to_client.advance(written?),
                }
            }
            let (waiting, has_room) = (upstream.to_client.len(), upstream.has_room());
            let (mut reader, writer) = self.client.split();
            tokio::select! {
                biased;
                advanced = upstream.advance(waiting < wire::BUFFER) => if advanced.is_err() {
                    self.client.write_all(&upstream.to_client).await?;
                    return advanced;
                },
                writable = writer.writable(), if waiting > 0 => writable?,
                read = reader.read_buf(wire::with_room(&mut self.received)), if has_room => {
                    if wire::progress(read).is_err() {
                        return upstream.finish().await.and(closed());
                    }
                }
            }
        }
    }

    async fn handle(&mut self, mut upstream: Upstream, frame: BytesMut) -> io::Result<Upstream> {
        self.is_skipping &= frame[0] != wire::SYNC;
        if self.is_skipping {
            return Ok(upstream);
        }
        let command = upstream.session.read(&frame);
        if matches!(command, Command::Query(_) | Command::Sync) {
            self.database.count_query(&self.layer);
        }
        if upstream.session.may_commit(&command) {
            self.catch_up(&mut upstream).await?;
            if let Some(changes) = upstream.session.commit_by(&command) {
                if command.may_miss() && !upstream.session.is_in_block() {
                    return self.commit_separately(upstream, frame, command).await;
                }
                let label = Label::commit(&self.database, changes);
                return self.perform(upstream, label, frame, command).await;
            }
        }
        let mut label =
            command.read().and_then(|(table, execution)| Label::read(&self.database, table, execution));
        if label.is_some() {
            self.catch_up(&mut upstream).await?;
            label = label.filter(|_| upstream.session.takes_commands());
        }
        self.perform(upstream, label, frame, command).await
    }

    /// What the server then sends is held until the operation has been applied, so that the application
    /// sees no rows of a statement whose commit is still to come.
    async fn catch_up(&mut self, upstream: &mut Upstream) -> io::Result<()> {
        self.client.write_all_buf(&mut upstream.to_client).await?;
        let caught_up = upstream.catch_up().await;
        if caught_up.is_err() {
            self.client.write_all_buf(&mut upstream.to_client).await?;
        }
        caught_up
    }

    /// Runs an autocommit query in a block, to learn before its commit whether it has matched a row.
    async fn commit_separately(
        &mut self,
        mut upstream: Upstream,
        frame: BytesMut,
        query: Command,
    ) -> io::Result<Upstream> {
        upstream.ask("BEGIN").await?;
        let before = upstream.to_client.len();
        upstream.send(&frame, query);
        upstream.catch_up().await?;
        upstream.take_replies(before, |kind| kind == wire::READY);
        let (before, (frame, commit)) = (upstream.to_client.len(), upstream.query("COMMIT"));
        let label =
            upstream.session.commit_by(&commit).and_then(|changes| Label::commit(&self.database, changes));
        upstream = self.perform(upstream, label, frame, commit).await?;
        upstream.catch_up().await?;
        upstream.take_replies(before, |kind| kind == wire::COMMAND_COMPLETE);
        Ok(upstream)
    }

    async fn submit(&self, operation: &Arc<Operation>) -> Answer {
        self.layer.with_endpoint(operation.clone()).submit(operation.request(), self.number).await
    }

    /// Sends a message on: through the fault layer, if it has a label.
    async fn perform(
        &mut self,
        mut upstream: Upstream,
        label: Option<Label>,
        frame: BytesMut,
        command: Command,
    ) -> io::Result<Upstream> {
        let Some(label) = label else {
            upstream.send(&frame, command);
            return Ok(upstream);
        };
        let (mut kind, is_commit) = (frame[0], label.is_commit());
        let mut messages = vec![(frame, command)];
        // The Sync after a `COMMIT` commits nothing more, and sending both saves a round trip.
        if is_commit
            && kind == wire::EXECUTE
            && self.received.first() == Some(&wire::SYNC)
            && let Some(sync) = wire::next_frame(&mut self.received)?
        {
            kind = wire::SYNC;
            messages.push((sync, Command::Sync));
        }
        let pending = Pending { upstream, messages };
        let operation = Operation::new(self.database.clone(), label, Some(pending));
        let answer = self.submit(&operation).await;
        if matches!(answer, Answer::Close | Answer::Cut(_)) {
            if self.database.is_down() {
                self.database.went_down.notify_waiters();
            }
            return closed();
        }
        let Some(Pending { mut upstream, .. }) = operation.take_back() else { return closed() };
        let failure = match (answer, operation.injected.get()) {
            (Answer::Stall, _) => self.stall(&mut upstream).await?,
            (_, Some(failure)) => failure.clone(),
            (_, None) => return Ok(upstream),
        };
        // A read's transaction cannot be left in the failed state that the application would expect.
        if failure.is_fatal || !is_commit {
            return self.end_with(&failure.fatal()).await;
        }
        upstream.roll_back().await?;
        failure.write(&mut upstream.to_client);
        match kind {
            wire::EXECUTE => self.is_skipping = true,
            _ => wire::encode(&ReadyForQuery::new(TransactionStatus::Idle), &mut upstream.to_client),
        }
        Ok(upstream)
    }

    /// Stays silent until the application's own limit ends the wait, as it would at a real server. The
    /// transaction is rolled back first, so that a retry does not wait for its locks.
    async fn stall(&mut self, upstream: &mut Upstream) -> io::Result<Failure> {
        let mut cancels = self.database.cancels.subscribe();
        let limit = upstream.roll_back().await?;
        let mut timeout = std::pin::pin!(crate::clock::sleep(limit.unwrap_or_default()));
        loop {
            let has_room = self.received.len() < wire::BUFFER;
            tokio::select! {
                () = &mut timeout, if limit.is_some() => return Ok(Failure::timed_out()),
                key = cancels.recv() => if key.is_ok_and(|key| key == upstream.cancel_key) {
                    return Ok(Failure::cancelled());
                },
                read = self.client.read_buf(wire::with_room(&mut self.received)), if has_room => wire::progress(read)?,
            }
        }
    }

    async fn end_with<T>(&mut self, failure: &Failure) -> io::Result<T> {
        let mut frame = BytesMut::new();
        failure.write(&mut frame);
        self.client.write_all(&frame).await.and(closed())
    }
}
