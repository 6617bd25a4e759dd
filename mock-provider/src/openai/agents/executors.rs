//! The connections of self-hosted executors, which outlive the sessions that they serve.

use std::collections::HashMap;

use boundary::{Exchange, Framing};
use scenarios::history::{EntryKind, Seq};

use super::errors::{AgentsError, Result};
use crate::context::Context;
use crate::store::Recent;

#[derive(Default)]
pub(super) struct Executors {
    /// The session of each self-hosted environment, deleted or not.
    sessions: Recent<String>,
    /// The session of each open connection.
    connections: HashMap<Seq, String>,
}

impl Executors {
    pub fn register(&mut self, environment_id: &str, session_id: &str) {
        self.sessions.insert(environment_id.to_owned(), session_id.to_owned());
    }

    pub fn session_id(&self, environment_id: &str) -> Result<String> {
        self.sessions.get(environment_id).cloned().ok_or_else(|| AgentsError::not_found(environment_id))
    }

    /// Compute that is started for a deleted session runs all the same, so it is let in.
    pub fn connect(&mut self, session_id: &str, exchange: &Exchange, context: &mut Context<'_>) {
        let (conversation, connection) = (session_id.to_owned(), exchange.seq);
        context.replies.open_stream(exchange, Framing::JsonLines);
        self.connections.insert(connection, conversation.clone());
        context.record(EntryKind::Executor { conversation, connection, running: true });
    }

    /// Returns the id of its session, if the connection was an executor's.
    pub fn disconnect(&mut self, connection: Seq, context: &mut Context<'_>) -> Option<String> {
        let id = self.connections.remove(&connection)?;
        context.record(EntryKind::Executor { conversation: id.clone(), connection, running: false });
        Some(id)
    }
}
