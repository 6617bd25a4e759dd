//! Follows one connection's messages in both directions, to tell which of the client's would commit.
//! It does no I/O.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use pgwire::messages::extendedquery::{Bind, Close, Execute, Parse, TARGET_TYPE_BYTE_STATEMENT};
use pgwire::messages::response::{READY_STATUS_FAILED_TRANSACTION_BLOCK, READY_STATUS_IDLE};
use pgwire::messages::simplequery::Query;

use super::sql::{self, Action, Statement, Verb};
use super::transaction::{Changes, Execution, Transaction};
use super::wire;

/// How many texts a connection remembers having read. Drivers parse the same ones again and again.
const CACHED_TEXTS: usize = 256;

/// A message of the client's, by the reply that it gets.
#[derive(Debug)]
pub enum Command {
    /// Its statements that have yet to complete.
    Query(VecDeque<Execution>),
    Execute(Execution),
    /// Parse, Bind, Describe or Close.
    Step,
    Sync,
    CopyDone,
    CopyFail,
    /// It gets no reply of its own.
    Other,
}

impl Command {
    fn executions(&self) -> impl Iterator<Item = &Execution> {
        let (first, second): (&[Execution], &[Execution]) = match self {
            Self::Query(all) => all.as_slices(),
            Self::Execute(one) => (std::slice::from_ref(one), &[]),
            Self::Step | Self::Sync | Self::CopyDone | Self::CopyFail | Self::Other => (&[], &[]),
        };
        first.iter().chain(second)
    }

    fn writes(&self) -> bool {
        self.executions().any(|each| !each.statement.writes.is_empty())
    }

    fn has(&self, action: &Action) -> bool {
        self.executions().any(|each| each.statement.action == *action)
    }

    /// The table that it queries, if it writes nothing.
    pub fn read(&self) -> Option<(&str, &Execution)> {
        let query = self.executions().find_map(|each| match &each.statement.action {
            Action::Select(table) => Some((table.as_str(), each)),
            _ => None,
        });
        query.filter(|_| !self.writes())
    }

    /// Whether it is a simple query of one `UPDATE` or `DELETE`, which may match no row.
    pub fn may_miss(&self) -> bool {
        matches!(self, Self::Query(all) if all.len() == 1
            && matches!(&all[0].statement.writes[..], [only] if matches!(only.verb, Verb::Update | Verb::Delete))
            && all[0].statement.action == Action::Plain)
    }
}

pub struct Session {
    parsed: HashMap<String, Arc<Statement>>,
    /// By name. The unnamed one has an empty name.
    prepared: HashMap<String, Arc<Statement>>,
    portals: HashMap<String, Execution>,
    /// What the server has yet to answer, oldest first.
    awaited: VecDeque<Command>,
    /// As of the server's latest reply.
    transaction: Transaction,
    /// After an error, the server skips all messages up to the next Sync.
    is_skipping: bool,
    /// The server waits for the rows of a `COPY`, and ignores any Sync.
    is_copying: bool,
}

impl Default for Session {
    /// The start-up ends as a Sync does.
    fn default() -> Self {
        let (parsed, prepared, portals, transaction) = Default::default();
        let awaited = VecDeque::from([Command::Sync]);
        Self { parsed, prepared, portals, awaited, transaction, is_skipping: false, is_copying: false }
    }
}

impl Session {
    /// Reads a frame of the client's. It is not yet [sent](Self::sent).
    pub fn read(&mut self, frame: &[u8]) -> Command {
        match frame[0] {
            wire::QUERY => {
                let sql = wire::decode::<Query>(frame).map(|query| query.query).unwrap_or_default();
                let execution = |each| self.execution(Execution { statement: each, parameters: Vec::new() });
                Command::Query(sql::statements(&sql).into_iter().map(execution).collect())
            }
            wire::EXECUTE => {
                let portal = wire::decode::<Execute>(frame).and_then(|execute| execute.name);
                let bound = self.portals.get(&portal.unwrap_or_default()).cloned();
                Command::Execute(self.execution(bound.unwrap_or_default()))
            }
            wire::PARSE | wire::BIND | wire::CLOSE | wire::DESCRIBE => {
                self.define(frame);
                Command::Step
            }
            wire::SYNC | wire::FUNCTION_CALL => Command::Sync,
            wire::COPY_DONE => Command::CopyDone,
            wire::COPY_FAIL => Command::CopyFail,
            _ => Command::Other,
        }
    }

    fn define(&mut self, frame: &[u8]) -> Option<()> {
        match frame[0] {
            wire::PARSE => {
                let Parse { name, query, .. } = wire::decode(frame)?;
                if self.parsed.len() == CACHED_TEXTS {
                    self.parsed.clear();
                }
                let read = |text: &String| sql::statements(text).pop().unwrap_or_default();
                let statement = match query.len() > wire::BUFFER {
                    true => read(&query),
                    false => self.parsed.entry(query).or_insert_with_key(read).clone(),
                };
                self.prepared.insert(name.unwrap_or_default(), statement);
            }
            wire::BIND => {
                let Bind { portal_name, statement_name, parameters, .. } = wire::decode(frame)?;
                let statement = self.prepared.get(&statement_name.unwrap_or_default()).cloned();
                let execution = Execution { statement: statement.unwrap_or_default(), parameters };
                self.portals.insert(portal_name.unwrap_or_default(), execution);
            }
            wire::CLOSE => {
                let Close { target_type, name, .. } = wire::decode(frame)?;
                match target_type {
                    TARGET_TYPE_BYTE_STATEMENT => _ = self.prepared.remove(&name.unwrap_or_default()),
                    _ => _ = self.portals.remove(&name.unwrap_or_default()),
                }
            }
            _ => {}
        }
        Some(())
    }

