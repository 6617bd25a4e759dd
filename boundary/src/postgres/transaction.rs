//! What a connection's open transaction has written.

use std::sync::Arc;

use bytes::Bytes;
use scenarios::limits::SQL_STATEMENTS;

use super::sql::{Action, Statement, Write};

/// A statement with its parameters.
#[derive(Debug, Clone, Default)]
pub struct Execution {
    pub statement: Arc<Statement>,
    pub parameters: Vec<Option<Bytes>>,
}

#[derive(Debug, Clone, Default)]
pub struct Changes {
    /// Each once, in the order in which they first came.
    pub writes: Vec<Write>,
    /// The first few statements, as evidence.
    pub executions: Vec<Execution>,
    /// False while all writes are known to have matched no row.
    is_real: bool,
}

impl Changes {
    pub fn extend(&mut self, other: Self) {
        self.add(&other.writes, &other.executions, other.is_real);
    }

    fn add(&mut self, writes: &[Write], executions: &[Execution], is_real: bool) {
        for write in writes {
            if !self.writes.contains(write) {
                self.writes.push(write.clone());
            }
        }
        self.executions.extend(executions.iter().take(SQL_STATEMENTS - self.executions.len()).cloned());
        self.is_real |= is_real;
    }
}

#[derive(Debug, Clone)]
struct Savepoint {
    name: String,
    writes: usize,
    executions: usize,
    is_real: bool,
}

#[derive(Debug, Clone, Default)]
pub struct Transaction {
    /// It began with `BEGIN`. Any other ends with its query, or at the next Sync.
    pub is_block: bool,
    pub has_failed: bool,
    changes: Changes,
    savepoints: Vec<Savepoint>,
}

impl Transaction {
    pub fn has_written(&self) -> bool {
        !self.changes.writes.is_empty()
    }

    /// What a commit would save now, if anything.
    pub fn to_commit(&self) -> Option<Changes> {
        (self.changes.is_real && !self.has_failed).then(|| self.changes.clone())
    }

    /// Follows a statement that has succeeded. `tag` is the server's word for it, such as `UPDATE 3`.
    pub fn complete(&mut self, execution: &Execution, tag: &[u8]) {
        let Statement { action, writes, .. } = &*execution.statement;
        let latest = |name: &String| self.savepoints.iter().rposition(|savepoint| savepoint.name == *name);
        let changes = &mut self.changes;
        match action {
            Action::Begin => self.is_block = true,
            Action::Commit | Action::Rollback => *self = Self::default(),
            Action::Savepoint(name) => self.savepoints.push(Savepoint {
                name: name.clone(),
                writes: changes.writes.len(),
                executions: changes.executions.len(),
                is_real: changes.is_real,
            }),
            Action::Release(name) => self.savepoints.truncate(latest(name).unwrap_or(usize::MAX)),
            Action::RollbackTo(name) => {
                let Some(at) = latest(name) else { return };
                self.savepoints.truncate(at + 1);
                changes.writes.truncate(self.savepoints[at].writes);
                changes.executions.truncate(self.savepoints[at].executions);
                (changes.is_real, self.has_failed) = (self.savepoints[at].is_real, false);
            }
            _ if writes.is_empty() => {}
            // A worker that polls for jobs commits such statements as often as time allows.
            _ => {
                let missed = writes.len() == 1 && matches!(tag, b"UPDATE 0\0" | b"DELETE 0\0");
                changes.add(writes, std::slice::from_ref(execution), !missed);
            }
        }
    }

    /// What a simple query of these statements would commit, if each of them succeeded.
    pub fn committed_by<'a>(&self, query: impl Iterator<Item = &'a Execution> + Clone) -> Option<Changes> {
        let ends = |each: &Execution| matches!(each.statement.action, Action::Commit | Action::Rollback);
        if self.is_block && !query.clone().any(ends) {
            return None;
        }
        let (mut transaction, mut committed) = (self.clone(), Changes::default());
        for execution in query {
            if execution.statement.action == Action::Commit {
                committed.extend(transaction.to_commit().unwrap_or_default());
            }
            transaction.complete(execution, b"");
        }
        committed.extend(transaction.to_commit().filter(|_| !transaction.is_block).unwrap_or_default());
        committed.is_real.then_some(committed)
    }
}
