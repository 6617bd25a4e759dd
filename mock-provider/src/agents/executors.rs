//! The provider's end of the stand-in executors, which outlive the sessions that they serve.

use std::collections::HashMap;

use scenarios::history::{EntryKind, Seq};
use serde::{Deserialize, Serialize};

use super::{Agents, errors};
use crate::http_message::{Answer, Exchange, Refusal};
use crate::protocol::Handled;
use crate::recent::Recent;
use crate::stage::Stage;

/// One line of the stream that an executor holds open.
#[derive(Serialize, Deserialize)]
pub enum Order {
    /// It answers with a POST, whose body is empty or says what went wrong.
    Write {
        path: String,
        text: String,
    },
    Die,
}

impl Order {
    pub(super) fn give(&self, executor: Seq, stage: &mut Stage) {
        stage.send(&[executor], &(serde_json::to_string(self).unwrap_or_default() + "\n").into());
    }
}

#[derive(Default)]
pub(super) struct Executors {
    /// The session of each self-hosted environment, deleted or not.
    pub owners: Recent<String>,
    /// The session of each open connection.
    running: HashMap<Seq, String>,
}

impl Agents {
    /// Compute that is started for a deleted session runs all the same, so it is let in.
    pub(super) fn serve_executor(
        &mut self,
        environment: &str,
        exchange: &Exchange,
        stage: &mut Stage,
    ) -> Result<Handled, Refusal> {
        let id = self.executors.owners.get(environment).ok_or_else(|| errors::not_found(environment))?;
        let session = self.sessions.get_mut(id);
        if exchange.request.method == "POST" {
            let failure = String::from_utf8_lossy(&exchange.request.body).into_owned();
            if let Some(session) = session {
                session.finish_writing((!failure.is_empty()).then_some(failure), stage);
                session.play(stage);
            }
            return Ok(Handled::Now(Answer::empty(204)));
        }
        stage.open_stream(exchange);
        stage.record(EntryKind::Executor {
            conversation: id.clone(),
            connection: exchange.seq,
            running: true,
        });
        self.executors.running.insert(exchange.seq, id.clone());
        if let Some(session) = session {
            session.connect(exchange.seq, stage);
        }
        Ok(Handled::Stream(200))
    }

    pub(super) fn lose_executor(&mut self, connection: Seq, stage: &mut Stage) {
        let Some(id) = self.executors.running.remove(&connection) else { return };
        stage.record(EntryKind::Executor { conversation: id.clone(), connection, running: false });
        if let Some(session) = self.sessions.get_mut(&id) {
            session.disconnect(connection, stage);
        }
    }
}