    /// Follows SQL's own `PREPARE` and `EXECUTE`, which share their names with the protocol's.
    fn execution(&mut self, mut execution: Execution) -> Execution {
        match &execution.statement.action {
            Action::Prepare(name, statement) => _ = self.prepared.insert(name.clone(), statement.clone()),
            Action::Execute(name) => {
                execution.statement = self.prepared.get(name).cloned().unwrap_or_default()
            }
            _ => {}
        }
        execution
    }

    /// Whether [`Self::commit_by`] is worth asking, and so the earlier replies are worth waiting for.
    pub fn may_commit(&self, command: &Command) -> bool {
        let is_dirty = || self.transaction.has_written() || self.awaited.iter().any(Command::writes);
        let is_awaited = |action| self.awaited.iter().any(|each| each.has(&action));
        match command {
            Command::Query(_) => command.writes() || is_dirty(),
            Command::Execute(_) => command.has(&Action::Commit) && is_dirty(),
            // Only the reply to a `COPY` tells whether the server will ignore this Sync.
            Command::Sync if self.transaction.is_block => {
                [Action::Commit, Action::Rollback, Action::CopyIn].into_iter().any(is_awaited)
            }
            Command::Sync => is_dirty(),
            Command::CopyDone | Command::CopyFail => true,
            Command::Step | Command::Other => false,
        }
    }

    /// What `command` would commit. The server must not be [busy](Self::is_busy).
    pub fn commit_by(&self, command: &Command) -> Option<Changes> {
        match (command, self.awaited.front()) {
            _ if self.is_skipping => None,
            (Command::CopyDone, Some(Command::Query(rest))) => self.transaction.committed_by(rest.iter()),
            _ if self.is_copying => None,
            (Command::Query(all), _) => {
                let before_copy = all.iter().take_while(|each| each.statement.action != Action::CopyIn);
                // A query that copies commits once its rows have come, unless it has done so before.
                let commits_first = before_copy.clone().any(|each| each.statement.action == Action::Commit);
                self.transaction
                    .committed_by(before_copy)
                    .filter(|_| commits_first || !command.has(&Action::CopyIn))
            }
            (Command::Execute(_), _) if command.has(&Action::Commit) => self.transaction.to_commit(),
            (Command::Sync, _) if !self.transaction.is_block => self.transaction.to_commit(),
            _ => None,
        }
    }

    pub fn sent(&mut self, command: Command) {
        match command {
            Command::CopyDone | Command::CopyFail => self.is_copying = false,
            Command::Sync if !self.is_copying => {
                self.is_skipping = false;
                self.awaited.push_back(command);
            }
            Command::Query(_) | Command::Execute(_) | Command::Step if !self.is_skipping => {
                self.awaited.push_back(command);
            }
            _ => {}
        }
    }

    /// Follows a frame of the server's.
    pub fn received(&mut self, frame: &[u8]) {
        let body = &frame[wire::HEAD..];
        match (frame[0], self.awaited.front_mut()) {
            (wire::COMMAND_COMPLETE, Some(Command::Query(rest))) => {
                rest.pop_front().inspect(|execution| self.transaction.complete(execution, body));
            }
            (
                wire::COMMAND_COMPLETE | wire::EMPTY_QUERY | wire::PORTAL_SUSPENDED,
                Some(Command::Execute(execution)),
            ) => {
                self.transaction.complete(execution, body);
                self.awaited.pop_front();
            }
            (
                wire::PARSE_COMPLETE
                | wire::BIND_COMPLETE
                | wire::CLOSE_COMPLETE
                | wire::ROW_DESCRIPTION
                | wire::NO_DATA,
                Some(Command::Step),
            ) => _ = self.awaited.pop_front(),
            (wire::COPY_IN_RESPONSE, _) => self.is_copying = true,
            (wire::ERROR, failed) => {
                (self.transaction.has_failed, self.is_copying) = (true, false);
                if matches!(failed, Some(Command::Step | Command::Execute(_))) {
                    let sync = self.awaited.iter().position(|each| matches!(each, Command::Sync));
                    self.awaited.drain(..sync.unwrap_or(self.awaited.len()));
                    self.is_skipping = sync.is_none();
                }
            }
            (wire::READY, _) => self.ready(body.first().copied()),
            _ => {}
        }
    }

    fn ready(&mut self, status: Option<u8>) {
        self.awaited.pop_front();
        self.transaction.is_block = true;
        self.transaction.has_failed = status == Some(READY_STATUS_FAILED_TRANSACTION_BLOCK);
        if status == Some(READY_STATUS_IDLE) {
            self.transaction = Transaction::default();
            // A later Bind may already have been read.
            if self.awaited.is_empty() {
                self.portals.clear();
            }
        }
    }

    /// Whether the server owes a reply, and needs nothing more from the client for it.
    pub fn is_busy(&self) -> bool {
        !self.awaited.is_empty() && !self.is_copying
    }

    /// Whether the server keeps its replies until it is told to flush them.
    pub fn needs_flush(&self) -> bool {
        self.is_busy() && matches!(self.awaited.back(), Some(Command::Step | Command::Execute(_)))
    }

    pub fn is_in_block(&self) -> bool {
        self.transaction.is_block
    }

    /// Whether a command that is sent now will be run.
    pub fn takes_commands(&self) -> bool {
        !self.is_skipping && !self.is_copying
    }
}
